"""Spreads labels over the graph, by Poisson learning (Calder, Cook, Thorpe and Slepčev, 2020)."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import cg
from scipy.special import softmax

_RIDGE = 1e-3
_SHARPNESS = 4.0


def propagate(weights: Any, labeled: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    """``(n, c)`` probabilities.

    Each piece of the graph is a problem of its own, among the classes that have a label in it. A
    piece without labels gets even probabilities.
    """
    weights = (weights + weights.T).astype(np.float64)
    degrees = np.asarray(weights.sum(1)).ravel()
    count, pieces = connected_components(weights, directed=False)
    counts = np.zeros((count, classes))
    np.add.at(counts, (pieces[labeled], labels), 1)
    is_present = counts > 0

    # Every class of a piece gets one unit of source, and sources that sum to zero within it.
    own = pieces[labeled]
    amounts = 1 / counts[own, labels][:, None]
    even = is_present[own] / is_present[own].sum(1, keepdims=True)
    sources = np.zeros((len(degrees), classes))
    sources[labeled] = amounts * (np.eye(classes)[labels] - even)
    laplacian = sparse.diags(degrees * (1 + _RIDGE)) - weights
    jacobi = sparse.diags(1 / degrees)
    scores = np.stack([cg(laplacian, b, rtol=1e-4, M=jacobi)[0] for b in sources.T], 1)

    is_contested = is_present.sum(1)[pieces] > 1
    size = np.abs(scores[is_contested]).mean() if is_contested.any() else 0
    is_possible = (is_present | ~is_present.any(1, keepdims=True))[pieces]
    scores = np.where(is_possible, _SHARPNESS * scores / (size or 1), -np.inf)
    return softmax(scores, 1).astype(np.float32)
