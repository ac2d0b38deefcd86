"""Turns categories' numbers into indicators. It comes late, since its output is much wider."""

import dataclasses
from typing import Self

import numpy as np

from gsjax.data.items import Items
from gsjax.features.base import Seen, Step


@dataclasses.dataclass(frozen=True, eq=False)
class Indicators(Step):
    """Gives each column ``levels`` indicators, or keeps it as it is where that is 0."""

    name = "indicators"

    levels: np.ndarray

    @classmethod
    def fit(cls, seen: Seen) -> Self | None:
        """Takes vectors that have a category."""
        levels = np.array([variable.levels for variable in seen.first().variables], int)
        return cls(levels) if levels.any() else None

    @property
    def is_indicator(self) -> np.ndarray:
        """Which columns of the output are indicators."""
        return np.repeat(self.levels > 0, np.maximum(self.levels, 1))

    def entries_each(self, items: Items) -> int:
        """The width of the output."""
        return int(self.levels.sum()) + items.entries

    def __call__(self, items: Items) -> Items:
        """A category that training never saw sets no indicator."""
        x, widths = items.values, np.maximum(self.levels, 1)
        sources = np.repeat(np.arange(len(widths)), widths)
        x, codes = x[:, sources], np.arange(len(sources)) - np.searchsorted(sources, sources)
        where = x.__array_namespace__().where
        return items.as_vectors(where(self.is_indicator[None], x == codes[None], x))
