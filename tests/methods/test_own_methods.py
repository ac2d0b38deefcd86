"""Published methods that are not built in can be written against ``Method``."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import as_dataset, training
from sklearn.datasets import make_moons

from gsjax.engine import loop
from gsjax.methods import Method, Needs, supervised
from gsjax.models.inference import infer
from gsjax.ops.collectives import batch_mean, gather

X, Y = make_moons(400, noise=0.05, random_state=0)
ASKED = {"recipe": "tables", "variant": "fixmatch", "data.num_labeled": 8, "augment.noise": 0}


def virtual_adversarial(weight):
    """Miyato et al. (2018), with one power iteration."""

    def loss(state, views, axis_name):
        value, rest = supervised().loss(state, views, axis_name)
        nets, target = views.networks, jax.nn.softmax(views.clean_unlabeled.logits)

        def gap(network, shift):
            return -(target * jax.nn.log_softmax(network(nets.unlabeled + shift).logits)).sum(1)

        start = 0.01 * jax.vmap(lambda key: jax.random.normal(key, (2,)))(nets.keys(0))
        slope = jax.grad(lambda shift: gap(nets.teacher, shift).sum())(start)
        worst = 0.6 * slope / (jnp.linalg.norm(slope, axis=1, keepdims=True) + 1e-20)
        return value + weight * batch_mean(gap(nets.student, worst), axis_name=axis_name), rest

    return Method(supervised().init, loss)


def test_further_passes_allow_virtual_adversarial_training():
    errors = []
    for weight in (0, 2):
        changes = ASKED | {"model.depth": 2, "train.steps": 1000}
        e = training(as_dataset(X, Y), changes, method=virtual_adversarial(weight))
        logits = infer(e.trainer.model, loop.fit(*e).variables, e.data.x).logits
        errors.append(np.mean(logits.argmax(1) != Y))
    assert errors[1] < errors[0] / 2


def test_a_method_keeps_a_state_for_each_row_and_chooses_its_teacher():
    def loss(visits, views, axis_name):
        value, (_, info) = supervised().loss(None, views, axis_name)
        return value, (visits.at[gather(views.rows, axis_name)].add(1), info)

    method = Method(lambda task: jnp.zeros(task.num_rows), loss, Needs(teacher=0.5, rows=True))
    e = training(as_dataset(X, Y), ASKED | {"train.steps": 50}, method=method)
    state = loop.fit(*e)
    assert state.method.sum() == 50 * 96
    assert not state.method[e.data.labeled].any()
    kernels = (tree["Dense_0"]["kernel"] for tree in (state.params, state.averaged))
    assert next(kernels) != pytest.approx(next(kernels))
