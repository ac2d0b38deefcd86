"""Random changes to one example, made on the device. Use ``jax.vmap`` for a batch."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

_KNOTS = 4  # Control points of the elastic field along each side.


def _spread(size: int) -> np.ndarray:
    """``(size, knots)`` weights that spread control points smoothly along a side."""
    offsets = np.linspace(0, _KNOTS - 1, size)[:, None] - np.arange(_KNOTS)
    weights = np.exp(-2 * offsets**2)
    return (weights / np.linalg.norm(weights, axis=1, keepdims=True)).astype(np.float32)


def sample_nearest(image: Array, rows: Array, columns: Array) -> Array:
    """``sample_bilinear`` at rounded positions."""
    h, w, _ = image.shape
    places = jnp.clip(rows.round(), 0, h - 1) * w + jnp.clip(columns.round(), 0, w - 1)
    return image.reshape(h * w, -1).at[places.astype(jnp.int32)].get(mode="promise_in_bounds")


def sample_bilinear(image: Array, rows: Array, columns: Array) -> Array:
    """Reads an ``(h, w, c)`` image at fractional positions; the border continues outwards."""
    h, w, channels = image.shape
    rows, columns = jnp.clip(rows, 0, h - 1), jnp.clip(columns, 0, w - 1)
    top, left = jnp.floor(rows), jnp.floor(columns)
    down, right = (rows - top)[..., None], (columns - left)[..., None]
    pixels = jnp.pad(image, ((0, 1), (0, 1), (0, 0))).reshape(-1, channels)
    places = (top * (w + 1) + left).astype(jnp.int32)
    a, b, c, d = (pixels.at[places + k].get(mode="promise_in_bounds") for k in (0, 1, w + 1, w + 2))
    upper = a + right * (b - a)
    return upper + down * (c + right * (d - c) - upper)


def augment_image(
    key: Array,
    image: Array,
    *,
    shift: float = 0.0,
    rotate: float = 0.0,
    zoom: float = 0.0,
    shear: float = 0.0,
    elastic: float = 0.0,
    flip: bool = False,
    nearest: bool = False,
    stroke: float = 0.0,
    color: float = 0.0,
    cutout: float = 0.0,
    mild: float = 0.0,
) -> Array:
    """Warps, recolours and occludes an image. Each amount is the most that may be drawn.

    Args:
        key: A random key.
        image: ``(h, w, c)`` floats from 0 to 1.
        shift: As a share of the side.
        rotate: In degrees.
        zoom: The logarithm of the scale, drawn for each axis.
        shear: As a slope.
        elastic: A smooth displacement, as a share of the side.
        flip: Whether to mirror half of the images left to right.
        nearest: Whether to take the nearest pixel. Interpolation blurs what is sharp at test.
        stroke: Thickens or thins bright strokes; 1 is a pixel on each side.
        color: Changes brightness, contrast and saturation.
        cutout: The side of a blanked square, as a share of the image's.
        mild: The share of images that get a quarter of every amount and no cut-out.

    Example:
        >>> augment_image(jax.random.key(0), jnp.ones((8, 8, 1)), rotate=20).shape
        (8, 8, 1)
    """
    h, w, _ = image.shape
    # One draw serves every choice, since on a CPU a draw costs more than most of its uses.
    draw = jax.random.uniform(key, (15 + 2 * _KNOTS**2,), image.dtype, -1, 1)
    gentle = draw[0] < 2 * mild - 1
    u = draw * jnp.where(gentle, 0.25, 1)
    y = jnp.arange(h, dtype=image.dtype)[:, None] - (h - 1) / 2
    x = jnp.arange(w, dtype=image.dtype)[None, :] - (w - 1) / 2

    if shift or rotate or zoom or shear or elastic or flip:
        angle = u[1] * np.deg2rad(rotate).item()
        across = jnp.where(flip & (u[2] > 0), -x, x) * jnp.exp(zoom * u[3]) + shear * u[4] * y
        along = y * jnp.exp(zoom * u[5])
        field = _spread(h)[None] @ u[15:].reshape(2, _KNOTS, _KNOTS) @ _spread(w).T[None]
        rows = jnp.cos(angle) * along - jnp.sin(angle) * across + (h - 1) / 2
        columns = jnp.sin(angle) * along + jnp.cos(angle) * across + (w - 1) / 2
        rows += h * (shift * u[6] + elastic * field[0])
        columns += w * (shift * u[7] + elastic * field[1])
        # Fused into the gathers, all of the above would be repeated for every value that they read.
        rows, columns = jax.lax.optimization_barrier((rows, columns))
        image = (sample_nearest if nearest else sample_bilinear)(image, rows, columns)
    if stroke:
        sign = jnp.sign(u[8])
        edged = jnp.pad(sign * image, ((1, 1), (1, 1), (0, 0)), mode="edge")
        vertical = jnp.maximum(edged[:-2, 1:-1], edged[2:, 1:-1])
        horizontal = jnp.maximum(edged[1:-1, :-2], edged[1:-1, 2:])
        grown = sign * jnp.maximum(sign * image, jnp.maximum(vertical, horizontal))
        # Thinning is held to half, because thin strokes would vanish.
        image += stroke * jnp.maximum(u[8], -u[8] / 2) * (grown - image)
    if color:
        grey = image.mean(2, keepdims=True)
        image = grey + (1 + color * u[9]) * (image - grey)
        level = grey.mean()
        image = level * (1 + color * u[10] / 2) + jnp.exp(color * u[11]) * (image - level)
        image = jnp.clip(image, 0, 1)
    if cutout:
        half = jnp.where(gentle, 0, cutout * (draw[12] + 3) / 8)
        inside = (jnp.abs(y / h - draw[13] / 2) < half) & (jnp.abs(x / w - draw[14] / 2) < half)
        image = jnp.where(inside[..., None], image.mean((0, 1), keepdims=True), image)
    return image


def augment_vector(key: Array, row: Array, *, noise: float = 0.0, dropout: float = 0.0) -> Array:
    """Adds Gaussian noise of deviation ``noise`` to a row, and zeroes a ``dropout`` share of it."""
    noise_key, dropout_key = jax.random.split(key)
    if dropout:
        row = jnp.where(jax.random.bernoulli(dropout_key, dropout, row.shape), 0, row)
        row /= 1 - dropout
    return row + noise * jax.random.normal(noise_key, row.shape, row.dtype) if noise else row
