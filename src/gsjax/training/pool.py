"""Chooses the rows that training draws from."""

from typing import NamedTuple

import numpy as np

from gsjax.data.copies import Merged, merge_copies
from gsjax.data.items import Items
from gsjax.data.splits import Split, some_rows
from gsjax.errors import UserError
from gsjax.settings import Settings

_ALWAYS_KEPT = 20_000  # A graph of this many rows takes seconds, however short the run.


class Pool(NamedTuple):
    """Some of a job's rows.

    Attributes:
        rows: The job's rows that are held, in order.
        labeled: Places in ``rows``.
        labels: The labels of those.
        groups: A number for each of those, which copies share.
        unlabeled: Places in ``rows``.
    """

    rows: np.ndarray
    labeled: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    unlabeled: np.ndarray

    def cut(self, items: Items) -> Items:
        """The held ones of the job's ``items``, without a copy if that is all of them."""
        return items if len(self.rows) == len(items) else items[self.rows]


def choose_pool(items: Items, split: Split, settings: Settings, whole: bool) -> Pool:
    """Merges copies and samples large data, as the config says, unless it must stay ``whole``."""
    data, train = settings.data, settings.train
    places = np.arange(len(split.labeled))
    slots, groups, unlabeled = Merged(places, places, split.unlabeled)
    if data.copies == "merge" and not whole:
        slots, groups, unlabeled = merge_copies(items, split.labeled, split.labels, unlabeled)
    if data.sample and not whole:
        rng = np.random.default_rng(settings.seed)
        most = max(_ALWAYS_KEPT, train.steps * train.labeled_batch)
        firsts = np.unique(split.labels[slots], return_index=True)[1]
        kept = np.union1d(some_rows(np.arange(len(slots)), most, rng), firsts)
        slots, groups = slots[kept], groups[kept]
        most = max(_ALWAYS_KEPT, train.steps * train.unlabeled_batch)
        unlabeled = unlabeled[some_rows(np.arange(len(unlabeled)), most, rng)]

    labeled, rows = split.labeled[slots], np.arange(len(items))
    is_smaller = len(labeled) + len(unlabeled) < len(split.labeled) + len(split.unlabeled)
    if is_smaller and items.kind == "vectors":  # Images may be memory-mapped, and stay in place.
        rows = np.union1d(labeled, unlabeled)
    labeled, unlabeled = np.searchsorted(rows, labeled), np.searchsorted(rows, unlabeled)
    return Pool(rows, labeled, split.labels[slots], groups, unlabeled)


def with_shifts(items: Items) -> Items:
    """The images, followed by their eight one-pixel shifts."""
    if items.kind != "images":
        raise UserError("data.shifts needs images")
    x = items.values
    n, h, w, _ = x.shape
    edged = np.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)), mode="edge")
    shifted = np.empty((9, *x.shape), x.dtype)
    for place, (top, left) in enumerate((i, j) for i in (1, 0, 2) for j in (1, 0, 2)):
        shifted[place] = edged[:, top : top + h, left : left + w]
    return Items("images", shifted.reshape(9 * n, *x.shape[1:]))
