"""Applies a network to any number of rows, in bounded memory and one compilation."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from gsjax.data.items import Rows, take
from gsjax.hardware import at_once


class Outputs(NamedTuple):
    """``(n, d)`` features and ``(n, c)`` logits, on the host."""

    features: np.ndarray
    logits: np.ndarray

    @staticmethod
    def join(parts: "list[Outputs]") -> "Outputs":
        """The parts' rows, one after another."""
        return Outputs(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


def as_inputs(x: jax.Array) -> jax.Array:
    """What a network reads: floats, with bytes scaled to the range from 0 to 1."""
    return x.astype(jnp.float32) / 255 if x.dtype == jnp.uint8 else x.astype(jnp.float32)


@functools.lru_cache(maxsize=16)
def _forward(model: nn.Module) -> Callable[..., Any]:
    return jax.jit(lambda variables, x: model.apply(variables, as_inputs(x), False, None))


def in_batches(
    function: Callable[[np.ndarray], Any], x: Rows, size: int, rows: np.ndarray | None = None
) -> list[np.ndarray]:
    """Each output of ``function`` on some ``rows`` of ``x``, or on all, ``size`` at a time."""
    rows = np.arange(x.shape[0]) if rows is None else rows
    parts = []
    for start in range(0, max(len(rows), 1), size):
        some = take(x, rows[start : start + size])
        # The last batch is filled up, so that every call has the same shape.
        batch = np.zeros((size, *x.shape[1:]), np.uint8 if x.dtype == np.uint8 else np.float32)
        batch[: len(some)] = some
        parts.append([np.asarray(output)[: len(some)] for output in function(batch)])
    return [np.concatenate(outputs) for outputs in zip(*parts, strict=True)]


def infer(model: nn.Module, variables: Any, x: Rows, rows: np.ndarray | None = None) -> Outputs:
    """The features and logits of some ``rows`` of ``x``, or of all."""
    size = at_once(int(np.clip((1 << 17) // math.prod(x.shape[1:]), 16, 512)))
    forward = functools.partial(_forward(model), jax.device_put(variables))
    return Outputs(*in_batches(forward, x, size, rows))
