"""Columns that are left out: those that name the rows, and those that teach nothing."""

import dataclasses
from typing import Self

import numpy as np

from gsjax.data.tables.table import Cells
from gsjax.features.columns.base import MOSTLY, Column, Habits
from gsjax.features.columns.codes import is_code, is_named_as_id, is_whole
from gsjax.features.columns.numerals import POINT, read_numerals

HARDLY_REPEATS = "its values hardly repeat"
_MANY = 20


@dataclasses.dataclass(frozen=True)
class Identifier(Column):
    """Names of things.

    Attributes:
        claim: How well it serves to name the rows; 0 if it does not, as a customer's id does not
            name an order.
    """

    name = "identifier"
    declared_as = ("identifier",)

    claim: int

    @classmethod
    def fit(cls, cells: Cells, habits: Habits, declared: str = "") -> Self | None:
        """Takes row counters, and codes or columns named as ids that have many values."""
        if declared:
            return cls(cells.name, 5)
        is_named = is_named_as_id(cells.name)
        if _is_counter(cells):
            return cls(cells.name, _claim(cells))
        is_measure = read_numerals(cells).readings.mostly_readable() and not is_whole(cells)
        if is_measure or not (is_named or is_code(cells)):
            return None
        distinct = len(cells.distinct.texts)
        has_many = distinct == len(cells) > 2 or distinct > max(_MANY, len(cells) / 10)
        is_the_id = cells.name.casefold() == "id" and distinct > 1
        return cls(cells.name, _claim(cells)) if has_many or is_the_id else None

    def describe(self) -> str:
        """Why it is left out."""
        return "an identifier"


def _is_counter(cells: Cells) -> bool:
    values = read_numerals(cells).readings.values[POINT]
    if len(values) < _MANY or not np.isfinite(values).all() or np.ptp(values) != len(values) - 1:
        return False
    return is_whole(cells) and len(np.unique(values)) == len(values)


def _claim(cells: Cells) -> int:
    name = cells.name.casefold()
    if name == "id":
        return 4
    if len(cells.distinct.texts) < MOSTLY * len(cells):
        return 0
    is_index = not name or name.startswith(("unnamed", "__index"))
    return 3 if is_named_as_id(name) and not is_index else 2 - is_index


@dataclasses.dataclass(frozen=True)
class LeftOut(Column):
    """A column that is not used.

    Attributes:
        reason: Why.
        claim: As an ``Identifier``'s.
    """

    name = "left_out"
    declared_as = ("ignore",)

    reason: str
    claim: int = 0

    @classmethod
    def fit(cls, cells: Cells, habits: Habits, declared: str = "") -> Self:
        """Takes whatever the other kinds have declined."""
        if declared:
            return cls(cells.name, "declared so")
        is_unique = len(cells.distinct.texts) >= 0.98 * len(cells)
        return cls(cells.name, HARDLY_REPEATS, claim=2 if is_unique else 0)

    def describe(self) -> str:
        """Why it is left out."""
        return self.reason
