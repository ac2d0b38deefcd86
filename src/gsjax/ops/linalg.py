"""Small dense linear algebra shared by the solvers and the losses."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

# Squaring a matrix squares its condition number. Below this share of the top singular value,
# float32 Gram matrices no longer resolve the singular values near the threshold.
GRAM_SAFE_SHRINKAGE = 1 / 200


def matmul(a: Array, b: Array) -> Array:
    """``a @ b`` in full precision; GPUs would otherwise round float32 inputs to ten bits."""
    return jnp.matmul(a, b, precision=lax.Precision.HIGHEST)


def as_float(x: ArrayLike) -> Array:
    """``x`` as an array of float32, or of float64 if it is that already."""
    x = jnp.asarray(x)
    return x if x.dtype == jnp.float64 else x.astype(jnp.float32)


def nonzero(x: Array) -> Array:
    """``x`` where it is positive and 1 elsewhere: a safe divisor for a scale."""
    return jnp.where(x > 0, x, 1)


def unit_rows(x: Array) -> Array:
    """Scales each row to length 1. Zero rows stay zero, with finite gradients."""
    return x * lax.rsqrt(jnp.sum(x * x, -1, keepdims=True) + 1e-12)


def squared_distances(a: Array, b: Array) -> Array:
    """``(n, m)`` squared Euclidean distances between the rows of ``(n, d)`` and ``(m, d)``."""
    # Distances ignore a shift, and without the common offset the subtraction cancels far less.
    centre = lax.stop_gradient(b.mean(0, keepdims=True))
    a, b = a - centre, b - centre
    return jnp.sum(a * a, 1)[:, None] + jnp.sum(b * b, 1)[None] - 2 * matmul(a, b.T)


def spectral_norm(z: Array) -> Array:
    """The top singular value of a matrix."""
    scale = nonzero(jnp.abs(z).max())
    tall = (z if z.shape[0] >= z.shape[1] else z.T) / scale
    return scale * jnp.sqrt(jnp.maximum(jnp.linalg.eigvalsh(matmul(tall.T, tall))[-1], 0))


def shrink_by_svd(z: Array, threshold: ArrayLike) -> Array:
    """Lowers every singular value by ``threshold``, not below zero (GSCNN, equation 7)."""
    u, sigma, vt = jnp.linalg.svd(z, full_matrices=False)
    # Subtracting the small clipped part keeps the rounding error relative to the threshold.
    return z - matmul(u * jnp.minimum(sigma, threshold)[None], vt)


def shrink_by_gram(z: Array, threshold: ArrayLike) -> Array:
    """``shrink_by_svd`` through the smaller Gram matrix; see ``GRAM_SAFE_SHRINKAGE``."""
    if z.shape[0] < z.shape[1]:
        return shrink_by_gram(z.T, threshold).T
    squares, v = jnp.linalg.eigh(matmul(z.T, z), symmetrize_input=False)
    clipped = threshold / nonzero(jnp.maximum(jnp.sqrt(jnp.maximum(squares, 0)), threshold))
    return z - matmul(z, matmul(v * clipped[None], v.T))


def iterate[State](
    update: Callable[[State], tuple[State, Array]],
    state: State,
    max_iterations: int | Array,
    *,
    stop_early: bool = True,
) -> tuple[State, Array, Array]:
    """The fixed-point loop behind every solver.

    Args:
        update: Returns the next state, and whether it has converged.
        state: The starting point.
        max_iterations: The most updates to make.
        stop_early: If false, makes exactly ``max_iterations`` updates. The trip count then does
            not depend on the data, so a GPU never waits for the host.

    Returns:
        The last state, whether it converged, and the number of updates.
    """

    def body(carry: tuple[State, Array, Array]) -> tuple[State, Array, Array]:
        return *update(carry[0]), carry[2] + 1

    start = (state, jnp.array(False), jnp.array(0, jnp.int32))
    if stop_early:
        return lax.while_loop(lambda carry: ~carry[1] & (carry[2] < max_iterations), body, start)
    return lax.fori_loop(0, max_iterations, lambda _, carry: body(carry), start)


def accelerated(
    update: Callable[[Array], tuple[Array, Array]], start: Array, max_iterations: int | Array
) -> tuple[Array, Array, Array]:
    """``iterate`` for a proximal-gradient map, with Nesterov momentum that restarts.

    Momentum is dropped whenever it points uphill (O'Donoghue and Candès, 2015).
    """

    def step(state: tuple[Array, Array, Array]) -> tuple[tuple[Array, Array, Array], Array]:
        current, ahead, age = state
        new, converged = update(ahead)
        age = jnp.where(jnp.sum((ahead - new) * (new - current)) > 0, 0, age + 1)
        return (new, new + age / (age + 3) * (new - current), age), converged

    (solution, _, _), converged, count = iterate(
        step, (start, start, jnp.zeros((), start.dtype)), max_iterations
    )
    return solution, converged, count
