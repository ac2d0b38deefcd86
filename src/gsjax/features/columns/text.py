"""A column of free text."""

import dataclasses
from typing import Self

import pyarrow.compute as pc

from gsjax.data.tables.table import Cells
from gsjax.features.columns.base import Column, Habits

WORDY = 3
"""Cells of this many words, on average, are phrases rather than names."""

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{2}"
_SAMPLE = 2000


def mean_words(cells: Cells) -> float:
    """The words in a filled cell. In scripts without spaces, two signs count as one."""
    filled = cells.text.filter(pc.not_equal(cells.text, ""))
    if not len(filled):
        return 0
    some = filled[:: len(filled) // _SAMPLE + 1]
    counts = (pc.mean(pc.count_substring_regex(some, gap)).as_py() for gap in (r"\s+", _UNSPACED))
    return 1 + sum(counts)


@dataclasses.dataclass(frozen=True)
class Text(Column):
    """It gives no variables: ``Columns`` hands its cells on to an encoder."""

    name = "text"
    declared_as = ("text",)

    @classmethod
    def fit(cls, cells: Cells, habits: Habits, declared: str = "") -> Self | None:
        """Takes phrases that are no categories."""
        return cls(cells.name) if declared or mean_words(cells) >= WORDY else None

    def describe(self) -> str:
        """The kind."""
        return "text"
