"""The one rule for labels: which values are one class, and which mean that there is no label."""

import collections
import numbers
import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from gsjax.data.names import is_missing, tidy, value_key
from gsjax.errors import UserError

MAX_CLASSES = 1000

_NEVER_CLASSES = {"#n/a", "<na>", "nan", "null", "?", "unlabeled", "unlabelled", "no label", "\\n"}
_PERHAPS_CLASSES = {"na", "none", "unknown", "missing", "unclassified"}
_HARDLY_CLASSES = {"n/a", "n.a", "-", "--", "–", "—", ".", "??", "???", "tbd", "todo", "#null!"}
_NUMERIC_MARK = re.compile(r"-9+|-100")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")


class Labels(NamedTuple):
    """A label, or none, for every item.

    Attributes:
        classes: The sorted classes, in the type that the labels had.
        y: ``(n,)`` places in ``classes``; -1 is unlabelled.
        marks: The keys of the values that meant unlabelled.
    """

    classes: np.ndarray
    y: np.ndarray
    marks: frozenset[str]

    @property
    def names(self) -> tuple[str, ...]:
        """The classes as text."""
        return tuple(map(str, self.classes))


def class_key(value: object) -> str:
    """A label as it is compared. Single letters keep their case, as in a character set."""
    if value is None or (isinstance(value, float | np.floating) and np.isnan(value)):
        return ""
    text = tidy(value.decode() if isinstance(value, bytes) else value)
    return text if len(text) == 1 else value_key(text)


def as_label_array(values: Any) -> np.ndarray:
    """An array in which each label has kept its type. NumPy would turn NaN among text to "nan"."""
    if hasattr(values, "to_list"):  # A Series of pandas or polars, which may have gaps.
        values = values.to_list()
    return np.asarray(values, object if isinstance(values, list | tuple) else None)


def _distinct(values: np.ndarray) -> tuple[list[Any], np.ndarray]:
    """The different values, and each row's place among them."""
    if values.dtype.kind in "biufUS":
        distinct, places = np.unique(values, return_inverse=True)
        return distinct.tolist(), places
    found: dict[Any, int] = {None: 0}
    given = (None if is_missing(value) else value for value in values.astype(object))
    places = np.fromiter((found.setdefault(value, len(found)) for value in given), int)
    return list(found), places


def encode_labels(
    values: np.ndarray, unlabeled: Collection[str] = (), *, cells: bool = False
) -> Labels:
    """Sorts labels into classes. An empty value is always unlabelled.

    Args:
        values: One label for each item.
        unlabeled: The other values that mean unlabelled. Without any, the usual marks do where
            that is plain, and are an error where it is not.
        cells: Whether the values are a table's cells. In code, -1 is unlabelled by convention.
    """
    distinct, places = _distinct(values)
    keys = [class_key(value) for value in distinct]
    counts = np.bincount(places, minlength=len(distinct))
    totals: collections.Counter[str] = collections.Counter()
    for key, count in zip(keys, counts, strict=True):
        totals[key] += int(count)
    if unlabeled:
        marks = {"", *map(class_key, unlabeled)}
    else:
        _check_unsigned(values)
        marks = _find_marks(+totals, dict(zip(keys, distinct, strict=True)), cells)

    spelling: dict[str, Any] = {}
    for place in sorted(range(len(keys)), key=lambda i: (-counts[i], tidy(distinct[i]))):
        if keys[place] not in marks:
            spelling.setdefault(keys[place], distinct[place])
    if len(spelling) > MAX_CLASSES:
        raise UserError(f"the labels name {len(spelling)} classes; the limit is {MAX_CLASSES}")
    classes = _as_classes(list(spelling.values()), values.dtype)
    place_of = {class_key(name): place for place, name in enumerate(classes.tolist())}
    codes = np.array([-1 if key in marks else place_of[key] for key in keys], np.int32)
    return Labels(classes, codes[places], frozenset(marks))


def _as_classes(values: list[Any], dtype: np.dtype) -> np.ndarray:
    """The classes in order, as booleans, whole numbers or text."""
    if values and all(isinstance(value, bool | np.bool_) for value in values):
        return np.array(sorted(values), bool)
    if all(isinstance(value, numbers.Real) for value in values):
        if not all(float(value).is_integer() for value in values):
            raise UserError("the labels are continuous values, not classes")
        return np.array(sorted(map(int, values)), dtype if dtype.kind in "iu" else int)
    names = sorted(tidy(v.decode() if isinstance(v, bytes) else v) for v in values)
    if all(_NUMBER.fullmatch(name) for name in names):
        names.sort(key=float)
    return np.array(names, str if dtype.kind in "US" else object)


def _check_unsigned(values: np.ndarray) -> None:
    if values.dtype.kind != "u" or not values.size:
        return
    top = np.iinfo(values.dtype).max
    if values.max() == top and not np.any(values == top - 1):
        raise UserError(
            f"the labels are unsigned ({values.dtype}), so a -1 among them has become {top}. "
            f"Use y.astype(int) before you set -1. {_how_to_declare(top)}"
        )


def _find_marks(totals: dict[str, int], shown: dict[str, Any], cells: bool) -> set[str]:
    """The keys that mean unlabelled, given how many rows have each key."""
    marks = {"", *(totals.keys() & _NEVER_CLASSES)}
    blank = sum(totals.get(key, 0) for key in marks)
    suspects = {
        key
        for key in totals
        if key in _PERHAPS_CLASSES | _HARDLY_CLASSES | {"-1"} or _NUMERIC_MARK.fullmatch(key)
    }
    sure = {key: count for key, count in totals.items() if key not in marks | suspects}
    for key in sorted(suspects):
        is_mark = _is_mark(key, totals[key], blank, sure, cells)
        if is_mark is None:
            raise UserError(
                f"{totals[key]:,} rows have the label {str(shown[key])!r}, which may be a class or "
                f"may mean unlabelled. {_how_to_declare(shown[key])}"
            )
        if is_mark:
            marks.add(key)
    return marks


def _is_mark(key: str, count: int, blank: int, sure: dict[str, int], cells: bool) -> bool | None:
    """Whether a suspect value means unlabelled; ``None`` if the labels leave that open.

    Args:
        key: The value.
        count: The rows that have it.
        blank: The rows that are plainly unlabelled.
        sure: The rows of each value that is plainly a class.
        cells: Whether the labels are a table's cells.
    """
    labeled = sum(sure.values())
    if key == "-" and "+" in sure:
        return False
    if key == "-1":
        if not all(_NUMBER.fullmatch(other) for other in sure) or not (cells or blank):
            return True
        if list(sure) == ["1"]:
            return False
        if count > labeled and not (cells and blank):
            return True
        if not cells:
            return None
    if key in _HARDLY_CLASSES:
        return True if count > labeled and len(sure) > 1 else None
    # Where blanks already mark the unlabelled rows, a value of a class's size is a class.
    is_mass = count > 3 * labeled or count > max(labeled, blank)
    return False if blank and not is_mass else None


def _how_to_declare(value: object) -> str:
    return (
        f"If it means unlabelled, declare --config.data.unlabeled={value} (in Python, "
        f"unlabeled=[{value!r}]); if it is a class, declare data.unlabeled=empty"
    )


def match_labels(values: np.ndarray, classes: Sequence[Any], marks: Collection[str]) -> np.ndarray:
    """Each value's place in ``classes``: -1 if it is unlabelled, ``len(classes)`` if it is new."""
    distinct, places = _distinct(values)
    place_of = dict.fromkeys(("", "-1", *_NEVER_CLASSES, *marks), -1)
    place_of |= {class_key(name): place for place, name in enumerate(classes)}
    return np.array([place_of.get(class_key(value), len(classes)) for value in distinct])[places]


def name_classes(names: Sequence[str]) -> Labels:
    """Labels for names that are classes beyond doubt, such as folders'. Empty ones are none."""
    return encode_labels(np.array(names, object), [""])
