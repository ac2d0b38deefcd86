"""Cross-validation in which unlabelled rows always train, and are never scored."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import _safe_indexing

from gsjax.data.copies import row_hashes
from gsjax.data.items import Items
from gsjax.data.labels import as_label_array, encode_labels
from gsjax.errors import UserError
from gsjax.learners.evidence import assign_folds


class LabeledKFold(BaseCrossValidator):
    """Stratified folds of the labelled rows. With it, any of scikit-learn's scorers is right.

    Copies of a row share a fold, and a class's only label is never held out.

    Args:
        n_splits: The number of folds.
        unlabeled: The labels that mean unlabelled, as in the estimator.
        random_state: The seed.
    """

    def __init__(
        self, n_splits: int = 3, *, unlabeled: Sequence[Any] | None = None, random_state: int = 0
    ) -> None:
        """Stores the parameters."""
        self.n_splits = n_splits
        self.unlabeled = unlabeled
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds."""
        return self.n_splits

    def _iter_test_indices(self, X: Any = None, y: Any = None, groups: Any = None) -> Iterator[Any]:
        marks = () if self.unlabeled is None else ("", *map(str, self.unlabeled))
        labels = encode_labels(as_label_array(y).ravel(), marks).y
        rows = np.flatnonzero(labels >= 0)
        groups = _copies(_safe_indexing(X, rows)) if groups is None else np.asarray(groups)[rows]
        fold_of = assign_folds(labels[rows], groups, self.n_splits, self.random_state)
        if fold_of.max(initial=-1) + 1 < self.n_splits:
            raise UserError(f"too few classes have two labels or more for {self.n_splits} folds")
        for fold in range(self.n_splits):
            yield rows[fold_of == fold]


def _copies(X: Any) -> np.ndarray:
    """A number for each row, which equal rows share, in the order of their first appearance."""
    if hasattr(X, "columns"):
        from gsjax.data.tables.table import from_frame

        x = np.stack([cells.distinct.places for cells in from_frame(X, "X").columns()], 1)
    else:
        x = X.tocsr() if hasattr(X, "tocsr") else np.asarray(X).reshape(len(X), -1)
    _, firsts, places = np.unique(
        row_hashes(Items("vectors", x)), return_index=True, return_inverse=True
    )
    return firsts[places]


def held_out_predict(
    estimator: Any, X: Any, y: Any, *, cv: LabeledKFold | None = None, method: str = "predict"
) -> tuple[np.ndarray, np.ndarray]:
    """The labelled rows that can be held out, and for each the output of a fit without it.

    It stands in for ``cross_val_predict``, which needs every row in a fold, and which makes a class
    of -1 before the estimator sees it.
    """
    rows, outputs = [], []
    for train, test in (cv or LabeledKFold()).split(X, y):
        fitted = clone(estimator).fit(_safe_indexing(X, train), _safe_indexing(y, train))
        rows.append(test)
        outputs.append(getattr(fitted, method)(_safe_indexing(X, test)))
    order = np.argsort(np.concatenate(rows))
    return np.concatenate(rows)[order], np.concatenate(outputs)[order]
