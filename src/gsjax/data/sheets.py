"""Streams CSV, TSV, xlsx and Parquet files as tables, however they were saved."""

import csv
import itertools
import unicodedata
import zipfile
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import pandas as pd

from gsjax.errors import UserError

_HEADER_WITHIN = 50
_CELLS_PER_CHUNK = 500_000


def fold(name: object) -> str:
    """A name as it is compared."""
    return unicodedata.normalize("NFKC", str(name)).strip().casefold()


def read_chunks(path: Path, wanted: Collection[str]) -> Iterator[pd.DataFrame]:
    """The table in pieces, without empty rows, indexed by the row numbers that an editor shows.

    The header is the first row that names the most ``wanted`` columns. Cells are text, except in
    Parquet files.
    """
    suffix, names = path.suffix.lower(), {fold(name) for name in wanted}
    try:
        if suffix == ".parquet":
            yield from _parquet(path)
        elif suffix == ".xlsx":
            yield from _workbook(path, names)
        else:
            yield from _delimited(path, names)
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'") from error
    except UserError:
        raise
    except (ValueError, KeyError, csv.Error, zipfile.BadZipFile) as error:
        raise UserError(f"{path} cannot be read as a {suffix} table: {error}") from error


def _header(rows: Iterable[list[str]], names: set[str]) -> tuple[tuple[int, int], int]:
    """How well the best of the first rows serves as a header, and its place."""
    scores = [
        (len(names & set(map(fold, row))), min(sum(bool(cell.strip()) for cell in row), 2))
        for row in itertools.islice(rows, _HEADER_WITHIN)
    ]
    best = max(scores, default=(0, 0))
    return best, scores.index(best) if scores else 0


def _delimited(path: Path, names: set[str]) -> Iterator[pd.DataFrame]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        top = list(itertools.islice(file, _HEADER_WITHIN))
        headers = {mark: _header(csv.reader(top, delimiter=mark), names) for mark in ",;\t|"}
        mark = max(headers, key=lambda mark: headers[mark][0])
        lines = itertools.chain(top, file)
        rows = csv.reader(lines, delimiter=mark, skipinitialspace=True, strict=mark != "\t")
        for frame in _frames(rows, headers[mark][1], path):
            frame.attrs["decimal_comma"] = mark == ";"
            yield frame


def _workbook(path: Path, names: set[str]) -> Iterator[pd.DataFrame]:
    import openpyxl

    book = openpyxl.load_workbook(path, read_only=True, data_only=True)

    def rows(title: str) -> Iterator[list[str]]:
        book[title].reset_dimensions()  # Some programs store a wrong size.
        for row in book[title].iter_rows(values_only=True):
            yield ["" if cell is None else str(cell) for cell in row]

    try:
        headers = {sheet.title: _header(rows(sheet.title), names) for sheet in book.worksheets}
        title = max(headers, key=lambda title: headers[title][0])
        alike = [other for other in headers if headers[other][0] == headers[title][0]]
        if len(alike) > 1 and headers[title][0][0]:
            raise UserError(f"{path} has such a table on sheets {', '.join(alike)}; keep one")
        yield from _frames(rows(title), headers[title][1], path)
    finally:
        book.close()


def _parquet(path: Path) -> Iterator[pd.DataFrame]:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        start = 1
        for batch in file.iter_batches(_CELLS_PER_CHUNK // len(file.schema.names) + 1):
            frame = batch.to_pandas(ignore_metadata=True)
            yield frame.set_axis(range(start, start + len(frame)))
            start += len(frame)


def _frames(rows: Iterable[list[str]], header: int, path: Path) -> Iterator[pd.DataFrame]:
    numbered = itertools.islice(enumerate(rows, 1), header, None)
    names = [cell.strip() for cell in next(numbered, (0, []))[1]]
    width = len(names)
    filled = ((number, row) for number, row in numbered if "".join(row).strip(" \t`-"))
    while chunk := dict(itertools.islice(filled, _CELLS_PER_CHUNK // max(width, 1) + 1)):
        for number, row in chunk.items():
            if "".join(row[width:]).strip():
                raise UserError(f"{path}, row {number}: more cells than the {width} in the header")
        cells = [row[:width] + [""] * (width - len(row)) for row in chunk.values()]
        yield pd.DataFrame(cells, list(chunk), names, dtype=str)


def find_column(frame: pd.DataFrame, name: str, source: object) -> pd.Series:
    """The column called ``name``, in any letter case if none has it exactly."""
    names = [str(column) for column in frame.columns]
    places = [i for i, other in enumerate(names) if other == name]
    places = places or [i for i, other in enumerate(names) if fold(other) == fold(name)]
    if len(places) > 1:
        raise UserError(f"{source} has {len(places)} columns called {name!r}")
    if not places:
        shown = ", ".join(names[:12]) + ", …" * (len(names) > 12)
        raise UserError(f"{source} has no column {name!r}; its columns are {shown}")
    return frame.iloc[:, places[0]]


def as_text(column: pd.Series) -> pd.Series:
    """Cells as stripped text, empty where they are missing."""
    return column.astype(object).where(column.notna(), "").astype(str).str.strip()
