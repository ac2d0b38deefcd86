"""The neighbour graph. It is built once, on the host, before training."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

_FEW_ROWS = 3000  # Comparing so few is quicker than importing scikit-learn.
_EXACT_ROWS = 20_000
_CELL_ROWS = 70  # On average, at least. In larger cells, odd rows miss their neighbours.
_ROWS_AT_ONCE = 512
_RECALL = 0.985  # At 0.96, labels spread over MNIST's graph have a third more errors.
_LEAST_REACH, _MOST_REACH = 1500, 17_000  # Rows that each row is compared with.
_TESTED_CELLS = 64
_GROUP = 16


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
            that each row is compared with as many nearby rows as it takes to find about 98% of
            the neighbours, but at most 17,000. Rows without clusters then get less near ones.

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
    if sparse.issparse(x):
        return _exact(x, k)
    if not np.isfinite(x).all():
        raise ValueError("features contain NaN or infinity")
    if not exact:
        return _approximate(x, k)
    return _among_few(x, k) if len(x) <= _FEW_ROWS else _exact(x, k)


def _among_few(x: np.ndarray, k: int) -> Neighbors:
    every_row = np.arange(len(x))
    return _nearest(x - x.mean(0, np.float64), every_row, every_row, k)


def _exact(x: Any, k: int) -> Neighbors:
    from sklearn import config_context
    from sklearn.neighbors import NearestNeighbors

    with config_context(working_memory=256):
        distances, indices = NearestNeighbors(n_neighbors=k).fit(x).kneighbors()
    return Neighbors(indices, distances)


def _approximate(x: np.ndarray, k: int) -> Neighbors:
    """Compares the rows of each k-means cell with those of the cells around it."""
    from threadpoolctl import threadpool_limits

    cells = _Cells(np.asarray(x - x.mean(0), np.float32))
    reach = _enough_reach(cells, k)
    found = Neighbors(np.empty((len(x), k), int), np.empty((len(x), k), np.float32))

    def search(cell: int) -> None:
        members = cells.members[cell]
        for rows in np.array_split(members, len(members) // _ROWS_AT_ONCE + 1):
            candidates = cells.around(cell, rows, reach)
            found.indices[rows], found.distances[rows] = _nearest(cells.x, rows, candidates, k)

    with threadpool_limits(1, "blas"), ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        list(pool.map(search, range(len(cells.members))))
    return found


class _Cells:
    """The rows of ``x``, divided by a rough k-means."""

    def __init__(self, x: np.ndarray) -> None:
        from scipy import sparse

        rng = np.random.default_rng(0)
        count = int(min(len(x) / _CELL_ROWS, 4 * np.sqrt(len(x)))) + 1
        sample = x[rng.permutation(len(x))[: 16 * count]]
        centers = sample[:count]
        for _ in range(4):
            owners = np.unique(_nearest_center(sample, centers), return_inverse=True)[1]
            shares = (1 / np.bincount(owners)[owners]).astype(np.float32)
            centers = sparse.csr_matrix((shares, (owners, np.arange(len(sample))))) @ sample
        used, owners, sizes = np.unique(
            _nearest_center(x, centers), return_inverse=True, return_counts=True
        )
        self.x, self.centers, self.sizes = x, centers[used], sizes
        self.members = np.split(np.argsort(owners, kind="stable"), np.cumsum(sizes)[:-1])

    def around(self, cell: int, rows: np.ndarray, reach: int) -> np.ndarray:
        """``reach`` rows from the cells that come nearest to some ``rows`` of this one."""
        close = np.argsort(_gaps(self.centers[cell : cell + 1], self.centers)[0])
        close = close[: np.searchsorted(np.cumsum(self.sizes[close]), 3 * reach) + 1]
        gaps = _gaps(self.x[rows], self.centers[close])
        close = close[np.argsort((gaps - gaps.min(1, keepdims=True)).min(0))]
        needed = np.searchsorted(np.cumsum(self.sizes[close]), reach) + 1
        return np.concatenate([self.members[other] for other in close[:needed]])[:reach]


def _gaps(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Squared distances, less the squared lengths of ``a``'s rows, which change no order."""
    gaps = (-2 * a) @ b.T
    gaps += np.einsum("nd,nd->n", b, b)
    return gaps


def _nearest_center(x: np.ndarray, centers: np.ndarray) -> np.ndarray:
    parts = np.array_split(x, len(x) // 256 + 1)
    return np.concatenate([_gaps(part, centers).argmin(1) for part in parts])


def _nearest(x: np.ndarray, rows: np.ndarray, candidates: np.ndarray, k: int) -> Neighbors:
    """For each of ``rows``, the nearest ``k`` candidates other than itself."""
    gaps, width = _gaps(x[rows], x[candidates]), len(candidates)
    places = np.broadcast_to(np.arange(width), gaps.shape)
    groups = width // _GROUP
    if groups > k + 1:
        # Minima are far quicker than a partition, and the best entries lie in the best groups.
        minima = gaps[:, : groups * _GROUP].reshape(len(rows), _GROUP, groups).min(1)
        best = np.argpartition(minima, k, 1)[:, : k + 1, None] + groups * np.arange(_GROUP)
        places = np.hstack([best.reshape(len(rows), -1), places[:, groups * _GROUP :]])
    best = np.argpartition(np.take_along_axis(gaps, places, 1), k, 1)[:, : k + 1]
    found = candidates[np.take_along_axis(places, best, 1)]
    offsets = x[found] - x[rows, None]
    distances = np.sqrt(np.einsum("nkd,nkd->nk", offsets, offsets))
    # Among duplicates a row need not come first in its own list, or be in it at all.
    order = np.argsort(np.where(found == rows[:, None], np.inf, distances), 1)[:, :k]
    return Neighbors(np.take_along_axis(found, order, 1), np.take_along_axis(distances, order, 1))


def _enough_reach(cells: _Cells, k: int) -> int:
    """How many rows each must be compared with. A sample of exact answers decides."""
    chances = cells.sizes / cells.sizes.sum()
    tested = np.random.default_rng(0).choice(len(chances), _TESTED_CELLS, p=chances)
    members = [cells.members[cell][:_ROWS_AT_ONCE] for cell in tested]
    every_row, samples = np.arange(len(cells.x)), [rows[:: len(rows) // 4 + 1] for rows in members]
    parts = np.array_split(np.concatenate(samples), 4)
    radii = np.concatenate([_nearest(cells.x, x, every_row, k).distances[:, -1:] for x in parts])
    reach = max(_LEAST_REACH, 10 * k)
    while reach < min(_MOST_REACH, len(cells.x)):
        found = [
            _nearest(cells.x, sample, cells.around(cell, rows, reach), k).distances
            for cell, rows, sample in zip(tested, members, samples, strict=True)
        ]
        if np.mean(np.concatenate(found) <= radii) >= _RECALL:
            break
        reach += reach // 2
    return reach
