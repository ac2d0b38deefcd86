"""What held-out labels tell: a calibrated confidence, and whether unlabelled data helped."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax

from gsjax import config
from gsjax.engine import loop
from gsjax.engine.batches import TrainingSet
from gsjax.engine.inference import infer
from gsjax.engine.step import Learner
from gsjax.recipes import LABELS_ONLY
from gsjax.settings import Settings
from gsjax.training.classifier import Classifier
from gsjax.training.experiment import Experiment

Fit = Callable[[Learner, TrainingSet, Settings], dict[str, Any]]

_Z = 1.96


class HeldOut(NamedTuple):
    """Predictions for given labels, each by a model that did not train on that label.

    Attributes:
        slots: ``(m,)`` places among the labelled rows.
        labels: ``(m,)`` the given labels.
        logits: ``(m, c)``.
        labels_only: ``(m,)`` what labels-only training predicted, if it was compared.
    """

    slots: np.ndarray
    labels: np.ndarray
    logits: np.ndarray
    labels_only: np.ndarray | None

    def summary(self) -> dict[str, Any]:
        """Errors in percent, and the gain over labels alone with its 95% interval."""
        wrong = self.logits.argmax(1) != self.labels
        result: dict[str, Any] = {"labels": len(wrong), "error": 100 * float(wrong.mean())}
        if self.labels_only is not None:
            other = self.labels_only != self.labels
            # Agresti and Min's interval for paired proportions, which holds for small counts.
            won, lost, n = (
                (other & ~wrong).sum() + 0.5,
                (wrong & ~other).sum() + 0.5,
                len(wrong) + 2,
            )
            half = _Z * math.sqrt(won + lost - (won - lost) ** 2 / n)
            result["labels_only_error"] = 100 * float(other.mean())
            result["gain"] = result["labels_only_error"] - result["error"]
            result["gain_interval"] = [100 * float(won - lost + d) / n for d in (-half, half)]
        return result


def assign_folds(labels: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Deals each class's labels to the folds in turn. A class's only label gets -1: it stays."""
    order = np.lexsort((np.random.default_rng(seed).random(len(labels)), labels))
    order = order[np.bincount(labels)[labels[order]] > 1]
    fold_of = np.full(len(labels), -1)
    fold_of[order] = np.arange(len(order)) % folds
    return fold_of


def hold_out(experiment: Experiment, fit: Fit = loop.fit) -> HeldOut | None:
    """Trains the folds that the config's ``holdout`` section asks for, if it asks for any."""
    s, labels = experiment.settings, experiment.split.labels
    folds = s.holdout.folds or 3 * s.holdout.compare
    fold_of = assign_folds(labels, folds, s.seed) if folds else np.full(len(labels), -1)
    slots = np.flatnonzero(fold_of >= 0)
    if not len(slots):
        return None
    # Whole lines of metrics keep the shapes, and so the compilation, of the main run.
    period = math.gcd(s.train.steps, s.train.log_every)
    s = config.replace(
        s, {"train.steps": math.ceil(s.train.steps * s.holdout.length / period) * period}
    )
    classes = len(experiment.dataset.classes)

    def predict(learner: Learner, s: Settings) -> np.ndarray:
        logits = np.zeros((len(labels), classes), np.float32)
        for held in (fold_of == fold for fold in range(fold_of.max() + 1)):
            data = experiment.pool.training_set(np.where(held, -1, labels), classes)
            variables = fit(learner, data, s)
            logits[held] = infer(learner.model, variables, data.x, data.labeled[held]).logits
        return logits[slots]

    baseline = None
    if s.holdout.compare:
        alone = config.replace(s, LABELS_ONLY | {"graph.path": ""})
        learner = loop.build_learner(alone, classes, experiment.learner.model)
        baseline = predict(learner, alone).argmax(1)
    return HeldOut(slots, labels[slots], predict(experiment.learner, s), baseline)


def calibrate(classifier: Classifier, logits: np.ndarray, held: HeldOut | None) -> Classifier:
    """Sets the temperature at which mean confidence on ``logits`` is the held-out accuracy.

    Args:
        classifier: The final model.
        logits: Its outputs on rows that it had no label for.
        held: The folds' predictions. Without them nothing changes.
    """
    if held is None or not len(logits):
        return classifier
    accuracy = (np.sum(held.logits.argmax(1) == held.labels) + 0.5) / (len(held.labels) + 1)
    logits = logits[:: len(logits) // 10_000 + 1].astype(np.float64)

    def gap(log_temperature: float) -> float:
        return softmax(logits / math.exp(log_temperature), 1).max(1).mean() - accuracy

    low, high = -2.0, 5.0
    root = low if gap(low) <= 0 else high if gap(high) >= 0 else brentq(gap, low, high)
    return dataclasses.replace(classifier, temperature=math.exp(root), calibrated=True)
