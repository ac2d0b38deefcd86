"""The files that predictions are written to."""

import contextlib
import csv
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gsjax.data.formulas import as_cell
from gsjax.errors import UserError
from gsjax.outputs import check_output, writing

COLUMNS = ("id", "label", "confidence")
_OTHER_FORMATS = (
    *(".xlsx", ".xlsm", ".xls", ".ods", ".numbers", ".html", ".xml", ".pdf"),
    *(".json", ".jsonl", ".ndjson", ".parquet", ".feather", ".arrow", ".npy", ".npz", ".pkl"),
    *(".h5", ".db", ".sqlite", ".gz", ".bz2", ".xz", ".zst", ".zip"),
)


class Extras(NamedTuple):
    """The columns that may follow ``COLUMNS``.

    Attributes:
        threshold: Adds ``accepted``, which says whether the confidence reaches it.
        probabilities: Adds one for each class.
    """

    threshold: float | None = None
    probabilities: bool = False


@contextlib.contextmanager
def predictions_csv(
    path: Path, classes: Sequence[str], extras: Extras = Extras()
) -> Iterator[Callable[[np.ndarray, np.ndarray], None]]:
    """A function that adds rows, given their names and ``(n, c)`` probabilities."""
    names, header = np.array([as_cell(name) for name in classes], object), list(COLUMNS)
    if extras.threshold is not None:
        header.append("accepted")
    if extras.probabilities:
        header += [f"p({name})" for name in classes]
    with (
        writing(path) as partial,
        partial.open("w", newline="", encoding="utf-8", errors="replace") as file,
    ):
        writer = csv.writer(file, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
        writer.writerow(header)

        def write(ids: np.ndarray, p: np.ndarray) -> None:
            columns = [map(as_cell, ids), names[p.argmax(1)], _decimals(p.max(1))]
            if extras.threshold is not None:
                columns.append(np.where(p.max(1) >= extras.threshold, "yes", "no"))
            if extras.probabilities:
                columns += map(_decimals, p.T)
            writer.writerows(zip(*columns, strict=True))

        yield write


def _decimals(values: np.ndarray) -> list[str]:
    return [f"{value:.4f}" for value in values.tolist()]


@contextlib.contextmanager
def features_npy(path: Path) -> Iterator[Callable[[np.ndarray], None]]:
    """A function that adds ``(n, d)`` rows to an ``.npy`` file, without holding them."""
    shape = [0, 0]
    with writing(path) as partial, partial.open("wb") as file:

        def write(rows: np.ndarray) -> None:
            shape[:] = shape[0] + len(rows), rows.shape[1]
            # The format leaves room in its header for the first dimension to grow.
            file.seek(0)
            header = {"descr": "<f4", "fortran_order": False, "shape": tuple(shape)}
            np.lib.format.write_array_header_1_0(file, header)
            file.seek(0, os.SEEK_END)
            file.write(rows.astype("<f4").tobytes())

        yield write


def check_outputs(output: Path, features: Path | None, source: Path) -> None:
    """Refuses names that belie their contents, and any that would cost the user a file."""
    targets = [path.resolve() for path in (output, features) if path]
    if len({source.resolve(), *targets}) <= len(targets):
        raise UserError("--input, --output and --features must be different files")
    if output.suffix.lower() in _OTHER_FORMATS:
        raise UserError(
            f"--output is written as CSV, so {output} needs another ending, such as .csv"
        )
    check_output(output, ",".join(COLUMNS).encode())
    if features:
        if features.suffix != ".npy":
            raise UserError(f"--features needs a name that ends in .npy, not {features}")
        check_output(features)
