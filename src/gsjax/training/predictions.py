"""The files that predictions are written to."""

import contextlib
import csv
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from gsjax.errors import UserError
from gsjax.files import replacing

COLUMNS = ("id", "label", "confidence")
_FORMULA = re.compile(r"(?!-\d+(\.\d+)?\Z)(\s*[=+\-@]|[\t\r])")


def as_cell(value: object) -> str:
    """Text that a spreadsheet shows, and never runs."""
    text = str(value)
    return "'" + text if _FORMULA.match(text) else text


@contextlib.contextmanager
def predictions_csv(
    path: Path, classes: Sequence[str]
) -> Iterator[Callable[[np.ndarray, np.ndarray], None]]:
    """A function that adds rows, given their names and ``(n, c)`` probabilities."""
    names = [as_cell(name) for name in classes]
    with (
        replacing(path) as partial,
        partial.open("w", newline="", encoding="utf-8", errors="replace") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(COLUMNS)

        def write(ids: np.ndarray, p: np.ndarray) -> None:
            writer.writerows(
                (as_cell(name), names[label], f"{confidence:.4f}")
                for name, label, confidence in zip(ids, p.argmax(1), p.max(1), strict=True)
            )

        yield write


@contextlib.contextmanager
def features_npy(path: Path) -> Iterator[Callable[[np.ndarray], None]]:
    """A function that adds ``(n, d)`` rows to an ``.npy`` file, without holding them."""
    shape = [0, 0]
    with replacing(path) as partial, partial.open("wb") as file:

        def write(rows: np.ndarray) -> None:
            shape[:] = shape[0] + len(rows), rows.shape[1]
            # The format leaves room in its header for the first dimension to grow.
            file.seek(0)
            header = {"descr": "<f4", "fortran_order": False, "shape": tuple(shape)}
            np.lib.format.write_array_header_1_0(file, header)
            file.seek(0, os.SEEK_END)
            file.write(rows.astype("<f4").tobytes())

        yield write


def check_replaceable(output: Path, features: Path | None, source: Path) -> None:
    """Refuses to write over the input, or over a file that is not a table of predictions."""
    targets = [path.resolve() for path in (output, features) if path]
    if len({source.resolve(), *targets}) <= len(targets):
        raise UserError("--input, --output and --features must be different files")
    if features and features.suffix != ".npy":
        raise UserError(f"--features needs a name that ends in .npy, not {features}")
    if output.exists() and output.stat().st_size:
        with output.open("rb") as file:
            if file.readline(100).strip() != ",".join(COLUMNS).encode():
                raise UserError(
                    f"{output} exists and is not a file of predictions; pick another name"
                )
    for path in targets:
        path.parent.mkdir(parents=True, exist_ok=True)
