"""Evens out skewed columns, such as counts and amounts, whose few large values hide the rest."""

import dataclasses
from typing import Self

import jax.numpy as jnp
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
        places: The ``m`` skewed columns.
        knots: ``(m, k)`` quantiles of each.
        values: ``(m, k)``, what those become. Between them the map is linear.
    """

    name = "ranks"

    places: np.ndarray
    knots: np.ndarray
    values: np.ndarray

    @classmethod
    def fit(cls, seen: Seen) -> Self | None:
        """Takes standardised columns of which some are skewed, if the config asks for it."""
        is_standardised = any(isinstance(step, Standardize) for step in seen.pending)
        if not (seen.settings.data.ranks and is_standardised):
            return None
        seen = dataclasses.replace(seen, rows=seen.rows[:: len(seen.rows) // _ROWS + 1])
        columns = np.sort(seen.sample().values.T.astype(np.float64), 1)
        amounts = np.array([_amount(column) for column in columns])
        places = np.flatnonzero(amounts)
        if not len(places):
            return None
        knots = columns[places][:, np.linspace(0, columns.shape[1] - 1, _KNOTS).astype(int)]
        ranks = np.array(list(map(_scaled_ranks, columns[places], knots)))
        return cls(places, knots, knots + amounts[places, None] * (ranks - knots))

    def __call__(self, items: Items) -> Items:
        """Vectors of the same width."""
        x, columns = items.values.copy(), np.ascontiguousarray(items.values[:, self.places].T)
        for column, knots, values in zip(columns, self.knots, self.values, strict=True):
            column[:] = np.interp(column, knots, values)
        x[:, self.places] = columns.T
        return items.as_vectors(x)

    def traced(self, items: Items) -> Items:
        """The same, as a sum of ramps, since ONNX has no search."""
        x, gaps = items.values, np.diff(self.knots)
        above = x[:, self.places, None] - self.knots[None, :, :-1]
        ramps = (above / np.where(gaps > 0, gaps, 1)[None]).clip(0, 1)
        moved = self.values[None, :, 0] + (ramps * np.diff(self.values)[None]).sum(2)
        sources = np.arange(x.shape[1])
        sources[self.places] = x.shape[1] + np.arange(len(self.places))
        return items.as_vectors(jnp.hstack([x, moved.astype(x.dtype)])[:, sources])


def _amount(column: np.ndarray) -> float:
    """How far a sorted column moves."""
    if np.count_nonzero(np.diff(column)) < 2:
        return 0.0
    scores = (column - column.mean()) / column.std()
    return float(np.interp(abs(np.mean(scores * scores * scores)), _SKEWS, (0, 0.5)))


def _scaled_ranks(column: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """The knots' ranks in a sorted column, with the column's own mean and deviation."""

    def rank(x: np.ndarray) -> np.ndarray:
        return np.searchsorted(column, x, "left") + np.searchsorted(column, x, "right")

    ranks = rank(column)
    return (rank(knots) - ranks.mean()) / ranks.std() * column.std() + column.mean()
