"""Decides what kind each column of a table is."""

import weakref
from collections.abc import Mapping

import numpy as np
import pyarrow.compute as pc
from scipy.special import gammaln

from gsjax.data.tables.table import Cells, Table
from gsjax.errors import UserError
from gsjax.features.columns.base import Column, Habits, plain_words
from gsjax.features.columns.category import Category
from gsjax.features.columns.date import Date
from gsjax.features.columns.duration import Duration
from gsjax.features.columns.identifier import HARDLY_REPEATS, Identifier, LeftOut
from gsjax.features.columns.number import Number
from gsjax.features.columns.text import Text, mean_words

KINDS: tuple[type[Column], ...] = (Identifier, Date, Duration, Number, Category, Text, LeftOut)
"""A column is of the first kind that accepts it."""

_BY_WORD = {word: kind for kind in KINDS for word in kind.declared_as}
_COINCIDENCE = 1e-4
_PROBE_ROWS = 200
# The ids, the recipe and training each ask what a table's columns are, with other labels known.
_FITTED = weakref.WeakKeyDictionary[Table, dict[int, Column]]()


def habits_of(table: Table, trained: Mapping[str, str]) -> Habits:
    """The table's habits; see ``Habits``."""
    return Habits(table, lambda cells: set().union(*(k.shows(cells) for k in KINDS)), trained)


def declared_kinds(table: Table, declared: Mapping[str, str]) -> dict[int, str]:
    """What the user has declared, by the column's place."""
    for name, word in declared.items():
        if word not in _BY_WORD:
            raise UserError(
                f"column {name!r} cannot be {word!r}; choose from {', '.join(_BY_WORD)}"
            )
    return {table.place(name): word for name, word in declared.items()}


def fit_columns(table: Table, declared: Mapping[str, str], labeled: np.ndarray) -> list[Column]:
    """One fitted column for each of the table's. ``labeled`` are the rows that have a label."""
    habits, words = habits_of(table, {}), declared_kinds(table, declared)
    has_label = np.isin(np.arange(table.shape[0]), labeled)
    fitted, columns = _FITTED.setdefault(table, {}), []
    for place, cells in enumerate(table.columns()):
        if word := words.get(place):
            column = _BY_WORD[word].fit(cells, habits, word)
            assert column
        elif _follows_labels(cells, has_label):
            column = LeftOut(cells.name, "it is filled in only where there is a label")
        elif place in fitted:
            column = fitted[place]
        else:
            column = fitted[place] = next(filter(None, (kind.fit(cells, habits) for kind in KINDS)))
        columns.append(_if_usable(column, cells))
    if any(column.variables() or isinstance(column, Text) for column in columns):
        return columns
    return list(map(_as_last_resort, columns, table.columns()))


def _as_last_resort(column: Column, cells: Cells) -> Column:
    """Values of about two words, such as queries, are text if there is nothing else to read."""
    is_spare = isinstance(column, LeftOut) and column.reason == HARDLY_REPEATS
    return Text(cells.name) if is_spare and cells.name and mean_words(cells) > 1 else column


def _if_usable(column: Column, cells: Cells) -> Column:
    if isinstance(column, Identifier | LeftOut):
        return column
    if not column.variables() and not isinstance(column, Text):
        is_empty = not pc.max(pc.binary_length(cells.text)).as_py()
        return LeftOut(cells.name, "empty" if is_empty else "constant")
    return column if cells.name else LeftOut("", "it has no name")


def _follows_labels(cells: Cells, has_label: np.ndarray) -> bool:
    """Whether a column was filled in along with the labels, such as a copy of them or a comment.

    It would predict held-out labels perfectly, and say nothing of the other rows.
    """
    if has_label.all() or not has_label.any():
        return False
    probe = cells.array.take(np.flatnonzero(~has_label)[:_PROBE_ROWS])
    if len(pc.unique(Cells("", probe, np.arange(len(probe)), "").text)) > _PROBE_ROWS / 10:
        return False
    texts, places = cells.distinct
    usual = np.bincount(places[~has_label]).argmax()
    is_set = places != usual
    among_labeled, among_others = is_set[has_label].mean(), is_set[~has_label].mean()
    is_blank = not plain_words(texts[usual : usual + 1])[0].as_py()
    if among_others > 0 and not (is_blank and among_others <= 0.05 and among_labeled >= 0.9):
        return False
    # The chance that so many of the set cells would fall on labelled rows, or a bound on it.
    total, labeled, marked = len(has_label), has_label.sum(), is_set.sum()
    hits = (is_set & has_label).sum()
    log_chance = _log_ways(marked, hits) + _log_ways(labeled, hits) - _log_ways(total, hits)
    return bool(log_chance < np.log(_COINCIDENCE))


def _log_ways(n: int, k: int) -> float:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
