"""How format 1 read a table. Its models go on reading their columns so."""

import collections
import contextlib
import dataclasses
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import jax.numpy as jnp
import numpy as np

from gsjax.data.items import Items
from gsjax.data.names import as_number, is_missing
from gsjax.errors import UserError
from gsjax.features.inputs import Input
from gsjax.features.table import TableStep

if TYPE_CHECKING:
    from gsjax.data.tables.table import Cells, Table

_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "missing", "unknown")
_ID_NAME = re.compile(
    r"(?i:^$|^(unnamed.*|__index.*|index|row|key|no\.?|nr|#|name)$|(^|[\W_])(uu)?id([\W_]|$))"
    r"|[a-z]I[dD]$"
)


@dataclasses.dataclass(frozen=True, eq=False)
class Columns(TableStep):
    """Reads a table by a format-1 plan: medians fill gaps, and categories become indicators."""

    name = "format1_columns"

    plan: dict[str, Any]

    def headers(self) -> list[str]:
        """The columns that are used."""
        return [column["name"] for column in self.plan["columns"]]

    def id_header(self) -> str | None:
        """The column that names the rows."""
        return self.plan["id"]

    def stream(self, pieces: Iterable[Items]) -> Iterator[Items]:
        """Reads pieces that stay small once they are indicators."""
        width = sum(len(column.get("categories", [0])) for column in self.plan["columns"])
        for piece in pieces:
            yield from map(self, piece.pieces(width // 16))

    def __call__(self, items: Items) -> Items:
        """``(n, d)`` floats."""
        table, parts = items.values, []
        for column in self.plan["columns"]:
            cells = table.column(column["name"])
            if "categories" in column:
                words = _categories(cells)
                parts.append(words[:, None] == np.array(column["categories"], object))
                continue
            values, other = _numbers(cells, table.separator == ";", column["fill"])
            if (bad := other | (np.abs(values) > np.finfo(np.float32).max)).any():
                raise cells.error(bad, "is not a finite number")
            parts.append(np.where(np.isnan(values), column["fill"], values)[:, None])
        return Items("vectors", np.hstack(parts, dtype=np.float64), self.ids(table))

    def inputs(self) -> list[Input]:
        """Numbers and categories."""
        inputs = []
        for column in self.plan["columns"]:
            if "categories" not in column:
                inputs.append(Input(column["name"], "number", {"median": column["fill"]}))
                continue
            keys = {key: code for code, key in enumerate(column["categories"])}
            if "" in keys:
                keys |= dict.fromkeys(_MISSING, keys[""])
            inputs.append(Input(column["name"], "category", {"values": column["categories"]}, keys))
        return inputs

    def traced(self, items: Items) -> Items:
        """``(n, d)`` floats."""
        parts = []
        for column, values in zip(self.plan["columns"], items.values, strict=True):
            if "categories" in column:
                parts.append(values[:, None] == np.arange(len(column["categories"]))[None])
            else:
                parts.append(jnp.where(jnp.isnan(values), column["fill"], values)[:, None])
        return Items("vectors", jnp.hstack(parts, dtype=jnp.float64))

    def describe(self) -> list[str]:
        """The columns that are left out."""
        return [f"Left out column {name!r}: {why}." for name, why in self.plan["left_out"].items()]


def _words(cells: "Cells") -> list[str]:
    from gsjax.data.tables.table import MIXED

    is_text = cells.array.type == MIXED or "duration" in str(cells.array.type)
    values = (cells.text if is_text else cells.array).to_pylist()
    texts = ("" if is_missing(value) else str(value).strip() for value in values)
    words = (unicodedata.normalize("NFKC", text).casefold() for text in texts)
    return ["" if word in _MISSING else word for word in words]


def _categories(cells: "Cells") -> np.ndarray:
    return np.array([re.sub(r"^(-?\d+)\.0+$|\.$", r"\1", word) for word in _words(cells)], object)


def _numbers(
    cells: "Cells", decimal_comma: bool, median: float | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The cells as floats, and which of them hold something other than a number."""
    import pyarrow.compute as pc

    no_others = np.zeros(len(cells), bool)
    if cells.holds_only_numbers:
        return cells.numbers, no_others
    with contextlib.suppress(ValueError):
        filled = pc.if_else(pc.equal(cells.text, ""), None, cells.text)
        return filled.cast("float64").to_numpy(zero_copy_only=False), no_others
    words = _words(cells)
    texts = [re.sub("[$€£%\u00a0]", "", {"true": "1", "false": "0"}.get(x, x)) for x in words]
    commas = [text for text in texts if "," in text]
    grouped = all(re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?", text) for text in commas)
    doubtful = commas and all(re.fullmatch(r"[-+]?\d+,\d+", text) for text in commas)  # 1,234
    values = np.array([as_number(text.replace(",", "")) for text in texts])
    if grouped and doubtful and median:
        # The plan holds no decimal mark, but its median shows which one training read.
        ratio = np.nanmedian(np.abs(values)) / abs(median)
        decimal_comma = ratio > 300 or (decimal_comma and ratio > 3)
    if not grouped or (decimal_comma and doubtful):
        plain = (re.sub(r"\.(?=\d{3}([.,]|$))", "", text).replace(",", ".") for text in texts)
        values = np.array([as_number(text) for text in plain])
    return values, np.isnan(values) & (np.array(words, object) != "")


def plan_of(table: "Table") -> dict[str, Any]:
    """What format 1 decided of each column. An unfinished run had not stored that yet."""
    columns, left_out, ids, rows = [], {}, [], table.shape[0]
    for one in table.columns():
        name = one.name
        values, other = _numbers(one, table.separator == ";")
        known = ~np.isnan(values)
        numeric = other.sum() <= 0.1 * (known | other).sum() and not one.is_categorical
        cells = values[known] if numeric else (text := _categories(one))[text != ""]
        counts = collections.Counter(cells.tolist())
        distinct, unique = len(counts), len(counts) == rows > 2
        whole = numeric and bool(np.all(np.isfinite(cells) & (cells == np.floor(cells))))
        counter = whole and unique and distinct >= 20 and np.ptp(cells) == distinct - 1
        named = bool(_ID_NAME.search(name)) and (whole or not numeric)
        wordy = not numeric and sum(cell.count(" ") for cell in cells) >= 2 * len(cells)
        if distinct + (len(cells) < rows) < 2:
            left_out[name] = "constant" if distinct else "empty"
        elif counter or (named and (unique or distinct > max(20, rows / 10))):
            left_out[name] = "an identifier"
            if unique:
                ids.append(name)
        elif not name:
            left_out[name] = "it has no name"
        elif numeric:
            columns.append({"name": name, "fill": float(np.median(cells[np.isfinite(cells)]))})
        elif distinct > max(10, len(cells) / 2) or (distinct > 20 and wordy):
            left_out[name] = "free text" if wordy else "its values hardly repeat"
            if unique and not wordy:
                ids.append(name)
        else:
            common = sorted(counts, key=lambda key: (-counts[key], key))[:50]
            columns.append({"name": name, "categories": sorted(common)})
    if not columns:
        raise UserError("no column to learn from")
    ids.sort(key=lambda name: not (name and _ID_NAME.search(name)))
    return {"kind": "table", "columns": columns, "left_out": left_out, "id": next(iter(ids), None)}
