"""Classes as Gaussians with one covariance, fitted by EM to labelled and unlabelled rows."""

from typing import Self

import numpy as np
from scipy import linalg
from scipy.special import softmax

from gsjax.data.items import dense
from gsjax.learners.base import Problem
from gsjax.learners.linear import Affine

# Chosen on the suite's tables and photos.
_WIDTHS = (32, 64, 128)
_ROUNDS = 12
_SHRINKAGE = 0.04  # Of the covariance, towards a sphere.
_TEXT_SHRINKAGE = 0.3
_POOL_WEIGHT = 7.0  # The unlabelled rows together weigh at most this many times the labels.
_NAME_WORTH = 3.0  # In labels, at most.
_PULL = 0.3  # How far each of a round's corrections moves the classes' sizes to their shares.


class Mixture(Affine):
    """With one covariance for all classes, the logits are linear in the features."""

    name = "mixture"
    title = "a Gaussian mixture"

    @classmethod
    def fit(cls, problem: Problem) -> Self:
        """Averages fits among fewer and more principal components, which err in different ways."""
        center, axes, points = problem.geometry.principal
        x, labels, worth = problem.examples(_NAME_WORTH)
        given, pool = (dense(x) - center) @ axes, points[problem.unlabeled]
        members = np.eye(problem.num_classes, dtype=np.float32)[labels] * worth[:, None]
        widths = sorted({min(width, points.shape[1]) for width in _WIDTHS})
        weights = np.zeros((points.shape[1], problem.num_classes), np.float32)
        bias = np.zeros(problem.num_classes, np.float32)
        for width in widths:
            own_weights, own_bias = _fit_among(given[:, :width], members, pool[:, :width], problem)
            spread = np.sqrt((points[:, :width] @ own_weights + own_bias).var(1).mean()) or 1
            weights[:width] += own_weights / spread
            bias += own_bias / spread
        weights = axes @ weights
        return cls(weights, bias - center @ weights)


def _fit_among(
    given: np.ndarray, members: np.ndarray, pool: np.ndarray, problem: Problem
) -> tuple[np.ndarray, np.ndarray]:
    """``members`` holds each given row's weight, in the column of its class."""
    width, labels = given.shape[1], float(members.sum())
    counts, sums, scatter = members.sum(0), members.T @ given, given.T * members.sum(1) @ given
    # So few rows say little of a covariance, and EM does not recover from a bad start.
    weights, bias = _discriminant(counts, sums, scatter, width / (width + 2 * labels))
    if not len(pool):
        return weights, bias

    shrinkage = _TEXT_SHRINKAGE if problem.text_start == 0 else _SHRINKAGE
    shares, weight = problem.expected_shares, min(1, _POOL_WEIGHT * labels / len(pool))
    scatter = scatter + weight * pool.T @ pool
    for _ in range(_ROUNDS):
        members = weight * _memberships(pool @ weights + bias, shares)
        moments = counts + members.sum(0), sums + members.T @ pool, scatter
        weights, bias = _discriminant(*moments, shrinkage)
    return weights, bias


def _discriminant(
    counts: np.ndarray, sums: np.ndarray, scatter: np.ndarray, shrinkage: float
) -> tuple[np.ndarray, np.ndarray]:
    """Weights and biases, from the classes' sizes and sums and all rows' second moment."""
    means, width = sums / np.maximum(counts, 1e-6)[:, None], len(scatter)
    within = (scatter - means.T @ sums).astype(np.float64) / counts.sum()
    # Classes of one row each have no spread of their own.
    sphere = max(np.trace(within), 1e-3 * np.trace(scatter) / counts.sum(), 1e-9) / width
    shrinkage = max(shrinkage, _SHRINKAGE)
    covariance = (1 - shrinkage) * within + shrinkage * sphere * np.eye(width)
    weights = linalg.solve(covariance, means.T, assume_a="sym").astype(np.float32)
    return weights, -0.5 * (means.T * weights).sum(0)


def _memberships(logits: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Each row's class probabilities, such that no class swallows the others."""
    shares = shares.astype(np.float32)
    members = softmax(logits, 1) + np.float32(1e-20)
    factors = shares.copy()
    for _ in range(5):
        sizes = factors * (1 / (members @ factors) @ members) / len(members)
        factors *= (shares / (sizes + 1e-9)) ** _PULL
        factors = (factors / factors.max()).clip(min=1e-12)
    members *= factors
    return members / members.sum(1, keepdims=True)
