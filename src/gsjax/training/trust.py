"""What held-out labels can vouch for: the error's range, and which answers to accept unseen."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit, logit, softmax

_Z = 1.645  # For 90% intervals.
# Chosen on the suite. Margins are in log odds of an error.
_SHARED = 1.4  # Held-out fits share their labels, so this many tests count as one.
_PICKED_SHIFT, _PICKED_SPREAD = 0.4, 0.45
_ACCEPT_Z, _ACCEPT_MARGIN = 1.28, 0.65
_SLOPE, _SLOPE_SPREAD = 0.9, 0.3
_FEWEST_TESTS = 20
_FEWEST_ACCEPTED = 30
_LEVELS = 200
_WANTED_HALF_WIDTH = 0.1

_OFFSETS, _SLOPES = (x.ravel() for x in np.meshgrid(np.linspace(-4, 4, 41), np.linspace(0, 2, 21)))


class Estimate(NamedTuple):
    """An error and its 90% interval, as shares."""

    error: float
    low: float
    high: float


def wilson(errors: float, tests: float) -> Estimate:
    """Wilson's interval for independent tests."""
    total = tests + _Z**2
    center = (errors + _Z**2 / 2) / total
    half = _Z * math.sqrt(errors * (tests - errors) / tests + _Z**2 / 4) / total
    return Estimate(errors / tests, max(center - half, 0), min(center + half, 1))


def from_random(wrong: np.ndarray) -> Estimate:
    """The error, given which of some random, held-out labels were missed."""
    return wilson(wrong.sum() / _SHARED, len(wrong) / _SHARED)


def from_picked(wrong: np.ndarray, held: np.ndarray, pool: np.ndarray) -> Estimate:
    """The same for picked labels, by how the error depends on the confidence.

    That misses what the picks hide, so the interval is wide, and holds that of the plain count.
    """
    chances, weights = _error_curves(wrong, held, pool)
    center, spread = _moments(logit(chances.mean(1)), weights)
    reach, counted = _Z * math.hypot(spread, _PICKED_SPREAD), from_random(wrong)
    error, high = expit(center + _PICKED_SHIFT), expit(center + _PICKED_SHIFT + reach)
    return Estimate(error, min(expit(center - reach), counted.low), max(high, counted.high))


def labels_needed(error: float) -> int:
    """About how many random labels measure such an error to within ten points."""
    error = min(max(error, 0.1), 0.5)
    return 10 * math.ceil(_SHARED * error * (1 - error) * (_Z / _WANTED_HALF_WIDTH) ** 2 / 10)


def promises(
    wrong: np.ndarray, held: np.ndarray, pool: np.ndarray, confidence: np.ndarray
) -> list[list[float]]:
    """Pairs of a confidence and the precision that the answers with that much should keep.

    Args:
        wrong: ``(m,)``, which random labels the held-out fits missed.
        held: ``(m, c)`` their logits.
        pool: ``(u, c)`` the same fits' logits of unlabelled items.
        confidence: The final model's on unlabelled items. It is at least as good as those fits, so
            what holds for a share of their answers holds for as many of its own.
    """
    if len(wrong) < _FEWEST_TESTS or not len(pool):
        return []
    chances, weights = _error_curves(wrong, held, pool)
    counts = np.arange(1, _LEVELS + 1)
    center, spread = _moments(logit(np.cumsum(chances, 1) / counts), weights)
    precisions = expit(-(center + _ACCEPT_Z * spread + _ACCEPT_MARGIN))
    ranked = np.sort(confidence)[::-1]
    sizes = counts * len(ranked) // _LEVELS
    kept = {}
    for size, precision in zip(sizes, precisions, strict=True):
        if size >= _FEWEST_ACCEPTED:  # Of tied confidences, the last and lowest promise stays.
            kept[float(ranked[size - 1])] = float(precision)
    return [list(pair) for pair in kept.items()]


def _doubt(logits: np.ndarray) -> np.ndarray:
    """The log odds that each answer is wrong, by the model's own account."""
    return logit((1 - softmax(logits.astype(np.float64), 1).max(1)).clip(1e-4, 0.999))


def _error_curves(
    wrong: np.ndarray, held: np.ndarray, pool: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Bayesian logistic regression of errors on doubt, over a grid of offsets and slopes.

    Returns each one's chances of an error along the pool, surest first, and its posterior weight.
    """

    def odds(doubt: np.ndarray) -> np.ndarray:
        return _OFFSETS[:, None] + _SLOPES[:, None] * doubt

    fit = log_expit(odds(_doubt(held)) * np.where(wrong, 1, -1)).sum(1)
    prior = -(_OFFSETS**2) / 2 - ((_SLOPES - _SLOPE) / _SLOPE_SPREAD) ** 2 / 2
    levels = np.quantile(_doubt(pool), (np.arange(_LEVELS) + 0.5) / _LEVELS)
    return expit(odds(levels)), softmax(fit + prior)


def _moments(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = weights @ values
    return mean, np.sqrt(weights @ (values - mean) ** 2)
