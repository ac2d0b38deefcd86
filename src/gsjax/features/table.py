"""Turns a table into numbers, by what was decided of each column in training."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Self

import jax.numpy as jnp
import numpy as np

from gsjax.data.items import Items
from gsjax.errors import UserError
from gsjax.features.base import Seen, Step
from gsjax.features.inputs import Input
from gsjax.stored import find_type, save_part, saved_fields

if TYPE_CHECKING:
    from gsjax.data.tables.table import Table
    from gsjax.features.columns.base import Column

WITHOUT_BACKBONE = "free text, which needs a backbone"
_NAMES_SHOWN = 30


def _is_text(column: "Column") -> bool:
    return column.name == "text"


class TableStep(Step):
    """A step that reads a table."""

    def headers(self) -> list[str]:
        """The columns that a table must have."""
        raise NotImplementedError

    def text_headers(self) -> list[str]:
        """Those of them that are text."""
        return []

    def inputs(self) -> list[Input]:
        """The others. ``traced`` takes an ``(n,)`` array for each, with categories as numbers."""
        raise NotImplementedError

    def id_header(self) -> str | None:
        """The column that names the rows, if there is one."""
        raise NotImplementedError

    def ids(self, table: "Table") -> np.ndarray | None:
        """The rows' names, if the table has that column."""
        header = self.id_header()
        if header is None or not table.has(header):
            return None
        cells = table.column(header)
        ids = cells.text.to_numpy(zero_copy_only=False)
        is_blank = ids == ""
        if is_blank.any():  # The row's place is all that is left to find it by.
            ids[is_blank] = [f"row {number}" for number in cells.rows[is_blank]]
        return ids


def parse_declarations(declarations: Iterable[str]) -> dict[str, str]:
    """Kinds by column name, from texts such as ``zip=category``."""
    declared = {}
    for text in filter(None, declarations):
        name, found, kind = text.rpartition("=")
        if not found:
            raise UserError(
                f"a column is declared as NAME=KIND, such as zip=category, not {text!r}"
            )
        declared[name.strip()] = kind.strip().lower()
    return declared


@dataclasses.dataclass(frozen=True, eq=False)
class Columns(TableStep):
    """Gives each column's variables. A category stays one number until ``Indicators``."""

    name = "columns"

    columns: tuple["Column", ...]

    @classmethod
    def fit(cls, seen: Seen) -> Self | None:
        """Takes a table."""
        if seen.items.kind != "table":
            return None
        step = cls.of_table(seen.items.values, seen.settings.data.columns, seen.labeled)
        if seen.settings.model.backbone or not step.text_headers():
            return step
        from gsjax.features.columns.identifier import LeftOut
        from gsjax.features.text import NEEDS_BACKBONE

        texts = step.text_headers()
        if texts == step.headers():
            raise UserError(NEEDS_BACKBONE)
        kept = (LeftOut(c.header, WITHOUT_BACKBONE) if _is_text(c) else c for c in step.columns)
        return cls(tuple(kept))

    @classmethod
    def of_table(cls, table: "Table", declarations: tuple[str, ...], labeled: np.ndarray) -> Self:
        """The step for a table in which the rows ``labeled`` have a label."""
        from gsjax.features.columns.kinds import fit_columns

        step = cls(tuple(fit_columns(table, parse_declarations(declarations), labeled)))
        if not step.headers():
            reasons = "; ".join(
                f"{c.header!r}: {c.describe()}" for c in step.columns[:_NAMES_SHOWN]
            )
            raise UserError(
                f"{table.source} has no column to learn from ({reasons or 'there is none'})"
            )
        return step

    def headers(self) -> list[str]:
        """The columns that are used."""
        return [column.header for column in self.columns if column.variables() or _is_text(column)]

    def text_headers(self) -> list[str]:
        """Those of them that are text."""
        return [column.header for column in self.columns if _is_text(column)]

    def texts(self, table: "Table") -> np.ndarray | None:
        """``(n,)`` strings: each row's text cells, one to a line. ``None`` if no column is text."""
        columns = [table.column(header).text.to_pylist() for header in self.text_headers()]
        rows = ["\n".join(filter(None, cells)) for cells in zip(*columns, strict=True)]
        return np.array(rows, object) if columns else None

    def id_header(self) -> str | None:
        """The first of the columns with the best claim."""
        claims = [getattr(column, "claim", 0) for column in self.columns]
        return self.columns[int(np.argmax(claims))].header if max(claims) else None

    def __call__(self, items: Items) -> Items:
        """``(n, d)`` floats."""
        return next(self.stream([items]))

    def stream(self, pieces: Iterable[Items]) -> Iterator[Items]:
        """The first cells that need a convention settle it for the whole file."""
        from gsjax.features.columns.kinds import declared_kinds, habits_of

        columns = [column for column in self.columns if column.variables()]
        variables = tuple(variable for column in columns for variable in column.variables())
        trained = {column.header: column.spelling() for column in columns}
        for number, piece in enumerate(pieces):
            table = piece.values
            habits, declared = habits_of(table, trained), declared_kinds(table, table.declared)
            x, filled = np.empty((len(piece), len(variables)), order="F"), 0
            for place, column in enumerate(columns):
                cells = table.column(column.header)
                if not number or not column.spelling():
                    word = declared.get(table.place(column.header), "")
                    column = columns[place] = column.for_table(cells, habits, word)
                for array in column.read(cells):
                    x[:, filled] = array
                    filled += 1
            yield Items("vectors", x, self.ids(table), variables, self.texts(table))

    def inputs(self) -> list[Input]:
        """Those of the columns that have variables."""
        return [column.input() for column in self.columns if column.variables()]

    def traced(self, items: Items) -> Items:
        """``(n, d)`` floats. The tokens of any text stay beside them."""
        columns = [column for column in self.columns if column.variables()]
        if not columns:
            return Items("text", items.beside)
        pairs = zip(columns, items.values, strict=True)
        arrays = [array for column, values in pairs for array in column.arrays(values)]
        return items.as_vectors(jnp.stack(arrays, 1, dtype=jnp.float64))

    def describe(self) -> list[str]:
        """What each column became."""
        used: dict[str, list[str]] = {}
        lines = []
        for column in self.columns:
            if column.variables() or _is_text(column):
                used.setdefault(column.describe(), []).append(column.header)
            elif column.header or column.describe() != "empty":
                lines.append(f"Left out column {column.header!r}: {column.describe()}.")
        return [f"Read as {kind}: {name_some(names)}." for kind, names in used.items()] + lines

    def save(self) -> dict[str, Any]:
        """Each column's JSON."""
        return {"columns": [save_part(column, "", {}) for column in self.columns]}

    @classmethod
    def load(cls, saved: dict[str, Any]) -> Self:
        """The step that was saved."""
        from gsjax.features.columns.kinds import KINDS

        return cls(
            tuple(
                find_type(plain["type"], KINDS).load(saved_fields(plain, "", {}))
                for plain in saved["columns"]
            )
        )


def name_some(names: list[str]) -> str:
    """Names in a row, and of a long list only the first."""
    shown = ", ".join(map(repr, names[:_NAMES_SHOWN]))
    if len(names) > _NAMES_SHOWN:
        return f"{shown} and {len(names) - _NAMES_SHOWN:,} more"
    return shown
