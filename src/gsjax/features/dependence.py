"""Tests of whether a table's variables are related to each other, or to the labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

_FEW_VALUES = 6  # A number with no more values than this is tested as a category.
_DEGREE = 3  # Of the polynomials in a number's rank; a ring or a wave shows in them.


class Relations(NamedTuple):
    """How far each variable is from being independent of the others.

    Attributes:
        p: ``(d,)`` p-values, which are on the high side.
        z: ``(d,)`` standard scores of the squared correlations with all others together.
    """

    p: np.ndarray
    z: np.ndarray


def _orthonormal(x: np.ndarray) -> np.ndarray:
    """Centred columns of length 1 that span those of ``x``, with the first in its direction."""
    x = x - x.mean(0)
    q, r = np.linalg.qr(x[:, np.abs(x).max(0) > 1e-12])
    return q[:, np.abs(np.diagonal(r)) > 1e-8]


def expand(values: np.ndarray, is_category: bool) -> np.ndarray:
    """``(n, k)`` orthonormal functions of one variable."""
    distinct, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    if is_category:
        return _orthonormal(np.eye(len(distinct))[places, 1:])
    ranks = (np.cumsum(counts) - counts / 2)[places] / len(values) - 0.5
    degree = len(distinct) - 1 if len(distinct) <= _FEW_VALUES else _DEGREE
    return _orthonormal(ranks[:, None] ** np.arange(1, degree + 1))


def _sum_test(squares: np.ndarray, sizes: np.ndarray, rows: int) -> np.ndarray:
    """For each variable, the p-value of its summed ``squares`` of correlation with the others."""
    own = np.diagonal(squares)
    with_others = squares.sum(1) - own
    among_others = squares.sum() - 2 * with_others - own
    # Satterthwaite's fit of a scaled χ², since the others are correlated among themselves.
    mean = sizes * (sizes.sum() - sizes)
    scale = np.maximum(among_others / np.maximum(sizes.sum() - sizes, 1), 1e-9)
    return special.chdtrc(
        np.maximum(mean / scale, 1e-9), (rows - 1) * np.maximum(with_others, 0) / scale
    )


def among(bases: Sequence[np.ndarray]) -> Relations:
    """Tests each of two or more variables, given as ``expand`` gives them, against the rest."""
    sizes = np.array([basis.shape[1] for basis in bases])
    starts, rows, count = np.cumsum(sizes) - sizes, len(bases[0]), len(bases)
    whole = np.hstack(bases).astype(np.float32)
    squares = (whole.T @ whole).astype(np.float64) ** 2
    blocks = np.add.reduceat(np.add.reduceat(squares, starts, 0), starts, 1)
    pairs = special.chdtrc(np.outer(sizes, sizes), (rows - 1) * blocks)
    np.fill_diagonal(pairs, 1)
    overall = _sum_test(blocks, sizes, rows)
    linear = _sum_test(squares[np.ix_(starts, starts)], np.ones(count), rows)
    p = 3 * np.min([pairs.min(1) * (count - 1), overall, linear], 0)
    return Relations(np.minimum(p, 1), (standard_score(overall) + standard_score(linear)) / 2)


def standard_score(p: np.ndarray) -> np.ndarray:
    """The normal deviate that is exceeded with probability ``p``, within bounds."""
    return -special.ndtri(np.clip(p, 1e-12, 0.999))


def with_labels(values: np.ndarray, is_category: bool, labels: np.ndarray) -> float:
    """The p-value of Pillai's trace between one variable and the labels of the same rows."""
    classes = expand(labels, True)
    bases = [expand(values, is_category)]
    if not is_category:
        bases.append(_orthonormal(values[:, None] / (np.abs(values).max() or 1)))
    ps = []
    for basis in bases:
        small, large = sorted((basis.shape[1], classes.shape[1]))
        spare = len(labels) - 1 - large
        if small and spare > 0:
            share = min(np.sum((basis.T @ classes) ** 2) / small, 1)
            ps.append(special.betaincc(small * large / 2, small * spare / 2, share))
    # The least of two such p-values is nearly uniform once it is raised like this.
    return float(1 - (1 - min(ps)) ** len(ps)) if ps else 0.5
