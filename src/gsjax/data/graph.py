"""The fixed graph on the inputs, and what labels tell through it."""

from typing import Any

import numpy as np
from scipy import sparse

from gsjax.data.dataset import Rows, blocks
from gsjax.data.scaling import principal_axes, sample_rows
from gsjax.errors import UserError
from gsjax.ops.neighbors import knn_graph

_IMAGE_COMPONENTS = 50


def coordinates(x: Rows) -> Rows:
    """Where distances are measured: among vectors as they are, among images after PCA."""
    if x.ndim == 2:
        return x

    def flat(images: np.ndarray) -> np.ndarray:
        return images.reshape(len(images), -1).astype(np.float32)

    axes = principal_axes(flat(sample_rows(x, np.arange(len(x)))), _IMAGE_COMPONENTS)
    return np.concatenate([flat(block) @ axes for block in blocks(x)])


def neighbor_weights(points: Rows, rows: np.ndarray, k: int) -> Any:
    """Symmetric weights that link each of some ``rows`` to its ``k`` nearest among them."""
    k = min(k, len(rows) - 1)
    nearest = rows[knn_graph(points[rows], k).indices]
    edges = (np.ones(nearest.size, np.float32), (np.repeat(rows, k), nearest.ravel()))
    weights = sparse.csr_matrix(edges, (points.shape[0],) * 2)
    return with_loops(weights + weights.T)


def checked_weights(weights: Any, size: int, rows: np.ndarray) -> Any:
    """A user's own W over ``size`` rows, without the edges that leave ``rows``."""
    weights = sparse.csr_matrix(weights, dtype=np.float32)
    if weights.shape != (size, size):
        raise UserError(f"the graph has shape {weights.shape}, but there are {size} training rows")
    if not np.all(np.isfinite(weights.data) & (weights.data >= 0)):
        raise UserError("the graph has a negative or non-finite weight")
    inside = sparse.diags(np.isin(np.arange(size), rows).astype(np.float32))
    return with_loops(inside @ weights @ inside)


def with_loops(weights: Any) -> Any:
    """Links every row that has no edge to itself, so that it votes alone."""
    alone = np.asarray(weights.sum(1)).ravel() == 0
    weights = (weights + sparse.diags(alone.astype(np.float32))).tocsr()
    weights.eliminate_zeros()
    return weights


def nearest_labels(points: Rows, labeled: np.ndarray, labels: np.ndarray, rows: np.ndarray) -> Any:
    """The label of the nearest labelled row, for each of ``rows``."""
    from sklearn.neighbors import KNeighborsClassifier

    return KNeighborsClassifier(1).fit(points[labeled], labels).predict(points[rows])
