"""Layers that see the global batch, written to be fast on a CPU as well."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax

from gsjax.ops.collectives import batch_mean

AXIS = "batch"


def _windows(x: Array) -> Array:
    n, h, w, c = x.shape
    return x.reshape(n, h // 2, 2, w // 2, 2, c)


def _pool_forward(x: Array) -> tuple[Array, Array]:
    windows = _windows(x)
    a, b, c, d = (windows[:, :, i, :, j] for i in (0, 1) for j in (0, 1))
    top, bottom = jnp.maximum(a, b), jnp.maximum(c, d)
    winner = jnp.where(top >= bottom, jnp.where(a >= b, 0, 1), jnp.where(c >= d, 2, 3))
    return jnp.maximum(top, bottom), winner.astype(jnp.int8)


def _pool_backward(winner: Array, gradient: Array) -> tuple[Array]:
    n, h, w, c = gradient.shape
    places = jnp.arange(4, dtype=jnp.int8).reshape(1, 1, 2, 1, 2, 1)
    spread = jnp.where(winner[:, :, None, :, None] == places, gradient[:, :, None, :, None], 0)
    return (spread.reshape(n, 2 * h, 2 * w, c),)


@jax.custom_vjp
def _pool_even(x: Array) -> Array:
    return _pool_forward(x)[0]


_pool_even.defvjp(_pool_forward, _pool_backward)


def max_pool(x: Array) -> Array:
    """2×2 max pooling of ``(n, h, w, c)``; an odd last row or column is dropped.

    The gradient is one elementwise pass, where XLA's own is a slow scatter on a CPU.
    """
    _, h, w, _ = x.shape
    return x if min(h, w) < 2 else _pool_even(x[:, : h - h % 2, : w - w % 2])


def pad_to_even(x: Array, value: float = 0) -> Array:
    """Adds a row or a column to ``(n, h, w, c)`` where their number is odd."""
    _, h, w, _ = x.shape
    return jnp.pad(x, ((0, 0), (0, h % 2), (0, w % 2), (0, 0)), constant_values=value)


def space_to_depth(x: Array) -> Array:
    """Halves the sides by stacking each 2×2 block in the channels: a stride without a loss."""
    windows = _windows(pad_to_even(x)).swapaxes(2, 3)
    return windows.reshape(*windows.shape[:3], -1)


def patches(x: Array, size: int) -> Array:
    """Every ``size × size`` window of ``(n, h, w, c)``, stacked in the channels.

    A dense layer on these is an unpadded convolution, whose own gradient is slow on a CPU.
    """
    _, h, w, _ = x.shape
    rows, columns = max(h - size + 1, 1), max(w - size + 1, 1)
    starts = [(i, j) for i in range(min(size, h)) for j in range(min(size, w))]
    return jnp.concatenate([x[:, i : i + rows, j : j + columns] for i, j in starts], -1)


class BatchNorm(nn.Module):
    """Batch normalisation over all devices' rows, leaving out padding.

    Flax's own layer averages the devices' means, which is wrong when their row counts differ.
    """

    axis_name: str | None = AXIS
    momentum: float = 0.95

    @nn.compact
    def __call__(self, x: Array, train: bool, mask: Array | None, pool: bool = False) -> Array:
        """Normalises the last axis. ``pool`` max-pools the result, at a quarter of the cost."""
        width = x.shape[-1]
        scale = self.param("scale", nn.initializers.ones, (width,))
        bias = self.param("bias", nn.initializers.zeros, (width,))
        running = self.variable("batch_stats", "moments", jnp.zeros, (2, width))
        weight = self.variable("batch_stats", "weight", jnp.zeros, ())
        if train and not self.is_initializing():
            rows = x.reshape(len(x), -1, width).astype(jnp.float32)
            moments = jnp.stack([rows.mean(1), jnp.mean(rows * rows, 1)], 1)
            moments = batch_mean(moments, mask, self.axis_name)
            running.value += (1 - self.momentum) * (moments - running.value)
            weight.value += (1 - self.momentum) * (1 - weight.value)
        else:
            # Dividing by the weight removes the zero start, so that short runs are right too.
            moments = running.value / jnp.maximum(weight.value, 1e-6)
        mean, square = moments
        gain = scale * lax.rsqrt(jnp.maximum(square - mean * mean, 0) + 1e-5)
        offset = bias - mean * gain
        along = partial(jnp.expand_dims, axis=range(x.ndim - 1))
        if pool:
            # A rising map commutes with the maximum, so only the gain's sign must come first.
            sign = jnp.where(gain < 0, -1.0, 1.0)
            x, gain = max_pool(x * along(sign).astype(x.dtype)), gain * sign
        return x * along(gain).astype(x.dtype) + along(offset).astype(x.dtype)
