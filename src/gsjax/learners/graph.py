"""The fixed graph on the inputs."""

import contextlib
import dataclasses
import functools
import hashlib
import zipfile
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from gsjax.data.items import Items, Rows, add_to_digest, blocks, dense
from gsjax.errors import UserError
from gsjax.features.base import entries_per_row, spaced
from gsjax.features.scaling import principal_axes, strongest_axes, with_length
from gsjax.files import data_dir, replacing
from gsjax.learners.shapes import shape_points
from gsjax.ops.neighbors import knn_graph
from gsjax.settings import Graph

_IMAGE_COMPONENTS = 50
_FALL_OFF, _MUTUAL = 6.0, 6.0  # They take a tenth off the errors of labels spread over MNIST.
_LEARNED_LENGTH = 0.5  # Beside shapes of length 1. With 1, MNIST has a tenth more errors.
_WORTH_KEEPING = 10_000  # Rows. A smaller graph takes a fraction of a second.
_NO_MANIFOLD = 0.72  # g50c and Text lie above this share, and digits and photos below.
_PRINCIPAL_COMPONENTS = 128


class Principal(NamedTuple):
    """Some points' mean, their ``(d, m)`` principal axes, and their ``(n, m)`` coordinates."""

    center: np.ndarray
    axes: np.ndarray
    points: np.ndarray


@dataclasses.dataclass(frozen=True)
class Geometry:
    """Which items are near each other. It is computed when it is first needed.

    Attributes:
        items: Vectors or images.
        rows: Those that training may use.
        settings: The config's section.
        own: A user's own weights.
        learned: Points that a network has had a part in, which the graph then links.
    """

    items: Items
    rows: np.ndarray
    settings: Graph
    own: Any = None
    learned: np.ndarray | None = None

    @property
    def is_given(self) -> bool:
        """Whether the graph is the user's."""
        return self.own is not None or bool(self.settings.path)

    @property
    def is_of_shapes(self) -> bool:
        """Whether the graph links images by the orientations of their edges."""
        return self.items.kind == "images" and self.settings.images == "orientations"

    @functools.cached_property
    def points(self) -> Rows:
        """Where distances are measured: among vectors as they are, among images after PCA."""
        x = self.items.values
        if self.items.kind == "vectors":
            return x

        def flat(images: np.ndarray) -> np.ndarray:
            return images.reshape(len(images), -1).astype(np.float32)

        sample = x[spaced(np.arange(len(x)), entries_per_row(x))]
        axes = principal_axes(flat(sample), _IMAGE_COMPONENTS)
        return np.concatenate([flat(block) @ axes for block in blocks(x)])

    @functools.cached_property
    def principal(self) -> Principal:
        """The points along their strongest directions."""
        x = np.asarray(dense(self.points), np.float32)
        center = x[self.rows].mean(0)
        axes = strongest_axes(x[self.rows] - center, _PRINCIPAL_COMPONENTS)
        return Principal(center, axes, (x - center) @ axes)

    @functools.cached_property
    def _shapes(self) -> np.ndarray:
        return shape_points(self.items.values, self.rows)

    def with_features(self, features: np.ndarray) -> "Geometry":
        """A graph of shapes and of a network's features, which are given for ``rows``."""
        learned = np.zeros((len(self.items), features.shape[1]), np.float32)
        learned[self.rows] = with_length(features - features.mean(0), _LEARNED_LENGTH)
        return dataclasses.replace(self, learned=np.hstack([self._shapes, learned]))

    @functools.cached_property
    def weights(self) -> Any:
        """The graph, as a SciPy CSR matrix with an edge in every row."""
        if self.learned is not None:
            return neighbor_weights(self.learned, self.rows, self.settings.k, graded=True)
        if not self.is_given:
            points = self._shapes if self.is_of_shapes else self.points
            return _kept_weights(points, self.rows, self.settings.k, graded=self.is_of_shapes)
        weights = sparse.load_npz(self.settings.path) if self.own is None else self.own
        return checked_weights(weights, len(self.items), self.rows)


def has_manifold(x: np.ndarray) -> bool:
    """Whether a row's nearest neighbours are much nearer than any two rows are."""
    x = x[:: len(x) // 2500 + 1]
    near = knn_graph(x, int(np.clip(len(x) // 20, 1, 10))).distances.mean()
    return bool(near < _NO_MANIFOLD * (np.sqrt(2 * x.var(0).sum()) or 1))


def neighbor_weights(points: Rows, rows: np.ndarray, k: int, graded: bool = False) -> Any:
    """Symmetric weights that link each of some ``rows`` to its ``k`` nearest among them.

    ``graded`` favours the nearest of those, and pairs that choose each other.
    """
    k = min(k, len(rows) - 1)
    places, distances = knn_graph(points[rows], k)
    strengths = np.ones(places.shape, np.float32)
    if graded:
        strengths *= np.exp(-_FALL_OFF * (distances / (distances[:, -1:] + 1e-6)) ** 2)
    edges = (strengths.ravel(), (np.repeat(rows, k), rows[places].ravel()))
    weights = sparse.csr_matrix(edges, (points.shape[0],) * 2)
    both = weights + weights.T
    return with_loops(both + _MUTUAL * weights.minimum(weights.T) if graded else both)


def _kept_weights(points: Rows, rows: np.ndarray, k: int, graded: bool) -> Any:
    """``neighbor_weights``. A large graph is kept on disk, for the next round of labels."""
    if len(rows) < _WORTH_KEEPING:
        return neighbor_weights(points, rows, k, graded)
    digest = hashlib.sha256(repr((points.shape, k, graded)).encode())
    for x in (points, rows):
        add_to_digest(digest, x)
    path = data_dir() / "features/graphs" / f"{digest.hexdigest()[:24]}.npz"
    with contextlib.suppress(OSError, ValueError, EOFError, zipfile.BadZipFile):
        return sparse.load_npz(path)
    weights = neighbor_weights(points, rows, k, graded)
    with contextlib.suppress(OSError):  # Without the file, the next run is only slower.
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as partial:
            sparse.save_npz(partial, weights, compressed=False)
    return weights


def checked_weights(weights: Any, size: int, rows: np.ndarray) -> Any:
    """A user's own W over ``size`` rows, without the edges that leave ``rows``."""
    weights = sparse.csr_matrix(weights, dtype=np.float32)
    if weights.shape != (size, size):
        raise UserError(f"the graph has shape {weights.shape}, but there are {size} training rows")
    if not np.all(np.isfinite(weights.data) & (weights.data >= 0)):
        raise UserError("the graph has a negative or non-finite weight")
    inside = sparse.diags(np.isin(np.arange(size), rows).astype(np.float32))
    return with_loops(inside @ weights @ inside)


def diluted(weights: Any, share: float) -> Any:
    """A graph in which only this share of each row's weight leads to other rows."""
    degrees = np.asarray(weights.sum(1)).ravel()
    return (share * weights + sparse.diags((1 - share) * degrees)).tocsr()


def with_loops(weights: Any) -> Any:
    """Links every row that has no edge to itself, so that it votes alone."""
    alone = np.asarray(weights.sum(1)).ravel() == 0
    weights = (weights + sparse.diags(alone.astype(np.float32))).tocsr()
    weights.eliminate_zeros()
    return weights
