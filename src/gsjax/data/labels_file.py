"""Labels any source's items from a table with the columns ``id`` and ``label``."""

import collections
import dataclasses
from collections.abc import Callable
from pathlib import Path

import numpy as np

from gsjax import settings
from gsjax.data.dataset import Dataset
from gsjax.data.formulas import from_cell
from gsjax.data.labels import class_key, name_classes
from gsjax.data.names import tidy
from gsjax.data.paths import TABLE_SUFFIXES, table_suffix
from gsjax.data.tables.labeling import read_labels
from gsjax.data.tables.reading import read_pieces, read_table
from gsjax.errors import UserError

COLUMNS = ("id", "label")


def add_labels(dataset: Dataset, ids: np.ndarray, data: settings.Data) -> Dataset:
    """``dataset``, whose items have these ``ids``, with the labels of the file ``data.labels``.

    They are added to the user's own. A named data set's own labels only serve to score.
    """
    path = Path(data.labels).expanduser()
    if not path.exists():
        raise UserError(f"data.labels {path} does not exist")
    if not table_suffix(path):
        raise UserError(f"data.labels needs a table ({', '.join(TABLE_SUFFIXES)}), not {path}")
    if not path.stat().st_size or next(read_pieces(path, COLUMNS), None) is None:
        return dataset if data.path else dataclasses.replace(dataset, shown=np.zeros(0, int))
    table = read_table(path, COLUMNS)
    id_cells = table.column("id")
    given = read_labels(table.column("label"), data.unlabeled, len(ids) - len(id_cells))
    given_names = [*map(from_cell, given.names), ""]

    own = np.array([*dataset.classes, ""], object)
    names, shown, asked, find = own[dataset.y], [], [], finder(ids)
    for number, cell, label in zip(table.rows, id_cells.text.to_pylist(), given.y, strict=True):
        where, name, rows = f"{path}, row {number}", given_names[label], find(cell)
        if not rows:
            raise UserError(f"{where}: no item has the id {cell!r}; ids look like {str(ids[0])!r}")
        asked += rows
        if not name:
            continue
        if len(rows) > 1:
            raise UserError(f"{where}: {len(rows)} items have the id {cell!r}")
        if names[rows[0]] and class_key(names[rows[0]]) != class_key(name):
            raise UserError(f"{where}: {cell!r} has two labels, {names[rows[0]]!r} and {name!r}")
        names[rows[0]] = name
        shown.append(rows[0])

    tested = [] if dataset.y_test is None else own[dataset.y_test]
    labels = name_classes([*names, *tested])
    return dataclasses.replace(
        dataset,
        y=labels.y[: len(ids)],
        y_test=None if dataset.y_test is None else labels.y[len(ids) :],
        classes=labels.names,
        shown=None if data.path else np.unique(shown).astype(int),
        asked=np.union1d(dataset.asked, asked).astype(int),
    )


def loosely(text: str) -> str:
    """An id without what a spreadsheet or another system may change."""
    text = tidy(text).replace("\\", "/").removeprefix("./")
    return text.lstrip("0") or "0" if text.isdigit() else text


def finder(ids: np.ndarray) -> Callable[[str], list[int]]:
    """A function from a cell, as gsjax wrote it or a spreadsheet saved it, to the items' places."""
    exact, loose = collections.defaultdict(list), collections.defaultdict(list)
    for place, name in enumerate(map(str, ids)):
        exact[name].append(place)
        loose[loosely(name)].append(place)

    def find(cell: str) -> list[int]:
        plain = cell.removeprefix("'")
        found = exact.get(cell) or exact.get(plain) or loose.get(loosely(plain), [])
        return found if cell else []

    return find
