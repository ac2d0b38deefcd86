"""Examples without their labels, which know what kind of thing they are."""

import dataclasses
import hashlib
import json
import math
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from scipy import sparse

from gsjax.data.image_files import ImageFiles
from gsjax.errors import UserError

Rows = Any
"""Examples along the first axis: an array or a mapped one, a CSR matrix or ``ImageFiles``."""

Kind = Literal["table", "text", "images", "vectors"]

PIECE_ENTRIES = 1 << 22
_MAX_CHANNELS = 4


class Variable(NamedTuple):
    """One column of vectors. With ``levels`` above 0 it holds the number of a category, or -1."""

    name: str
    levels: int = 0


@dataclasses.dataclass(frozen=True)
class Items:
    """Examples of one kind.

    Attributes:
        kind: What they are.
        values: A ``Table``, ``(n,)`` strings, ``(n, h, w, c)`` images or ``(n, d)`` vectors.
        ids: A name for each. Without them, items go by their numbers.
        variables: What the columns of vectors are, if they come from a table.
        beside: The text that goes with vectors: ``(n,)`` strings, and once encoded ``(n, e)``.
    """

    kind: Kind
    values: Any
    ids: np.ndarray | None = None
    variables: tuple[Variable, ...] = ()
    beside: np.ndarray | None = None

    def __len__(self) -> int:
        """The number of items."""
        return self.values.shape[0]

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        """Some of the items."""
        ids = None if self.ids is None else self.ids[rows]
        beside = None if self.beside is None else self.beside[rows]
        return dataclasses.replace(self, values=self.values[rows], ids=ids, beside=beside)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one item."""
        return tuple(self.values.shape[1:])

    @property
    def entries(self) -> int:
        """The number of values in one item."""
        return math.prod(self.shape) + (0 if self.beside is None else self.beside[:1].size)

    def names(self, rows: np.ndarray) -> np.ndarray:
        """The ids of some ``rows``."""
        return rows if self.ids is None else self.ids[rows]

    def pieces(self, entries_each: int) -> Iterator[Self]:
        """The items in runs that stay small if each item takes this many entries."""
        size = max(1, PIECE_ENTRIES // max(1, entries_each))
        for start in range(0, max(len(self), 1), size):
            yield self[start : start + size]

    def as_vectors(self, values: Rows, variables: tuple[Variable, ...] = ()) -> "Items":
        """The same items, described by other numbers."""
        return Items("vectors", values, self.ids, variables, self.beside)


def from_array(x: Rows, source: str, start: int = 0) -> Items:
    """Checks an array of vectors or images, and gives grey images their channel axis.

    Errors name the ``source``, and count rows from ``start``.
    """
    if x.dtype.kind not in "biuf":
        raise UserError(f"{source} holds {x.dtype} values, not numbers")
    if not 2 <= x.ndim <= 4 or 0 in x.shape:
        raise UserError(f"{source} has shape {x.shape}; expected (n, d), (n, h, w) or (n, h, w, c)")
    if sparse.issparse(x):
        x = sparse.csr_matrix(x)
    if len(bad := _unusable_rows(x)):
        raise UserError(f"{source} has a NaN, infinite or too large value in row {start + bad[0]}")
    if x.ndim == 2:
        return Items("vectors", x)
    return Items("images", x[..., None] if x.ndim == 3 else x)


def _unusable_rows(x: Rows) -> np.ndarray:
    limit = np.finfo(np.float32).max
    if x.dtype.kind != "f":
        return np.zeros(0, int)
    if sparse.issparse(x):
        return np.searchsorted(x.indptr, np.flatnonzero(~(np.abs(x.data) <= limit)), "right") - 1
    fine = [(np.abs(block) <= limit).reshape(len(block), -1).all(1) for block in blocks(x)]
    return np.flatnonzero(~np.concatenate(fine))


def check_layout(items: Items) -> None:
    """Refuses images that look as if their channels came first."""
    if items.kind != "images":
        return
    height, _, channels = items.shape
    if height <= _MAX_CHANNELS < channels:
        raise UserError(
            f"images of shape {items.shape} look channels-first, as in PyTorch, and gsjax takes "
            "(n, height, width, channels): pass x.transpose(0, 2, 3, 1). If they really are "
            f"{height} pixel high, declare it with data.image_shape={items.shape}"
        )


def blocks(x: Rows) -> Iterator[Rows]:
    """``x`` in runs of rows that are small enough to copy."""
    rows = max(1, PIECE_ENTRIES // max(1, math.prod(x.shape[1:])))
    return (x[start : start + rows] for start in range(0, x.shape[0], rows))


def dense(x: Rows) -> Rows:
    """``x``, as an array if it is sparse."""
    return x.toarray() if sparse.issparse(x) else x


def take(x: Rows, rows: np.ndarray | slice) -> np.ndarray:
    """Some rows of ``x`` as a dense array."""
    return np.asarray(dense(x[rows]))


def join(parts: Sequence[Items]) -> Items:
    """Vectors or images, one part after another."""
    if len(parts) == 1:
        return parts[0]
    values = [part.values for part in parts]
    if any(sparse.issparse(x) for x in values):
        joined = sparse.vstack([sparse.csr_matrix(x) for x in values], "csr")
    else:
        joined = np.concatenate(values)
    ids = [part.ids for part in parts if part.ids is not None]
    all_ids = np.concatenate(ids) if len(ids) == len(parts) else None
    beside = None if parts[0].beside is None else np.concatenate([part.beside for part in parts])
    return dataclasses.replace(parts[0], values=joined, ids=all_ids, beside=beside)


def add_to_digest(digest: "hashlib._Hash", x: Rows) -> None:
    """Feeds an array's contents to ``digest``."""
    if isinstance(x, ImageFiles):
        x = x.keys
    if x.dtype == object:
        digest.update(json.dumps(x.tolist()).encode())
        return
    for part in (x.data, x.indices, x.indptr) if sparse.issparse(x) else (x,):
        for block in blocks(part):
            digest.update(np.ascontiguousarray(block).data)
