"""Lays measured errors beside a paper's table."""

import csv
import statistics
from pathlib import Path

from gsjax.outputs import writing
from gsjax.published import Cell, Table
from gsjax.reporting.markdown import aligned_table

Measured = dict[tuple[str, str], list[float]]
"""Each split's error, by row and column."""


def _text(cell: Cell, errors: list[float]) -> str:
    if not cell.config:
        return f"({cell.published})"
    ours = f"{statistics.mean(errors):.2f}" if errors else "not measured"
    ours += f" ± {statistics.stdev(errors):.2f}" if len(errors) > 1 else ""
    return f"{ours} ({cell.published})" if cell.published else ours


def markdown(table: Table, measured: Measured, note: str) -> str:
    """The table as Markdown that also reads well in a terminal."""
    texts = {cell[:2]: _text(cell, measured.get(cell[:2], [])) for cell in table.cells}
    rows = dict.fromkeys(cell.row for cell in table.cells)
    longest = max(rows, key=lambda row: sum(cell.row == row for cell in table.cells))
    columns = [cell.column for cell in table.cells if cell.row == longest]
    grid = [["", *columns]] + [[row, *(texts.get((row, c), "") for c in columns)] for row in rows]
    caption = f"Error in percent: mean ± deviation over splits (published figure). {note}"
    return "\n".join([f"# {table.title}", "", aligned_table(grid), "", caption, ""])


def write_csv(path: Path, table: Table, measured: Measured) -> None:
    """One line for each cell."""
    with writing(path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["row", "column", "mean", "deviation", "splits", "published"])
        for cell in table.cells:
            errors = measured.get(cell[:2], [])
            mean = f"{statistics.mean(errors):.3f}" if errors else ""
            deviation = f"{statistics.stdev(errors):.3f}" if len(errors) > 1 else ""
            writer.writerow([cell.row, cell.column, mean, deviation, len(errors), cell.published])
