"""What a fitted step is, and how steps are chained."""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from gsjax.data.items import Items, Rows, join
from gsjax.settings import Settings
from gsjax.stored import Stored

_SAMPLE_ENTRIES = 1 << 24


@dataclasses.dataclass(frozen=True)
class Seen:
    """What a step may learn from.

    Attributes:
        items: All items, as they were before the ``pending`` steps.
        rows: Those that training may use.
        labeled: Those that have a label which training may see.
        labels: Their labels. Encoders get ``None``, so that relabelling changes none of them.
        settings: The config.
        pending: Fitted steps that only ``sample`` applies, since their output may be large.
    """

    items: Items
    rows: np.ndarray
    labeled: np.ndarray
    labels: np.ndarray | None
    settings: Settings
    pending: tuple["Step", ...] = ()

    def first(self) -> Items:
        """One item after the pending steps, which shows their kind and shape."""
        return apply(self.pending, self.items[:1])

    def sample(self) -> Items:
        """Evenly spaced items after the pending steps, few enough to hold."""
        item = self.items[:1]
        widest = entries_per_row(self.items.values) + item.entries - math.prod(item.shape)
        for step in self.pending:
            item = step(item)
            if not sparse.issparse(item.values):
                widest = max(widest, item.entries)
        return apply(self.pending, self.items[spaced(self.rows, widest)])


def entries_per_row(x: Rows) -> float:
    """The number of values that are stored for a row of ``x``."""
    return x.nnz / x.shape[0] if sparse.issparse(x) else math.prod(x.shape[1:])


def spaced(rows: np.ndarray, entries_each: float) -> np.ndarray:
    """Evenly spaced ``rows``, few enough to fit a step on."""
    return rows[:: math.ceil(len(rows) * max(entries_each, 1) / _SAMPLE_ENTRIES)]


class Step(Stored):
    """A fitted map from items to items. A subclass is a frozen dataclass of arrays and JSON values.

    Attributes:
        reads_labels: Whether ``fit`` does. Such a step is fitted anew for each held-out fold.
    """

    reads_labels: ClassVar[bool] = False

    @classmethod
    def fit(cls, seen: Seen) -> Self | None:
        """The step for this data and config, or ``None`` if they need none."""
        raise NotImplementedError

    def __call__(self, items: Items) -> Items:
        """Maps items that fit in memory."""
        raise NotImplementedError

    def traced(self, items: Items) -> Items:
        """The same map in JAX, for export and Grad-CAM. The number of items may be symbolic."""
        return self(items)

    def for_training(self, items: Items) -> Items:
        """Maps all of a data set's items. A slow step may keep its results for the next run."""
        return apply([self], items)

    def entries_each(self, items: Items) -> int:
        """The most values that the step holds for one item."""
        return items.entries

    def stream(self, pieces: Iterable[Items]) -> Iterator[Items]:
        """Maps the pieces of one source, in bounded memory."""
        for piece in pieces:
            yield from map(self, piece.pieces(self.entries_each(piece)))

    def decision(self) -> bytes:
        """What the step does. Folds whose steps agree in this share their features and graph."""
        arrays = [x for x in self.save().values() if isinstance(x, np.ndarray)]
        return self.name.encode() + b"".join(x.tobytes() for x in arrays)

    def describe(self) -> list[str]:
        """What the user should know of what the step decided, in sentences."""
        return []


def find_step[SomeStep: Step](steps: Sequence[Step], kind: type[SomeStep]) -> SomeStep | None:
    """The step of this type, if there is one."""
    return next((step for step in steps if isinstance(step, kind)), None)


def stream(steps: Sequence[Step], pieces: Iterable[Items]) -> Iterable[Items]:
    """The pieces of one source after all ``steps``."""
    for step in steps:
        pieces = step.stream(pieces)
    return pieces


def apply(steps: Sequence[Step], items: Items) -> Items:
    """``items`` after all ``steps``."""
    return join(list(stream(steps, [items])))
