"""A round of labelling: which items to ask for next, with or without a model."""

import dataclasses
import functools
from pathlib import Path

import numpy as np

from gsjax import config
from gsjax.data.arrays import read_numpy
from gsjax.data.copies import row_hashes
from gsjax.data.dataset import Dataset
from gsjax.data.items import Items, dense
from gsjax.data.splits import Split, some_rows
from gsjax.features.base import Seen, Step
from gsjax.features.table import Columns
from gsjax.learners.coverage import lottery
from gsjax.learners.graph import Geometry
from gsjax.learners.picking import check_enough, pick
from gsjax.recipes import Values
from gsjax.settings import Settings
from gsjax.training.classifier import Classifier, load_classifier
from gsjax.training.job import Job
from gsjax.training.opening import annotated, item_ids, open_data
from gsjax.training.preparation import Preparation
from gsjax.training.reopening import stored_values

_CANDIDATES = 4000
_CANDIDATES_EACH = 4  # For each item that is asked for, at least.
_WITHOUT_LABELS: Values = {"data.noise_columns": "keep", "data.copies": "keep"}


@dataclasses.dataclass(frozen=True)
class Round:
    """Items, and what is known of them.

    Attributes:
        dataset: The items, their labels, and the rows that have been asked for.
        settings: The config that they were read by.
        classifier: A model of them, if there is one.
        workdir: Its run folder.
    """

    dataset: Dataset
    settings: Settings
    classifier: Classifier | None = None
    workdir: Path | None = None

    @functools.cached_property
    def ids(self) -> np.ndarray:
        """The items' names."""
        return item_ids(self.dataset, self.settings.data)

    @functools.cached_property
    def has_label(self) -> np.ndarray:
        """``(n,)``. A named data set's own labels only serve to score."""
        if not self.settings.data.name or self.settings.data.path:
            return self.dataset.y >= 0
        shown = np.zeros(0) if self.dataset.shown is None else self.dataset.shown
        return np.isin(np.arange(len(self.ids)), shown)

    @functools.cached_property
    def steps(self) -> tuple[Step, ...]:
        """The model's steps, or ones that are fitted to a sample without reading a label."""
        if self.classifier:
            return self.classifier.steps
        dataset, none = self.dataset, np.zeros(0, int)
        items = dataset.items
        # What a table's columns are must not depend on the sample.
        columns = Columns.fit(
            Seen(items, none, np.flatnonzero(self.has_label), None, self.settings)
        )
        rows = some_rows(np.arange(len(items)), _CANDIDATES, self.settings.seed)
        split = Split(none, none, np.arange(len(rows)), none)
        job = Job(
            items[rows], split, (), dataset.reader, none, encoders=(columns,) if columns else ()
        )
        preparation = Preparation(job, config.replace(self.settings, _WITHOUT_LABELS))
        return preparation.encoded.steps + preparation.prepared.transforms

    def features(self, rows: np.ndarray) -> Items:
        """Some items after the steps. A backbone's features come from its cache."""
        items = self.dataset.items[rows]
        for step in self.steps:
            items = step.for_training(items)
        return items

    def choose(self, count: int, at_random: bool = False) -> np.ndarray:
        """Rows that have no label and have not been asked for, and no copy of any such."""
        is_open = ~self.has_label
        is_open[self.dataset.asked] = False
        closed = np.flatnonzero(~is_open)
        if self.settings.data.labels:  # That file cannot name an item that shares its id.
            _, places, sharing = np.unique(self.ids, return_inverse=True, return_counts=True)
            is_open &= sharing[places] == 1
        most = max(_CANDIDATES, _CANDIDATES_EACH * count)
        if at_random:
            order = lottery(self.ids)
            rows = order[is_open[order]][:most]
        else:
            rows = some_rows(np.flatnonzero(is_open), most, self.settings.seed)
        if not count:
            return rows[:0]
        check_enough(len(rows), count)
        rows = np.r_[closed, rows]
        items = self.features(rows)
        is_candidate = np.arange(len(rows)) >= len(closed)
        if at_random:
            firsts = np.sort(np.unique(row_hashes(items), return_index=True)[1])
            firsts = firsts[is_candidate[firsts]]
            check_enough(len(firsts), count)
            return rows[firsts[:count]]
        return rows[self._pick(items, is_candidate, count)]

    def _pick(self, items: Items, is_open: np.ndarray, count: int) -> np.ndarray:
        model = self.classifier
        if model is None:
            points = Geometry(items, np.arange(len(items)), self.settings.graph).points
            return pick(dense(points), is_open, count)
        outputs = model.outputs_after(len(model.steps), items)
        x = dense(items.values) if items.kind == "vectors" else outputs.features
        groups = model.groups.of(x) if model.groups else None
        return pick(x, is_open, count, model.probabilities(outputs.logits), groups)

    def doubts(self) -> dict[int, str]:
        """For the rows whose label looked wrong to the run and has stayed, what they look like."""
        if not (self.workdir and self.classifier and (self.workdir / "review.npz").exists()):
            return {}
        review, names = read_numpy(self.workdir / "review.npz"), self.classifier.classes
        rows = {str(self.ids[row]): int(row) for row in np.flatnonzero(self.has_label)}
        columns = (review[f"doubtful/{name}"] for name in ("ids", "given", "predicted"))
        return {
            rows[name]: names[predicted]
            for name, given, predicted in zip(*columns, strict=True)
            if name in rows and self.dataset.classes[self.dataset.y[rows[name]]] == names[given]
        }


def open_round(workdir: Path | None, labels: Path | None, overrides: Values) -> Round:
    """The data of a run or of the ``overrides``, with a file of ``labels`` that need not exist."""
    classifier, changes = None, config.read_config("configs/custom.py")
    if workdir:
        classifier, changes = load_classifier(workdir), stored_values(workdir)
    files = [changes.get("data.labels", ""), str(labels or "")]
    overrides = overrides | {"data.labels": files[1] or files[0]}
    dataset, settings = open_data(changes, overrides, annotate=False)
    # The run's own file and the one that is added to are usually the same.
    for path, file in {Path(file).resolve(): file for file in files if file}.items():
        if path.exists():
            data = dataclasses.replace(settings.data, labels=file, descriptions="")
            dataset = annotated(dataset, data)
    if workdir and not settings.data.path and dataset.shown is None:
        dataset = dataclasses.replace(dataset, shown=read_numpy(workdir / "split.npz")["labeled"])
    return Round(dataset, settings, classifier, workdir)
