"""Reads a table of any file type, whole or in pieces, within the limits."""

import contextlib
import csv
import zipfile
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gsjax.data.names import fold
from gsjax.data.paths import table_suffix
from gsjax.data.tables import delimited, json_lines, parquet, workbooks
from gsjax.data.tables.table import Cells, Table, concatenate
from gsjax.errors import UserError

MAX_CELLS = 100_000_000
MAX_COLUMNS = 20_000
MAX_WORKBOOK_BYTES = 1 << 30
_TOTALS = ("total", "totals", "grand total", "sum", "total:")


@contextlib.contextmanager
def _naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'") from error
    except UserError:
        raise
    except (OSError, ValueError, KeyError, csv.Error, zipfile.BadZipFile, pa.ArrowException) as e:
        raise UserError(f"{path} cannot be read as a {table_suffix(path)} table: {e}") from e


def read_pieces(path: Path, wanted: Collection[str]) -> Iterator[Table]:
    """The table in pieces, without its empty rows.

    The header is the first row that names the most ``wanted`` columns.
    """
    suffix = table_suffix(path)
    with _naming_damage(path):
        if suffix == ".parquet":
            yield from (piece for piece in parquet.read_parquet(path) if piece.shape[0])
            return
        if suffix == ".xlsx":
            pieces = workbooks.read_workbook(path, wanted)
        elif suffix in (".jsonl", ".ndjson"):
            pieces = json_lines.read_json_lines(path)
        else:
            pieces = delimited.read_delimited(path, wanted)
        for piece in map(_without_empty_rows, pieces):
            if piece.shape[0]:
                yield piece


def _without_empty_rows(piece: Table) -> Table:
    """Leaves out rows that are blank, or only a rule of dashes or backticks."""
    empty = np.arange(piece.shape[0])
    for array in piece.arrays:
        if not len(empty):
            return piece
        text = Cells("", array.take(empty), empty, "").text
        empty = empty[pc.binary_length(pc.utf8_trim(text, "`- ")).to_numpy() == 0]
    return piece[np.setdiff1d(np.arange(piece.shape[0]), empty)] if len(empty) else piece


def read_table(path: Path, wanted: Collection[str]) -> Table:
    """The whole table; see ``read_pieces``."""
    with _naming_damage(path):
        _check_size(path, wanted)
    pieces, cells = [], 0
    for piece in read_pieces(path, wanted):
        if piece.shape[1] > MAX_COLUMNS:
            raise UserError(f"{path} has over {MAX_COLUMNS:,} columns; save it as .npy arrays")
        cells += piece.shape[0] * piece.shape[1]
        _check_cells(path, [cells])
        pieces.append(piece)
    if not pieces:
        raise UserError(f"{path} has no rows")
    return concatenate(pieces)


def _check_size(path: Path, wanted: Collection[str]) -> None:
    """Refuses a file that is past the limit before any of it is held in memory."""
    suffix = table_suffix(path)
    is_compressed = path.suffix.lower() != suffix
    if suffix == ".parquet":
        _check_cells(path, [parquet.cell_count(path)])
    elif suffix == ".xlsx":
        if workbooks.unzipped_bytes(path) > MAX_WORKBOOK_BYTES:
            raise UserError(
                f"{path} has over {MAX_WORKBOOK_BYTES >> 30} GB once unzipped; save it as CSV"
            )
    elif is_compressed or path.stat().st_size > MAX_CELLS:  # A cell takes a byte at least.
        if suffix in (".jsonl", ".ndjson"):
            _check_cells(path, json_lines.cell_counts(path))
        else:
            with contextlib.suppress(pa.ArrowInvalid):  # Reading the file names the fault.
                _check_cells(path, delimited.cell_counts(path, wanted))


def _check_cells(path: Path, counts: Iterable[int]) -> None:
    total = 0
    for count in counts:
        total += count
        if total > MAX_CELLS:
            raise UserError(f"{path} has over {MAX_CELLS:,} cells; save it as .npy arrays")


def check_last_row(table: Table) -> None:
    """Refuses a table that ends in a row of totals."""
    for last in table[-1:].columns():
        text = last.text[0].as_py()
        if fold(text) in _TOTALS:
            others = table[:-1].column(last.name).text
            if not pc.any(pc.equal(others, text)).as_py():
                raise UserError(
                    f"{table.source}, row {last.rows[0]}: this looks like a total; remove the row"
                )
