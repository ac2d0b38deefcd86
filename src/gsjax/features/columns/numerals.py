"""Reads the ways in which people write a number. What a column means is decided elsewhere."""

import contextlib
import functools
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gsjax.data.tables.table import Cells
from gsjax.features.columns.base import Readings, matches, plain_words

POINT, COMMA = "decimal_point", "decimal_comma"

CURRENCY = r"\p{Sc}|(?:us|r|a|c|nz|hk)\$|usd|eur|gbp|chf|jpy|cny|inr|aud|cad|rs\.?|kr\.?"
_NUMERAL = (
    rf"^(?P<open>\(?)(?P<sign>[-+]?) ?(?P<before>{CURRENCY}|%|) ?(?P<late_sign>[-(]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*[\d.])?)(?P<exponent>e[-+]?\d+|)(?P<last_sign>-?) ?"
    r"(?P<after>[\pL\p{Sc}%°][\pL\p{Sc}%°/.]*|[ck]?m[23]|)(?P<close>\)?)$"
)
_SPACED = r"[1-9]\d{0,2}(?:[ ']\d{3})+"
_DIGITS = {
    POINT: rf"^(?:\d*|[1-9]\d{{0,2}}(?:,\d{{2,3}})*,\d{{3}}|{_SPACED})(?:\.\d*)?$",
    COMMA: rf"^(?:\d*|[1-9]\d{{0,2}}(?:\.\d{{3}})+|{_SPACED})(?:,\d+)?$",
}
_MARKS = {POINT: ".", COMMA: ","}
_TRIAL_CELLS = 64


class Numerals(NamedTuple):
    """A column's cells as numbers.

    Attributes:
        readings: The values with a decimal point, and with a decimal comma.
        units: The different units, such as "kg" or "%"; the first is none.
        unit_places: ``(n,)``, each cell's place among them.
    """

    readings: Readings
    units: list[str]
    unit_places: np.ndarray

    @property
    def unit(self) -> str:
        """The commonest unit, if any cell has one."""
        counts = np.bincount(self.unit_places[self.readings.readable], minlength=len(self.units))
        counts[0] = 0
        return self.units[counts.argmax()]

    def has_unit(self, unit: str) -> np.ndarray:
        """Which cells have this unit."""
        return self.unit_places == (self.units.index(unit) if unit in self.units else -1)


@functools.lru_cache(maxsize=1)
def read_numerals(cells: Cells) -> Numerals:
    """The column's numbers. Those that the source stores as numbers need no convention."""
    stored, no_units = cells.numbers, np.zeros(len(cells), np.int8)
    if cells.holds_only_numbers:
        return Numerals(Readings({POINT: stored, COMMA: stored}, np.isnan(stored)), [""], no_units)
    plain = _plain_readings(cells.text)
    numerals = _any_numerals(cells) if plain is None else Numerals(plain, [""], no_units)
    is_stored = ~np.isnan(stored)
    if not is_stored.any():
        return numerals
    values = {key: np.where(is_stored, stored, x) for key, x in numerals.readings.values.items()}
    return numerals._replace(readings=numerals.readings._replace(values=values))


def plain_numbers(text: pa.Array | pa.ChunkedArray) -> np.ndarray | None:
    """Cells that are all empty or written as a program would, which are quick to read."""
    if text.type not in (pa.string(), pa.large_string()):
        return None
    is_filled = pc.not_equal(text, "")
    filled = text if pc.all(is_filled).as_py() else pc.if_else(is_filled, text, None)
    with contextlib.suppress(pa.ArrowInvalid):
        filled[:_TRIAL_CELLS].cast(pa.float64())  # A cast that fails is slow on a long column.
        return filled.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return None


def _plain_readings(text: pa.Array) -> Readings | None:
    point = plain_numbers(text)
    if point is None:
        return None
    lengths, dot = pc.binary_length(text).to_numpy(), pc.find_substring(text, ".").to_numpy()
    comma = np.where(dot < 0, point, np.nan)
    doubtful = (dot > 0) & (dot == lengths - 4) & (np.abs(point) >= 1) & (np.abs(point) < 1000)
    doubtful[doubtful] = matches(text.filter(doubtful), r"\.\d{3}$")
    comma[doubtful] = np.round(1000 * point[doubtful])
    return Readings({POINT: point, COMMA: comma}, np.isnan(point))


def _any_numerals(cells: Cells) -> Numerals:
    texts, places = cells.distinct
    words = plain_words(texts)
    missing = pc.binary_length(words).to_numpy() == 0
    for pattern, plain in (("[−–—]", "-"), ("’", "'"), ("^true$", "1"), ("^false$", "0")):
        words = pc.replace_substring_regex(words, pattern, plain)
    found = pc.extract_regex(words, _NUMERAL)
    nothing = pa.scalar("", words.type)

    def joined(*groups: str) -> pa.Array:
        parts = (pc.struct_field(found, group).fill_null("") for group in groups)
        return pc.binary_join_element_wise(*parts, nothing)

    signs = joined("open", "sign", "late_sign", "last_sign", "close")
    is_negative = matches(signs, r"^(?:-|\(\))$")
    is_numeral = found.is_valid().to_numpy(zero_copy_only=False)
    is_numeral &= is_negative | matches(signs, r"^\+?$")
    units = joined("before", "after")
    factor = np.where(is_negative, -1.0, 1.0)
    divisor = np.where(matches(units, "^%$"), 100.0, 1.0)

    digits, exponent, values = joined("digits"), joined("exponent"), {}
    for convention, mark in _MARKS.items():
        plain_digits = pc.replace_substring_regex(digits, rf"[^\d{mark}]", "")
        plain_digits = pc.replace_substring(plain_digits, ",", ".")
        number = pc.binary_join_element_wise(plain_digits, exponent, nothing)
        fits = is_numeral & matches(digits, _DIGITS[convention])
        number = pc.if_else(fits, number, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
        values[convention] = (factor * number / divisor)[places]
    encoded = pa.concat_arrays([pa.array([""], units.type), units]).dictionary_encode()
    unit_places = encoded.indices.to_numpy()[1:][places]
    return Numerals(Readings(values, missing[places]), encoded.dictionary.to_pylist(), unit_places)
