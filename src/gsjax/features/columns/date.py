"""A column of dates, with or without a time of day. They become days since 1970."""

import dataclasses
import functools
from datetime import UTC, datetime, timedelta
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from gsjax.data.tables.table import Cells
from gsjax.features.columns.base import (
    Habits,
    Quantity,
    Readings,
    how_to_declare,
    matches,
    plain_words,
)
from gsjax.features.inputs import Input

DAY_FIRST, MONTH_FIRST = _CONVENTIONS = "day_first", "month_first"

_TIME = r"((?:[ t]|, )\d.*)?$"
_YEAR = r"(?:1[6-9]|2[0-2])\d\d"
_YEAR_FIRST = rf"^({_YEAR})[-/.年] ?(\d\d?)[-/.月] ?(\d\d?)日?{_TIME}"
_YEAR_LAST = rf"^(\d\d?)[-/.] ?(\d\d?)[-/.] ?({_YEAR}){_TIME}"
_SHORT = r"^(\d\d?[-/]\d\d?[-/]|\d\d\.\d\d\.|\d\d?[- ][a-z]{3}[- ])"
# Each rewrites one spelling, to leave only the order of day and month open.
_SPELLINGS = (
    (rf"{_SHORT}([0-4]\d){_TIME}", r"\120\2\3"),
    (rf"{_SHORT}([5-9]\d){_TIME}", r"\119\2\3"),
    (_YEAR_FIRST, r"\1-\2-\3\4"),
    (rf"^({_YEAR})[-/](\d\d)$", r"\1-\2-01"),
    (rf"^(\d\d?)/({_YEAR})$", r"\2-\1-01"),
    (rf"^(q[1-4])[- ]?({_YEAR})$", r"\2\1"),
    *((rf"^({_YEAR})[- ]?q{quarter}$", rf"\1-{3 * quarter - 2}-01") for quarter in (1, 2, 3, 4)),
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_IN_WORDS = rf"^.{{0,16}}{_MONTH}.{{0,30}}\b{_YEAR}\b.{{0,20}}$|^{_YEAR}[- ]{_MONTH}"
_ANY = "|".join([*(pattern for pattern, _ in _SPELLINGS), _YEAR_LAST, _IN_WORDS])
_TRIAL_CELLS = 200
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclasses.dataclass(frozen=True)
class Date(Quantity):
    """Dates. ``convention`` is the order of day and month, if any cell showed one."""

    name = "date"
    declared_as = ("date", *_CONVENTIONS)

    convention: str = ""

    @classmethod
    def fit(cls, cells: Cells, habits: Habits, declared: str = "") -> Self | None:
        """Takes a column that is mostly dates."""
        if not declared and not _holds_dates(cells):
            return None
        convention = declared if declared in _CONVENTIONS else _settle(cells, habits)
        return cls(cells.name, convention=convention).measured(cells)

    @classmethod
    def shows(cls, cells: Cells) -> set[str]:
        """The orders that the cells need."""
        return set(_read_dates(cells).proofs()) if _holds_dates(cells) else set()

    def spelling(self) -> str:
        """The order of day and month."""
        return self.convention

    def for_table(self, cells: Cells, habits: Habits, declared: str) -> Self:
        """Keeps the order, unless the table shows that it has another."""
        if declared in _CONVENTIONS:
            return dataclasses.replace(self, convention=declared)
        if self.convention and not _read_dates(cells).proofs() and not habits.changed(_CONVENTIONS):
            return self
        return dataclasses.replace(self, convention=_settle(cells, habits))

    def values(self, cells: Cells) -> np.ndarray:
        """Days since 1970. A time without a zone counts as UTC."""
        readings = _read_dates(cells)
        if (bad := ~readings.missing & ~readings.readable).any():
            raise cells.error(
                bad, "is not a date, as the column's values are; write it as 2024-01-31"
            )
        values = readings.values[self.convention or DAY_FIRST]
        if (bad := readings.readable & np.isnan(values)).any():
            order = self.convention.replace("_", " ")
            raise cells.error(bad, f"does not have the {order}, as the column's other dates do")
        return values

    def input(self) -> Input:
        """Days since 1970."""
        return Input(self.header, self.name, {"median": self.fill, "order": self.convention})

    def describe(self) -> str:
        """Such as "dates, day first"."""
        return self._described("dates", self.convention.replace("_", " "))


def _holds_dates(cells: Cells) -> bool:
    if cells.holds_only_numbers:
        return False
    filled = cells.text.filter(pc.binary_length(cells.text).to_numpy() > 0)
    has_some = matches(plain_words(filled[:_TRIAL_CELLS]), _ANY).any()
    return bool(has_some) and _read_dates(cells).mostly_readable()


def _settle(cells: Cells, habits: Habits) -> str:
    """The order of day and month, by the column's own cells and else by the table's."""
    readings = _read_dates(cells)
    if proofs := readings.proofs():
        return next(iter(proofs))
    if not readings.doubtful.any():
        return ""
    if agreed := habits.agreed(_CONVENTIONS, cells.name):
        return agreed
    advice = how_to_declare(cells.name, *_CONVENTIONS)
    raise cells.error(readings.doubtful, f"may have the day or the month first. {advice}")


@functools.lru_cache(maxsize=1)
def _read_dates(cells: Cells) -> Readings:
    texts, places = cells.distinct
    words = plain_words(texts)
    missing = pc.binary_length(words).to_numpy() == 0
    for pattern, plain in _SPELLINGS:
        words = pc.replace_substring_regex(words, pattern, plain)
    day_first = _days(pc.replace_substring_regex(words, _YEAR_LAST, r"\3-\2-\1\4"))
    month_first = day_first
    if matches(words, _YEAR_LAST).any():
        month_first = _days(pc.replace_substring_regex(words, _YEAR_LAST, r"\3-\1-\2\4"))
    values = {DAY_FIRST: day_first[places], MONTH_FIRST: month_first[places]}
    return Readings(values, missing[places])


def _days(words: pa.Array) -> np.ndarray:
    """Days since 1970 for dates that have the year first or the month in words; else NaN."""
    # Past 12 in the month's place, dateutil would swap day and month on its own.
    suits = matches(words, rf"^{_YEAR}-(?:0?[1-9]|1[0-2])-\d|{_IN_WORDS}")
    padded = pc.replace_substring_regex(words.filter(suits), r"^(\d{4})-(\d)-", r"\1-0\2-")
    padded = pc.replace_substring_regex(padded, r"^(\d{4}-\d\d)-(\d(?:\D|$))", r"\1-0\2")
    days = np.full(len(words), np.nan)
    days[suits] = [_day(text) for text in pc.utf8_upper(padded).to_pylist()]
    return days


def _day(text: str) -> float:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        try:
            time = parser.parse(text, default=_EPOCH, tzinfos=_known_zone)
        except (ValueError, OverflowError):
            return np.nan
    return (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH) / timedelta(days=1)


def _known_zone(name: str | None, offset: int | None) -> int:
    """A zone's offset in seconds. A name alone, such as CST, may stand for several."""
    if name and offset is None:
        raise ValueError(name)
    return offset or 0
