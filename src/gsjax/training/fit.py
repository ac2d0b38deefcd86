"""The one function that trains. The command, the estimator and ``reproduce`` all call it."""

import contextlib
import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np

from gsjax import config
from gsjax.data.items import Items
from gsjax.engine import loop
from gsjax.features.base import stream
from gsjax.learners.base import Own, Problem, Train
from gsjax.learners.coverage import differ_in_doubt, sampled
from gsjax.learners.evidence import assign_folds
from gsjax.learners.network import Network, compiling
from gsjax.models.inference import Outputs
from gsjax.recipes import LABELS_ONLY
from gsjax.settings import Settings
from gsjax.training.calibration import calibrate
from gsjax.training.choosing import choose, weighs_learners
from gsjax.training.class_weights import BALANCED, parse_class_weights
from gsjax.training.classifier import Classifier
from gsjax.training.holdout import HeldOut, fold_count
from gsjax.training.preparation import Preparation, Prepared
from gsjax.training.vouching import vouch

_NETWORK_ROOM = 0.3  # The share of its graph's errors that a network may be rid of.
_FOLD_ROOM = 0.5  # The same beside folds that lack a third of the labels, and may be short.


class Observer(NamedTuple):
    """How networks are trained: the final one, the folds', and that of ``graph.scout``."""

    train: Train = loop.fit
    train_fold: Train = loop.fit
    train_scout: Train = loop.fit


@dataclasses.dataclass(frozen=True)
class Fitted:
    """A classifier, and what its training showed.

    Attributes:
        classifier: The model.
        preparation: The job and its encoded items.
        held: Predictions for the given labels by folds that did not see them, if there were any.
        shares: The classes' shares among the unlabelled rows, if learners were weighed.
        names_worth: How many labels each class's name was worth.
    """

    classifier: Classifier
    preparation: Preparation
    held: HeldOut | None = None
    shares: np.ndarray | None = None
    names_worth: float = 0.0

    def summary(self) -> dict[str, Any]:
        """What made the answer, and what held-out labels say of it."""
        shares = None
        if self.shares is not None:
            shares = dict(zip(self.classifier.classes, self.shares.tolist(), strict=True))
        return {
            "learners": self.classifier.shares_of_answer(),
            "class_shares": shares,
            "names_worth": self.names_worth,
            "holdout": self.held.summary() if self.held else None,
        }

    def outputs(self, rows: np.ndarray) -> Outputs:
        """Features and logits for some of the job's rows, which are not encoded again."""
        items = self.preparation.encoded.items
        size = max(1, (1 << 24) // items.entries)
        parts = np.split(rows, range(size, len(rows), size))
        return Outputs.join([self.encoded_outputs(items[part]) for part in parts])

    def groups(self, rows: np.ndarray, outputs: Outputs) -> np.ndarray:
        """For some of the job's rows and their outputs, the groups that no label is near, or -1."""
        groups, items = self.classifier.groups, self.preparation.encoded.items
        if groups is None:
            return np.full(len(rows), -1)
        if items.kind == "images":
            return groups.of(outputs.features)
        pieces = stream(self.preparation.prepared.transforms, [items[rows]])
        return np.concatenate([groups.of(piece.values) for piece in pieces])

    def encoded_outputs(self, items: Items) -> Outputs:
        """Features and logits for items that have passed the encoders."""
        return self.classifier.outputs_after(len(self.preparation.encoded.steps), items)


def assemble(preparation: Preparation, prepared: Prepared, network: Network) -> Fitted:
    """The model that a network and the steps before it make."""
    job, steps = preparation.job, preparation.encoded.steps + prepared.transforms
    classifier = Classifier(
        steps, (network,), (1.0,), (1.0,), job.classes, job.items.shape, job.reader
    )
    return Fitted(classifier, preparation)


def fit(preparation: Preparation, observer: Observer = Observer()) -> Fitted:
    """Trains a calibrated classifier for a job and its config."""
    asked = preparation.settings.prior.class_weight
    weights = None if asked == BALANCED else parse_class_weights(asked, preparation.job.classes)
    start = preparation.start.variables if preparation.start else None
    problem = dataclasses.replace(
        preparation.prepared.problem,
        train=observer.train,
        train_scout=observer.train_scout,
        start=start,
    )
    if weighs_learners(problem.settings, problem.own, problem.items.kind == "vectors"):
        fitted = _fit_blend(preparation, problem)
    else:
        fitted = _fit_network(preparation, problem, observer)
    if asked:
        fitted = _weighted(fitted, weights)
    if fitted.held is None and fitted.shares is None:  # A benchmark's run, which holds nothing out.
        return fitted
    classifier, held = vouch(fitted.classifier, fitted.held, problem, preparation)
    return dataclasses.replace(fitted, classifier=classifier, held=held)


def _fit_blend(preparation: Preparation, problem: Problem) -> Fitted:
    job, pool = preparation.job, preparation.pool
    problem = preparation.with_class_names(problem)
    choice = choose(problem, pool.groups)
    learners, scales = [], []
    for learner, _, scale in choice.members:
        if learner is None:
            learner = Network.fit(dataclasses.replace(problem, shares=choice.shares))
            scale = choice.network_scale(learner, problem)
        learners.append(learner)
        scales.append(scale)
    bias = (1 - choice.network_weight) * np.log(choice.shares)  # A network has its own.
    classifier = Classifier(
        preparation.encoded.steps + preparation.prepared.transforms,
        tuple(learners),
        tuple(member.weight for member in choice.members),
        tuple(scales),
        job.classes,
        job.items.shape,
        job.reader,
        bias.tolist(),
        calibrated=True,
    )
    held = None
    if len(choice.tested):
        rows, labels = pool.rows[pool.labeled[choice.tested]], pool.labels[choice.tested]
        room = _NETWORK_ROOM * choice.network_weight
        held = HeldOut(
            rows,
            labels,
            choice.held,
            choice.labels_only,
            choice.pool,
            choice.picked,
            head_room=room,
        )
    if np.median(np.bincount(pool.labels)[np.unique(pool.labels)]) < 2:
        classifier = calibrate(classifier, problem, held)
    worth = problem.names.weight if problem.names and choice.network_weight < 1 else 0.0
    return Fitted(classifier, preparation, held, choice.shares, worth)


def _fit_network(preparation: Preparation, problem: Problem, observer: Observer) -> Fitted:
    holdout = preparation.settings.holdout
    with contextlib.ExitStack() as stack:
        if holdout.compare:
            stack.enter_context(compiling(_labels_only(_shortened(problem))))
        fitted = assemble(preparation, preparation.prepared, Network.fit(problem))
    if not fold_count(holdout):
        return fitted
    held = _hold_out(preparation, observer)
    return Fitted(calibrate(fitted.classifier, problem, held), preparation, held)


def _weighted(fitted: Fitted, weights: np.ndarray | None) -> Fitted:
    """The model with its classes' probabilities multiplied by ``weights``, or else balanced."""
    classifier, problem = fitted.classifier, fitted.preparation.prepared.problem
    if weights is None:
        weights = 1 / (problem.expected_shares if fitted.shares is None else fitted.shares + 1e-9)
    bias = np.array(classifier.bias or 0) + classifier.temperature * np.log(weights)
    classifier, held = dataclasses.replace(classifier, bias=bias.tolist()), fitted.held
    if held and held.pool is not None:  # The weights change the answers, and so their error.
        held = held._replace(logits=held.logits + np.log(weights), pool=held.pool + np.log(weights))
    return dataclasses.replace(fitted, classifier=classifier, held=held)


def _shortened(problem: Problem) -> Problem:
    """The problem with the steps of a fold."""
    s = problem.settings
    # Whole lines of metrics keep the shapes, and so the compilation, of the main run.
    period = math.gcd(s.train.steps, s.train.log_every)
    steps = math.ceil(s.train.steps * s.holdout.length / period) * period
    return dataclasses.replace(problem, settings=config.replace(s, {"train.steps": steps}))


def _labels_only(problem: Problem) -> Problem:
    """The same network, trained without the unlabelled rows."""
    settings = config.replace(problem.settings, LABELS_ONLY | {"graph.path": ""})
    return dataclasses.replace(problem, settings=settings, own=Own(problem.own.model))


def _hold_out(preparation: Preparation, observer: Observer) -> HeldOut | None:
    s, pool = preparation.settings, preparation.pool
    fold_of = assign_folds(pool.labels, pool.groups, fold_count(s.holdout), s.seed)
    slots = np.flatnonzero(fold_of >= 0)
    if not len(slots):
        return None
    rows, short = pool.rows[pool.labeled], _shortened(preparation.prepared.problem)
    others = pool.rows[sampled(pool.unlabeled)]

    def predict(settings: Settings, own: Own) -> tuple[np.ndarray, np.ndarray]:
        """The logits of the held-out labels, and of the ``others``, which the folds share out."""
        logits, parts = np.zeros((len(rows), len(preparation.job.classes)), np.float32), []
        for fold in range(fold_of.max() + 1):
            held = fold_of == fold
            prepared = preparation.prepare(np.where(held, -1, pool.labels))
            # An oracle's shares may have seen the held-out labels.
            problem = dataclasses.replace(
                prepared.problem, settings=settings, train=observer.train_fold, own=own, shares=None
            )
            fitted = assemble(preparation, prepared, Network.fit(problem))
            logits[held] = fitted.outputs(rows[held]).logits
            parts.append(fitted.outputs(others[fold :: fold_of.max() + 1]).logits)
        return logits[slots], np.concatenate(parts)

    baseline = None
    if s.holdout.compare:
        alone = _labels_only(short)
        baseline = predict(alone.settings, alone.own)[0].argmax(1)
    logits, pooled = predict(short.settings, short.own)
    is_too_even = preparation.prepared.problem.coverage.is_too_even()
    picked = is_too_even or differ_in_doubt(pool.labels, logits, pooled)
    return HeldOut(
        rows[slots], pool.labels[slots], logits, baseline, pooled, picked, head_room=_FOLD_ROOM
    )
