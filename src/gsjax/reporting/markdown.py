"""Markdown that also reads well in a terminal."""

from collections.abc import Sequence


def aligned_table(grid: Sequence[Sequence[str]]) -> str:
    """A table whose first row is its head, with each column at one width."""
    cells = [[cell.replace("|", r"\|") for cell in row] for row in grid]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells)
