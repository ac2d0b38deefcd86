"""Reads a table that lies among images or texts, and labels them by their file names."""

import collections
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gsjax import settings
from gsjax.data.labels import class_key
from gsjax.data.names import fold
from gsjax.data.paths import is_hidden
from gsjax.data.tables.labeling import label_cells, read_labels
from gsjax.data.tables.reading import read_pieces, read_table
from gsjax.errors import UserError


def find_list(
    root: Path, candidates: list[Path], column: str, has_class_folders: bool
) -> Path | None:
    """The one table in ``root`` that gives labels. gsjax's own predictions are not labels."""
    tables = []
    for path in candidates:
        if is_hidden(path.name) or not path.is_file():
            continue
        try:
            top = next(read_pieces(path, [column]), None)
            if top is None:
                raise UserError(f"{path} has no rows")
            label_cells(top, column)
        except UserError:
            if has_class_folders or path.suffix.lower() == ".txt":
                continue
            raise
        if top.names[:3] != ("id", "label", "confidence"):
            tables.append(path)
    if len(tables) > 1 or (tables and has_class_folders):
        other = tables[1].name if len(tables) > 1 else "its subfolders"
        raise UserError(
            f"both {tables[0].name} and {other} could label {root}; "
            "give the table as data.path to use it, or move it away"
        )
    return tables[0] if tables else None


def read_list(path: Path, data: settings.Data, root: Path, files: list[Path]) -> dict[Path, str]:
    """The class of each of the ``files`` that the table at ``path`` gives one."""
    table = read_table(path, [data.label_column])
    cells = label_cells(table, data.label_column)
    labels = read_labels(cells, data.unlabeled, unlisted=len(files) - len(cells))
    columns = list(table.without(cells.name).columns())
    found = [_locate(column.text.to_pylist(), root, files) for column in columns]
    hits = [sum(map(bool, matches)) for matches in found]
    if not any(hits):
        raise UserError(f"no column of {path} names the files under {root}")
    best, classes = int(np.argmax(hits)), labels.names
    names: dict[Path, str] = {}
    for row in np.flatnonzero(labels.y >= 0):
        matches, name = found[best][row], classes[labels.y[row]]
        where = f"{path}, row {table.rows[row]}: {columns[best].text[row].as_py()!r}"
        if len(matches) != 1:
            raise UserError(f"{where} matches {len(matches)} files")
        if class_key(names.setdefault(matches[0], name)) != class_key(name):
            raise UserError(f"{where} already has another label")
    return names


def _locate(cells: Sequence[str], root: Path, files: list[Path]) -> list[list[Path]]:
    """The files that each cell may mean: by path, or else by name, with or without its suffix."""
    exact = {path.relative_to(root).as_posix(): path for path in files}
    loose = collections.defaultdict(list)
    for relative, path in exact.items():
        for key in set(map(fold, (relative, path.name, path.stem))):
            loose[key].append(path)

    def matches(cell: str) -> list[Path]:
        cell = cell.replace("\\", "/").removeprefix("./")
        if cell in exact:
            return [exact[cell]]
        return loose.get(fold(cell)) or loose.get(fold(cell.rpartition("/")[2]), [])

    return [matches(cell) for cell in cells]
