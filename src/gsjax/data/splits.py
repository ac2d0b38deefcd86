"""Decides which labels training may see."""

from typing import NamedTuple

import numpy as np

from gsjax import settings
from gsjax.data.dataset import Dataset
from gsjax.errors import UserError


class Split(NamedTuple):
    """Row numbers of a data set's training part.

    Attributes:
        labeled: The rows whose labels training sees.
        labels: Those labels, with any noise that was asked for.
        unlabeled: The pool.
        validation: Rows that training never sees.
    """

    labeled: np.ndarray
    labels: np.ndarray
    unlabeled: np.ndarray
    validation: np.ndarray


def some_rows(rows: np.ndarray, most: int, seed: int | np.random.Generator) -> np.ndarray:
    """All of some sorted ``rows``, or a sorted sample of ``most`` if there are more."""
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(seed).choice(rows, most, replace=False))


def make_split(dataset: Dataset, data: settings.Data, seed: int) -> Split:
    """Draws the split that a config's ``data`` section describes."""
    y, num_classes = dataset.y, len(dataset.classes)
    rng = np.random.default_rng(seed)
    aside = np.zeros(0, int) if dataset.validation is None else dataset.validation
    known = rng.permutation(np.setdiff1d(np.flatnonzero(y >= 0), aside))
    if not len(known):
        raise UserError("no training row has a label; label a few of each class")
    chosen = _choose_labeled(dataset, data, known)
    spare = known if chosen is None else known[~np.isin(known, chosen)]
    if data.num_validation > len(spare):
        raise UserError(
            f"data.num_validation={data.num_validation}, but only {len(spare)} labels are to spare"
        )
    validation = np.union1d(spare[len(spare) - data.num_validation :], aside)
    labeled = np.setdiff1d(known if chosen is None else chosen, validation)
    labels = y[labeled].astype(np.int32)
    if len(set(labels)) < 2:
        found = f"only one class, {dataset.classes[labels[0]]!r}" if len(labels) else "no class"
        raise UserError(
            f"the training labels have {found}; at least two are needed, and -1 is none"
        )

    unlabeled = np.setdiff1d(np.arange(len(y)), np.concatenate([labeled, validation]))
    if data.imbalance > 1:
        kept = data.imbalance ** -(np.maximum(y[unlabeled], 0) / (num_classes - 1))
        unlabeled = unlabeled[rng.random(len(unlabeled)) < kept]
    wrong = rng.choice(len(labels), round(data.label_noise * len(labels)), replace=False)
    labels[wrong] = (labels[wrong] + rng.integers(1, num_classes, len(wrong))) % num_classes
    return Split(labeled, labels, unlabeled, validation)


def _choose_labeled(dataset: Dataset, data: settings.Data, known: np.ndarray) -> np.ndarray | None:
    """The rows that keep their labels, or ``None`` for all; ``known`` is in random order."""
    if dataset.shown is not None:
        return dataset.shown
    if data.labeled_indices:
        rows = np.array(data.labeled_indices)
        if len(missing := np.setdiff1d(rows, known)):
            raise UserError(f"data.labeled_indices names row {missing[0]}, which has no label")
        return rows
    if data.split >= 0:
        if dataset.splits is None or data.split >= len(dataset.splits):
            count = 0 if dataset.splits is None else len(dataset.splits)
            raise UserError(f"data.split={data.split}, but this data has {count} standard splits")
        if data.num_labeled not in (0, dataset.splits.shape[1]):
            raise UserError(
                f"a standard split has {dataset.splits.shape[1]} labels; set data.split=-1 to draw "
                f"data.num_labeled={data.num_labeled}"
            )
        return dataset.splits[data.split]
    if not data.num_labeled:
        return None
    present = np.unique(dataset.y[known])
    each, extra = divmod(data.num_labeled, len(present))
    if not each:
        raise UserError(f"data.num_labeled={data.num_labeled} is less than {len(present)} classes")
    chosen = []
    for place, label in enumerate(present):
        members, wanted = known[dataset.y[known] == label], each + (place < extra)
        if len(members) < wanted:
            raise UserError(
                f"data.num_labeled={data.num_labeled} needs {wanted} labels of class "
                f"{dataset.classes[label]!r}, which has {len(members)}"
            )
        chosen.append(members[:wanted])
    return np.concatenate(chosen)
