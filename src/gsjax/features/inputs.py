"""What an exported model takes for one column of a table."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Input(NamedTuple):
    """A column that is fed as float64 or, for a category, as strings.

    Attributes:
        column: The column's name.
        kind: ``number``, ``date`` (days since 1970), ``duration`` (seconds) or ``category``.
        about: What else a reader of files must know, as JSON values.
        keys: For a category, its number by each ``value_key`` that names it.
        meanings: The same by values that may be spelled in many ways, such as the number 7.
    """

    column: str
    kind: str
    about: Mapping[str, Any]
    keys: Mapping[str, int] = {}
    meanings: Mapping[str, int] = {}
