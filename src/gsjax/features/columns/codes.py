"""Tells digits that name something, such as a postcode, from digits that measure something."""

import re

import numpy as np
import pyarrow.compute as pc

from gsjax.data.tables.table import Cells
from gsjax.features.columns.base import MOSTLY, matches
from gsjax.features.columns.numerals import POINT, read_numerals

_ID = re.compile(r"(|unnamed.*|index( level \d)?|row|key|no|nr|name|(.* )?(uu|gu)?id( .*)?)")
_CODE = re.compile(r"(.* )?(zip|(zip|post|postal)?code|plz|cep|phone|telephone|sku|isbn|ssn)( \d)?")
_NUMBERED = re.compile(r"(.* )?(number|num|no|nr|ref|reference|key)")
_CODE_DIGITS = 4


def _words(name: str) -> str:
    """A header as lower-case words, whether it was ``customerID`` or ``Customer_Id``."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def is_named_as_id(name: str) -> bool:
    """Whether a header is such as ``id``, ``Sample ID`` or an index's."""
    return bool(_ID.fullmatch(_words(name)))


def is_whole(cells: Cells) -> bool:
    """Whether the column holds whole numbers, and nothing else but gaps."""
    readings = read_numerals(cells).readings
    values = readings.values[POINT]
    return bool(np.all((values == np.floor(values)) | readings.missing))


def is_code(cells: Cells) -> bool:
    """Whether a column's numbers are names, by its header or by their leading zeros."""
    words = _words(cells.name)
    is_named = is_named_as_id(cells.name) or bool(_CODE.fullmatch(words))
    is_numbered = bool(_NUMBERED.fullmatch(words))
    has_zeros = not cells.holds_only_numbers and matches(cells.text[:1000], r"^0\d{3,}$").any()
    if not (is_named or is_numbered or has_zeros) or not is_whole(cells):
        return False
    if is_named:
        return True
    # A week's or an element's number is a magnitude. A customer's has a fixed length, or is unique.
    lengths = pc.binary_length(cells.text).to_numpy()
    lengths = lengths[lengths > 0]
    if not len(lengths):
        return False
    is_fixed = np.mean(lengths == lengths.max()) >= MOSTLY and lengths.max() >= _CODE_DIGITS
    return bool(is_fixed or (is_numbered and len(cells.distinct.texts) >= MOSTLY * len(cells)))
