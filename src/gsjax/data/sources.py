"""Opens whatever a path holds: for training, or piece by piece for a model to label."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gsjax import settings
from gsjax.data import images, texts
from gsjax.data.arrays import find_arrays, from_arrays, load_mat, read_parts
from gsjax.data.dataset import Dataset
from gsjax.data.folders import Listing, list_folder
from gsjax.data.items import Items, blocks, from_array
from gsjax.data.named import load_named
from gsjax.data.names import as_number
from gsjax.data.paths import TABLE_SUFFIXES, find_files, table_suffix
from gsjax.errors import UserError

if TYPE_CHECKING:
    from gsjax.data.tables.table import Table

_FILES_PER_PIECE = 256


def open_source(data: settings.Data) -> Dataset | Listing:
    """The data that a config names. Image files are only listed, since their size is open."""
    if not data.path:
        if not data.name:
            raise UserError("no data given; add --config.data.path=YOUR_FOLDER_OR_FILE")
        return load_named(data.name)
    path = Path(data.path).expanduser()
    if not path.exists():
        raise UserError(f"data.path {path} does not exist")
    if table_suffix(path):
        return _open_table(path, data)
    if path.is_dir():
        if not any(file.name.lower() in ("x.npy", "x_train.npy") for file in path.iterdir()):
            return list_folder(path, data)
    elif path.suffix.lower() == ".mat":
        return load_mat(path)
    elif path.suffix.lower() not in (".npz", ".npy"):
        kinds = ", ".join((*TABLE_SUFFIXES, ".npz", ".npy"))
        raise UserError(f"{path} is neither a folder nor one of {kinds}")
    arrays = find_arrays(path)
    if data.labels and "x" in arrays:
        arrays.setdefault("y", np.full(arrays["x"].shape[:1], -1))
    return from_arrays(arrays, str(path), data.unlabeled)


def _open_table(path: Path, data: settings.Data) -> Dataset | Listing:
    from gsjax.data.tables.labeling import label_cells, read_labels
    from gsjax.data.tables.reading import check_last_row, read_table

    table = read_table(path, [data.label_column])
    if _lists_files(table, data.label_column, path.parent):
        return list_folder(path.parent, data, path)
    check_last_row(table)
    reader = {"kind": "table"}
    if data.labels and not table.has(data.label_column):
        return Dataset(Items("table", table), np.full(table.shape[0], -1), (), reader=reader)
    cells = label_cells(table, data.label_column)
    labels = read_labels(cells, data.unlabeled)
    return Dataset(Items("table", table.without(cells.name)), labels.y, labels.names, reader=reader)


def _lists_files(table: "Table", label_column: str, root: Path) -> bool:
    """Whether a table names images or texts, and has no measurements to learn from instead."""
    top = table[:200]
    if top.has(label_column):
        top = top.without(label_column)
    columns = [cells.text.to_pylist() for cells in top.columns()]
    if not any(_names_files(cells, root) for cells in columns):
        return False
    for cells in columns:
        numbers = np.array([as_number(cell) for cell in cells])
        numbers = numbers[np.isfinite(numbers)]
        distinct = len(np.unique(numbers))
        is_id = distinct == len(numbers) and (numbers % 1 == 0).all()
        if len(numbers) > len(cells) / 2 and distinct > 1 and not is_id:
            return False
    return True


def _names_files(cells: list[str], root: Path) -> bool:
    if all(cell.lower().endswith(texts.SUFFIX) for cell in cells):
        # A table that holds the texts themselves may also say where they came from.
        return any((root / cell).is_file() for cell in cells)
    return all(cell.lower().endswith(images.SUFFIXES) for cell in cells)


def stream_table(path: Path, wanted: list[str], declared: Mapping[str, str]) -> Iterator[Items]:
    """New rows, piece by piece, from the table that has the ``wanted`` columns."""
    from gsjax.data.tables.reading import read_pieces

    if not table_suffix(path):
        raise UserError(f"this model reads tables ({', '.join(TABLE_SUFFIXES)}); {path} is none")
    for piece in read_pieces(path, wanted):
        yield Items("table", piece.declaring(declared))


def stream_arrays(path: Path) -> Iterator[Items]:
    """New vectors or images, piece by piece, from a NumPy file."""
    arrays = read_parts(path)
    x = next(iter(arrays.values())) if len(arrays) == 1 else arrays.get("x_test", arrays.get("x"))
    if x is None or not x.ndim:
        raise UserError(f"{path} needs one array of rows, or one called x or x_test")
    start = 0
    for block in blocks(x):
        yield from_array(block, str(path), start)
        start += len(block)


def stream_files(path: Path, reader: Mapping[str, Any]) -> Iterator[Items]:
    """New texts or images, piece by piece, read as ``reader`` says that the training ones were."""
    are_texts = reader["kind"] == "text"
    root, paths = path.parent, [path]
    if path.is_dir():
        is_item = texts.is_text if are_texts else images.is_picture
        root, paths = path, list(filter(is_item, find_files(path)))
    for start in range(0, len(paths), _FILES_PER_PIECE):
        some = paths[start : start + _FILES_PER_PIECE]
        ids = np.array([one.relative_to(root).as_posix() for one in some])
        if are_texts:
            yield Items("text", texts.read_texts(some), ids)
            continue
        pixels, kept = images.decode_images(some, images.Decoder.of(reader))
        if len(kept):
            yield Items("images", pixels, ids[kept])
