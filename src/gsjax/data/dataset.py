"""The form that every source of examples is read into."""

import dataclasses
import hashlib
from typing import Any

import numpy as np

from gsjax.data.items import Items, add_to_digest


@dataclasses.dataclass(frozen=True)
class Dataset:
    """Items, and beside them every label that is known.

    Attributes:
        items: The training items.
        y: ``(n,)`` indices into ``classes``; -1 is unlabelled.
        classes: The class names.
        test: Test items, if there are any.
        y_test: Their labels.
        splits: ``(s, l)`` labelled rows of the standard splits, if there are any.
        validation: Rows that the source itself sets aside for validation.
        shown: The only rows whose labels training may see, if the others are just for scoring.
        reader: What it takes to read new files into such items, as JSON values.
        descriptions: The user's words for each class, if there are any.
        asked: The rows that a file of labels lists, with a label or still without.
    """

    items: Items
    y: np.ndarray
    classes: tuple[str, ...]
    test: Items | None = None
    y_test: np.ndarray | None = None
    splits: np.ndarray | None = None
    validation: np.ndarray | None = None
    shown: np.ndarray | None = None
    reader: dict[str, Any] = dataclasses.field(default_factory=lambda: {"kind": "array"})
    descriptions: tuple[str, ...] = ()
    asked: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0, int))

    @property
    def x(self) -> Any:
        """The values of the training items."""
        return self.items.values

    @property
    def x_test(self) -> Any:
        """The values of the test items, or ``None``."""
        return None if self.test is None else self.test.values

    def fingerprint(self) -> str:
        """A digest that changes with any input, label or name. Stored runs depend on it."""
        digest = hashlib.sha256(repr((self.classes, self.x.shape, self.reader)).encode())
        digest.update("\n".join(self.descriptions).encode())
        if self.items.kind == "table":
            self.x.add_to_digest(digest)
        else:
            add_to_digest(digest, self.x)
        ids = None if self.items.ids is None else self.items.ids.astype(str)
        for x in (self.y, self.x_test, self.y_test, ids, self.splits, self.validation, self.shown):
            if x is not None:
                add_to_digest(digest, x)
        return digest.hexdigest()
