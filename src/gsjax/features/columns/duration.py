"""A column of lengths of time, or of times of day. They become seconds."""

import dataclasses
from typing import Self

import numpy as np
import pandas as pd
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
        fits = matches(words, _DURATION)
        clock = pc.replace_substring_regex(words, r" ?[ap]m$", "")
        clock = pc.replace_substring_regex(clock, r"(^|[ +-])(\d+:\d\d)$", r"\1\2:00")
        lengths = pd.to_timedelta(pc.if_else(fits, clock, None).to_pandas(), errors="coerce")
        seconds = lengths.dt.total_seconds().to_numpy(copy=True)
        seconds[matches(words, "[ap]m$")] %= _HALF_DAY
        seconds[matches(words, "pm$")] += _HALF_DAY
        if (bad := (np.isnan(seconds) & matches(words, "."))[places]).any():
            raise cells.error(bad, "is not a time such as 13:45:00, as the column's values are")
        return seconds[places]

    def describe(self) -> str:
        """The kind."""
        return self._described("times")
