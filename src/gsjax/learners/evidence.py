"""Turns learners' held-out logits into a scale and a weight for each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax, softmax

from gsjax.learners.base import Problem, Trial
from gsjax.learners.shares import label_shares

_FOLDS = 10
_ENOUGH_LABELS = 400  # Once so many are tested, further folds would change no weight.
_SCALES = np.geomspace(0.1, 30, 40)  # Of logits whose deviation is 1.
# Chosen on the suite.
_USUAL_SCALE, _SCALE_SPREAD = 2.5, 0.7  # A log-normal prior.
_RATE = 0.3  # Per unit of summed log loss. At 1, fifty labels would pick winners by chance.


def assign_folds(labels: np.ndarray, groups: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Deals each class's labels to the folds in turn. A class's only label gets -1: it stays.

    Labels with one number in ``groups`` are of copies, and are dealt as one.
    """
    _, firsts, places = np.unique(groups, return_index=True, return_inverse=True)
    labels = labels[firsts]
    order = np.lexsort((np.random.default_rng(seed).random(len(labels)), labels))
    order = order[np.bincount(labels)[labels[order]] > 1]
    fold_of = np.full(len(labels), -1)
    fold_of[order] = np.arange(len(order)) % folds
    return fold_of[places]


def trial_folds(
    labels: np.ndarray, groups: np.ndarray, seed: int, folds: int = _FOLDS
) -> np.ndarray:
    """The fold of each label in a trial, or -1. Of many labels, only some folds are tested."""
    fold_of = assign_folds(labels, groups, max(folds, len(labels) // 2000), seed)
    tested = np.cumsum(np.bincount(fold_of[fold_of >= 0]))
    return np.where(fold_of <= np.searchsorted(tested, _ENOUGH_LABELS), fold_of, -1)


class Judged(NamedTuple):
    """A trial, calibrated.

    Attributes:
        trial: The learner's logits.
        scale: What they must be multiplied by to be probabilities' logarithms.
        loss: The summed log loss on the held-out labels at that scale, less the trial's credits.
    """

    trial: Trial
    scale: float
    loss: float


def judge(trial: Trial, problem: Problem, fold_of: np.ndarray) -> Judged:
    """Finds the scale at which the held-out labels are likeliest."""
    labels = problem.labels[fold_of >= 0]
    seen = np.unique(problem.known[1])
    logits = (trial.pool if len(trial.pool) > len(trial.held) else trial.held)[:, seen]
    spread = float(np.sqrt(logits.var(1).mean())) if len(logits) else 0
    spread = spread if spread > 1e-6 else 1
    offsets = np.log(label_shares(problem.known[1], problem.num_classes))[seen]
    places = np.arange(len(labels)), np.searchsorted(seen, labels)

    def loss(scale: float) -> float:
        return -log_softmax(scale / spread * trial.held[:, seen] + offsets, 1)[places].sum()

    surprise = (np.log(_SCALES / _USUAL_SCALE) / _SCALE_SPREAD) ** 2 / 2
    posterior = softmax(-np.array([loss(scale) for scale in _SCALES]) - surprise)
    scale = float(np.exp(posterior @ np.log(_SCALES)))
    explained = max(0, 1 - loss(scale) / (loss(0) or 1))
    expected = loss(scale) * (1 - trial.promise * explained**2) - trial.head_start
    return Judged(trial, scale / spread, expected)


def weigh(candidates: Sequence[Judged]) -> np.ndarray:
    """Weights that sum to 1, and fall off with the held-out loss."""
    return softmax(-_RATE * np.array([candidate.loss for candidate in candidates]))


def pooled(candidates: Sequence[Judged], weights: np.ndarray) -> Trial:
    """The weighted mean of the candidates' calibrated logits."""
    factors = weights * [candidate.scale for candidate in candidates]
    held = np.tensordot(factors, [candidate.trial.held for candidate in candidates], 1)
    pool = np.tensordot(factors, [candidate.trial.pool for candidate in candidates], 1)
    return Trial(None, held, pool)
