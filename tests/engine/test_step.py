"""The train step, on one device and on four."""

import itertools
import os
import re
import subprocess
import sys

import jax
import numpy as np
import pytest
from helpers import as_dataset, blobs, training

from gsjax.engine import devices, loop
from gsjax.engine.batches import Sampler
from gsjax.models import AXIS

on_four = pytest.mark.skipif(jax.device_count() < 4, reason="run by test_on_four_devices")

METHODS = {
    "gscnn": {"variant": "gscnn"},
    "mantcnn": {"variant": "mantcnn", "graph.samples": 1, "model.width": 16},  # With Winograd.
    "supervised": {"variant": "supervised", "loss.name": "center"},
    "fixmatch": {"variant": "fixmatch", "model.name": "mlp", "loss.threshold": 0.4},
    "mean_teacher": {"variant": "mean_teacher", "model.name": "mlp"},
    "flexmatch": {"variant": "flexmatch", "model.name": "mlp", "loss.threshold": 0.4},
    "freematch": {"variant": "freematch", "model.name": "mlp", "adaptive.momentum": 0.3},
    "softmatch": {"variant": "softmatch", "model.name": "mlp", "adaptive.momentum": 0.3},
    "seldom": {"variant": "gscnn", "model.name": "mlp", "completion.every": 2},
    "svd": {"variant": "gscnn", "model.name": "mlp", "completion.solver": "svd"},
    "logistic": {
        "model.name": "mlp",
        "completion.solver": "logistic",
        "completion.label_weight": 1,
    },
    "ignore-bal": {"variant": "paper_mantnn"},
    "gradient-bal": {"variant": "paper_tnn", "balance.name": "gradient"},
    "laplacian": {"variant": "paper_mantnn", "method": "graph_penalty"},
}


def experiment(changes):
    x, y = blobs(80, 64)
    small = {"model.width": 4, "model.features": 8, "train.steps": 6, "train.unlabeled_batch": 14}
    small |= {"data.num_labeled": 15, "train.labeled_batch": 10, "loss.threshold": 0.0}
    small |= {"completion.every": 1, "optimizer.name": "adam", "graph.images": "pixels"}
    return training(as_dataset(x.reshape(-1, 8, 8, 1), y), small | changes)


def first_batch(e, count, step=0):
    sampler = Sampler(e.data, e.settings, count)
    return jax.tree.map(lambda x: x[0], sampler.batches(range(step, step + 1))[0])


def mapped_gradients(e, count, mapper):
    """Raw gradients at the third step, when the method's state is no longer empty.

    Four devices must pad both the 10 labelled and the 14 unlabelled rows.
    """
    function, state = (
        mapper(e.trainer.gradients, count),
        e.state,
    )
    for step in range(3):
        gradients, state, info = devices.to_host(
            function(state._replace(step=np.int32(step)), first_batch(e, count, step))
        )
    return gradients, state.batch_stats, info.targets[:14], info.metrics


def with_pmap(function, count):
    mapped = jax.pmap(function, AXIS, in_axes=(None, 0), out_axes=None)
    return lambda state, batch: mapped(
        state, jax.tree.map(lambda x: x.reshape(count, len(x) // count, *x.shape[1:]), batch)
    )


def with_shard_map(function, count):
    mesh = jax.sharding.Mesh(jax.devices()[:count], (AXIS,))
    specs = {"in_specs": (jax.P(), jax.P(AXIS)), "out_specs": jax.P(), "check_vma": False}
    return jax.jit(jax.shard_map(function, mesh=mesh, **specs))


@on_four
@pytest.mark.parametrize(
    ("name", "mapper"), [*((name, with_pmap) for name in METHODS), ("svd", with_shard_map)]
)
def test_four_devices_give_the_gradients_of_one(name, mapper):
    e = experiment(METHODS[name])
    one, four = mapped_gradients(e, 1, with_pmap), mapped_gradients(e, 4, mapper)
    assert one[3]["gradient_norm"] > 0.01
    tolerance = 2e-3 * one[3]["gradient_norm"]
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, rtol=2e-3, atol=tolerance / 10), one, four
    )


def test_on_four_devices():
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "gradients_of_one"]
    done = subprocess.run(
        command, env=os.environ | {"JAX_NUM_CPU_DEVICES": "4"}, capture_output=True, text=True
    )
    assert f"{len(METHODS) + 1} passed" in done.stdout, done.stdout[-3000:]


def equations(jaxpr):
    for equation in jaxpr.eqns:
        yield equation
        for inner in jax.tree.leaves(list(equation.params.values())):
            if hasattr(inner, "eqns"):
                yield from equations(inner)


@pytest.mark.parametrize("name", ["gscnn", "mantcnn"])
def test_default_step_is_ready_for_a_gpu(name):
    e = experiment({"variant": name})
    state = e.state
    found = list(
        equations(jax.make_jaxpr(e.trainer.step, axis_env=[(AXIS, 4)])(state, first_batch(e, 1)))
    )
    names = {equation.primitive.name for equation in found}
    assert "psum" in names
    assert not {name for name in names if name == "while" or "callback" in name}


@pytest.mark.parametrize("name", ["gscnn", "mantcnn"])
def test_the_step_that_is_lowered_for_a_gpu_holds_no_host_transfer(name):
    def transfers(function, platform):
        traced = with_shard_map(function, 1).trace(e.state, first_batch(e, 1))
        program = traced.lower(lowering_platforms=(platform,)).as_text()
        assert "stablehlo.all_reduce" in program
        return re.findall(r"callback|infeed|outfeed|hlo\.send|hlo\.recv|pinned_host", program)

    def leaky(state, batch):
        jax.debug.print("{}", state.step)
        return e.trainer.step(state, batch)

    e = experiment({"variant": name, "budget": "gpu"})
    assert not transfers(e.trainer.step, "cuda")
    assert transfers(leaky, "cpu")  # JAX lowers a callback only for a backend that is at hand.


def test_gram_matrices_and_distances_use_full_precision():
    import gsjax

    x, y = blobs(12)
    for function in (
        lambda: gsjax.complete_labels(x, y, 3),
        lambda: gsjax.soft_impute(x, x > 0, 0.1),
        lambda: gsjax.triplet_loss(x, y, y > 0),
    ):
        dots = [
            e for e in equations(jax.make_jaxpr(function)()) if e.primitive.name == "dot_general"
        ]
        assert {e.params["precision"] for e in dots} == {(jax.lax.Precision.HIGHEST,) * 2}


def test_step_compiles_once_across_steps_and_seeds_and_never_reads_back(caplog, monkeypatch):
    def read_back(array):
        raise AssertionError("the loop waits for a value from the device")

    with jax.log_compiles():
        for seed in (0, 1):
            changes = {"variant": "mantcnn", "seed": seed, "model.width": 3, "votes.warm_start": 0}
            e = experiment(changes | {"train.steps": 4 + seed})
            calls = loop.train(*e)
            states = [next(calls).state]
            # JAX's transfer guard is silent on a CPU, where a value needs no transfer.
            with monkeypatch.context() as patch:
                patch.setattr(type(jax.device_put(0)), "_value", property(read_back))
                patch.setattr(jax, "device_get", read_back)
                states += [progress.state for progress in calls]
            assert jax.tree.leaves(states[0].params)[0].is_deleted()
    assert len([m for m in caplog.messages if m.startswith("Compiling")]) == 2  # init and step


def test_completion_solves_only_in_every_nth_step():
    e = experiment(METHODS["seldom"] | {"train.log_every": 1})
    maps = [np.array(progress.state.method.solution.matrix) for progress in loop.train(*e)]
    assert [np.array_equal(a, b) for a, b in itertools.pairwise(maps)] == [1, 0, 1, 0, 1]
