"""GSCNN's equations 1 to 9: completion with a logistic loss on the labels."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from gsjax.ops import linalg

LABEL_WEIGHTS = (1e-3, 1e-2, 1e-1, 1.0)


def solve_logistic(
    features: Array,
    labels: Array,
    num_classes: int,
    *,
    mask: Array,
    label_weight: ArrayLike = 1.0,
    final_mu: float = 1e-5,
    tolerance: float = 1e-3,
    max_iterations: int = 5000,
) -> tuple[Array, Array]:
    """Minimises equation 1 by proximal gradient, with μ quartered from 0.25 σ₁ to ``final_mu``.

    Labels are coded ±1, since equation 5 has no gradient at a zero.

    Args:
        features: ``(n, d)``.
        labels: ``(n,)``; -1 is unlabelled.
        num_classes: ``c``.
        mask: ``(n,)`` booleans; other rows are padding.
        label_weight: λ.
        final_mu: The weight of the nuclear norm in the last stage.
        tolerance: A stage ends once a step is this share of what thresholding removed.
        max_iterations: The most steps in one stage.

    Returns:
        ``Z`` of shape ``(n, d + c)``, and whether the last stage converged.
    """
    d = features.shape[1]
    x = jnp.where(mask[:, None], features, 0)
    known = mask & (labels >= 0)
    y = jnp.where(known[:, None], 2 * jax.nn.one_hot(labels, num_classes, dtype=x.dtype) - 1, 0)
    x_weight = 1 / jnp.maximum(mask.sum(dtype=x.dtype) * d, 1)
    y_weight = label_weight / jnp.maximum(known.sum(dtype=x.dtype) * num_classes, 1)
    step = 1 / jnp.maximum(x_weight, y_weight / 4)  # One over the Lipschitz constant.
    start = jnp.hstack([x, y])
    top = linalg.spectral_norm(start)

    def update(mu: Array, z: Array) -> tuple[Array, Array]:
        gradient = jnp.hstack(
            [x_weight * (z[:, :d] - x), -y_weight * y * jax.nn.sigmoid(-y * z[:, d:])]
        )
        moved = z - step * gradient
        new = linalg.shrink_by_svd(moved, step * mu)
        return new, jnp.linalg.norm(new - z) <= tolerance * jnp.linalg.norm(moved - new)

    def stage(state: tuple[Array, Array, Array]) -> tuple[tuple[Array, Array, Array], Array]:
        z, mu, _ = state
        z, converged, _ = linalg.accelerated(partial(update, mu), z, max_iterations)
        return (z, jnp.maximum(mu / 4, final_mu), converged), mu <= final_mu

    first = (start, jnp.maximum(top / 4, final_mu), jnp.array(False))
    (z, _, converged), finished, _ = linalg.iterate(stage, first, 100)
    return z, converged & finished


@partial(jax.jit, static_argnames=("num_classes", "folds"))
def select_label_weight(
    features: ArrayLike,
    labels: ArrayLike,
    num_classes: int,
    *,
    candidates: ArrayLike | tuple[float, ...] = LABEL_WEIGHTS,
    folds: int = 10,
    mask: ArrayLike | None = None,
) -> tuple[Array, Array]:
    """Chooses the logistic solver's λ by cross-validation, all folds and values in one ``vmap``.

    The labelled rows of each class are dealt to the folds in turn.

    Args:
        features: ``(n, d)``.
        labels: ``(n,)``; -1 is unlabelled.
        num_classes: ``c``.
        candidates: ``(k,)`` values of λ; the paper's by default.
        folds: The number of folds.
        mask: ``(n,)`` booleans; other rows are padding.

    Returns:
        The best λ (the last among equals), and the ``(k,)`` shares of held-out labels missed.
    """
    x, y = lax.stop_gradient(linalg.as_float(features)), jnp.asarray(labels)
    rows = jnp.ones(len(y), bool) if mask is None else jnp.asarray(mask)
    values = jnp.asarray(candidates, x.dtype)
    known = rows & (y >= 0)
    fold_of = jnp.argsort(jnp.argsort(jnp.where(known, y, num_classes))) % folds

    def mistakes(weight: Array, fold: Array) -> Array:
        held = known & (fold_of == fold)
        z, _ = solve_logistic(
            x, jnp.where(held, -1, y), num_classes, mask=rows, label_weight=weight
        )
        return jnp.sum(held & (z[:, -num_classes:].argmax(1) != y), dtype=x.dtype)

    counts = jax.vmap(jax.vmap(mistakes, (None, 0)), (0, None))(values, jnp.arange(folds))
    errors = counts.sum(1) / jnp.maximum(known.sum(dtype=x.dtype), 1)
    return values[::-1][errors[::-1].argmin()], errors
