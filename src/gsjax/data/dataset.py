"""The form that every source of examples is read into."""

import dataclasses
import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from gsjax.errors import UserError

Rows = Any
"""Examples along the first axis: an array, a memory-mapped array or a SciPy CSR matrix."""


@dataclasses.dataclass(frozen=True)
class Dataset:
    """Examples, with every label that is known.

    Attributes:
        x: ``(n, d)`` vectors or ``(n, h, w, c)`` images.
        y: ``(n,)`` indices into ``classes``; -1 is unlabelled.
        classes: The class names.
        x_test: Test inputs, if there are any.
        y_test: Their labels.
        ids: A name for each training row; its number by default.
        splits: ``(s, l)`` labelled rows of the standard splits, if there are any.
        reader: What it takes to read new files into the form of ``x``, as JSON values.
    """

    x: Rows
    y: np.ndarray
    classes: tuple[str, ...]
    x_test: Rows | None = None
    y_test: np.ndarray | None = None
    ids: np.ndarray | None = None
    splits: np.ndarray | None = None
    reader: dict[str, Any] = dataclasses.field(default_factory=lambda: {"kind": "array"})

    def fingerprint(self) -> str:
        """A digest that changes with any input, label or name."""
        digest = hashlib.sha256(repr((self.classes, self.x.shape, self.reader)).encode())
        ids = None if self.ids is None else self.ids.astype(str)
        fields: tuple[Rows, ...] = (self.x, self.y, self.x_test, self.y_test, ids, self.splits)
        for x in fields:
            parts = (x.data, x.indices, x.indptr) if sparse.issparse(x) else (x,)
            for block in (block for part in parts if part is not None for block in blocks(part)):
                digest.update(np.ascontiguousarray(block).data)
        return digest.hexdigest()


def blocks(x: Rows, entries: int = 1 << 22) -> Iterator[Rows]:
    """``x`` in runs of rows that hold about ``entries`` values each."""
    rows = max(1, entries // max(1, int(np.prod(x.shape[1:]))))
    return (x[start : start + rows] for start in range(0, x.shape[0], rows))


def take(x: Rows, rows: np.ndarray | slice) -> np.ndarray:
    """Some rows of ``x`` as a dense array."""
    return x[rows].toarray() if sparse.issparse(x) else np.asarray(x[rows])


def join(parts: list[Rows]) -> Rows:
    """The parts' rows, one after another."""
    return sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.concatenate(parts)


def as_rows(x: Rows, source: str, start: int = 0) -> Rows:
    """Checks inputs, and gives grey images their channel axis.

    Errors name the ``source``, and count rows from ``start``.
    """
    if x.dtype.kind not in "biuf":
        raise UserError(f"{source} holds {x.dtype} values, not numbers")
    if not 2 <= x.ndim <= 4 or 0 in x.shape:
        raise UserError(f"{source} has shape {x.shape}; expected (n, d), (n, h, w) or (n, h, w, c)")
    if sparse.issparse(x):
        x = sparse.csr_matrix(x, dtype=np.float32)
        bad = np.searchsorted(x.indptr, np.flatnonzero(~np.isfinite(x.data)), "right") - 1
    elif x.dtype.kind == "f":
        limit = np.finfo(np.float32).max
        fine = [(np.abs(block) <= limit).reshape(len(block), -1).all(1) for block in blocks(x)]
        bad = np.flatnonzero(~np.concatenate(fine))
    else:
        bad = np.zeros(0, int)
    if len(bad):
        raise UserError(f"{source} has a NaN, infinite or too large value in row {start + bad[0]}")
    return x[..., None] if x.ndim == 3 else x
