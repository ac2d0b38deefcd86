"""A table in memory, with its cells as its source held them."""

import dataclasses
import functools
import hashlib
import numbers
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gsjax.data.names import fold, is_missing
from gsjax.errors import UserError

MIXED = pa.struct({"text": pa.string(), "number": pa.float64()})
"""The type of a column in which each cell has a type of its own, as in a workbook."""

_EXACT_INTEGERS = 2**53


class Distinct(NamedTuple):
    """A column's different texts, and each row's place among them."""

    texts: pa.Array
    places: np.ndarray

    @property
    def counts(self) -> np.ndarray:
        """The number of rows that hold each text."""
        return np.bincount(self.places, minlength=len(self.texts))


@dataclasses.dataclass(frozen=True, eq=False)
class Cells:
    """One column. What is derived from it is kept as long as this object is.

    Attributes:
        name: The header's cell.
        array: The values.
        rows: The row numbers that an editor shows.
        source: The file, for messages.
    """

    name: str
    array: pa.ChunkedArray
    rows: np.ndarray
    source: str

    def __len__(self) -> int:
        """The number of rows."""
        return len(self.rows)

    @property
    def is_categorical(self) -> bool:
        """Whether the source says that the values are categories."""
        return pa.types.is_dictionary(self.array.type)

    @functools.cached_property
    def _plain(self) -> pa.ChunkedArray:
        return self.array.cast(self.array.type.value_type) if self.is_categorical else self.array

    @property
    def holds_only_numbers(self) -> bool:
        """Whether the column's type is a number's, so that no cell is written text."""
        kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
        return any(is_kind(self._plain.type) for is_kind in kinds)

    @functools.cached_property
    def numbers(self) -> np.ndarray:
        """The cells that the source stores as numbers, and NaN for the others."""
        if self._plain.type == MIXED:
            return pc.struct_field(self._plain, "number").to_numpy()
        if self.holds_only_numbers:
            return self._plain.cast(pa.float64(), safe=False).to_numpy()
        return np.full(len(self), np.nan)

    @functools.cached_property
    def text(self) -> pa.Array:
        """Every cell as text, without outer spaces; empty where there is no value."""
        array = self._plain
        if array.type == MIXED:
            array = pc.struct_field(array, "text")
        elif pa.types.is_floating(array.type):
            array = _float_text(array, self.numbers)
        elif pa.types.is_duration(array.type):
            array = _duration_text(array)
        text = array.cast(pa.large_string()).combine_chunks().fill_null("")
        return pc.utf8_trim_whitespace(text)

    @functools.cached_property
    def distinct(self) -> Distinct:
        """The different texts."""
        encoded = self.text.dictionary_encode()
        return Distinct(encoded.dictionary, encoded.indices.to_numpy())

    def error(self, where: np.ndarray, problem: str) -> UserError:
        """An error that names the first cell at which the mask ``where`` is set."""
        place = int(np.argmax(where))
        cell = self.text[place].as_py()[:60]
        return UserError(
            f"{self.source}, row {self.rows[place]}, column {self.name!r}: {cell!r} {problem}"
        )


def _duration_text(array: pa.ChunkedArray) -> pa.ChunkedArray:
    """Such as ``-1 days +23:00:00``. Arrow would write the count of its unit."""
    texts = []
    for length in array.cast(pa.duration("us"), safe=False).to_pylist():
        if length is None:
            texts.append("")
            continue
        clock = (datetime.min + (length - timedelta(length.days))).time()
        texts.append(f"{length.days} days {'+' if length.days < 0 else ''}{clock}")
    return pa.chunked_array([texts], pa.string())


def _float_text(array: pa.ChunkedArray, values: np.ndarray) -> pa.Array:
    """Floats as text. Arrow would write large whole ones with an exponent, which spoils ids."""
    is_whole = (values == np.round(values)) & (np.abs(values) < _EXACT_INTEGERS)
    whole = pa.array(np.where(is_whole, values, 0).astype(np.int64)).cast(pa.string())
    text = pc.if_else(is_whole, whole, array.cast(pa.string()))
    return pc.if_else(np.isnan(values), "", text)


@dataclasses.dataclass(frozen=True, eq=False)
class Table:
    """Named columns.

    Attributes:
        names: The header.
        arrays: One for each name.
        rows: The row numbers that an editor shows.
        source: The file, for messages.
        separator: What stood between the cells of a text file.
        declared: What the user says of this table's columns, by name.
    """

    names: tuple[str, ...]
    arrays: tuple[pa.ChunkedArray, ...]
    rows: np.ndarray
    source: str
    separator: str = ""
    declared: Mapping[str, str] = dataclasses.field(default_factory=dict)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return len(self.rows), len(self.names)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        """Some of the rows."""
        if isinstance(rows, slice):
            arrays = tuple(array[rows] for array in self.arrays)
        else:
            arrays = tuple(array.take(rows) for array in self.arrays)
        return dataclasses.replace(self, arrays=arrays, rows=self.rows[rows])

    def columns(self) -> Iterator[Cells]:
        """Each column in turn."""
        for name, array in zip(self.names, self.arrays, strict=True):
            yield Cells(name, array, self.rows, self.source)

    @functools.cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for place, name in enumerate(self.names):
            places.setdefault(fold(name), []).append(place)
        return places

    def has(self, name: str) -> bool:
        """Whether a column has this name, in any letter case."""
        return fold(name) in self._places

    def place(self, name: str) -> int:
        """Where the column ``name`` is. Letter case counts only if it tells two columns apart."""
        alike = self._places.get(fold(name), [])
        places = [place for place in alike if self.names[place] == name] or alike
        if len(places) > 1:
            raise UserError(f"{self.source} has {len(places)} columns called {name!r}")
        if not places:
            shown = ", ".join(self.names[:12])
            if len(self.names) > 12:
                shown += ", …"
            raise UserError(f"{self.source} has no column {name!r}; its columns are {shown}")
        return places[0]

    def column(self, name: str) -> Cells:
        """The column called ``name``."""
        place = self.place(name)
        return Cells(self.names[place], self.arrays[place], self.rows, self.source)

    def declaring(self, declared: Mapping[str, str]) -> Self:
        """The table, with the user's word on how its columns are written."""
        return dataclasses.replace(self, declared=declared)

    def without(self, name: str) -> Self:
        """The table without one column."""
        place = self.place(name)
        return dataclasses.replace(
            self,
            names=self.names[:place] + self.names[place + 1 :],
            arrays=self.arrays[:place] + self.arrays[place + 1 :],
        )

    def add_to_digest(self, digest: "hashlib._Hash") -> None:
        """Feeds the names and the cells to ``digest``."""
        digest.update(repr((self.names, self.separator)).encode())
        for cells in self.columns():
            lengths = pc.binary_length(cells.text).to_numpy()
            digest.update(lengths.data)
            if lengths.any():
                digest.update(cells.text.buffers()[2][: lengths.sum()])


def concatenate(parts: Sequence[Table]) -> Table:
    """The pieces of one file, as one table."""
    arrays = tuple(
        pa.chunked_array([chunk for array in column for chunk in array.chunks], column[0].type)
        for column in zip(*(part.arrays for part in parts), strict=True)
    )
    rows = np.concatenate([part.rows for part in parts])
    return dataclasses.replace(parts[0], arrays=arrays, rows=rows)


def mixed_array(values: Sequence[Any]) -> pa.ChunkedArray:
    """A column for Python values of any types. ``None`` is no value."""
    texts = ["" if value is None else str(value) for value in values]
    floats = [float(value) if _is_number(value) else None for value in values]
    fields = [pa.array(texts, pa.string()), pa.array(floats, pa.float64())]
    return pa.chunked_array([pa.StructArray.from_arrays(fields, fields=list(MIXED))])


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def from_arrow(table: pa.Table, source: str, first_row: int) -> Table:
    """An Arrow table, whose first row has the number ``first_row``."""
    arrays = tuple(_simple(array) for array in table.columns)
    names = tuple(name.strip() for name in table.column_names)
    return Table(names, arrays, first_row + np.arange(len(table)), source)


def _simple(array: pa.ChunkedArray) -> pa.ChunkedArray:
    """The array in a type that ``Cells`` can turn into text."""
    kind = array.type
    if pa.types.is_dictionary(kind) and pa.types.is_string_view(kind.value_type):
        return array.cast(pa.dictionary(kind.index_type, pa.large_string()))
    if pa.types.is_string_view(kind):
        return array.cast(pa.large_string())
    if pa.types.is_float16(kind):
        return array.cast(pa.float32())
    if pa.types.is_nested(kind) or "binary" in str(kind) or isinstance(kind, pa.BaseExtensionType):
        return mixed_array(array.to_pylist())
    return array


def from_frame(frame: Any, source: str) -> Table:
    """A data frame of pandas, polars or Arrow. Messages count its rows from 0."""
    if not hasattr(frame, "iloc"):
        return from_arrow(pa.table(frame), source, 0)
    names = tuple(str(name).strip() for name in frame.columns)
    arrays = tuple(_from_series(series) for _, series in frame.items())
    return Table(names, arrays, np.arange(len(frame)), source)


def from_rows(rows: Any, names: Sequence[str], source: str) -> Table:
    """An array or a list of rows, whose columns have these names."""
    values = np.asarray(rows, object if isinstance(rows, list | tuple) else None)
    if values.shape[1:] != (len(names),):
        raise UserError(f"{source} has shape {values.shape}, and not {len(names)} columns")
    if values.dtype.kind in "iuf":
        arrays = [_simple(pa.chunked_array([column])) for column in values.T]
    else:
        columns = ([None if is_missing(x) else x for x in column] for column in values.T)
        arrays = list(map(mixed_array, columns))
    return Table(tuple(map(str.strip, names)), tuple(arrays), np.arange(len(values)), source)


def _from_series(series: Any) -> pa.ChunkedArray:
    import pandas as pd  # Whoever passes one of its frames has it.

    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    kind = series.cat.categories.dtype if series.dtype == "category" else series.dtype
    if pd.api.types.is_object_dtype(kind) or isinstance(kind, pd.PeriodDtype | pd.IntervalDtype):
        return mixed_array(series.astype(object).where(series.notna(), None).tolist())
    array = pa.array(series, from_pandas=True)
    return _simple(array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array]))
