"""Makes a model's confidence match its accuracy."""

import dataclasses
import math

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax

from gsjax.learners.base import Problem
from gsjax.training.classifier import Classifier
from gsjax.training.holdout import HeldOut

_ROWS = 10_000
_COLDEST, _HOTTEST = -2.0, 5.0  # Logarithms of the temperature.


def calibrate(classifier: Classifier, problem: Problem, held: HeldOut | None) -> Classifier:
    """Sets the temperature at which the mean confidence on unlabelled rows is the accuracy."""
    rows = problem.unlabeled[:: len(problem.unlabeled) // _ROWS + 1]
    if len(rows):
        logits = classifier.outputs_after(len(classifier.steps), problem.items[rows]).logits
    elif held:
        logits = held.logits
    else:
        rows = problem.labeled
        logits = classifier.outputs_after(len(classifier.steps), problem.items[rows]).logits
    right = np.sum(held.logits.argmax(1) == held.labels) if held else 0
    tested = len(held.labels) if held else 0
    # A class's only label cannot be held out. Each such class counts as one more test, of a guess.
    untested = len(set(problem.labels) - set(held.labels if held else ()))
    if untested and len(rows):
        guessed = _cautious_accuracy(problem, rows, logits.argmax(1))
        accuracy = (right + untested * guessed) / (tested + untested)
    else:
        accuracy = (right + 0.5) / (tested + 1)
    temperature = temperature_for(logits, accuracy)
    return dataclasses.replace(classifier, temperature=temperature, calibrated=bool(held))


def _cautious_accuracy(problem: Problem, rows: np.ndarray, predicted: np.ndarray) -> float:
    """Halfway from chance to how often the model agrees with the nearest labelled row."""
    from sklearn.neighbors import KNeighborsClassifier

    points = problem.geometry.points
    nearest = KNeighborsClassifier(1).fit(points[problem.labeled], problem.labels)
    agreement = np.mean(nearest.predict(points[rows]) == predicted)
    return float(agreement + 1 / problem.num_classes) / 2


def temperature_for(logits: np.ndarray, confidence: float) -> float:
    """The temperature that gives ``logits`` this mean confidence, or comes nearest to it."""
    logits = logits.astype(np.float64)

    def gap(log_temperature: float) -> float:
        return softmax(logits / math.exp(log_temperature), 1).max(1).mean() - confidence

    if gap(_COLDEST) <= 0:
        return math.exp(_COLDEST)
    if gap(_HOTTEST) >= 0:
        return math.exp(_HOTTEST)
    return math.exp(brentq(gap, _COLDEST, _HOTTEST))
