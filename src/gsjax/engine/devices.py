"""The one place where the step is mapped over devices."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import lax

from gsjax.engine.batches import Batch
from gsjax.engine.step import Trainer, TrainState
from gsjax.methods import Info
from gsjax.models import AXIS


def shard(batches: Batch) -> Batch:
    """Turns ``(steps, rows, ...)`` arrays of this process into ``(devices, steps, share, ...)``."""
    count = jax.local_device_count()

    def split(x: np.ndarray) -> np.ndarray:
        return x.reshape(len(x), count, x.shape[1] // count, *x.shape[2:]).swapaxes(0, 1)

    return jax.tree.map(split, batches)


@functools.lru_cache(maxsize=16)
def compile_steps(trainer: Trainer) -> Callable[[TrainState, Batch], tuple[TrainState, Info]]:
    """A function that makes a step for each batch from ``shard``, donating the state."""

    def steps(state: TrainState, batches: Batch) -> tuple[TrainState, Info]:
        if len(batches.labels) > 1:
            return lax.scan(trainer.step, state, batches)
        state, info = trainer.step(state, jax.tree.map(lambda x: x[0], batches))
        return state, jax.tree.map(lambda x: x[None], info)

    return jax.pmap(steps, AXIS, in_axes=(None, 0), out_axes=None, donate_argnums=0)


@functools.lru_cache(maxsize=16)
def compile_init(trainer: Trainer) -> Callable[..., TrainState]:
    """``trainer.init``, compiled. It runs once, so optimising it would only cost time."""
    return jax.jit(
        trainer.init,
        static_argnames=("num_labeled", "num_rows"),
        compiler_options={"xla_backend_optimization_level": 0},
    )


def to_host(tree: Any) -> Any:
    """NumPy copies of replicated arrays, which outlive their donation."""
    return jax.tree.map(np.array, jax.device_get(tree))


def replicate(tree: Any) -> Any:
    """Puts a copy on each local device, laid out as the step returns it, so it compiles once."""
    mesh = jax.sharding.Mesh(np.array(jax.local_devices()), (AXIS,))
    return jax.device_put(to_host(tree), jax.NamedSharding(mesh, jax.P()))
