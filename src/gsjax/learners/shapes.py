"""Places images so that those of a similar shape lie near each other."""

from typing import Any

import jax
import numpy as np
from threadpoolctl import threadpool_limits

from gsjax.features.scaling import with_length
from gsjax.hardware import at_once
from gsjax.models.inference import OnDevices, in_batches
from gsjax.ops.orientations import orientation_features

_COMPONENTS = 80
_IMAGES_AT_ONCE = 128
_ROWS_HELD = 8192
_AXES_FROM = 5000  # Images.


@jax.jit
def _features(_: Any, images: jax.Array) -> tuple[jax.Array]:
    return (orientation_features(images),)


def shape_points(images: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Unit points for some ``rows``, and zeros for the others.

    The principal components are half whitened, so that no few strokes drown the rest.
    """

    def described(some: np.ndarray) -> np.ndarray:
        return in_batches(OnDevices(_features, None), images, at_once(_IMAGES_AT_ONCE), some)[0]

    sample = described(rows[:: len(rows) // _AXES_FROM + 1])
    center = sample.mean(0)
    sample -= center
    axes = np.linalg.eigh(sample.T @ sample)[1][:, -_COMPONENTS:]
    axes = axes / np.sqrt((sample @ axes).std(0) + 1e-6)
    points = np.zeros((len(images), axes.shape[1]), np.float32)
    with threadpool_limits(1, "blas"):  # Its idle threads would take a core from JAX.
        for some in np.array_split(rows, len(rows) // _ROWS_HELD + 1):
            points[some] = with_length((described(some) - center) @ axes, 1)
    return points
