"""The one function that trains. The command, the estimator and the held-out folds all call it."""

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np

from gsjax import config
from gsjax.data.items import Items
from gsjax.engine import loop
from gsjax.learners.base import Own, Train
from gsjax.learners.network import Network
from gsjax.models.inference import Outputs
from gsjax.recipes import LABELS_ONLY
from gsjax.settings import Settings
from gsjax.training.calibration import calibrate
from gsjax.training.classifier import Classifier
from gsjax.training.holdout import HeldOut, assign_folds, fold_count
from gsjax.training.preparation import Preparation, Prepared


class Observer(NamedTuple):
    """How networks are trained: the final one, and the folds'. A run folder watches both."""

    train: Train = loop.fit
    train_fold: Train = loop.fit


@dataclasses.dataclass(frozen=True)
class Fitted:
    """A classifier, and what its training showed.

    Attributes:
        classifier: The model.
        preparation: The job and its encoded items.
        held: Predictions for the given labels by folds that did not see them, if there were any.
    """

    classifier: Classifier
    preparation: Preparation
    held: HeldOut | None = None

    def outputs(self, rows: np.ndarray) -> Outputs:
        """Features and logits for some of the job's rows, which are not encoded again."""
        items = self.preparation.encoded.items
        size = max(1, (1 << 24) // math.prod(items.shape))
        parts = np.split(rows, range(size, len(rows), size))
        return Outputs.join([self.encoded_outputs(items[part]) for part in parts])

    def encoded_outputs(self, items: Items) -> Outputs:
        """Features and logits for items that have passed the encoders."""
        return self.classifier.outputs_after(len(self.preparation.encoded.steps), items)


def assemble(preparation: Preparation, prepared: Prepared, network: Network) -> Fitted:
    """The model that a network and the steps before it make."""
    job, steps = preparation.job, preparation.encoded.steps + prepared.transforms
    classifier = Classifier(steps, (network,), (1.0,), job.classes, job.items.shape, job.reader)
    return Fitted(classifier, preparation)


def fit(preparation: Preparation, observer: Observer = Observer()) -> Fitted:
    """Trains a classifier for a job and its config, and calibrates it on held-out labels."""
    s, labels = preparation.settings, preparation.pool.labels
    start = preparation.start.variables if preparation.start else None
    fitted = _fit_once(preparation, labels, s, observer.train, start=start)
    if not fold_count(s.holdout):
        return fitted
    fitted = dataclasses.replace(fitted, held=_hold_out(preparation, observer))
    problem = preparation.prepared.problem
    return dataclasses.replace(
        fitted, classifier=calibrate(fitted.classifier, problem, fitted.held)
    )


def _fit_once(
    preparation: Preparation,
    labels: np.ndarray,
    settings: Settings,
    train: Train,
    **changes: Any,
) -> Fitted:
    prepared = preparation.prepare(labels)
    problem = dataclasses.replace(prepared.problem, settings=settings, train=train, **changes)
    return assemble(preparation, prepared, Network.fit(problem))


def _hold_out(preparation: Preparation, observer: Observer) -> HeldOut | None:
    s, pool = preparation.settings, preparation.pool
    fold_of = assign_folds(pool.labels, pool.groups, fold_count(s.holdout), s.seed)
    slots = np.flatnonzero(fold_of >= 0)
    if not len(slots):
        return None
    # Whole lines of metrics keep the shapes, and so the compilation, of the main run.
    period = math.gcd(s.train.steps, s.train.log_every)
    steps = math.ceil(s.train.steps * s.holdout.length / period) * period
    s, rows = config.replace(s, {"train.steps": steps}), pool.rows[pool.labeled]

    def predict(settings: Settings, own: Own) -> np.ndarray:
        logits = np.zeros((len(rows), len(preparation.job.classes)), np.float32)
        for fold in range(fold_of.max() + 1):
            held = fold_of == fold
            labels = np.where(held, -1, pool.labels)
            # An oracle's shares, and weights to start from, may have seen the held-out labels.
            fitted = _fit_once(
                preparation, labels, settings, observer.train_fold, own=own, shares=None
            )
            logits[held] = fitted.outputs(rows[held]).logits
        return logits[slots]

    baseline = None
    if s.holdout.compare:
        alone = config.replace(s, LABELS_ONLY | {"graph.path": ""})
        baseline = predict(alone, Own(preparation.own.model)).argmax(1)
    return HeldOut(rows[slots], pool.labels[slots], predict(s, preparation.own), baseline)
