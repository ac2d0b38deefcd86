"""Fixed features of small images: how much edge runs in which direction, and where."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gsjax.ops.linalg import nonzero, unit_rows

# Chosen by the errors of labels spread over MNIST's graph.
_DIRECTIONS = 16
_CELLS = 6
_LARGEST_SIDE = 32
_STEEPEST_SLANT = 0.6


def _upright(images: Array) -> Array:
    """Shifts the rows of ``(n, h, w)`` images, until the ink is centred and upright."""
    _, h, w = images.shape
    y, x = (jnp.arange(side, dtype=images.dtype) - (side - 1) / 2 for side in (h, w))
    ground = (images[:, :, 0] + images[:, :, -1]).mean(1) / 2
    ink = jnp.abs(images - ground[:, None, None])
    mass, moment = ink.sum(2), (ink * x).sum(2)
    total = nonzero(mass.sum(1, keepdims=True))
    y = y - (mass * y).sum(1, keepdims=True) / total
    slant = (moment * y).sum(1, keepdims=True) / nonzero((mass * y * y).sum(1, keepdims=True))
    slant = jnp.clip(slant, -_STEEPEST_SLANT, _STEEPEST_SLANT)
    shifts = moment.sum(1, keepdims=True) / total + slant * y
    places = jnp.clip(jnp.arange(w) + shifts[:, :, None], 0, w - 1)
    left = places.astype(jnp.int32)
    a, b = (
        jnp.take_along_axis(images, columns, 2, mode="promise_in_bounds")
        for columns in (left, jnp.minimum(left + 1, w - 1))
    )
    return a + (places - left) * (b - a)


def _cells(side: int) -> np.ndarray:
    """``(side, cells)`` overlapping Gaussian windows."""
    centers = np.linspace(0, side - 1, _CELLS + 2)[1:-1]
    offsets = (np.arange(side)[:, None] - centers) * (_CELLS + 1) / side
    return np.exp(-2 * offsets**2).astype(np.float32)


@jax.jit
def orientation_features(images: Array) -> Array:
    """Histograms of oriented gradients (Dalal and Triggs, 2005) of images that are set upright.

    They tell shapes apart far better than pixels do, and ignore slant, contrast and colour.

    Args:
        images: ``(n, h, w, c)``, on any scale.

    Returns:
        ``(n, 576)`` rows of unit length, or of zeros for a blank image.

    Example:
        >>> orientation_features(jnp.eye(8).reshape(1, 8, 8, 1)).shape
        (1, 576)
    """
    grey = images.astype(jnp.float32).mean(3)
    n, h, w = len(grey), *(min(side, _LARGEST_SIDE) for side in grey.shape[1:])
    grey = _upright(jax.image.resize(grey, (n, h, w), "linear"))
    grey = jax.lax.optimization_barrier(grey)  # XLA would repeat the shifts for each neighbour.
    edged = jnp.pad(grey, ((0, 0), (1, 1), (1, 1)), mode="edge")
    down = (edged[:, 2:, 1:-1] - edged[:, :-2, 1:-1]).reshape(n, 1, -1)
    across = (edged[:, 1:-1, 2:] - edged[:, 1:-1, :-2]).reshape(n, 1, -1)
    length = jnp.sqrt(down**2 + across**2)
    down, across, length = jax.lax.optimization_barrier(
        (down / nonzero(length), across / nonzero(length), length)
    )
    angles = np.linspace(0, 2 * np.pi, _DIRECTIONS, False, dtype=np.float32)[:, None]
    cosines = np.cos(angles) * across + np.sin(angles) * down
    votes = length * jnp.maximum(cosines, 0) ** _DIRECTIONS
    histograms = votes.reshape(-1, h * w) @ np.kron(_cells(h), _cells(w))
    return unit_rows(jnp.sqrt(histograms).reshape(n, -1))
