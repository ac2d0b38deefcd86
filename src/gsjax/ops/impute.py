"""Soft-impute: nuclear-norm completion of a matrix with any pattern of missing entries."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from gsjax.ops import linalg


class Imputation(NamedTuple):
    """The result of ``soft_impute``.

    Attributes:
        matrix: ``(n, m)``, the observed entries as given and the others filled in.
        converged: Whether the tolerance was met.
        iterations: The number of decompositions made.
    """

    matrix: Array
    converged: Array
    iterations: Array


@partial(jax.jit, static_argnames="max_iterations")
def soft_impute(
    matrix: ArrayLike,
    observed: ArrayLike,
    shrinkage: ArrayLike | None = None,
    *,
    tolerance: float = 1e-3,
    max_iterations: int = 1000,
) -> Imputation:
    """Fills a matrix from the minimiser of ``½‖observed ∘ (matrix - Z)‖² + shrinkage ‖Z‖*``.

    This is the algorithm of Mazumder, Hastie and Tibshirani (2010), with momentum. Singular
    values come from the smaller Gram matrix when ``shrinkage`` is at least σ₁/200, and from an
    SVD below that. No gradient flows through the result.

    Args:
        matrix: ``(n, m)``. Entries that are not observed are never read, and may be NaN.
        observed: ``(n, m)`` booleans.
        shrinkage: What each singular value loses, in the matrix's units. ``None`` is σ₁/100,
            where σ₁ is the top singular value with zeros in the missing entries.
        tolerance: Stops once the missing entries' gradient is this share of the residual.
        max_iterations: The most decompositions to make.

    Example:
        >>> matrix = jnp.outer(jnp.arange(1.0, 5.0), jnp.arange(1.0, 4.0))
        >>> observed = jnp.ones((4, 3), bool).at[1, 1].set(False)
        >>> round(float(soft_impute(matrix, observed).matrix[1, 1]))
        4
    """
    matrix, observed = lax.stop_gradient(linalg.as_float(matrix)), jnp.asarray(observed, bool)
    if matrix.ndim != 2 or matrix.shape != observed.shape:
        raise ValueError(
            f"matrix and observed must both be (n, m), not {matrix.shape} and {observed.shape}; "
            "use jax.vmap for a stack of problems"
        )
    known = jnp.where(observed, matrix, 0)
    top = linalg.nonzero(linalg.spectral_norm(known))
    known = known / top
    threshold = 0.01 if shrinkage is None else lax.stop_gradient(linalg.as_float(shrinkage)) / top

    def size(z: Array) -> Array:
        """A norm that large entries in complete rows, or in complete columns, cannot inflate."""
        parts = (jnp.where(observed.all(axis, keepdims=True), 0, z) for axis in (0, 1))
        return jnp.minimum(*map(jnp.linalg.norm, parts))

    rounding = jnp.finfo(known.dtype).eps * size(known)

    def update(shrink: Callable[[Array, ArrayLike], Array], z: Array) -> tuple[Array, Array]:
        low_rank = shrink(z, threshold)
        new = jnp.where(observed, known, low_rank)
        limit = jnp.maximum(tolerance * size(z - low_rank), rounding / 8)
        return new, jnp.linalg.norm(new - z) <= limit

    # Two loops, of which one makes no trip: under vmap a cond would pay for both branches.
    safe = jnp.asarray(threshold >= linalg.GRAM_SAFE_SHRINKAGE)
    z, converged, count = linalg.accelerated(
        partial(update, linalg.shrink_by_gram), known, jnp.where(safe, max_iterations, 0)
    )
    if shrinkage is not None:
        z, by_svd, more = linalg.accelerated(
            partial(update, linalg.shrink_by_svd), z, jnp.where(safe, 0, max_iterations)
        )
        converged, count = converged | by_svd, count + more
    return Imputation(jnp.where(observed, matrix, z * top), converged, count)
