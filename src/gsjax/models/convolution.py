"""3×3 convolution by Winograd's minimal filtering (Lavin and Gray, 2016), for CPUs.

A t×t tile of the output takes (t + 2)² products for a pair of channels, in place of 9t², and its
gradients save as much. On a GPU the vendor's library makes this choice itself.
"""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from gsjax.hardware import on_accelerator
from gsjax.models.layers import patches

_FEW_CHANNELS = 8  # From twelve, patches save nothing.
_LARGEST_TILE = 7  # Rounding grows with the tile, to 1e-5 of the output at this one.


def _evaluation(points: int, terms: int) -> np.ndarray:
    """``(points, terms)``: from a polynomial's coefficients to its values.

    The points are the tangents of evenly spaced angles, which keeps rounding errors small.
    """
    angles, powers = np.pi * np.arange(points)[:, None] / points, np.arange(terms)
    return np.sin(angles) ** powers * np.cos(angles) ** powers[::-1]


@functools.cache
def _transforms(side: int) -> tuple[np.ndarray, ...]:
    """For one zero-padded side: the transforms of the input and the kernel, and the way back."""
    tiles = -(-side // _LARGEST_TILE)
    size = -(-side // tiles)
    points = size + 2
    into, back = (
        np.zeros((points, tiles, size * tiles + 2)),
        np.zeros((size * tiles, points, tiles)),
    )
    for tile in range(tiles):
        start = size * tile
        into[:, tile, start : start + points] = np.linalg.inv(_evaluation(points, points)).T
        back[start : start + size, :, tile] = _evaluation(points, size).T
    matrices = into[..., 1 : side + 1].reshape(-1, side), _evaluation(points, 3), back[:side]
    return tuple(x.reshape(len(x), -1).astype(np.float32) for x in matrices)


@jax.custom_vjp
def _transform(matrix: Array, x: Array) -> Array:
    """``matrix @ x`` for a constant matrix. JAX's own gradient would transpose the large factor."""
    return jnp.broadcast_to(matrix, (*x.shape[:-2], *matrix.shape)) @ x


_transform.defvjp(
    lambda matrix, x: (_transform(matrix, x), matrix),
    lambda matrix, gradient: (None, _transform(matrix.T, gradient)),
)


def _swap(x: Array) -> Array:
    """Swaps the first two axes. Fused with its neighbours, this would stride through memory."""
    return lax.optimization_barrier(lax.optimization_barrier(x).swapaxes(0, 1))


def winograd(x: Array, kernel: Array) -> Array:
    """Convolves ``(n, h, w, c)`` with a ``(3, 3, c, o)`` kernel, padding with zeros."""
    n, h, w, c = x.shape
    (rows_in, down, rows_back), (columns_in, across, columns_back) = map(_transforms, (h, w))
    weights = _transform(np.kron(down, across), kernel.reshape(9, -1)).reshape(len(down), -1)
    # Repeating the weights for each row of tiles is cheaper than transposing the tiles.
    weights = jnp.repeat(weights, len(rows_in) // len(down), 0).reshape(-1, *kernel.shape[2:])
    x = _transform(columns_in, _swap(x.reshape(n, h * w, c)).reshape(h, w, -1))
    x = _transform(rows_in, x.reshape(h, -1)).reshape(len(weights), -1, c) @ weights
    x = _transform(rows_back, x.reshape(len(rows_in), -1)).reshape(h, len(columns_in), -1)
    return _swap(_transform(columns_back, x).reshape(h * w, n, -1)).reshape(n, h, w, -1)


def _by_patches(x: Array, kernel: Array) -> Array:
    """The same as one product. XLA's own gradient would transpose the much larger output."""
    windows = lax.optimization_barrier(patches(jnp.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0))), 3))
    rows = windows.reshape(-1, windows.shape[3]) @ kernel.reshape(windows.shape[3], -1)
    return rows.reshape(*x.shape[:3], -1)


class Conv3x3(nn.Module):
    """Flax's 3×3 ``Conv`` without a bias, by whichever route is faster."""

    features: int
    dtype: Any = jnp.float32
    kernel_init: Any = nn.initializers.he_uniform()

    @nn.compact
    def __call__(self, x: Array) -> Array:
        """Maps ``(n, h, w, c)`` to ``(n, h, w, features)``."""
        n, h, w, c = x.shape
        kernel = self.param("kernel", self.kernel_init, (3, 3, c, self.features))
        x, kernel = x.astype(self.dtype), kernel.astype(self.dtype)
        # The transforms' cost grows with the side, and the saving with the channels.
        pays = min(c, self.features) >= max(32, 2 * h, 2 * w)
        is_exported = not isinstance(n, int)  # ONNX Runtime has convolutions of its own.
        if x.dtype == jnp.float32 and not (on_accelerator() or is_exported):
            if pays:
                return winograd(x, kernel)
            if c <= _FEW_CHANNELS:
                return _by_patches(x, kernel)
        layout = ("NHWC", "HWIO", "NHWC")
        return lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=layout)
