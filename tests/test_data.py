"""Splits, batches, scaling and the graph."""

import numpy as np
import pytest
from helpers import blobs
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from gsjax import UserError, config, settings
from gsjax.data.dataset import Dataset
from gsjax.data.graph import checked_weights, neighbor_weights
from gsjax.data.scaling import fit_scaler
from gsjax.data.splits import make_split
from gsjax.data.warm_start import by_class_means, diffuse_means, propagate
from gsjax.engine.batches import Sampler, TrainingSet
from gsjax.training.experiment import set_up
from gsjax.training.prepare import make_pool

DATA = Dataset(*blobs(600), ("a", "b", "c"))


@given(st.integers(0, 10_000), st.integers(1, 20), st.integers(0, 100))
def test_splits_are_balanced_seeded_and_disjoint(seed, each, validation):
    data = settings.Data(num_labeled=3 * each, num_validation=validation)
    split = make_split(DATA, data, seed)
    assert np.bincount(split.labels).tolist() == [each] * 3
    assert len(split.validation) == validation
    assert sorted([*split.labeled, *split.unlabeled, *split.validation]) == list(range(600))
    np.testing.assert_array_equal(split.labels, DATA.y[split.labeled])
    np.testing.assert_array_equal(
        split.labeled, make_split(DATA, settings.Data(num_labeled=3 * each), seed).labeled
    )
    assert set(split.labeled) != set(make_split(DATA, data, seed + 1).labeled)


def test_noise_imbalance_and_own_indices():
    split = make_split(DATA, settings.Data(num_labeled=30, label_noise=0.1, imbalance=10), 0)
    assert np.sum(split.labels != DATA.y[split.labeled]) == 3
    counts = np.bincount(DATA.y[split.unlabeled])
    assert counts[0] == 190
    assert 10 < counts[2] < 30
    assert make_split(DATA, settings.Data(labeled_indices=(7, 3)), 0).labeled.tolist() == [3, 7]
    with pytest.raises(UserError, match="row 600"):
        make_split(DATA, settings.Data(labeled_indices=(1, 600)), 0)


def numbered(labels, **fields):
    """A training set in which each input is its own row number."""
    x = np.arange(200, dtype=np.float32)[:, None]
    return TrainingSet(
        x, np.arange(len(labels)), labels, np.array([150]), np.ones(10) / 10, **fields
    )


def test_similar_and_dissimilar_pairs_are_roughly_balanced():
    sampler = Sampler(numbered(np.arange(100) % 10), config.resolve({"variant": "paper_gscnn"}), 1)
    labels = sampler.batches(range(50))[0].labels
    assert np.mean(labels[:, :, None] == labels[:, None]) == pytest.approx(0.5, abs=0.04)
    assert len(np.unique(labels[:, 0])) == 10


def test_neighbours_follow_the_users_weights():
    weights = sparse.coo_matrix(([1, 3, 50], ([150, 150, 150], [4, 9, 199])), (200, 200))
    graph = checked_weights(weights, 200, np.arange(199))  # Row 199 is for validation.
    sampler = Sampler(numbered(np.arange(4), graph=graph), config.resolve({"graph.samples": 2}), 1)
    drawn, counts = np.unique(sampler.batches(range(20))[0].neighbors, return_counts=True)
    assert drawn.tolist() == [4, 9]
    assert counts[1] / counts.sum() == pytest.approx(0.75, abs=0.03)


def test_held_out_labels_are_never_drawn():
    batch, _ = Sampler(numbered(np.array([0, -1, 1])), settings.Settings(), 4).batches(range(5))
    assert batch.labels.shape == (5, 4)
    assert set(batch.labeled[batch.labels >= 0].ravel()) == {0, 2}


def test_shifts_make_nine_copies_without_the_validation_rows():
    x = np.zeros((3, 5, 5, 1), np.uint8)
    x[:, 2, 2] = 1
    s = config.resolve({"data.shifts": True, "data.pool_test": True})
    pool = make_pool(x, x[:1], np.array([0]), np.array([1]), s)
    assert len(pool.x) == 36
    assert np.bincount(pool.unlabeled % 4).tolist() == [8, 9, 0, 9]
    assert pool.x[::4].sum(0)[1:4, 1:4].ravel().tolist() == [1] * 9


@given(st.integers(0, 10_000))
def test_scaling_does_not_depend_on_units(seed):
    rng, x = np.random.default_rng(seed), blobs(50)[0].astype(float)
    other = (x + rng.normal(size=6) * 1e6) * 10.0 ** rng.integers(-6, 6, 6)
    scaled = [fit_scaler(z, np.arange(50), settings.Data(scaling="columns"))(z) for z in (x, other)]
    np.testing.assert_allclose(*scaled, atol=1e-4)


def test_propagation_follows_a_chain_and_not_the_straight_line():
    t = np.linspace(0, 10, 100)
    points = np.stack([np.tile(t, 2), np.repeat([0, 1], 100)], 1)
    weights = neighbor_weights(points, np.arange(200), 3)
    assert (
        propagate(weights, np.array([0, 199]), np.array([0, 1]), 2).argmax(1).tolist()
        == [0] * 100 + [1] * 100
    )


def test_an_island_without_a_label_goes_to_the_class_that_it_resembles():
    centres = np.array([[1, 0, 0], [0, 1, 0], [0.1, 0.4, 1]])
    x = np.repeat(centres, 30, 0) + 0.05 * np.random.default_rng(0).normal(size=(90, 3))
    rows = np.arange(90)
    shares = diffuse_means(x, neighbor_weights(x, rows, 5), rows, np.array([0, 30]), rows[:2], 2)
    np.testing.assert_allclose(shares.sum(1), 1, atol=1e-5)
    assert shares.argmax(1).tolist() == [0] * 30 + [1] * 60


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"prior.source": "train"}, [0.5, 0.5]),
        ({"prior.source": "knn"}, [0.75, 0.25]),
        ({"prior.source": "test_oracle"}, [0.9, 0.1]),
        ({"prior.shares": (1, 4)}, [0.2, 0.8]),
    ],
)
def test_priors(changes, expected):
    y = np.array([0, 1] + [0] * 30 + [1] * 10)
    dataset = Dataset(y[:, None] * 1.0, y, ("a", "b"), np.zeros((10, 1)), np.arange(10) // 9)
    s = config.resolve({"variant": "paper_tnn", "data.labeled_indices": (0, 1)} | changes)
    np.testing.assert_allclose(set_up(dataset, s).data.prior, expected)


def test_sparse_text_stays_sparse():
    x = sparse.random(60, 500, 0.05, "csr", np.float32, random_state=0)
    s = config.resolve({"variant": "paper_mantnn", "data.num_labeled": 10})
    assert sparse.issparse(set_up(Dataset(x, np.arange(60) % 2, ("a", "b")), s).data.x)


def test_class_means_are_used_only_without_a_manifold_and_when_the_labels_agree():
    rows, known = np.arange(400), np.arange(40)
    x, y = blobs(400, 100, 2, spread=3)
    assert np.mean(by_class_means(x, rows, known, y[known], 2).probabilities.argmax(1) == y) > 0.95
    assert by_class_means(x[:, :3], rows, known, y[known], 2) is None
    rare = (x[:, 0] > np.quantile(x[:, 0], 0.85)).astype(int)
    assert by_class_means(x, rows, rows[:300], rare[:300], 2) is None
