import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import blobs
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, sparse
from scipy.spatial.distance import cdist

import gsjax
from gsjax.ops.augment import sample_bilinear, sample_nearest


def brute_force(x, k):
    return np.argsort(cdist(x, x) + np.diag(np.full(len(x), np.inf)), 1)[:, :k]


@given(st.integers(0, 10_000), st.integers(1, 29), st.sampled_from([np.asarray, sparse.csr_matrix]))
def test_exact_graph_matches_brute_force(seed, k, form):
    x = blobs(30, seed=seed)[0].astype(float)
    np.testing.assert_array_equal(gsjax.knn_graph(form(x), k).indices, brute_force(x, k))


def test_a_small_graph_does_not_wait_for_scikit_learn():
    code = "import gsjax, numpy, sys; gsjax.knn_graph(numpy.eye(50), 3); print(*sys.modules)"
    assert "sklearn" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()


@pytest.mark.parametrize(("width", "spread"), [(4, 0.3), (20, 30)])
def test_approximate_graph_finds_most_neighbours(width, spread):
    x = blobs(4000, width, 10, spread=spread)[0] + 1000
    (found, distances), true = gsjax.knn_graph(x, 10, exact=False), brute_force(x, 10)
    np.testing.assert_allclose(distances, np.linalg.norm(x[found] - x[:, None], axis=2), atol=1e-3)
    assert (np.diff(distances) >= 0).all()
    assert (found[:, :, None] == true[:, None]).any(2).mean() >= 0.95


@pytest.mark.parametrize("exact", [True, False])
def test_duplicates_never_list_themselves(exact):
    found = gsjax.knn_graph(np.repeat(np.eye(4), 50, 0), 5, exact=exact).indices
    assert (found != np.arange(200)[:, None]).all()
    assert (found // 50 == np.arange(200)[:, None] // 50).all()


def test_graph_refuses_too_many_neighbours():
    with pytest.raises(ValueError, match="k < n"):
        gsjax.knn_graph(np.eye(3), 3)


@given(st.integers(0, 10_000), st.sampled_from([0, 1]))
def test_sampling_matches_scipy(seed, order):
    rng = np.random.default_rng(seed)
    image, points = rng.random((5, 7, 2)), rng.uniform(-2, 8, (2, 5, 7))
    expected = ndimage.map_coordinates(image[..., 1], points, order=order, mode="nearest")
    sample = jax.jit((sample_nearest, sample_bilinear)[order])
    np.testing.assert_allclose(sample(image, *points)[..., 1], expected, atol=1e-5)


def many(image, **amounts):
    keys = jax.random.split(jax.random.key(0), 64)
    return np.array(jax.jit(jax.vmap(lambda key: gsjax.augment_image(key, image, **amounts)))(keys))


@pytest.mark.parametrize(
    "name", ["shift", "rotate", "zoom", "shear", "elastic", "stroke", "color", "cutout"]
)
def test_each_amount_changes_images_within_their_range(strict, name):
    image = jnp.array(np.random.default_rng(0).random((12, 10, 3)))
    changed = many(image, **{name: 20 if name == "rotate" else 0.4})
    assert changed.min() >= 0
    assert changed.max() <= 1
    assert changed.std(0).mean() > 0.005


def test_shifts_keep_their_limit_and_flips_are_mirrors():
    image = np.zeros((21, 21, 1), np.float32)
    image[10, 6] = 1
    centres = np.array([ndimage.center_of_mass(x) for x in many(image, shift=0.1)])
    assert 1.8 < np.abs(centres - [10, 6, 0]).max() <= 2.1
    assert {int(x[10].argmax()) for x in many(image, flip=True)} == {6, 14}
    np.testing.assert_array_equal(many(image)[0], image)


def test_vector_augmentation_keeps_the_mean():
    row = gsjax.augment_vector(jax.random.key(0), jnp.ones(20_000), noise=0.5, dropout=0.5)
    assert (row.mean(), row.var()) == pytest.approx((1, 1.25), abs=0.03)
