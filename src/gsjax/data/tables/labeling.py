"""Reads a table's column of labels."""

from collections.abc import Collection

import numpy as np

from gsjax.data.labels import Labels, encode_labels
from gsjax.data.names import fold
from gsjax.data.tables.table import Cells, Table
from gsjax.errors import UserError


def label_cells(table: Table, name: str) -> Cells:
    """The column of labels."""
    try:
        return table.column(name)
    except UserError as error:
        raise UserError(f"{error} (data.label_column names the labels)") from error


def read_labels(cells: Cells, unlabeled: Collection[str], unlisted: int = 0) -> Labels:
    """The labels in ``cells``. ``unlisted`` more items have no row, and so no label."""
    texts, places = cells.distinct
    values = np.array([*texts.to_pylist(), ""], object)
    try:
        padded = np.append(places, np.full(max(unlisted, 0), -1))
        labels = encode_labels(values[padded], unlabeled, cells=True)
    except UserError as error:
        raise UserError(f"{cells.source}, column {cells.name!r}: {error}") from error
    y = labels.y[: len(cells)]
    for place, name in enumerate(labels.names):
        if fold(name) == fold(cells.name) and not unlabeled:
            raise cells.error(y == place, "repeats the header; remove the row")
    return labels._replace(y=y)
