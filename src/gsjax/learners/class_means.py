"""Gives each row the class whose mean lies in its direction."""

from typing import Any

import numpy as np
from scipy.special import softmax

from gsjax.data.items import Rows

_WALK = 15
_ROUNDS = 30


def _unit(x: Rows) -> Rows:
    from sklearn.preprocessing import normalize

    return normalize(x)


def nearest_mean(
    x: Rows, rows: np.ndarray, labeled: np.ndarray, labels: np.ndarray, classes: int, rounds: int
) -> np.ndarray:
    """Probabilities from the direction of each class's mean; later rounds count ``rows`` in."""
    used = np.isin(np.arange(x.shape[0]), rows)[:, None]
    shares = np.zeros((len(used), classes), np.float32)
    for _ in range(rounds):
        shares[labeled] = np.eye(classes)[labels]
        scores = x @ _unit((shares * used).T @ x).T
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
    shares = nearest_mean(x, rows, labeled, labels, classes, rounds=1)
    degrees = np.asarray(weights.sum(1))
    for _ in range(_WALK):
        shares = weights @ shares / degrees
    return shares


def half_whitened(x: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Unit rows in which strong directions lead, but do not drown the many weak ones."""
    return _unit((x - x[rows].mean(0)) / np.sqrt(x[rows].std(0) + 1e-6))


def self_trained_means(
    points: np.ndarray, rows: np.ndarray, labeled: np.ndarray, labels: np.ndarray, classes: int
) -> np.ndarray:
    """``(n, c)`` probabilities once the means have settled among ``half_whitened`` points."""
    return nearest_mean(points, rows, labeled, labels, classes, _ROUNDS)
