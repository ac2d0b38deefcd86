"""3×3 convolution by Winograd's minimal filtering (Lavin and Gray, 2016), for CPUs.

Each 4×4 tile of the output takes 36 products for a pair of channels, in place of 144. The
transforms are matrix products too, so the gradient that JAX derives saves as much. On a GPU the
vendor's library makes this choice itself.
"""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

_TILE = 4
# With infinity, these are the six points of evaluation. They keep rounding near 1e-6 in float32.
_POINTS = np.array([0, 0.6875, -0.6875, 1.5, -1.5])


def _evaluation(terms: int) -> np.ndarray:
    """``(6, terms)``: from a polynomial's coefficients to its values at the points."""
    return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])


@functools.cache
def _transforms(side: int) -> tuple[np.ndarray, np.ndarray]:
    """The ``(6 tiles, side)`` transform of one zero-padded side, and the one that leads back."""
    tiles = -(-side // _TILE)
    into, back = np.zeros((6, tiles, _TILE * tiles + 2)), np.zeros((_TILE * tiles, 6, tiles))
    for tile in range(tiles):
        start = _TILE * tile
        into[:, tile, start : start + 6] = np.linalg.inv(_evaluation(6)).T
        back[start : start + _TILE, :, tile] = _evaluation(_TILE).T
    into, back = into[..., 1 : side + 1].reshape(-1, side), back[:side].reshape(side, -1)
    return into.astype(np.float32), back.astype(np.float32)


def _each(matrix: np.ndarray, x: Array) -> Array:
    return jnp.broadcast_to(matrix, (len(x), *matrix.shape)) @ x


def winograd(x: Array, kernel: Array) -> Array:
    """Convolves ``(n, h, w, c)`` with a ``(3, 3, c, o)`` kernel, padding with zeros."""
    n, h, w, c = x.shape
    (rows_in, rows_back), (columns_in, columns_back) = _transforms(h), _transforms(w)
    spread = np.kron(_evaluation(3), _evaluation(3)).astype(np.float32)
    weights = (spread @ kernel.reshape(9, -1)).reshape(6, 1, 6, c, -1)
    # Repeating the weights for each row of tiles is cheaper than transposing the tiles.
    weights = jnp.repeat(weights, len(rows_in) // 6, 1).reshape(6 * len(rows_in), c, -1)
    x = _each(columns_in, x.transpose(1, 2, 0, 3).reshape(h, w, -1))
    x = (rows_in @ x.reshape(h, -1)).reshape(len(weights), -1, c) @ weights
    x = (rows_back @ x.reshape(len(rows_in), -1)).reshape(h, len(columns_in), -1)
    return _each(columns_back, x).reshape(h, w, n, -1).transpose(2, 0, 1, 3)


class Conv3x3(nn.Module):
    """Flax's 3×3 ``Conv`` without a bias, by whichever route is faster."""

    features: int
    dtype: Any = jnp.float32
    kernel_init: Any = nn.initializers.he_uniform()

    @nn.compact
    def __call__(self, x: Array) -> Array:
        """Maps ``(n, h, w, c)`` to ``(n, h, w, features)``."""
        _, h, w, c = x.shape
        kernel = self.param("kernel", self.kernel_init, (3, 3, c, self.features))
        x, kernel = x.astype(self.dtype), kernel.astype(self.dtype)
        # The transforms' cost grows with the side, and the saving with the channels.
        pays = min(c, self.features) >= max(32, 2 * h, 2 * w)
        if pays and x.dtype == jnp.float32 and jax.default_backend() == "cpu":
            return winograd(x, kernel)
        layout = ("NHWC", "HWIO", "NHWC")
        return jax.lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=layout)
