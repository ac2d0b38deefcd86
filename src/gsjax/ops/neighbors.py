"""The neighbour graph. It is built once, on the host, before training."""

from typing import Any, NamedTuple

import numpy as np

_EXACT_ROWS = 20_000


class Neighbors(NamedTuple):
    """The result of ``knn_graph``.

    Attributes:
        indices: ``(n, k)``, nearest first, never the row itself.
        distances: ``(n, k)`` Euclidean distances.
    """

    indices: np.ndarray
    distances: np.ndarray


def knn_graph(features: Any, k: int, *, exact: bool | None = None) -> Neighbors:
    """Finds each row's ``k`` nearest other rows, in memory linear in ``n``.

    Args:
        features: ``(n, d)``, an array or a SciPy sparse matrix.
        k: Less than ``n``.
        exact: By default the search is exact for sparse input and up to 20,000 rows. Beyond
            that an inverted-file index misses a few neighbours and is much faster, if the rows
            lie in clusters.

    Example:
        >>> knn_graph(np.array([[0.0], [1.0], [3.0]]), 1).indices.tolist()
        [[1], [0], [1]]
    """
    from scipy import sparse

    x = features if sparse.issparse(features) else np.asarray(features)
    if x.ndim != 2 or not 0 < k < x.shape[0]:
        raise ValueError(f"need features (n, d) and 0 < k < n, not {x.shape} and k = {k}")
    if exact is None:
        exact = x.shape[0] <= _EXACT_ROWS
    if exact or sparse.issparse(x):
        return _exact(x, k)
    return _approximate(x, k)


def _exact(x: Any, k: int) -> Neighbors:
    from sklearn import config_context
    from sklearn.neighbors import NearestNeighbors

    with config_context(working_memory=256):
        distances, indices = NearestNeighbors(n_neighbors=k).fit(x).kneighbors()
    return Neighbors(indices, distances)


def _approximate(x: np.ndarray, k: int) -> Neighbors:
    import faiss

    if not np.isfinite(x).all():
        raise ValueError("features contain NaN or infinity")
    x = np.ascontiguousarray(x - x.mean(0), np.float32)
    n, d = x.shape
    cells = max(1, min(int(2 * np.sqrt(n)), n // 40))
    index = faiss.IndexIVFFlat(faiss.IndexFlatL2(d), d, cells)
    index.cp.max_points_per_centroid = 64
    index.train(x)
    index.add(x)

    # How many cells must be searched depends on the data, so a sample of exact answers decides.
    sample = x[np.linspace(0, n - 1, 500).astype(int)]
    # The factor allows for rounding, in which the two searches differ.
    radius = 1.0001 * faiss.knn(sample, x, k + 1)[0][:, -1:]
    index.nprobe = 4
    while np.mean(index.search(sample, k + 1)[0][:, 1:] <= radius) < 0.97:
        index.nprobe += index.nprobe // 2
        if index.nprobe > cells / 10:  # Scanning so many is slower than comparing all rows.
            return _exact(x, k)
    squares, found = index.search(x, k + 1)
    if len(short := np.flatnonzero(found[:, -1] < 0)):  # With no rows, faiss may crash.
        squares[short], found[short] = faiss.knn(x[short], x, k + 1)

    # Among duplicates a row need not come first in its own list, or be in it at all.
    keep = np.argsort(found == np.arange(n)[:, None], axis=1, kind="stable")[:, :k]
    return Neighbors(
        np.take_along_axis(found, keep, 1), np.sqrt(np.take_along_axis(squares, keep, 1))
    )
