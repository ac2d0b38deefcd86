import numpy as np
import pytest
from scipy import sparse

from gsjax import config, settings
from gsjax.engine.batches import Sampler, TrainingSet
from gsjax.learners.graph import checked_weights


def numbered(labels, **fields):
    """A training set in which each input is its own row number."""
    x = np.arange(200, dtype=np.float32)[:, None]
    return TrainingSet(
        x, np.arange(len(labels)), labels, np.array([150]), np.ones(10) / 10, **fields
    )


def test_similar_and_dissimilar_pairs_are_roughly_balanced():
    settings = config.resolve({"train.similar_pairs": 0.5, "train.labeled_batch": 64})
    sampler = Sampler(numbered(np.arange(100) % 10), settings, 1)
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


def test_half_of_the_draws_take_a_rows_mirrored_form():
    data = numbered(np.arange(10), mirrored=-np.arange(200, dtype=np.float32)[:, None])
    batch, _ = Sampler(data, settings.Settings(), 1).batches(range(20))
    assert set(batch.unlabeled.ravel()) == {150, -150}
    assert np.mean(batch.unlabeled < 0) == pytest.approx(0.5, abs=0.05)
