"""Class names as evidence. A backbone that reads text puts each name among the items."""

import dataclasses
import re
from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy.special import log_softmax, softmax

from gsjax.learners.base import Names, Problem
from gsjax.learners.linear import Affine

# Chosen on the suite's text sets.
_WEIGHTS = np.array([0.5, 1, 2, 4, 8, 16])
_SCALES = np.geomspace(0.5, 16, 11)
_CLEAR_GAIN = 0.0  # In summed log loss, over the labels alone.
_TESTED = 1000


class NamedMeans(Affine):
    """Each class lies in the direction of its name and its labelled rows together."""

    name = "names"
    title = "the class names"
    uses_unlabeled = False

    @classmethod
    def applies(cls, problem: Problem) -> bool:
        """It needs names."""
        return problem.names is not None

    @classmethod
    def fit(cls, problem: Problem) -> Self:
        """The logits are cosines, times the rows' length."""
        assert problem.names is not None
        (rows, labels), (points, weight) = problem.known, problem.names
        sums = np.eye(len(points))[labels].T @ problem.items.values[rows] + weight * points
        directions = sums / _lengths(sums)[:, None]
        return cls(directions.T.astype(np.float32), np.zeros(len(points), np.float32))


def say_something(phrases: Sequence[str]) -> bool:
    """Whether names differ in more than numbers and lone letters, unlike ``type b`` and ``C2``."""
    words = {tuple(re.findall(r"[a-z]{2,}|[^\W\d_a-z]+", text.casefold())) for text in phrases}
    return len(words) > 1


def with_names(problem: Problem, points: np.ndarray) -> Problem:
    """The problem with its names' ``(c, d)`` points, unless they tell the labels no better."""
    rows, labels = (some[:: len(some) // _TESTED + 1] for some in problem.known)
    x = problem.items.values[rows].astype(np.float64)
    losses = np.array([_held_out_loss(x, labels, weight * points) for weight in _WEIGHTS])
    if losses.min() > _held_out_loss(x, labels, 0 * points) - _CLEAR_GAIN:
        return problem
    weight = np.exp(softmax(-losses) @ np.log(_WEIGHTS))
    return dataclasses.replace(problem, names=Names(points, float(weight)))


def _lengths(x: np.ndarray) -> np.ndarray:
    return np.linalg.norm(x, axis=1).clip(min=1e-6)


def _held_out_loss(x: np.ndarray, labels: np.ndarray, points: np.ndarray) -> float:
    """The log loss of ``NamedMeans`` at its best scale, with each label left out in turn."""
    sums, own = np.eye(len(points))[labels].T @ x + points, (np.arange(len(x)), labels)
    scores = x @ sums.T / _lengths(sums)
    others = sums[labels] - x
    scores[own] = (x * others).sum(1) / _lengths(others)
    scores /= np.sqrt(scores.var(1).mean()) or 1
    return min(-log_softmax(scale * scores, 1)[own].sum() for scale in _SCALES)
