"""From inputs and a split to a ``TrainingSet``. No hidden label comes in here."""

import dataclasses
import functools
from typing import Any

import numpy as np
from scipy import sparse

from gsjax.data import graph as graphs
from gsjax.data.dataset import Rows, join
from gsjax.data.warm_start import Guess, by_class_means, diffuse_means, propagate
from gsjax.engine.batches import TrainingSet
from gsjax.errors import UserError
from gsjax.settings import Settings


def with_shifts(x: np.ndarray) -> np.ndarray:
    """``(9n, h, w, c)``: the images, followed by their eight one-pixel shifts."""
    if x.ndim != 4:
        raise UserError("data.shifts needs images")
    n, h, w, _ = x.shape
    edged = np.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)), mode="edge")
    shifted = np.empty((9, *x.shape), x.dtype)
    for place, (top, left) in enumerate((i, j) for i in (1, 0, 2) for j in (1, 0, 2)):
        shifted[place] = edged[:, top : top + h, left : left + w]
    return shifted.reshape(9 * n, *x.shape[1:])


@dataclasses.dataclass
class Pool:
    """The rows that training draws from, and their graph, which is built once if it is needed.

    Attributes:
        x: Scaled inputs: the training rows first, then any test rows and shifts.
        labeled: The rows that have labels.
        unlabeled: The others that training may use.
        settings: The config.
        weights: A user's own graph.
    """

    x: Rows
    labeled: np.ndarray
    unlabeled: np.ndarray
    settings: Settings
    weights: Any = None

    @functools.cached_property
    def _points(self) -> Rows:
        return graphs.coordinates(self.x)

    @functools.cached_property
    def _graph(self) -> Any:
        rows, path = np.union1d(self.labeled, self.unlabeled), self.settings.graph.path
        if self.weights is None and not path:
            return graphs.neighbor_weights(self._points, rows, self.settings.graph.k)
        weights = sparse.load_npz(path) if self.weights is None else self.weights
        return graphs.checked_weights(weights, self.x.shape[0], rows)

    def training_set(
        self, labels: np.ndarray, num_classes: int, shares: np.ndarray | None = None
    ) -> TrainingSet:
        """The set for these ``labels``, of which -1 is held out. ``shares`` overrides the prior."""
        s, given = self.settings, labels >= 0
        known = self.labeled[given], labels[given]
        pool = np.concatenate([self.unlabeled, self.labeled[~given]])
        if len(pool) < len(labels):  # With little else, the labelled inputs serve as well.
            pool = np.union1d(pool, self.labeled)
        if s.prior.shares:
            if len(s.prior.shares) != num_classes:
                raise UserError(f"prior.shares needs one value for each of {num_classes} classes")
            shares = np.array(s.prior.shares)
        elif shares is None:
            seen = known[1]
            if s.prior.source == "knn":
                seen = graphs.nearest_labels(self._points, *known, pool)
            shares = np.bincount(seen, minlength=num_classes) * given.sum() / len(seen)
            shares = np.where(shares > 0, shares + s.prior.smoothing, 0)
        data = TrainingSet(self.x, self.labeled, labels, pool, shares / shares.sum())
        if s.graph.samples:
            data = dataclasses.replace(data, graph=self._graph)
        if s.votes.warm_start:
            data = dataclasses.replace(data, guess=self._guess(*known, num_classes))
        return data

    def _guess(self, labeled: np.ndarray, labels: np.ndarray, classes: int) -> Guess:
        rows, guess = np.union1d(self.labeled, self.unlabeled), None
        if self.settings.votes.guess == "means":
            return Guess(diffuse_means(self._points, self._graph, rows, labeled, labels, classes))
        if self.weights is None and not self.settings.graph.path:
            guess = by_class_means(self._points, rows, labeled, labels, classes)
        return guess or Guess(propagate(self._graph, labeled, labels, classes))


def make_pool(
    x: Rows,
    x_test: Rows | None,
    labeled: np.ndarray,
    unlabeled: np.ndarray,
    settings: Settings,
    weights: Any = None,
) -> Pool:
    """Adds the test inputs and the shifts to the unlabelled rows, if the config says so."""
    if settings.data.pool_test and x_test is not None:
        unlabeled = np.concatenate([unlabeled, x.shape[0] + np.arange(x_test.shape[0])])
        x = join([x, x_test])
    if settings.data.shifts:
        copies = np.union1d(labeled, unlabeled) + x.shape[0] * np.arange(1, 9)[:, None]
        x, unlabeled = with_shifts(x), np.concatenate([unlabeled, copies.ravel()])
    return Pool(x, labeled, unlabeled, settings, weights)
