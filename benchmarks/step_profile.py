"""Where a train step's time goes. Each part is timed alone, at the shapes that it has in a step."""

import dataclasses
import math
import time

import jax
import jax.numpy as jnp
import numpy as np
from measures import measure, training_parts

from gsjax import config
from gsjax.engine import devices, loop
from gsjax.engine.batches import Sampler
from gsjax.models.inference import as_inputs
from gsjax.ops import linalg
from gsjax.ops.augment import augment_image
from gsjax.ops.completion import completion_map
from gsjax.ops.transduction import bank_votes
from gsjax.ops.triplets import triplet_loss

PARTS = ("completion", "triplets", "votes", "augmentation", "host waits")
_REPEATS = 20


def _each(function, inputs):
    """The seconds of ``function`` on one of ``inputs``, without the cost of a call from Python."""
    mapped, inputs = jax.jit(lambda xs: jax.lax.map(function, xs)), jax.device_put(inputs)
    jax.block_until_ready(mapped(inputs))  # A slow first call would be the only one measured.
    return measure(lambda: mapped(inputs), 0.2).seconds / _REPEATS


def _loop_seconds(trainer, state, data, s, budget):
    """A step's seconds in the real loop, with its batches drawn and sent as it goes."""
    calls = loop.train(trainer, state, data, s)
    for _ in range(2):
        progress = next(calls)
    jax.block_until_ready(progress.info)
    first, began = progress.step, time.perf_counter()
    for progress in calls:  # noqa: B007
        if time.perf_counter() - began > budget:
            break
    jax.block_until_ready(progress.info)
    seconds = (time.perf_counter() - began) / (progress.step - first)
    calls.close()
    return seconds, devices.to_host(progress.state)


def _device_seconds(trainer, state, data, s, budget):
    """A step's seconds when its batch is on the device already."""
    sampler = Sampler(data, s, jax.device_count())
    stride = loop.steps_per_call(state, sampler.rows * math.prod(data.x.shape[1:]), s)
    batches = jax.pmap(lambda x: x)(devices.shard(sampler.batches(range(stride))[0]))
    call = devices.compile_steps(trainer)
    state, _ = jax.block_until_ready(call(devices.replicate(state), batches))
    count, began = 0, time.perf_counter()
    while time.perf_counter() - began < budget:
        for _ in range(4):
            state, _ = call(state, batches)
        jax.block_until_ready(state)
        count += 4 * stride
    return (time.perf_counter() - began) / count


def profile(dataset, s, budget=2.0):
    """The seconds of a ``gscnn`` step on images, and those of each of ``PARTS``."""
    s = config.replace(s, {"train.steps": 100_000})
    trainer, state, data = training_parts(dataset, s)
    whole, state = _loop_seconds(trainer, state, data, s, budget)
    waits = max(whole - _device_seconds(trainer, state, data, s, budget), 0)

    rng, classes = np.random.default_rng(0), len(data.prior)
    labeled, unlabeled = s.train.labeled_batch, s.train.unlabeled_batch
    anchors = state.method.anchors

    def some(count):
        return anchors.features[rng.integers(len(anchors.features), size=(_REPEATS, count))]

    def completion(features):
        return completion_map(
            jnp.concatenate([features, anchors.features]),
            jnp.concatenate([jnp.full(unlabeled, -1), anchors.labels]),
            classes,
            relative_shrinkage=s.completion.shrinkage,
            iterations=s.completion.iterations,
            axis_name=None,
        )

    places = np.arange(labeled + unlabeled)

    def triplets(x):
        return triplet_loss(
            linalg.unit_rows(x), places % classes, places < labeled, num_anchors=labeled
        )

    memory = jax.device_put(state.method.memory)

    def votes(features):
        return bank_votes(features, memory.bank, memory.bank_probabilities, s.votes.k)

    amounts = dataclasses.asdict(s.augment)
    del amounts["noise"], amounts["dropout"]

    def augment(key):
        keys = jax.random.split(key, len(places))
        images = as_inputs(jnp.asarray(data.x[: len(places)]))
        return jax.vmap(lambda key, image: augment_image(key, image, **amounts))(keys, images)

    seconds = (
        _each(completion, some(unlabeled)) / s.completion.every,
        _each(jax.grad(triplets), some(len(places))),
        _each(votes, some(unlabeled)),
        _each(augment, jax.random.split(jax.random.key(0), _REPEATS)),
        waits,
    )
    return whole, dict(zip(PARTS, seconds, strict=True))
