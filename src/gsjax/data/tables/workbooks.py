"""Streams the table in an xlsx workbook. Numbers stay numbers, whatever format shows them."""

import itertools
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from gsjax.data.tables.header import Header, find_header
from gsjax.data.tables.table import Table, mixed_array
from gsjax.errors import UserError

CELLS_PER_PIECE = 500_000


def unzipped_bytes(path: Path) -> int:
    """The size of a workbook's contents, which its index gives at once."""
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())


def read_workbook(path: Path, wanted: Collection[str]) -> Iterator[Table]:
    """In pieces, the sheet whose header names the most ``wanted`` columns."""
    import openpyxl

    book = openpyxl.load_workbook(path, read_only=True, data_only=True)

    def rows(title: str) -> Iterator[tuple[Any, ...]]:
        book[title].reset_dimensions()  # Some programs store a wrong size.
        return book[title].iter_rows(values_only=True)

    try:
        headers = {sheet.title: find_header(rows(sheet.title), wanted) for sheet in book.worksheets}
        title = max(headers, key=lambda title: headers[title].score)
        alike = [other for other in headers if headers[other].score == headers[title].score]
        if len(alike) > 1 and any(headers[title].score):
            raise UserError(f"{path} has such a table on sheets {', '.join(alike)}; keep one")
        yield from _pieces(rows(title), headers[title], path)
    finally:
        book.close()


def _pieces(rows: Iterator[tuple[Any, ...]], header: Header, path: Path) -> Iterator[Table]:
    width = len(header.names)
    numbered = itertools.islice(enumerate(rows, 1), header.place + 1, None)
    while width and (piece := dict(itertools.islice(numbered, CELLS_PER_PIECE // width + 1))):
        for number, row in piece.items():
            if any(cell is not None and str(cell).strip() for cell in row[width:]):
                raise UserError(f"{path}, row {number}: more cells than the {width} in the header")
        filled = [(*row[:width], *[None] * (width - len(row))) for row in piece.values()]
        arrays = tuple(mixed_array(column) for column in zip(*filled, strict=True))
        yield Table(header.names, arrays, np.array(list(piece)), str(path))
