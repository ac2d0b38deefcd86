"""Picks out what the report shows, so that it can be drawn without the training data."""

import dataclasses
from pathlib import Path

import numpy as np
from scipy.special import softmax

from gsjax.data.dataset import Dataset
from gsjax.features.pixels import Pixels
from gsjax.features.table import Columns
from gsjax.features.text import EncodeText
from gsjax.learners.coverage import sampled
from gsjax.learners.picking import pick, without_copies
from gsjax.models.inference import Outputs
from gsjax.outputs import writing
from gsjax.processes import Arrays
from gsjax.training.fit import Fitted

_LISTED = 24
_MAPPED = 1500
_EXPLAINED = 20
_GROUPS_SHOWN, _EACH_GROUP = 3, 4
_SIGNS_SHOWN = 400


def _beginning(text: str) -> str:
    return text if len(text) <= _SIGNS_SHOWN else text[:_SIGNS_SHOWN] + "…"


@dataclasses.dataclass(frozen=True)
class Review:
    """Makes the arrays of ``review.npz``.

    Attributes:
        fitted: The model and its job.
        dataset: The data, with any hidden labels.
        rows: The unlabelled rows, or a sample of them.
        outputs: The model's outputs on those.
        groups: For each of those, the group that no label is near, or -1.
    """

    fitted: Fitted
    dataset: Dataset
    rows: np.ndarray
    outputs: Outputs
    groups: np.ndarray

    def save(self, path: Path, predicted: np.ndarray, tested: np.ndarray | None) -> None:
        """Writes the file, given the classes of all unlabelled rows and of any test set."""
        split, classes = self.fitted.preparation.job.split, len(self.dataset.classes)
        labeled = self.fitted.outputs(split.labeled)
        parts = {
            "map": self._map(labeled),
            "next": self._next(labeled),
            "far": self._far(),
            "doubtful": self._doubtful(labeled),
            "example": self._examples(),
        }
        arrays = {f"{group}/{k}": x for group, part in parts.items() for k, x in part.items()}
        arrays |= self._confusion(predicted, tested)
        arrays["predicted_counts"] = np.bincount(predicted, minlength=classes)
        arrays["labeled_counts"] = np.bincount(split.labels, minlength=classes)
        with writing(path) as partial:
            np.savez_compressed(partial, allow_pickle=False, **arrays)

    def _shown(self, rows: np.ndarray) -> Arrays:
        """The ids of some rows, and their pictures or the beginnings of their texts."""
        shown = {"ids": self.fitted.preparation.encoded.items.names(rows).astype(str)}
        pixels = self.fitted.classifier.find_step(Pixels)
        if pixels and len(rows):
            shown["images"] = np.asarray(pixels(self.dataset.items[rows]).values)
        if self.fitted.classifier.find_step(EncodeText):
            columns, texts = self.fitted.classifier.find_step(Columns), self.dataset.x[rows]
            if columns:
                texts = columns.texts(texts)
            shown["texts"] = np.array([_beginning(text) for text in texts], str)
        return shown

    def _confusion(self, predicted: np.ndarray, tested: np.ndarray | None) -> Arrays:
        held, classes = self.fitted.held, len(self.dataset.classes)
        source, truth = "hidden", self.dataset.y[self.fitted.preparation.job.split.unlabeled]
        if self.dataset.y_test is not None and tested is not None:
            source, truth, predicted = "test", self.dataset.y_test, tested
        elif held and truth.max(initial=-1) < 0:
            source, truth, predicted = "held-out", held.labels, held.logits.argmax(1)
        pairs = (truth.astype(int) * classes + predicted)[truth >= 0]
        counts = np.bincount(pairs, minlength=classes**2).reshape(classes, classes)
        return {"confusion": counts, "confusion_source": np.array(source)}

    def _map(self, labeled: Outputs) -> Arrays:
        rng, labels = np.random.default_rng(0), self.fitted.preparation.job.split.labels
        given = rng.permutation(len(labels))[: _MAPPED // 5]
        other = rng.permutation(len(self.rows))[:_MAPPED]
        return {
            "features": np.concatenate([self.outputs.features[other], labeled.features[given]]),
            "labels": np.concatenate([self.outputs.logits[other].argmax(1), labels[given]]),
            "given": np.arange(len(other) + len(given)) >= len(other),
        }

    def _next(self, labeled: Outputs) -> Arrays:
        """As ``gsjax.suggest`` would choose, among fewer items."""
        places = sampled(np.arange(len(self.rows)))
        probabilities = self.fitted.classifier.probabilities(self.outputs.logits)
        known = sampled(np.arange(len(labeled.features)))
        x = np.concatenate([self.outputs.features[places], labeled.features[known]])
        is_open, picks = np.arange(len(x)) < len(places), places[:0]
        if count := min(_LISTED, len(without_copies(x, is_open))):
            own = np.pad(self.groups[places], (0, len(known)), constant_values=-1)
            picks = places[pick(x, is_open, count, probabilities[places], own)]
        return self._shown(self.rows[picks]) | {"probabilities": probabilities[picks]}

    def _far(self) -> Arrays:
        """A few items of each group that no label is near."""
        groups = self.groups
        numbers = np.unique(groups[groups >= 0])[:_GROUPS_SHOWN]
        own = [np.flatnonzero(groups == number) for number in numbers]
        picks = np.array([i for rows in own for i in rows[:: -(-len(rows) // _EACH_GROUP)]], int)
        return self._shown(self.rows[picks]) | {"group": groups[picks]}

    def _doubtful(self, labeled: Outputs) -> Arrays:
        """The given labels that the folds, or without folds the model, most disagree with."""
        split, held = self.fitted.preparation.job.split, self.fitted.held
        rows, labels, logits = split.labeled, split.labels, labeled.logits
        if held:
            rows, labels, logits = held.rows, held.labels, held.logits
        support = softmax(logits, 1)[np.arange(len(rows)), labels]
        picks = np.flatnonzero(logits.argmax(1) != labels)
        picks = picks[np.argsort(support[picks])[:_LISTED]]
        predicted = logits[picks].argmax(1)
        return self._shown(rows[picks]) | {"given": labels[picks], "predicted": predicted}

    def _examples(self) -> Arrays:
        split = self.fitted.preparation.job.split
        labels, firsts = np.unique(split.labels, return_index=True)
        return self._shown(split.labeled[firsts[:_EXPLAINED]]) | {"labels": labels[:_EXPLAINED]}
