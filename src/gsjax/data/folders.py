"""Reads a folder of images, labelled by subfolders or by a table of file names."""

import collections
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gsjax.data import sheets
from gsjax.data.dataset import Dataset
from gsjax.data.images import decode_images, find_images, is_hidden
from gsjax.data.labels import encode_names
from gsjax.data.tables import label_column, read_table
from gsjax.errors import UserError
from gsjax.files import TABLE_SUFFIXES

_UNLABELED = ("unlabeled", "unlabelled")


class Listing(NamedTuple):
    """A folder's image files, before any is decoded."""

    root: Path
    paths: list[Path]
    names: list[str]  # Each file's class; empty if it has none.
    is_test: list[bool]


def list_folder(root: Path, column: str, table: Path | None = None) -> Listing:
    """Finds the images and their labels. ``table`` is a list of file names, if one was given."""
    paths = find_images(root)
    if not paths:
        raise UserError(f"{root} holds no image files, and no x_train.npy")
    parts = [path.relative_to(root).parts[:-1] for path in paths]
    tops = [sheets.fold(part[0]) if part else "" for part in parts]
    is_test = [top == "test" and len(part) > 1 for top, part in zip(tops, parts, strict=True)]
    parts = [
        part[1:] if top in ("train", "test", "labeled", "labelled") else part
        for top, part in zip(tops, parts, strict=True)
    ]
    names = [part[0] if part and sheets.fold(part[0]) not in _UNLABELED else "" for part in parts]
    if table := table or _label_table(root, column, len(set(names) - {""}) > 1):
        by_table = _names_from_table(table, column, root, paths)
        names = [
            own if test else by_table.get(path, "")
            for path, own, test in zip(paths, names, is_test, strict=True)
        ]
    elif extra := {"val", "valid", "validation"} & {
        top for top, part in zip(tops, parts, strict=True) if len(part) > 1
    }:
        raise UserError(f"{root / extra.pop()} would be a class; name it test, or move it")
    return Listing(root, paths, names, is_test)


def _label_table(root: Path, column: str, has_class_folders: bool) -> Path | None:
    """The one table in ``root`` that gives labels. gsjax's own predictions are not labels."""
    tables = []
    for path in sorted(root.iterdir()):
        if path.suffix.lower() not in TABLE_SUFFIXES or is_hidden(path.name) or "~$" in path.name:
            continue
        try:
            frame = read_table(path, [column])
            label_column(frame, column, path)
        except UserError:
            if has_class_folders or path.suffix.lower() == ".txt":
                continue
            raise
        if list(frame.columns) != ["id", "label", "confidence"]:
            tables.append(path)
    if len(tables) > 1 or (tables and has_class_folders):
        other = tables[1].name if len(tables) > 1 else "its subfolders"
        raise UserError(
            f"both {tables[0].name} and {other} could label {root}; "
            "give the table as data.path to use it, or move it away"
        )
    return tables[0] if tables else None


def _locate(cells: list[str], root: Path, paths: list[Path]) -> list[list[Path]]:
    """The files that each cell may mean: by path, or else by name, with or without its suffix."""
    exact = {path.relative_to(root).as_posix(): path for path in paths}
    loose = collections.defaultdict(list)
    for relative, path in exact.items():
        for key in set(map(sheets.fold, (relative, path.name, path.stem))):
            loose[key].append(path)
    cells = [cell.replace("\\", "/").removeprefix("./") for cell in cells]
    return [
        [exact[cell]]
        if cell in exact
        else loose.get(sheets.fold(cell)) or loose.get(sheets.fold(cell.rpartition("/")[2]), [])
        for cell in cells
    ]


def _names_from_table(table: Path, column: str, root: Path, paths: list[Path]) -> dict[Path, str]:
    frame = read_table(table, [column])
    labels = label_column(frame, column, table)
    others = [sheets.as_text(c) for name, c in frame.items() if name != labels.name]
    found = [_locate(cells.tolist(), root, paths) for cells in others]
    hits = [sum(map(bool, files)) for files in found]
    if not any(hits):
        raise UserError(f"no column of {table} names image files under {root}")
    best = int(np.argmax(hits))
    names: dict[Path, str] = {}
    for row, cell, files, name in zip(frame.index, others[best], found[best], labels, strict=True):
        if name and len(files) != 1:
            raise UserError(f"{table}, row {row}: {cell!r} matches {len(files)} image files")
        if name and sheets.fold(names.setdefault(files[0], name)) != sheets.fold(name):
            raise UserError(f"{table}, row {row}: {cell!r} already has another label")
    return names


def load_folder(listing: Listing, size: int, channels: int) -> Dataset:
    """Decodes the listed images."""
    pixels, kept, _ = decode_images(listing.paths, size, channels)
    test = np.array(listing.is_test)[kept]
    if test.all():
        raise UserError(f"{listing.root} has no training image that can be read")
    classes, y = encode_names(listing.names[i] for i in kept)
    ids = np.array([listing.paths[i].relative_to(listing.root).as_posix() for i in kept])
    reader = {"kind": "images", "size": size, "channels": channels}
    if not test.any():
        return Dataset(pixels, y, classes, ids=ids, reader=reader)
    return Dataset(
        pixels[~test], y[~test], classes, pixels[test], y[test], ids[~test], reader=reader
    )
