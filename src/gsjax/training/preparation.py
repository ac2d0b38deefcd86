"""From a job's items to a learner's problem. What reads no label is done once, for all folds."""

import dataclasses
import functools
from typing import Any, NamedTuple

import numpy as np

from gsjax.data.descriptions import class_phrases
from gsjax.data.items import Items, join
from gsjax.errors import UserError
from gsjax.features import ENCODERS, TRANSFORMS
from gsjax.features.backbone import Backbone, Encode
from gsjax.features.base import Seen, Step, apply, find_step
from gsjax.features.ranks import Ranks
from gsjax.features.relevance import Relevant
from gsjax.features.scaling import Project, with_length
from gsjax.features.text import AppendText
from gsjax.learners.base import Own, Problem
from gsjax.learners.graph import Geometry
from gsjax.learners.names import say_something, with_names
from gsjax.settings import Settings
from gsjax.training.classifier import Classifier, load_classifier
from gsjax.training.job import Job
from gsjax.training.pool import Pool, choose_pool, with_shifts


class Encoded(NamedTuple):
    """All of a job's items after the encoders, and with a backbone perhaps their mirror images."""

    steps: tuple[Step, ...]
    items: Items
    mirrored: Items | None


class Prepared(NamedTuple):
    """A problem, and the steps that lead from encoded items to its features."""

    transforms: tuple[Step, ...]
    problem: Problem


class Preparation:
    """Fits the steps for a job when they are first needed, and keeps them."""

    def __init__(self, job: Job, settings: Settings, own: Own = Own()) -> None:
        """``own`` holds the user's own parts."""
        if own.graph is not None and not (settings.graph.samples or settings.votes.warm_start):
            raise UserError("a graph has no effect unless graph.samples is above 0")
        self.job, self.settings, self.own = job, settings, own
        self._steps: dict[Any, Step | None] = {}
        self._problems: dict[Any, Problem] = {}

    @functools.cached_property
    def encoded(self) -> Encoded:
        """The items after the steps that read no label."""
        job, steps, mirrored = self.job, list(self.job.encoders), None
        items = apply(steps, job.items)
        rows = np.union1d(job.split.labeled, job.split.unlabeled)
        for kind in ENCODERS:
            if step := kind.fit(Seen(items, rows, job.annotated, None, self.settings)):
                if isinstance(step, Encode) and self.settings.augment.flip:
                    mirrored = step.for_training(items, mirrored=True)
                steps.append(step)
                items = step.for_training(items)
        return Encoded(tuple(steps), items, mirrored)

    def encode(self, items: Items) -> Items:
        """Other items, such as a test set, after the encoders."""
        for step in self.encoded.steps:
            items = step.for_training(items)
        return items

    @functools.cached_property
    def pool(self) -> Pool:
        """The rows that training draws from."""
        has_graph = self.own.graph is not None or bool(self.settings.graph.path)
        return choose_pool(self.encoded.items, self.job.split, self.settings, whole=has_graph)

    @functools.cached_property
    def start(self) -> Classifier | None:
        """The model that ``train.init_from`` names."""
        source = self.settings.train.init_from
        if not source:
            return None
        classifier = load_classifier(source, self.own.model)
        if classifier.network is None:
            raise UserError(
                f"train.init_from: the run in {source} trained no network, since other learners "
                "suited its data better. Train it with --config.blend.network=true"
            )
        return classifier

    @functools.cached_property
    def _pooled(self) -> Items:
        return self.pool.cut(self.encoded.items)

    @functools.cached_property
    def prepared(self) -> Prepared:
        """The problem with all of the given labels."""
        return self.prepare(self.pool.labels)

    def prepare(self, labels: np.ndarray) -> Prepared:
        """The problem for these labels of the pool's labelled rows, of which -1 is held out."""
        steps: tuple[Step, ...] = ()
        decisions: tuple[bytes, ...] = ()
        pool = self.pool
        rows = np.union1d(pool.labeled, pool.unlabeled)
        for kind in TRANSFORMS:
            seen = Seen(self._pooled, rows, pool.labeled, labels, self.settings, steps)
            key = kind, decisions, labels.tobytes() if kind.reads_labels else None
            if key not in self._steps:
                self._steps[key] = self._fit_step(kind, seen)
            if step := self._steps[key]:
                steps += (step,)
                if kind.reads_labels:
                    decisions += (step.decision(),)
        if decisions not in self._problems:
            self._problems[decisions] = self._problem(steps)
        return Prepared(steps, dataclasses.replace(self._problems[decisions], labels=labels))

    def _fit_step(self, kind: type[Step], seen: Seen) -> Step | None:
        if kind is Relevant and self.start:  # Its first layer fixes the columns.
            same_input = self.start.input_shape == self.job.items.shape
            return self.start.find_step(Relevant) if same_input else None
        if kind is Ranks and self.start and not self.start.find_step(Ranks):
            return None
        if kind is Relevant and self.own.model:  # It may count on every column being in its place.
            return None
        return kind.fit(seen)

    def _problem(self, steps: tuple[Step, ...]) -> Problem:
        pool, s = self.pool, self.settings
        items, unlabeled = apply(steps, self._pooled), pool.unlabeled
        mirrored = self.encoded.mirrored and apply(steps, pool.cut(self.encoded.mirrored))
        if self.job.extra:
            extra = apply(steps, self.encode(self.job.extra))
            unlabeled = np.concatenate([unlabeled, len(items) + np.arange(len(extra))])
            items, mirrored = join([items, extra]), mirrored and join([mirrored, extra])
        if s.data.shifts:
            copies = np.union1d(pool.labeled, unlabeled) + len(items) * np.arange(1, 9)[:, None]
            items, unlabeled = with_shifts(items), np.concatenate([unlabeled, copies.ravel()])
        text = find_step(steps, AppendText)
        return Problem(
            items,
            Geometry(items, np.union1d(pool.labeled, unlabeled), s.graph, self.own.graph),
            pool.labeled,
            pool.labels,
            unlabeled,
            len(self.job.classes),
            s,
            mirrored=mirrored.values if mirrored else None,
            shares=self.job.shares,
            own=self.own,
            text_start=items.shape[0] - text.axes.shape[1] if text else None,
        )

    def with_class_names(self, problem: Problem) -> Problem:
        """The problem of ``prepared`` with the class names, if a backbone reads them."""
        phrases = class_phrases(self.job.classes, self.job.descriptions)
        backbone = find_step(self.encoded.steps, Backbone)
        if not (backbone and self.settings.data.class_names and say_something(phrases)):
            return problem
        features = backbone.of_phrases(phrases)
        if features is None:
            return problem
        # All names share a style, which sets them apart from the items and says nothing.
        offsets, steps = features - features.mean(0), self.prepared.transforms
        if text := find_step(steps, AppendText):
            points = np.pad(offsets @ text.axes, ((0, 0), (problem.text_start or 0, 0)))
        elif projection := find_step(steps, Project):
            points = offsets @ projection.components
        else:
            points = offsets
        rows = problem.items.values[problem.labeled, problem.text_start :]
        return with_names(problem, with_length(points, float(np.linalg.norm(rows, axis=1).max())))
