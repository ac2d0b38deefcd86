"""Reads a table whose label column is partly empty."""

from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from gsjax.data.columns import Plan, encode_columns, plan_columns
from gsjax.data.dataset import Dataset
from gsjax.data.labels import encode_names
from gsjax.data.sheets import as_text, find_column, fold, read_chunks
from gsjax.errors import UserError

MAX_CELLS = 100_000_000
_TOTALS = ("total", "totals", "grand total", "sum")


def read_table(path: Path, wanted: Collection[str]) -> pd.DataFrame:
    """The whole table; see ``read_chunks``."""
    chunks, cells = [], 0
    for chunk in read_chunks(path, wanted):
        chunks.append(chunk)
        if (cells := cells + chunk.size) > MAX_CELLS:
            raise UserError(f"{path} has over {MAX_CELLS:,} cells; save it as .npy arrays")
    if not chunks:
        raise UserError(f"{path} has no rows")
    return pd.concat(chunks)


def label_column(frame: pd.DataFrame, name: str, path: Path) -> pd.Series:
    """The labels as text."""
    try:
        return as_text(find_column(frame, name, path))
    except UserError as error:
        raise UserError(f"{error} (data.label_column names the labels)") from error


def load_table(path: Path, name: str) -> Dataset:
    """Reads the table at ``path``, with labels in the column ``name``."""
    frame = read_table(path, [name])
    if fold(frame.iloc[-1, 0]) in _TOTALS and (frame.iloc[:, 0] == frame.iloc[-1, 0]).sum() == 1:
        raise UserError(f"{path}, row {frame.index[-1]}: this looks like a total; remove the row")
    labels = label_column(frame, name, path)
    classes, y = encode_names(labels)
    for mark in {"-1", "?", "na", "n/a", "nan", "null"} & set(map(fold, classes)):
        if y.min() >= 0 and len(classes) > 2 and np.mean(labels.map(fold) == mark) > 0.5:
            raise UserError(
                f"most labels in {path} are {mark!r}, which would be a class; "
                "leave the cells of unlabelled rows empty"
            )
    frame = frame.drop(columns=labels.name)
    plan = plan_columns(frame, path)
    x = encode_columns(frame, plan, path)
    return Dataset(x, y, classes, ids=_ids(frame, plan, 0), reader=plan)


def stream_table(path: Path, plan: Plan) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The names and inputs of new rows, piece by piece."""
    start = 0
    for frame in read_chunks(path, [column["name"] for column in plan["columns"]]):
        yield _ids(frame, plan, start), encode_columns(frame, plan, path)
        start += len(frame)


def _ids(frame: pd.DataFrame, plan: Plan, start: int) -> np.ndarray:
    names = [fold(name) for name in frame.columns]
    if plan["id"] is None or fold(plan["id"]) not in names:
        return np.arange(start, start + len(frame))
    return as_text(frame.iloc[:, names.index(fold(plan["id"]))]).to_numpy(str)
