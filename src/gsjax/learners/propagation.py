"""Spreads labels over the graph, by Poisson learning (Calder, Cook, Thorpe and Slepčev, 2020)."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import softmax

from gsjax.learners.base import Problem, Trial
from gsjax.learners.evidence import assign_folds

_RIDGE = 1e-3
_NEAR_RIDGE = 2e-2  # Labels reach less far, which the suite's held-out labels favour.
SHARPNESS = 4.0
_TOLERANCE = 1e-3
_MOST_ROUNDS = 1000  # The ridge bounds the need at about 200, unless rounding stalls the solver.
_BOUND = 2.0
_ABSENT = -3.0  # The score of a class without a label in a piece; others have a mean size of 1.


class Poisson:
    """Solves for any labels on one graph.

    Each piece of the graph is a problem of its own, among the classes that have a label in it.
    """

    def __init__(self, weights: Any, classes: int, ridge: float) -> None:
        """The larger the ``ridge``, the less far a label reaches."""
        weights = (weights + weights.T).astype(np.float32)
        self._scale = np.asarray(weights.sum(1)) ** -0.5  # It preconditions the system.
        scale = sparse.diags(self._scale[:, 0])
        diagonal = sparse.identity(weights.shape[0], np.float32) * np.float32(1 + ridge)
        self._laplacian = (diagonal - scale @ weights @ scale).tocsr()
        self._count, self._pieces = connected_components(weights, directed=False)
        self._classes = classes

    def scores(self, labeled: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """``(n, c)`` scores, and minus infinity for a class that a piece's labels rule out."""
        own, counts = self._pieces[labeled], np.zeros((self._count, self._classes))
        np.add.at(counts, (own, labels), 1)
        is_present = counts > 0

        # Every class of a piece gets one unit of source, and sources that sum to zero within it.
        even = is_present[own] / is_present[own].sum(1, keepdims=True)
        sources = np.zeros((len(self._pieces), self._classes), np.float32)
        sources[labeled] = (np.eye(self._classes)[labels] - even) / counts[own, labels][:, None]
        scores = self._solve(sources)

        is_contested = is_present.sum(1)[self._pieces] > 1
        size = np.abs(scores[is_contested]).mean() if is_contested.any() else 0
        is_possible = (is_present | ~is_present.any(1, keepdims=True))[self._pieces]
        return np.where(is_possible, scores / (size or 1), -np.inf)

    def _solve(self, sources: np.ndarray) -> np.ndarray:
        """Conjugate gradients on all columns as one vector, so that they share each pass."""

        def apply(flat: np.ndarray) -> np.ndarray:
            return (self._laplacian @ flat.reshape(sources.shape)).ravel()

        system = LinearOperator((sources.size,) * 2, apply, dtype=np.float32)
        flat, _ = cg(system, (self._scale * sources).ravel(), rtol=_TOLERANCE, maxiter=_MOST_ROUNDS)
        return self._scale * flat.reshape(sources.shape)


def propagate(weights: Any, labeled: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    """``(n, c)`` probabilities. A piece of the graph without labels gets even ones."""
    return softmax(SHARPNESS * Poisson(weights, classes, _RIDGE).scores(labeled, labels), 1)


def graph_logits(problem: Problem) -> np.ndarray:
    """``(n, c)`` finite scores of all rows."""
    return _finite(_poisson(problem).scores(*problem.known))


def graph_trial(problem: Problem, fold_of: np.ndarray) -> Trial:
    """How well the graph alone tells held-out labels."""
    poisson, held = _poisson(problem), np.zeros((len(fold_of), problem.num_classes), np.float32)
    for mask, fold in problem.folds(fold_of):
        held[mask] = _finite(poisson.scores(*fold.known)[problem.labeled[mask]])
    pool = _finite(poisson.scores(*problem.known)[problem.unlabeled])
    return Trial(None, held[fold_of >= 0], pool)


def graph_skill(problem: Problem) -> float:
    """How well half of the labels tell the rest: 0 is chance, and 1 without fault or any test."""
    labeled, labels = problem.known
    held = assign_folds(labels, labeled, 2, problem.settings.seed) == 0
    if not held.any():
        return 1.0
    scores = _poisson(problem).scores(labeled[~held], labels[~held])[labeled[held]]
    is_right = scores.argmax(1) == labels[held]
    # Each class counts alike, so that naming the commonest one is no skill.
    recall = np.mean([is_right[labels[held] == c].mean() for c in np.unique(labels[held])])
    chance = 1 / len(np.unique(labels))
    return float((recall - chance) / (1 - chance))


def _poisson(problem: Problem) -> Poisson:
    return Poisson(problem.geometry.weights, problem.num_classes, _NEAR_RIDGE)


def _finite(scores: np.ndarray) -> np.ndarray:
    """The scores, with those of rows next to a label bounded, since they would drown the rest."""
    return _BOUND * np.arcsinh(np.where(np.isfinite(scores), scores, _ABSENT) / _BOUND)
