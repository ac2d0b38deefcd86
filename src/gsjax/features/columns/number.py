"""A column of numbers, with one decimal mark and one unit."""

import dataclasses
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gsjax.data.tables.table import Cells
from gsjax.features.columns.base import MOSTLY, Habits, Quantity, how_to_declare, matches
from gsjax.features.columns.codes import is_code
from gsjax.features.columns.numerals import (
    COMMA,
    CURRENCY,
    POINT,
    Numerals,
    plain_numbers,
    read_numerals,
)
from gsjax.features.inputs import Input

_CONVENTIONS = (POINT, COMMA)
_WORDS = {POINT: "decimal point", COMMA: "decimal comma"}
_LARGEST = np.finfo(np.float32).max
_MANY_VALUES = 20
_FEW_FORMS = 3
_MULTIPLES = ("k", "m", "mn", "mio", "b", "bn")  # Beside 5k, a written 800 is not 800k.


@dataclasses.dataclass(frozen=True)
class Number(Quantity):
    """Numbers. A percentage is read as a share, which is what a workbook stores for it.

    Attributes:
        convention: The decimal mark, if any written cell showed one.
        grouped: Whether training had a cell such as 1,234 that meant thousands.
        whole: Whether training had only whole numbers.
        unit: Such as "kg", "$" or "%".
        size: The median size of the values that are not 0.
    """

    name = "number"
    declared_as = ("number", *_CONVENTIONS)

    convention: str = ""
    grouped: bool = False
    whole: bool = False
    unit: str = ""
    size: float = 0.0

    @classmethod
    def fit(cls, cells: Cells, habits: Habits, declared: str = "") -> Self | None:
        """Takes numbers that are not codes."""
        if not declared and (cells.is_categorical or not _holds_numbers(cells) or is_code(cells)):
            return None
        numerals = read_numerals(cells)
        convention = declared if declared in _CONVENTIONS else _settle(cells, habits)
        column = cls(cells.name, convention=convention, unit=_unit_of(numerals))
        values = column.values(cells)
        return dataclasses.replace(
            column.measured(cells),
            grouped=_means_thousands(cells, convention),
            whole=not np.any(values % 1 > 0),
            size=_size(values),
        )

    @classmethod
    def shows(cls, cells: Cells) -> set[str]:
        """The decimal marks that the cells need."""
        return set(read_numerals(cells).readings.proofs()) if _holds_numbers(cells) else set()

    def spelling(self) -> str:
        """The decimal mark."""
        return self.convention

    def for_table(self, cells: Cells, habits: Habits, declared: str) -> Self:
        """Keeps the decimal mark, unless the table shows that it has another."""
        convention = declared if declared in _CONVENTIONS else self._convention_for(cells, habits)
        column = dataclasses.replace(self, convention=convention)
        unit = read_numerals(cells).unit
        if unit == self.unit:
            return column
        # A workbook stores a plain number, and its CSV shows the currency or the percent sign.
        if not self.unit and _is_sign(unit):
            column = dataclasses.replace(column, unit=unit)
        elif self.unit == "%" and not unit:
            column = dataclasses.replace(column, unit="")
        if "%" in (unit, self.unit):
            values = column.values(cells)
            if self.size and _size(values) and not 0.1 < _size(values) / self.size < 10:
                had = "had" if self.unit else "had no"
                problem = f"is on another scale than training's cells, which {had} percent signs"
                raise cells.error(np.abs(values) > 0, problem)
        return column

    def _convention_for(self, cells: Cells, habits: Habits) -> str:
        readings = read_numerals(cells).readings
        if shown := readings.proofs():
            return self.convention if list(shown) == [self.convention] else _settle(cells, habits)
        if not readings.doubtful.any():
            return self.convention
        if self.convention and not habits.changed(_CONVENTIONS):
            # 4.259 is not taken for thousands just because training had a decimal comma.
            thousands = _means_thousands(cells, self.convention)
            if (self.grouped or not thousands) and (thousands or not self.whole):
                return self.convention
        return _settle(cells, habits, self.whole)

    def values(self, cells: Cells) -> np.ndarray:
        """The numbers."""
        if self.convention != COMMA and not self.unit:
            plain = plain_numbers(cells.array)
            if plain is not None and not np.any(np.abs(plain) > _LARGEST):
                return plain
        numerals = read_numerals(cells)
        readings = numerals.readings
        values = readings.values[self.convention or POINT]
        unreadable = ~readings.missing & ~readings.readable
        if (bad := unreadable | (np.abs(values) > _LARGEST)).any():
            advice = f"Mend or empty the cell, or declare {self.header}=category or =ignore"
            raise cells.error(bad, f"is not a finite number. {advice} in data.columns")
        if (bad := readings.readable & np.isnan(values)).any():
            raise cells.error(
                bad,
                f"does not fit the column's {_WORDS[self.convention or POINT]}. Mend the cell. Or: "
                + how_to_declare(self.header, *_CONVENTIONS),
            )
        fits = numerals.has_unit(self.unit) | readings.missing
        if self.unit == "%":  # Beside 12%, a written 12 may be twelve or twelve hundred percent.
            fits |= (values == 0) | ~np.isnan(cells.numbers)
        elif self.unit in _MULTIPLES:
            fits |= values == 0
        else:
            fits |= numerals.has_unit("")
        if not fits.all():
            unit = f"the unit {self.unit!r}" if self.unit else "no unit"
            raise cells.error(~fits, f"is in another unit than the column, which has {unit}")
        return values

    def input(self) -> Input:
        """The numbers, without their unit."""
        mark = {POINT: ".", COMMA: ","}.get(self.convention)
        about = {"median": self.fill, "size": self.size, "unit": self.unit, "decimal_mark": mark}
        return Input(self.header, self.name, about)

    def describe(self) -> str:
        """Such as "numbers in kg, decimal comma"."""
        kind = f"numbers in {self.unit}" if self.unit else "numbers"
        return self._described(kind, _WORDS[COMMA] if self.convention == COMMA else "")


def _unit_of(numerals: Numerals) -> str:
    """The column's unit. Letters after only a few of its numbers are slips, as in 1.O or 5k."""
    is_usual = 2 * numerals.has_unit(numerals.unit).sum() >= numerals.readings.readable.sum()
    return numerals.unit if is_usual or _is_sign(numerals.unit) else ""


def _is_sign(unit: str) -> bool:
    return bool(matches(pa.array([unit]), f"^(?:%|{CURRENCY})$")[0])


def _size(values: np.ndarray) -> float:
    sizes = np.abs(values[np.abs(values) > 0])
    return float(np.median(sizes)) if len(sizes) else 0.0


def _holds_numbers(cells: Cells) -> bool:
    """Whether the cells that are not numbers are mistakes, rather than categories."""
    numerals = read_numerals(cells)
    filled = ~numerals.readings.missing
    fits = numerals.readings.readable & (numerals.has_unit("") | numerals.has_unit(numerals.unit))
    if fits.sum() >= MOSTLY * filled.sum():
        return bool(fits.any())
    if len(np.unique(cells.distinct.places[fits])) <= _MANY_VALUES:
        return False
    # Many numbers, and a few ways of writing something else, such as <0.8 or "refused".
    forms = pc.replace_substring_regex(cells.text.filter(filled & ~fits), r"[\d.,]+", "0")
    return len(pc.unique(forms)) <= _FEW_FORMS


def _means_thousands(cells: Cells, convention: str) -> bool:
    """Whether ``convention`` reads a cell such as 1,234 as over a thousand."""
    readings = read_numerals(cells).readings
    if not convention or not readings.doubtful.any():
        return False
    other = POINT if convention == COMMA else COMMA
    return bool(np.any(np.abs(readings.values[convention]) > np.abs(readings.values[other])))


def _settle(cells: Cells, habits: Habits, whole: bool = False) -> str:
    """The decimal mark, by the column's own cells and else by the table's. It never guesses.

    ``whole`` says that the column is known to hold whole numbers.
    """
    readings = read_numerals(cells).readings
    proofs, doubtful = readings.proofs(), readings.doubtful
    if proofs:
        convention, proving = next(iter(proofs.items()))
        if len(proofs) > 1 or not _means_thousands(cells, convention):
            return convention  # Reading names the cells that break it.
        # One 2,5 must not make thousands of every 1.648. Some cell must show them, as 1.648,5 does.
        shows_groups = matches(cells.text.filter(proving), r"\d[.,]\d{3}[.,]\d").any()
        if shows_groups or habits.agreed(_CONVENTIONS, cells.name) == convention:
            return convention
        example = cells.text[int(doubtful.argmax())].as_py()
        raise cells.error(
            proving,
            f"has a {_WORDS[convention]}, which would make thousands of cells such as {example!r}. "
            "Mend the cell. Or: " + how_to_declare(cells.name, *_CONVENTIONS),
        )
    if not doubtful.any():
        return ""
    if agreed := habits.agreed(_CONVENTIONS, cells.name):
        return agreed
    if _means_thousands(cells, POINT):
        is_plain = habits.separator == ","  # Where the comma is decimal, it separates no cells.
    else:
        beside_whole = np.any(~doubtful & (np.abs(readings.values[POINT]) > 0))
        is_plain = not (whole or beside_whole or habits.separator == ";")
    if is_plain:
        return POINT
    as_point, as_comma = (readings.values[key][doubtful.argmax()] for key in _CONVENTIONS)
    raise cells.error(
        doubtful,
        f"may be {as_point:g} or {as_comma:g}. " + how_to_declare(cells.name, *_CONVENTIONS),
    )
