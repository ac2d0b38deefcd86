"""Streams CSV and TSV files, compressed or not. Every cell stays text."""

import csv
import io
import itertools
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gsjax.data.tables.header import WITHIN, Header, find_header
from gsjax.data.tables.table import Table
from gsjax.errors import UserError

BLOCK_BYTES = 1 << 24
_SEPARATORS = ",;\t|"


class Layout(NamedTuple):
    """How a file is written."""

    path: Path
    separator: str
    header: Header
    header_lines: int  # Lines up to the first row of data; a quoted cell may span several.
    spaced: bool  # Whether a space stands between a separator and a quote.

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.header.names)


def _open(path: Path) -> io.TextIOWrapper:
    return io.TextIOWrapper(pa.input_stream(str(path)), "utf-8-sig", newline="")


def find_layout(path: Path, wanted: Collection[str]) -> Layout:
    """The separator and the header that name the most ``wanted`` columns."""
    csv.field_size_limit(BLOCK_BYTES)
    with _open(path) as file:
        top = list(itertools.islice(file, WITHIN))
    headers = {
        mark: find_header(csv.reader(top, delimiter=mark, skipinitialspace=True), wanted)
        for mark in _SEPARATORS
    }
    separator = max(headers, key=lambda mark: (headers[mark].score, len(headers[mark].names)))
    reader = csv.reader(top, delimiter=separator, skipinitialspace=True)
    for _ in itertools.islice(reader, headers[separator].place + 1):
        pass
    spaced = any(f'{separator} "' in line for line in top)
    return Layout(path, separator, headers[separator], reader.line_num, spaced)


def _lines_are_rows(layout: Layout) -> bool:
    """Whether every line has the header's number of cells, without regard to quotes."""
    with _open(layout.path) as file:
        lines = itertools.islice(file, layout.header_lines, None)
        return all(
            line.count(layout.separator) == layout.width - 1 or not line.strip() for line in lines
        )


def _check_quotes(layout: Layout) -> None:
    """Refuses a file in which a stray quote makes one cell of the rows that follow it."""
    record: list[str] = []

    def noted(lines: Iterator[str]) -> Iterator[str]:
        for line in lines:
            record.append(line)
            yield line

    advice = 'remove it, or put the cell in quotes and write the quote twice ("")'
    number = layout.header.place + 2
    with _open(layout.path) as file:
        lines = noted(itertools.islice(file, layout.header_lines, None))
        try:
            for _ in csv.reader(
                lines, delimiter=layout.separator, skipinitialspace=True, strict=True
            ):
                whole_rows = all(ln.count(layout.separator) == layout.width - 1 for ln in record)
                # Text of a few lines may have the right number of commas in each by chance.
                if whole_rows and (len(record) - 1) * (layout.width - 1) >= 4:
                    raise csv.Error
                record.clear()
                number += 1
        except csv.Error as error:
            raise UserError(
                f"{layout.path}, row {number}: a stray quote runs into the next rows; {advice}"
            ) from error


def _batches(
    layout: Layout, quoted: bool, ragged: dict[int, str], only_first: bool = False
) -> Iterator[pa.RecordBatch]:
    """The rows of the header's width. The others go to ``ragged``, by their row numbers."""
    names = [str(place) for place in range(layout.width)]

    def keep(row: pyarrow.csv.InvalidRow) -> str:
        ragged[row.number - layout.header_lines + layout.header.place + 1] = row.text
        return "skip"

    with (
        pyarrow.csv.open_csv(
            str(layout.path),
            pyarrow.csv.ReadOptions(
                skip_rows=layout.header_lines,
                column_names=names,
                block_size=BLOCK_BYTES,
                use_threads=False,  # With threads, Arrow does not know a row's number.
            ),
            pyarrow.csv.ParseOptions(
                delimiter=layout.separator,
                quote_char='"' if quoted else False,
                newlines_in_values=quoted,
                ignore_empty_lines=False,
                invalid_row_handler=keep,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                include_columns=names[:1] if only_first else names,
            ),
        ) as reader
    ):
        yield from reader


def cell_counts(path: Path, wanted: Collection[str]) -> Iterator[int]:
    """The number of cells in each piece of the file, found without keeping any."""
    layout, ragged = find_layout(path, wanted), dict[int, str]()
    for batch in _batches(layout, True, ragged, only_first=True):
        yield (len(batch) + len(ragged)) * layout.width
        ragged.clear()


def read_delimited(path: Path, wanted: Collection[str]) -> Iterator[Table]:
    """The file in pieces."""
    layout = find_layout(path, wanted)
    with _open(path) as file:
        if not layout.width or not any(itertools.islice(file, layout.header_lines, None)):
            return
    # Many programs write tabs between cells and never quote, so a quote may be part of a cell.
    quoted = layout.separator != "\t" or not _lines_are_rows(layout)
    ragged: dict[int, str] = {}
    start, checked = layout.header.place + 2, False
    try:
        for batch in itertools.chain(_batches(layout, quoted, ragged), [None]):
            piece = _with_ragged_rows(batch, ragged, start, layout)
            if not checked and any(map(_has_line_break, piece.arrays)):
                _check_quotes(layout)
                checked = True
            start += piece.shape[0]
            yield _unquoted(piece) if layout.spaced or not quoted else piece
    except (pa.ArrowInvalid, UserError):
        _check_quotes(layout)  # A stray quote, or text that is not UTF-8, has a better message.
        raise


def _with_ragged_rows(
    batch: pa.RecordBatch | None, ragged: dict[int, str], start: int, layout: Layout
) -> Table:
    """A batch whose first row has the number ``start``, with the rows that Arrow left out of it.

    After the last batch comes ``None``, for the ragged rows that end the file.
    """
    empty = pa.array([], pa.string())
    columns = [empty] * layout.width if batch is None else batch.columns
    end, late = start + len(columns[0]), {}
    for number in sorted(ragged):
        if number <= end:  # Arrow may have read ahead.
            late[number] = _split_row(ragged.pop(number), number, layout)
            end += 1
    rows = np.arange(start, end)
    if late:
        order = np.argsort(np.concatenate([np.setdiff1d(rows, list(late)), list(late)]))
        columns = [
            pa.concat_arrays([column, pa.array(cells, pa.string())]).take(order)
            for column, cells in zip(columns, zip(*late.values(), strict=True), strict=True)
        ]
    arrays = tuple(pa.chunked_array([column]) for column in columns)
    return Table(layout.header.names, arrays, rows, str(layout.path), layout.separator)


def _split_row(text: str, number: int, layout: Layout) -> list[str]:
    """The cells of a row that lacks its last, empty ones, or has empty ones to spare."""
    cells = next(csv.reader([text], delimiter=layout.separator, skipinitialspace=True), [])
    if "".join(cells[layout.width :]).strip():
        raise UserError(
            f"{layout.path}, row {number}: more cells than the {layout.width} in the header"
        )
    return cells[: layout.width] + [""] * (layout.width - len(cells))


def _has_line_break(array: pa.ChunkedArray) -> bool:
    contents = (bytes(chunk.buffers()[2] or b"") for chunk in array.chunks)
    return any(b"\n" in text or b"\r" in text for text in contents)


def _unquoted(piece: Table) -> Table:
    """The piece without the quotes around whole cells, where Arrow has left them."""
    arrays = []
    for array in piece.arrays:
        if pc.any(pc.ends_with(array, '"')).as_py():
            inner = pc.replace_substring_regex(array, '^ *"(.*)"$', r"\1")
            array = pc.if_else(
                pc.equal(inner, array), array, pc.replace_substring(inner, '""', '"')
            )
        arrays.append(array)
    return Table(piece.names, tuple(arrays), piece.rows, piece.source, piece.separator)
