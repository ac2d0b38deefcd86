"""Your own method in gsjax's trainer: here, the consistency loss of a mean teacher."""

import jax
import jax.numpy as jnp

from gsjax import config
from gsjax.data.named import load_named
from gsjax.methods import Method, supervised
from gsjax.ops.collectives import batch_mean
from gsjax.training.run import run


def mean_teacher(weight):
    labeled = supervised()

    def loss(state, views, axis_name):
        value, (state, info) = labeled.loss(state, views, axis_name)
        gap = jax.nn.softmax(views.unlabeled.logits) - jax.nn.softmax(views.clean_unlabeled.logits)
        consistency = batch_mean(jnp.sum(gap**2, 1), views.mask, axis_name)
        info = info._replace(metrics=info.metrics | {"consistency": consistency})
        return value + weight * views.progress * consistency, (state, info)

    return Method(labeled.init, loss)


settings = config.resolve(config.read_config("configs/digits.py:mantnn"))
results = run(load_named("digits"), settings, "runs/own_method", method=mean_teacher(10.0))
error = results["test_error"]
print(f"Test error: {error:.1f}%")
