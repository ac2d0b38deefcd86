"""Soft-impute for missing labels, solved on two Gram matrices.

When only labels are missing, the optimum fills them with ``X_u B`` for a ``(d, c)`` matrix ``B``,
and ``B`` depends on the data only through ``G = Z_lᵀ Z_l`` (labelled rows of ``Z = [X, Y]``) and
``C = X_uᵀ X_u``. An iteration therefore costs the same for any number of rows.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from gsjax.ops.linalg import iterate, matmul, nonzero

_MEMORY = 6
_RIDGE = 1e-4


class _Search(NamedTuple):
    point: Array  # (d, c): where the maps are evaluated next
    answer: Array  # (d, c): the latest value of the stable map
    images: Array  # (memory, d, c): recent values of the fast map, newest first
    residuals: Array  # (memory, d, c): each one's change; zero marks an empty slot


def _spectrum(labeled: Array, unlabeled: Array, b: Array) -> tuple[Array, Array]:
    """The eigenvalues and eigenvectors of ``ZᵀZ``, with ``X_u B`` for the missing labels."""
    cb = matmul(unlabeled, b)
    filled = jnp.block([[unlabeled, cb], [cb.T, matmul(b.T, cb)]])
    return jnp.linalg.eigh(labeled + filled, symmetrize_input=False)


def _maps(labeled: Array, b: Array, squares: Array, u: Array) -> tuple[Array, Array]:
    """Two maps that both leave the optimal ``B`` unchanged; the shrinkage is 1 here.

    ``reweighted`` minimises a quadratic upper bound and is accurate along strong directions.
    ``stable`` solves the stationarity condition through ``G`` and is accurate along weak ones.
    """
    d = len(b)
    t = jnp.sqrt(jnp.maximum(squares, 1))[None]
    w = matmul(u / t, u.T)
    dg = matmul(matmul(u * ((t - 1) / t**3), u.T), labeled)
    reweighted = -jnp.linalg.solve(w[d:, d:], w[d:, :d]).T
    solved = jnp.linalg.solve(w + dg, dg[:, d:])
    return solved[:d] + matmul(b, solved[d:]), reweighted


def _anderson(images: Array, residuals: Array) -> Array:
    """The affine combination of ``images`` whose residuals cancel best."""
    flat = residuals.reshape(_MEMORY, -1)
    norms = jnp.linalg.norm(flat, axis=1)
    inverse = jnp.where(norms > 0, nonzero(norms[0]) / nonzero(norms), 0).at[0].set(1)
    unit = flat / nonzero(norms)[:, None]
    system = matmul(unit, unit.T) + _RIDGE * jnp.eye(_MEMORY, dtype=flat.dtype)
    weights = jnp.linalg.solve(system, inverse) * inverse
    return matmul(weights / weights.sum(), images.reshape(_MEMORY, -1)).reshape(images.shape[1:])


def solve_gram(
    labeled: Array,
    unlabeled: Array,
    *,
    relative_shrinkage: float,
    tolerance: float,
    max_iterations: int,
    stop_early: bool,
) -> tuple[Array, Array]:
    """Returns ``B`` of shape ``(d, c)``, and whether it converged.

    Args:
        labeled: ``G``, ``(d + c, d + c)``.
        unlabeled: ``C``, ``(d, d)``.
        relative_shrinkage: The shrinkage as a share of σ₁.
        tolerance: The largest relative disagreement of the two maps, measured on ``X_u B``.
        max_iterations: The most eigendecompositions to make.
        stop_early: See ``iterate``.
    """
    d = len(unlabeled)
    zero = jnp.zeros_like(labeled[:d, d:])
    squares, u = _spectrum(labeled, unlabeled, zero)
    scale = nonzero(squares[-1] * relative_shrinkage**2)
    labeled, unlabeled = labeled / scale, unlabeled / scale
    # From zero, the fast map overshoots; the stable one alone gives the starting point.
    start, _ = _maps(labeled, zero, squares / scale, u)

    # With features far larger than the labels, B is so small that rounding shows in it.
    rounding = (30 * jnp.finfo(scale.dtype).eps) ** 2 * jnp.trace(unlabeled)

    def energy(b: Array) -> Array:
        return jnp.sum(b * matmul(unlabeled, b))

    def update(search: _Search) -> tuple[_Search, Array]:
        spectrum = _spectrum(labeled, unlabeled, search.point)
        stable, reweighted = _maps(labeled, search.point, *spectrum)
        image = stable + reweighted - search.point
        residual = image - search.point
        images = jnp.concatenate([image[None], search.images[:-1]])
        residuals = jnp.concatenate([residual[None], search.residuals[:-1]])
        # Either map alone can stand still far from the optimum, so both must agree.
        gap = jnp.maximum(
            energy(stable - search.point), energy(reweighted - search.point) - rounding
        )
        converged = gap <= tolerance**2 * energy(stable)
        return _Search(_anderson(images, residuals), stable, images, residuals), converged

    history = jnp.zeros((_MEMORY, *zero.shape), zero.dtype)
    search, converged, _ = iterate(
        update, _Search(start, start, history, history), max_iterations - 1, stop_early=stop_early
    )
    return search.answer, converged
