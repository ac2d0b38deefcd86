"""A first guess at every row's class, made on the host before training.

Where rows lie on thin manifolds, labels spread over the neighbour graph. Where even the nearest
neighbours are far, as in bags of words, the graph is mostly noise and class means do better.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg
from scipy.special import softmax

from gsjax.data.dataset import Rows
from gsjax.ops.neighbors import knn_graph

_NO_MANIFOLD = 0.72
_WALK = 15


class Guess(NamedTuple):
    """``(n, c)`` probabilities, and whether they keep their vote for the whole run."""

    probabilities: np.ndarray
    lasting: bool = False


def neighbor_gap(x: np.ndarray) -> float:
    """The distance to a row's nearest neighbours, as a share of that between any two rows."""
    x = x[:: len(x) // 2500 + 1]
    near = knn_graph(x, int(np.clip(len(x) // 20, 1, 10))).distances.mean()
    return float(near / (np.sqrt(2 * x.var(0).sum()) or 1))


def propagate(weights: Any, labeled: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    """``(n, c)`` probabilities by Poisson learning (Calder, Cook, Thorpe and Slepčev, 2020)."""
    weights = (weights + weights.T).astype(np.float64)
    degrees = np.asarray(weights.sum(1)).ravel()
    # The small ridge keeps the system solvable when the graph falls into pieces.
    laplacian = sparse.diags(degrees * 1.001) - weights
    chosen = np.eye(classes)[labels]
    chosen /= np.maximum(chosen.sum(0), 1)
    sources = np.zeros((len(degrees), classes))
    sources[labeled] = chosen - chosen.sum(1, keepdims=True) / classes
    jacobi = sparse.diags(1 / degrees)
    scores = np.stack([cg(laplacian, b, rtol=1e-4, M=jacobi)[0] for b in sources.T], 1)
    return softmax(4 * scores / (np.abs(scores).mean() or 1), 1).astype(np.float32)


def _nearest_mean(
    x: Rows, rows: np.ndarray, labeled: np.ndarray, labels: np.ndarray, classes: int, rounds: int
) -> np.ndarray:
    """Probabilities from the direction of each class's mean; later rounds count ``rows`` in."""
    from sklearn.preprocessing import normalize

    used = np.isin(np.arange(x.shape[0]), rows)[:, None]
    shares = np.zeros((len(used), classes), np.float32)
    for _ in range(rounds):
        shares[labeled] = np.eye(classes)[labels]
        scores = x @ normalize((shares * used).T @ x).T
        scores -= scores.mean(1, keepdims=True)
        shares = softmax(2 * scores / (scores[rows].std() or 1), 1)
    return shares


def diffuse_means(
    x: Rows, weights: Any, rows: np.ndarray, labeled: np.ndarray, labels: np.ndarray, classes: int
) -> np.ndarray:
    """``(n, c)`` probabilities of the nearest class mean, averaged along random walks.

    In a pretrained encoder's features, the direction of an island that holds no label says more
    about its class than the few edges that join it to the rest.
    """
    shares = _nearest_mean(x, rows, labeled, labels, classes, rounds=1)
    degrees = np.asarray(weights.sum(1))
    for _ in range(_WALK):
        shares = weights @ shares / degrees
    return shares


def by_class_means(
    x: Rows, rows: np.ndarray, labeled: np.ndarray, labels: np.ndarray, classes: int
) -> Guess | None:
    """Self-training of the nearest class mean on some ``rows``, if the data suits it.

    It does if there is no manifold to follow, and the result fits the given labels about as well
    as a cross-validated linear model does. A network that goes its own way on such data only
    memorises noise, so this guess lasts.
    """
    from sklearn.linear_model import RidgeClassifier
    from sklearn.model_selection import KFold, cross_val_predict
    from sklearn.preprocessing import normalize

    if sparse.issparse(x) or len(labels) < 6 or neighbor_gap(x[rows]) < _NO_MANIFOLD:
        return None
    # Halfway to whitening: strong directions should lead, but not drown the many weak ones.
    points = normalize((x - x[rows].mean(0)) / np.sqrt(x[rows].std(0) + 1e-6))
    shares = _nearest_mean(points, rows, labeled, labels, classes, rounds=30)
    folds = KFold(min(len(labels), 10), shuffle=True, random_state=0)
    rival = np.sum(
        cross_val_predict(RidgeClassifier(), points[labeled], labels, cv=folds) != labels
    )
    if np.sum(shares[labeled].argmax(1) != labels) > rival + np.sqrt(rival + 1):
        return None
    return Guess(shares, lasting=True)
