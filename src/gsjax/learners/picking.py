"""Chooses the items whose labels would teach most.

Each pick is the one that most lowers a Gaussian process's variance on the other items (transductive
experimental design; Yu, Bi and Tresp, 2006). So picks are typical of many items, and unlike each
other and the labels so far. With a model, only its doubtful items count.
"""

import numpy as np
from scipy import linalg

from gsjax.errors import UserError
from gsjax.features.scaling import strongest_axes
from gsjax.learners.graph import neighbor_weights

# Chosen on the suite.
_COMPONENTS = 128
_NEIGHBORS, _SMOOTHINGS = 10, 2
_NOISE = 0.1  # Of a label, beside a prior variance of 1.
_DOUBTFUL = 0.1  # The share of the items, by their margins, that a model's picks come from.
_SAME = 1e-4  # Items this near, in squares of the usual distance, are copies.
_MOST_CONDITIONS = 2000


def _squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    squares = a @ b.T
    squares *= -2
    squares += (a * a).sum(1)[:, None]
    squares += (b * b).sum(1)
    return squares


def _standard(x: np.ndarray) -> np.ndarray:
    """Points whose mean squared length is 1."""
    x = x - x.mean(0)
    return (x / (np.sqrt((x * x).sum(1).mean()) or 1)).astype(np.float32)


def smoothed(x: np.ndarray) -> np.ndarray:
    """Half-whitened points, each drawn towards its neighbours, so that groups stand out."""
    x = _standard(x)
    x = x @ strongest_axes(x, _COMPONENTS)
    x /= np.sqrt(x.std(0) + 1e-3)
    if len(x) > _NEIGHBORS:
        weights = neighbor_weights(x, np.arange(len(x)), _NEIGHBORS)
        for _ in range(_SMOOTHINGS):
            x = (x + weights @ x / np.asarray(weights.sum(1))) / 2
    if x.shape[1] == _COMPONENTS:  # Among so many, only directions tell.
        x /= np.linalg.norm(x, axis=1, keepdims=True).clip(min=1e-12)
    return _standard(x)


def without_copies(x: np.ndarray, is_open: np.ndarray) -> np.ndarray:
    """The open rows that are no copy of a closed row, or of an earlier open one."""
    x, rows = _standard(x).astype(np.float64), np.flatnonzero(is_open)
    kept = []
    for some in np.array_split(rows, len(rows) // 512 + 1):
        is_same = _squared_distances(x[some], x) < _SAME
        comes_first = ~is_open | (np.arange(len(x)) < some[:, None])
        kept.append(some[~(is_same & comes_first).any(1)])
    return np.concatenate(kept)


def check_enough(left: int, count: int) -> None:
    """Refuses to ask for more items than there are."""
    if left < count:
        raise UserError(f"only {left:,} different items are left to ask for, not {count:,}")


def pick(
    x: np.ndarray,
    is_open: np.ndarray,
    count: int,
    probabilities: np.ndarray | None = None,
    groups: np.ndarray | None = None,
) -> np.ndarray:
    """``count`` rows, the most useful first.

    Args:
        x: ``(n, d)`` features.
        is_open: ``(n,)``, false for the items that have a label or have been asked for.
        count: How many to pick.
        probabilities: ``(n, c)``, a model's, if there is one.
        groups: ``(n,)`` numbers of the groups that no label is near, and -1 elsewhere.
    """
    rows = without_copies(x, is_open)
    check_enough(len(rows), count)
    points, closed = smoothed(x), np.flatnonzero(~is_open)
    closed = closed[:: len(closed) // _MOST_CONDITIONS + 1]
    first = np.zeros(0, int)
    if groups is not None:
        first = _middles(points, rows, groups, closed)[:count]
        rows, closed = np.setdiff1d(rows, first), np.r_[closed, first]
    if probabilities is not None:
        top = np.sort(probabilities[rows], 1)[:, -2:]
        order = np.argsort(top[:, 1] - top[:, 0], kind="stable")
        rows = rows[order[: max(round(_DOUBTFUL * len(rows)), 2 * count)]]
    return np.r_[first, rows[_design(points[rows], points[closed], count - len(first))]]


def _middles(
    points: np.ndarray, rows: np.ndarray, groups: np.ndarray, closed: np.ndarray
) -> np.ndarray:
    """The middle one of ``rows`` in each group that nothing has been asked of."""
    middles = []
    for group in np.setdiff1d(groups[rows], [-1, *groups[closed]]):
        own = rows[groups[rows] == group]
        middles.append(own[np.linalg.norm(points[own] - points[own].mean(0), axis=1).argmin()])
    return np.array(middles, int)


def kernel(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """How alike each pair of ``smoothed`` points is."""
    return np.exp(-_squared_distances(a, b))


def _design(points: np.ndarray, known: np.ndarray, count: int) -> np.ndarray:
    """Places among ``points``, picked one by one, given labels at the ``known`` points."""
    covariance = kernel(points, points)
    if len(known):
        noisy = kernel(known, known).astype(np.float64) + _NOISE * np.eye(len(known))
        root = linalg.cholesky(noisy, lower=True)
        told = linalg.solve_triangular(root, kernel(known, points), lower=True).astype(np.float32)
        covariance -= told.T @ told
    # Each pick takes the square of one row of `updates` off the covariance, which is never formed.
    updates, picks = np.zeros((count, len(points)), np.float32), list[int]()
    variances = covariance.diagonal().astype(np.float64)
    reaches = np.einsum("ij,ij->i", covariance, covariance, dtype=np.float64)
    for done in range(count):
        gains = reaches / (variances + _NOISE)
        gains[picks] = -np.inf
        best, earlier = int(gains.argmax()), updates[:done]
        picks.append(best)
        update = (covariance[best] - earlier[:, best] @ earlier) / (variances[best] + _NOISE) ** 0.5
        update = updates[done] = update.astype(np.float32)
        overlaps = covariance @ update - (earlier @ update) @ earlier
        reaches += update * (update * (update @ update) - 2 * overlaps)
        variances -= update**2
    return np.array(picks, int)
