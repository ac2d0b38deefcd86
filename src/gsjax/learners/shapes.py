"""Places images so that those of a similar shape lie near each other."""

from collections.abc import Iterator

import numpy as np

from gsjax.data.items import take
from gsjax.features.scaling import with_length
from gsjax.ops.orientations import orientation_features

_COMPONENTS = 80
_IMAGES_AT_ONCE = 128
_AXES_FROM = 5000  # Images.


def shape_points(images: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Unit points for some ``rows``, and zeros for the others.

    The principal components are half whitened, so that no few strokes drown the rest.
    """

    def described(rows: np.ndarray) -> Iterator[np.ndarray]:
        for start in range(0, len(rows), _IMAGES_AT_ONCE):
            some = rows[start : start + _IMAGES_AT_ONCE]
            filled = take(images, np.resize(some, _IMAGES_AT_ONCE))
            yield np.asarray(orientation_features(filled))[: len(some)]

    sample = np.concatenate(list(described(rows[:: len(rows) // _AXES_FROM + 1])))
    center = sample.mean(0)
    axes = np.linalg.eigh(np.cov(sample.T))[1][:, -_COMPONENTS:].astype(np.float32)
    axes /= np.sqrt(((sample - center) @ axes).std(0) + 1e-6)
    points = np.zeros((len(images), axes.shape[1]), np.float32)
    points[rows] = np.concatenate([with_length((x - center) @ axes, 1) for x in described(rows)])
    return points
