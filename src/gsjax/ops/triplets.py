"""Triplets on the label graph: GSCNN's equation 10.

Throughout, two rows are linked if they have the same label, and a row labelled -1 is in no
triplet. The masks are ``(n, n, n)``, indexed by anchor, positive and negative; the loss never
builds them.
"""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from gsjax.ops import collectives, linalg

_AT_ONCE = 16


def _pairs(labels: Array, is_anchor: Array, others: Array, own: Array) -> tuple[Array, Array]:
    """Which ``others`` are positives and negatives of each row; ``own`` is its place among them."""
    usable = (is_anchor & (labels >= 0))[:, None] & (others >= 0)[None]
    linked = labels[:, None] == others[None]
    itself = own[:, None] == jnp.arange(len(others))[None]
    return usable & linked & ~itself, usable & ~linked


def triplet_mask(labels: ArrayLike, is_anchor: ArrayLike) -> Array:
    """The valid triplets: an anchor, another row of its class, and a row of another class.

    Args:
        labels: ``(n,)`` given or completed labels.
        is_anchor: ``(n,)`` booleans, true where the label was given.

    Example:
        >>> mask = triplet_mask(jnp.array([0, 0, 1]), jnp.array([True, False, False]))
        >>> jnp.argwhere(mask).tolist()
        [[0, 1, 2]]
    """
    labels = jnp.asarray(labels)
    own = jnp.arange(len(labels))
    positive, negative = _pairs(labels, jnp.asarray(is_anchor, bool), labels, own)
    return positive[:, :, None] & negative[:, None, :]


def _gaps(embeddings: ArrayLike) -> Array:
    """``d(a, n) - d(a, p)`` for every triplet."""
    x = linalg.as_float(embeddings)
    distances = linalg.squared_distances(x, x)
    return distances[:, None, :] - distances[:, :, None]


def hard_triplet_mask(embeddings: ArrayLike, labels: ArrayLike, is_anchor: ArrayLike) -> Array:
    """The valid triplets whose negative is nearer than the positive; embeddings are ``(n, d)``."""
    return triplet_mask(labels, is_anchor) & (_gaps(embeddings) < 0)


def semi_hard_triplet_mask(
    embeddings: ArrayLike, labels: ArrayLike, is_anchor: ArrayLike, margin: ArrayLike = 0.5
) -> Array:
    """The valid triplets whose negative is no nearer than the positive, but inside the margin."""
    gaps = _gaps(embeddings)
    return triplet_mask(labels, is_anchor) & (gaps >= 0) & (gaps < margin)


def _count_below(values: Array, limits: Array) -> Array:
    """For each entry of ``limits``, how many entries in the same row of ``values`` are smaller.

    Plain comparisons run in vector units, and beat sorting up to rows of several thousand.
    """
    return lax.platform_dependent(values, limits, cpu=_count_in_turns, default=_count_at_once)


def _count_at_once(values: Array, limits: Array) -> Array:
    """A GPU fuses this into one kernel, where a CPU would store every comparison."""
    return jnp.sum(values[:, None, :] < limits[:, :, None], 2, jnp.int32)


def _count_in_turns(values: Array, limits: Array) -> Array:
    rows, length = values.shape
    columns = jnp.pad(values.T, ((0, -length % _AT_ONCE), (0, 0)), constant_values=jnp.inf)

    def add(counts: Array, some: Array) -> tuple[Array, None]:
        return counts + sum((column < limits).astype(jnp.int32) for column in some), None

    start = jnp.zeros_like(limits, jnp.int32)
    return lax.scan(add, start, columns.reshape(len(columns) // _AT_ONCE, _AT_ONCE, rows, 1))[0]


@partial(jax.jit, static_argnames=("num_anchors", "axis_name"))
def triplet_loss_and_count(
    embeddings: ArrayLike,
    labels: ArrayLike,
    is_anchor: ArrayLike,
    margin: ArrayLike = 0.5,
    *,
    num_anchors: int | None = None,
    axis_name: str | None = None,
) -> tuple[Array, Array]:
    """``triplet_loss``, and the number of active triplets as a float."""
    x, labels = linalg.as_float(embeddings), jnp.asarray(labels)
    is_anchor = jnp.asarray(is_anchor, bool)
    if x.ndim != 2 or not labels.shape == is_anchor.shape == x.shape[:1]:
        raise ValueError(
            "need embeddings (n, d), labels (n,) and is_anchor (n,), "
            f"not {x.shape}, {labels.shape} and {is_anchor.shape}"
        )
    first = slice(num_anchors)
    all_x, all_labels = collectives.gather((x, labels), axis_name)
    own = collectives.positions(len(x), axis_name)[first]
    positive, negative = _pairs(labels[first], is_anchor[first], all_labels, own)
    distances = linalg.squared_distances(x[first], all_x)

    # The sum over active triplets is linear in the distances: each one is weighted by the number
    # of active triplets that it is part of.
    fixed = lax.stop_gradient(distances)
    reach = jnp.where(positive, fixed + lax.stop_gradient(margin), -jnp.inf)
    rivals = jnp.where(negative, fixed, jnp.inf)
    pulls = _count_below(rivals, reach).astype(x.dtype)
    pushes = _count_below(-reach, -rivals).astype(x.dtype)
    summed, count = collectives.total(
        (jnp.sum((pulls - pushes) * distances), pulls.sum()), axis_name
    )
    return (summed + margin * count) / jnp.maximum(count, 1), count


def triplet_loss(
    embeddings: ArrayLike,
    labels: ArrayLike,
    is_anchor: ArrayLike,
    margin: ArrayLike = 0.5,
    *,
    num_anchors: int | None = None,
    axis_name: str | None = None,
) -> Array:
    """The mean of ``d(a, p) - d(a, n) + margin`` over the hard and semi-hard triplets.

    ``d`` is the squared Euclidean distance. Memory is quadratic in ``n``. With no active triplet
    the loss and its gradient are zero.

    Args:
        embeddings: ``(n, d)``, used as given.
        labels: ``(n,)`` given or completed labels; -1 leaves a row out.
        is_anchor: ``(n,)`` booleans, true where the label was given.
        margin: The paper's alpha.
        num_anchors: Looks for anchors in only this many leading rows, which saves work.
        axis_name: The mapped axis that splits the rows. Each device handles its own anchors, and
            all get the same loss.

    Example:
        >>> points, labels = jnp.array([[0.0], [2.0], [1.0]]), jnp.array([0, 0, 1])
        >>> float(triplet_loss(points, labels, jnp.array([True, False, False])))
        3.5
    """
    return triplet_loss_and_count(
        embeddings, labels, is_anchor, margin, num_anchors=num_anchors, axis_name=axis_name
    )[0]
