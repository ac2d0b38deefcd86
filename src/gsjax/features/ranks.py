"""Evens out skewed columns, such as counts and amounts, whose few large values hide the rest."""

import dataclasses
from typing import Self

import numpy as np

from gsjax.data.items import Items
from gsjax.features.base import Seen, Step
from gsjax.features.scaling import Standardize

_KNOTS = 33
_ROWS = 5000
_SKEWS = (0.3, 0.8)  # From the first, a column begins to move; at the second, it moves halfway.


@dataclasses.dataclass(frozen=True, eq=False)
class Ranks(Step):
    """Moves a skewed column's values halfway to their ranks. One of two values stays as it is.

    Attributes:
        knots: ``(d, k)`` quantiles of each column.
        values: ``(d, k)``, what those become. Between them the map is linear.
    """

    name = "ranks"

    knots: np.ndarray
    values: np.ndarray

    @classmethod
    def fit(cls, seen: Seen) -> Self | None:
        """Takes standardised columns, if the config asks for it."""
        is_standardised = any(isinstance(step, Standardize) for step in seen.pending)
        if not (seen.settings.data.ranks and is_standardised):
            return None
        columns = np.sort(seen.sample().values.T, 1)
        places = np.linspace(0, columns.shape[1] - 1, _KNOTS).astype(int)
        values = [_halfway(column, column[places]) for column in columns]
        return cls(columns[:, places], np.array(values, np.float32))

    def __call__(self, items: Items) -> Items:
        """Vectors of the same width."""
        columns = np.array(items.values.T, np.float32, order="C")
        for column, knots, values in zip(columns, self.knots, self.values, strict=True):
            column[:] = np.interp(column, knots, values)
        return items.as_vectors(np.ascontiguousarray(columns.T))


def _halfway(column: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Each knot, moved towards its rank in a sorted column, on the column's own scale."""

    def rank(x: np.ndarray) -> np.ndarray:
        return np.searchsorted(column, x, "left") + np.searchsorted(column, x, "right")

    ranks = rank(column[:: len(column) // _ROWS + 1])
    scaled = (rank(knots) - ranks.mean()) / (ranks.std() or 1) * column.std() + column.mean()
    skew = np.mean(((column - column.mean()) / (column.std() or 1)) ** 3)
    return knots + np.interp(abs(skew), _SKEWS, (0, 0.5)) * (scaled - knots)
