import numpy as np
import pytest
from scipy import ndimage
from sklearn.datasets import load_digits

from gsjax.ops.orientations import orientation_features


def features(*images):
    return np.array(orientation_features(np.stack(images)[..., None]))


def test_histograms_are_gaussian_sums_of_scipys_gradients():
    """The image is its own mirror image, so it is upright already."""
    half = np.random.default_rng(0).random((14, 7))
    image = np.hstack([half, half[:, ::-1]])
    down, across = (ndimage.correlate1d(image, [-1, 0, 1], axis, mode="nearest") for axis in (0, 1))
    places, expected = np.indices(image.shape), []
    for angle in np.arange(16) * np.pi / 8:
        votes = np.hypot(down, across) * np.cos(np.arctan2(down, across) - angle).clip(0) ** 16
        for center in np.ndindex(6, 6):
            squares = sum((p - 13 * (c + 1) / 7) ** 2 for p, c in zip(places, center, strict=True))
            expected.append(np.sqrt(np.sum(votes * np.exp(-squares / 2))))
    np.testing.assert_allclose(features(image)[0], expected / np.linalg.norm(expected), atol=1e-4)


@pytest.mark.parametrize("size", [28, 70])
def test_slant_position_and_contrast_matter_less_than_the_shape(size):
    three, eight = (
        ndimage.zoom(np.pad(load_digits().images[row], 3), size / 14, order=1) for row in (3, 8)
    )
    slanted = ndimage.affine_transform(three, [[1, 0], [0.4, 1]], (0, -0.3 * size), order=1)
    original, changed, other = features(three, 40 + 3 * slanted, eight)
    assert np.linalg.norm(changed - original) < np.linalg.norm(other - original) / 3


def test_a_blank_image_has_zeros():
    assert not features(np.zeros((5, 1))).any()
