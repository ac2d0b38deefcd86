"""Label completion: the missing block of the matrix ``[features, labels]``."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from gsjax.ops import collectives, linalg
from gsjax.ops.gram import solve_gram
from gsjax.ops.impute import soft_impute
from gsjax.ops.logistic import solve_logistic

SOLVERS = ("gram", "svd", "logistic")


class Completion(NamedTuple):
    """The result of ``complete_labels``.

    Attributes:
        scores: ``(n, c)``. One-hot on labelled rows. Elsewhere the completed entries: near 0 or
            1 for the squared loss, logits for the logistic one.
        labels: ``(n,)``, the given label or else the class with the top score.
        converged: Whether the solver met its tolerance.
    """

    scores: Array
    labels: Array
    converged: Array


def completion_map(
    features: Array,
    labels: Array,
    num_classes: int,
    *,
    relative_shrinkage: float,
    iterations: int | None,
    axis_name: str | None,
) -> tuple[Array, Array]:
    """The ``(d, c)`` matrix that turns features into the Gram solver's scores, and if it converged.

    The arguments are those of ``complete_labels``. Padding is a zero row with the label -1.
    """
    known = (labels >= 0)[:, None]
    y = jax.nn.one_hot(labels, num_classes, dtype=features.dtype)
    z_l, x_u = jnp.where(known, jnp.hstack([features, y]), 0), jnp.where(known, 0, features)
    grams = linalg.matmul(z_l.T, z_l), linalg.matmul(x_u.T, x_u)
    return solve_gram(
        *collectives.total(grams, axis_name),
        relative_shrinkage=relative_shrinkage,
        tolerance=2e-3,
        max_iterations=iterations or 50,
        stop_early=iterations is None,
    )


@partial(
    jax.jit,
    static_argnames=("num_classes", "solver", "relative_shrinkage", "iterations", "axis_name"),
)
def complete_labels(
    features: ArrayLike,
    labels: ArrayLike,
    num_classes: int,
    *,
    solver: str = "gram",
    relative_shrinkage: float = 0.01,
    label_weight: ArrayLike = 1.0,
    iterations: int | None = None,
    mask: ArrayLike | None = None,
    axis_name: str | None = None,
) -> Completion:
    """Predicts missing labels by giving ``[features, one-hot labels]`` a low nuclear norm.

    This builds the graph of GSCNN (Taherkhani, Kazemi and Nasrabadi, 2019). Features are used
    as given, neither centred nor scaled. No gradient flows through the result.

    Args:
        features: ``(n, d)``.
        labels: ``(n,)`` integers below ``num_classes``; -1 is unlabelled.
        num_classes: ``c``.
        solver: ``"gram"`` and ``"svd"`` reach the same soft-impute optimum, the first on Gram
            matrices and the second by ``soft_impute``. ``"logistic"`` solves equation 1.
        relative_shrinkage: Soft-impute's shrinkage as a share of σ₁.
        label_weight: The logistic solver's λ; see ``select_label_weight``.
        iterations: Makes the Gram solver run exactly this many iterations, with no
            data-dependent loop. By default it stops when converged.
        mask: ``(n,)`` booleans. Other rows are padding: they get zero scores and label -1.
        axis_name: The mapped axis that splits the rows. The Gram solver exchanges two small
            matrices over it; the others gather the rows.

    Example:
        >>> features = jnp.array([[1.0, 0.1], [0.1, 1.0], [0.9, 0.0], [0.0, 1.2]])
        >>> complete_labels(features, jnp.array([0, 1, -1, -1]), 2).labels.tolist()
        [0, 1, 0, 1]
    """
    x, labels = lax.stop_gradient(linalg.as_float(features)), jnp.asarray(labels)
    if x.ndim != 2 or labels.shape != x.shape[:1]:
        raise ValueError(f"need features (n, d) and labels (n,), not {x.shape} and {labels.shape}")
    if solver not in SOLVERS:
        raise ValueError(f"solver must be one of {', '.join(SOLVERS)}, not {solver!r}")
    if solver == "gram" and relative_shrinkage < linalg.GRAM_SAFE_SHRINKAGE:
        raise ValueError(
            f"Gram matrices cannot resolve a shrinkage below {linalg.GRAM_SAFE_SHRINKAGE} σ₁; "
            "use the 'svd' solver"
        )
    mask = jnp.ones(len(x), bool) if mask is None else jnp.asarray(mask, bool)
    x, labels = jnp.where(mask[:, None], x, 0), jnp.where(mask, labels, -1)
    known = (labels >= 0)[:, None]
    y = jax.nn.one_hot(labels, num_classes, dtype=x.dtype)
    mine = collectives.positions(len(x), axis_name)

    if solver == "gram":
        b, converged = completion_map(
            x,
            labels,
            num_classes,
            relative_shrinkage=relative_shrinkage,
            iterations=iterations,
            axis_name=axis_name,
        )
        scores = linalg.matmul(x, b)
    elif solver == "svd":
        observed = jnp.hstack([jnp.ones(x.shape, bool), jnp.broadcast_to(known, y.shape)])
        z, observed = collectives.gather((jnp.hstack([x, y]), observed), axis_name)
        shrinkage = relative_shrinkage * linalg.spectral_norm(z)
        filled, converged, _ = soft_impute(z, observed, shrinkage, tolerance=1e-4)
        scores = filled[mine, -num_classes:]
    else:
        all_x, all_labels, rows = collectives.gather((x, labels, mask), axis_name)
        z, converged = solve_logistic(
            all_x, all_labels, num_classes, mask=rows, label_weight=label_weight
        )
        scores = z[mine, -num_classes:]

    scores = jnp.where(known | ~mask[:, None], y, scores)
    completed = jnp.where(known[:, 0] | ~mask, labels, scores.argmax(1).astype(labels.dtype))
    return Completion(scores, completed, converged)
