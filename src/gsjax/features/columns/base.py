"""What every kind of column shares."""

import dataclasses
import functools
from collections.abc import Callable, Collection, Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gsjax.data.items import Variable
from gsjax.data.tables.table import Cells, Table
from gsjax.features.inputs import Input
from gsjax.stored import Stored

_MISSING = pa.array(
    [
        *("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n"),
        *("?", "-", "--", "–", "—", ".", "missing", "unknown"),
    ]
)
_HABIT_ROWS = 1000
MOSTLY = 0.9
"""If this share of a column's cells are of one kind, the others are mistakes."""


def plain_words(texts: pa.Array) -> pa.Array:
    """Texts in lower case and plain characters, and empty where they say "missing"."""
    words = pc.utf8_lower(pc.utf8_normalize(texts, "NFKC"))
    words = pc.utf8_trim(words, " \0")
    return pc.if_else(pc.is_in(words, _MISSING.cast(words.type)), "", words)


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    """Which ``texts`` match a regular expression."""
    return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)


def how_to_declare(column: str, *kinds: str) -> str:
    """The end of a message that asks the user to say what a column is."""
    choices = " or ".join(f"{column}={kind}" for kind in kinds)
    return (
        f"Declare {choices}: in --config.data.columns for training, in --columns for predict, or "
        "in the estimator's columns"
    )


class Readings(NamedTuple):
    """A column's values under each of two conventions, such as day first and month first.

    Attributes:
        values: ``(n,)`` floats by convention, with NaN where a cell breaks it or is missing.
        missing: ``(n,)``, true where a cell holds no value.
    """

    values: Mapping[str, np.ndarray]
    missing: np.ndarray

    @property
    def readable(self) -> np.ndarray:
        """The cells that have a value under either convention."""
        first, second = self.values.values()
        return ~(np.isnan(first) & np.isnan(second))

    @property
    def doubtful(self) -> np.ndarray:
        """The cells that have two different values."""
        first, second = self.values.values()
        return (first < second) | (first > second)

    def proofs(self) -> dict[str, np.ndarray]:
        """For each convention that some cells need, which those are; the most needed is first."""
        (one, first), (other, second) = ((key, np.isnan(x)) for key, x in self.values.items())
        only = {one: second & ~first, other: first & ~second}
        order = sorted(only, key=lambda key: -only[key].sum())
        return {key: only[key] for key in order if only[key].any()}

    def mostly_readable(self) -> bool:
        """Whether there are values, and few cells that are neither values nor missing."""
        return bool(self.readable.any() and self.readable.sum() >= MOSTLY * (~self.missing).sum())


class Habits:
    """The conventions that a table's columns show. They settle a column that shows none."""

    def __init__(
        self, table: Table, shown_by: Callable[[Cells], set[str]], trained: Mapping[str, str]
    ) -> None:
        """Looks at the table only when it is asked.

        Args:
            table: The table.
            shown_by: Gives the conventions that a column's cells need.
            trained: The convention that each column had in training, if this is a new table.
        """
        self._table, self._shown_by, self._trained = table, shown_by, trained
        self.separator = table.separator

    @functools.cached_property
    def _shown(self) -> list[set[str]]:
        return [self._shown_by(cells) for cells in self._table[:_HABIT_ROWS].columns()]

    @functools.cached_property
    def _showing(self) -> dict[str, set[str]]:
        """The names of the columns that show each convention."""
        showing: dict[str, set[str]] = {}
        for name, shown in zip(self._table.names, self._shown, strict=True):
            for convention in shown:
                showing.setdefault(convention, set()).add(name)
        return showing

    @functools.cached_property
    def _dropped(self) -> set[str]:
        """The conventions of training that a column now breaks."""
        return {
            convention
            for name, convention in self._trained.items()
            if convention and self._shown[self._table.place(name)] - {convention}
        }

    def agreed(self, conventions: Collection[str], asking: str) -> str:
        """The one of ``conventions`` that the other columns show; empty if none or both."""
        shown = [key for key in conventions if self._showing.get(key, {asking}) != {asking}]
        return shown[0] if len(shown) == 1 else ""

    def changed(self, conventions: Collection[str]) -> bool:
        """Whether some column is now written in another of ``conventions`` than in training."""
        return bool(self._dropped & set(conventions))


@dataclasses.dataclass(frozen=True)
class Column(Stored):
    """What training decided of one column. ``fit`` accepts or declines it, and ``read`` replays.

    Attributes:
        declared_as: The words by which a user asks for this kind.
        header: The column's name.
    """

    declared_as: ClassVar[tuple[str, ...]] = ()

    header: str

    @classmethod
    def fit(cls, cells: Cells, habits: Habits, declared: str = "") -> Self | None:
        """The fitted column, or ``None`` if the cells are of another kind and none is declared."""
        raise NotImplementedError

    @classmethod
    def shows(cls, cells: Cells) -> set[str]:
        """The conventions that the cells need, if they are of this kind."""
        return set()

    def spelling(self) -> str:
        """The convention that the column is read by; empty while no cell has needed one."""
        return ""

    def for_table(self, cells: Cells, habits: Habits, declared: str) -> Self:
        """The same column, set to read a table that may be written in another convention."""
        return self

    def variables(self) -> list[Variable]:
        """What ``read`` returns. A column without any is left out."""
        return []

    def read(self, cells: Cells) -> list[np.ndarray]:
        """An ``(n,)`` array for each variable."""
        return []

    def input(self) -> Input:
        """What an exported model takes for a column that has variables."""
        raise NotImplementedError

    def arrays(self, values: Any) -> list[Any]:
        """As ``read``, from the ``(n,)`` numbers of that input, in NumPy or JAX."""
        return [values]

    def describe(self) -> str:
        """What the column became, in a few words."""
        raise NotImplementedError


@dataclasses.dataclass(frozen=True)
class Quantity(Column):
    """A column whose values have an order. That a value is missing is a variable of its own.

    Attributes:
        fill: The median, which stands in for a missing value.
        varies: Whether training saw two different values.
        has_gaps: Whether training saw a missing one.
    """

    fill: float = 0.0
    varies: bool = True
    has_gaps: bool = False

    def values(self, cells: Cells) -> np.ndarray:
        """``(n,)`` floats, with NaN for the missing ones. Any other cell is an error."""
        raise NotImplementedError

    def measured(self, cells: Cells) -> Self:
        """The column with the statistics of these cells."""
        values = self.values(cells)
        known = values[~np.isnan(values)]
        if not len(known):
            return dataclasses.replace(self, varies=False)
        return dataclasses.replace(
            self,
            fill=float(np.median(known)),
            varies=bool(np.ptp(known)),
            has_gaps=len(known) < len(values),
        )

    def variables(self) -> list[Variable]:
        """The value, if it varies, and whether it is missing, if it ever was."""
        variables = [Variable(self.header)] if self.varies else []
        if self.has_gaps:
            variables.append(Variable(f"{self.header} (missing)"))
        return variables

    def read(self, cells: Cells) -> list[np.ndarray]:
        """The arrays of ``variables``."""
        return self.arrays(self.values(cells))

    def input(self) -> Input:
        """The values, with NaN for the missing ones."""
        return Input(self.header, self.name, {"median": self.fill})

    def arrays(self, values: Any) -> list[Any]:
        """Gaps are filled."""
        xp = values.__array_namespace__()
        gaps = xp.isnan(values)
        arrays = [xp.where(gaps, self.fill, values)] if self.varies else []
        if self.has_gaps:
            # In a column of 1 or blank, a 0 is far likelier to mean blank than 1.
            arrays.append(gaps if self.varies else values != self.fill)
        return arrays

    def _described(self, *words: str) -> str:
        return ", ".join(filter(None, [*words, "with gaps" if self.has_gaps else ""]))
