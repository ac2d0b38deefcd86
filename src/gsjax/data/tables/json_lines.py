"""Streams JSON Lines files: one object for each row."""

import io
import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from gsjax.data.tables.table import Table, mixed_array
from gsjax.errors import UserError

CELLS_PER_PIECE = 500_000


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    with io.TextIOWrapper(pa.input_stream(str(path)), "utf-8-sig") as file:
        yield from ((number, line) for number, line in enumerate(file, 1) if line.strip())


def _record(path: Path, number: int, line: str) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except json.JSONDecodeError as error:
        raise UserError(f"{path}, row {number} is not JSON: {error.msg}") from error
    if not isinstance(record, dict):
        raise UserError(f"{path}, row {number} is not a JSON object")
    return record


def cell_counts(path: Path) -> Iterator[int]:
    """The number of cells in each row, if all rows have the keys of the first."""
    width = 0
    for number, line in _lines(path):
        width = width or len(_record(path, number, line))
        yield width


def read_json_lines(path: Path) -> Iterator[Table]:
    """The file in pieces. A key that a row lacks is an empty cell.

    Arrow's own reader is of no use here: it refuses a key whose type changes from row to row.
    """
    keys: dict[str, None] = {}
    for number, line in _lines(path):
        keys.update(dict.fromkeys(_record(path, number, line)))
    names, lines = tuple(key.strip() for key in keys), _lines(path)
    while keys and (piece := dict(itertools.islice(lines, CELLS_PER_PIECE // len(keys) + 1))):
        records = [json.loads(line) for line in piece.values()]
        arrays = tuple(mixed_array([record.get(key) for record in records]) for key in keys)
        yield Table(names, arrays, np.array(list(piece)), str(path))
