"""Gives each row the class whose mean lies in its direction."""

import dataclasses
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax

from gsjax.data.items import Rows, dense
from gsjax.learners.base import Learner, Problem, Trial
from gsjax.learners.graph import has_manifold

_WALK = 15
_ROUNDS = 30
_SETTLED = 1e-3
_HEAD_START = 10.0  # From 6 to 12 serves g50c and Text; 20 harms the suite's splice.


@dataclasses.dataclass(frozen=True, eq=False)
class ClassMeans(Learner):
    """Self-trained class means. They suit data without a manifold, such as bags of words.

    Attributes:
        center: ``(d,)``.
        spread: ``(d,)``, what the centred columns are divided by.
        means: ``(c, d)`` directions.
    """

    name = "class_means"
    title = "class means"

    center: np.ndarray
    spread: np.ndarray
    means: np.ndarray

    @classmethod
    def fit(cls, problem: Problem) -> Self:
        """The unlabelled rows count towards the means that they are near to."""
        x, rows = dense(problem.items.values), problem.geometry.rows
        center, spread = _half_whitening(x[rows])
        points = _unit((x - center) / spread)
        means = _means(points, rows, *problem.known, problem.num_classes, _ROUNDS)
        return cls(center, spread, means)

    @classmethod
    def trial(cls, problem: Problem, fold_of: np.ndarray) -> Trial:
        """Without a manifold, the means tend to win by less than a few labels can show."""
        trial = super().trial(problem, fold_of)
        # An encoder's texts gather by topic, which need not be what the classes are about.
        if problem.text_start is not None or has_manifold(
            problem.items.values[problem.geometry.rows]
        ):
            return trial
        return trial._replace(head_start=_HEAD_START)

    def logits(self, x: Rows) -> np.ndarray:
        """Cosines."""
        return _unit((dense(x) - self.center) / self.spread) @ self.means.T


def _unit(x: Rows) -> Rows:
    if sparse.issparse(x):
        from sklearn.preprocessing import normalize

        return normalize(x)
    xp = x.__array_namespace__()
    return x / xp.sqrt(xp.einsum("nd,nd->n", x, x)).clip(min=1e-20)[:, None]


def _shares(x: Rows, rows: np.ndarray, means: np.ndarray) -> np.ndarray:
    scores = x @ means.T
    scores -= scores.mean(1, keepdims=True)
    return softmax(2 * scores / (scores[rows].std() or 1), 1)


def _means(
    x: Rows, rows: np.ndarray, labeled: np.ndarray, labels: np.ndarray, classes: int, rounds: int
) -> np.ndarray:
    """The direction of each class's mean; later rounds count ``rows`` in."""
    used = np.isin(np.arange(x.shape[0]), rows)[:, None]
    given = np.eye(classes, dtype=np.float32)[labels]
    means = _unit(given.T @ x[labeled])
    for _ in range(rounds - 1):
        shares = _shares(x, rows, means)
        shares[labeled] = given
        means, before = _unit((shares * used).T @ x), means
        if np.linalg.norm(means - before, axis=1).max() < _SETTLED:
            break
    return means


def diffuse_means(
    x: Rows, weights: Any, rows: np.ndarray, labeled: np.ndarray, labels: np.ndarray, classes: int
) -> np.ndarray:
    """``(n, c)`` probabilities of the nearest class mean, averaged along random walks.

    In a pretrained encoder's features, the direction of an island that holds no label says more
    about its class than the few edges that join it to the rest.
    """
    shares = _shares(x, rows, _means(x, rows, labeled, labels, classes, rounds=1))
    degrees = np.asarray(weights.sum(1))
    for _ in range(_WALK):
        shares = weights @ shares / degrees
    return shares


def _half_whitening(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return x.mean(0), np.sqrt(x.std(0) + 1e-6)


def half_whitened(x: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Unit rows in which strong directions lead, but do not drown the many weak ones."""
    center, spread = _half_whitening(x[rows])
    return _unit((x - center) / spread)


def self_trained_means(
    points: np.ndarray, rows: np.ndarray, labeled: np.ndarray, labels: np.ndarray, classes: int
) -> np.ndarray:
    """``(n, c)`` probabilities once the means have settled among ``half_whitened`` points."""
    return _shares(points, rows, _means(points, rows, labeled, labels, classes, _ROUNDS))
