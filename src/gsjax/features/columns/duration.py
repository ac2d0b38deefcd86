"""A column of lengths of time, or of times of day. They become seconds."""

import dataclasses
import re
from typing import Self

import numpy as np
import pyarrow.compute as pc

from gsjax.data.tables.table import Cells
from gsjax.features.columns.base import MOSTLY, Habits, Quantity, matches, plain_words

_CLOCK = r"\d+:[0-5]\d(?::[0-5]\d(?:\.\d+)?)?"
_DURATION = rf"^(?:-?\d+ days?(?:,? \+?{_CLOCK})?|-?{_CLOCK}(?: ?[ap]m)?)$"
_TRIAL_CELLS = 200
_HALF_DAY = 12 * 3600


@dataclasses.dataclass(frozen=True)
class Duration(Quantity):
    """Such as ``2 days 03:00:00``, ``13:45`` or ``1:45 PM``."""

    name = "duration"
    declared_as = ("duration",)

    @classmethod
    def fit(cls, cells: Cells, habits: Habits, declared: str = "") -> Self | None:
        """Takes a column that is mostly durations."""
        if not declared:
            if cells.holds_only_numbers:
                return None
            filled = cells.text.filter(pc.binary_length(cells.text).to_numpy() > 0)
            words = plain_words(filled[:_TRIAL_CELLS])
            fitting = matches(words, _DURATION).sum()
            if not fitting or fitting < MOSTLY * matches(words, ".").sum():
                return None
        return cls(cells.name).measured(cells)

    def values(self, cells: Cells) -> np.ndarray:
        """Seconds."""
        texts, places = cells.distinct
        words = plain_words(texts)
        seconds = np.array([_seconds(text) for text in words.to_pylist()], float)
        if (bad := (np.isnan(seconds) & matches(words, "."))[places]).any():
            raise cells.error(bad, "is not a time such as 13:45:00, as the column's values are")
        return seconds[places]

    def describe(self) -> str:
        """The kind."""
        return self._described("times")


def _seconds(text: str) -> float:
    """NaN for a text that is no duration. As in Python, a clock adds to negative days too."""
    if not re.match(_DURATION, text):
        return np.nan
    days, _, clock = text.rpartition("day")
    parts = [float(part) for part in re.findall(r"[\d.]+", clock)]
    seconds = float(np.dot(parts, (3600, 60, 1)[: len(parts)]))
    if clock.endswith("m"):
        seconds = seconds % _HALF_DAY + (_HALF_DAY if clock.endswith("pm") else 0)
    return 2 * _HALF_DAY * int(days or 0) + (-seconds if clock.startswith("-") else seconds)
