"""Adds rows without a label to a file of labels, and leaves every byte that is there."""

import collections
import csv
import io
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gsjax.data.formulas import as_cell
from gsjax.data.labels_file import COLUMNS, loosely
from gsjax.data.names import fold
from gsjax.data.tables.delimited import find_layout
from gsjax.errors import UserError

_SUFFIXES = {".csv": ",", ".tsv": "\t", ".txt": ","}
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# What a spreadsheet takes for a number or a date, and saves as something else.
_FRAGILE = re.compile(
    rf"\d{{12,}}|\d+e[-+]?\d+|\d+([-/.:,]\d+){{1,2}}|{_MONTH}[-/ ]?\d+|\d+[-/ ]?{_MONTH}", re.I
)


class Record(NamedTuple):
    """One row of the file: its text, with the line's end, and its cells."""

    text: str
    cells: list[str]


class LabelsText(NamedTuple):
    """A CSV file of labels, as it is written.

    Attributes:
        records: Every row, with any that stand above the header.
        start: The place of the first below the header.
        separator: What stands between cells.
        id_column: The place of a row's id.
        label_column: That of its label.
    """

    records: list[Record]
    start: int
    separator: str
    id_column: int
    label_column: int

    @property
    def text(self) -> str:
        """The whole file."""
        return "".join(record.text for record in self.records)

    @property
    def line_end(self) -> str:
        """What ends a row."""
        return "\r\n" if "\r\n" in self.records[0].text else "\n"

    def with_rows(self, ids: Sequence[str]) -> "LabelsText":
        """The file with a row for each of these cells."""
        records, width = list(self.records), len(self.records[self.start - 1].cells)
        if not records[-1].text.endswith(("\n", "\r")):
            records[-1] = records[-1]._replace(text=records[-1].text + self.line_end)
        for cell in ids:
            cells, line = [""] * width, io.StringIO()
            cells[self.id_column] = cell
            csv.writer(line, delimiter=self.separator).writerow(cells)
            records.append(Record(line.getvalue().removesuffix("\r\n") + self.line_end, cells))
        return self._replace(records=records)


def read_labels_text(path: Path) -> LabelsText:
    """The file at ``path``, or a header alone if there is none."""
    if path.suffix.lower() not in _SUFFIXES:
        raise UserError(f"rows can be added only to a .csv or .tsv file; save {path} as one")
    if not path.exists() or not path.stat().st_size:
        separator = _SUFFIXES[path.suffix.lower()]
        return LabelsText([Record(separator.join(COLUMNS) + "\n", [*COLUMNS])], 1, separator, 0, 1)
    try:
        lines = io.StringIO(path.read_bytes().decode(), newline="").readlines()
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'") from error
    layout = find_layout(path, COLUMNS)
    names = [fold(name) for name in layout.header.names]
    if not set(COLUMNS) <= set(names):
        raise UserError(f"{path} is no file of labels: it needs the columns id and label")
    reader = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True)
    records, done = [], 0
    for cells in reader:
        records.append(Record("".join(lines[done : reader.line_num]), cells))
        done = reader.line_num
    id_column, label_column = map(names.index, COLUMNS)
    return LabelsText(records, layout.header.place + 1, layout.separator, id_column, label_column)


def id_cells(ids: np.ndarray, rows: np.ndarray) -> list[str]:
    """Cells for the ids of some ``rows``, which still name them once a spreadsheet has saved."""
    alike = collections.Counter(loosely(str(name)) for name in ids)
    cells = []
    for name in map(str, ids[rows]):
        needs_its_zeros = name != loosely(name) and alike[loosely(name)] > 1
        cells.append(f"'{name}" if needs_its_zeros or _FRAGILE.fullmatch(name) else as_cell(name))
    return cells


def append_to(path: Path, labels: LabelsText) -> None:
    """Makes the file at ``path`` hold ``labels``, of which it must hold the beginning."""
    path.parent.mkdir(parents=True, exist_ok=True)
    wanted = labels.text.encode(errors="replace")
    with path.open("a+b", buffering=0) as file:
        file.seek(0)
        present = file.read()
        if not wanted.startswith(present):
            raise UserError(f"{path} has changed in the meantime; run the command again")
        if file.write(wanted[len(present) :]) < len(wanted) - len(present):
            file.truncate(len(present))
            raise UserError(f"there is no room to add to {path}")
        os.fsync(file.fileno())
