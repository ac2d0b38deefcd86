import numpy as np
from helpers import blobs

from gsjax.learners.class_means import diffuse_means
from gsjax.learners.graph import neighbor_weights
from gsjax.learners.propagation import propagate
from gsjax.learners.warm_start import means_if_suited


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


def test_each_piece_of_a_graph_is_a_problem_of_its_own():
    """The first piece has nine labels of class 0, the second nine of class 1."""
    t = np.linspace(0, 10, 100)
    points = np.stack([np.tile(t, 2), np.repeat([0, 99], 100)], 1)
    labeled = np.array([*range(9), 99, 100, *range(191, 200)])
    guess = propagate(neighbor_weights(points, np.arange(200), 3), labeled, labeled % 100 // 50, 2)
    assert np.mean(guess.argmax(1) == np.arange(200) % 100 // 50) > 0.93


def test_class_means_are_used_only_without_a_manifold_and_when_the_labels_agree():
    rows, known = np.arange(400), np.arange(40)
    x, y = blobs(400, 100, 2, spread=3)
    assert np.mean(means_if_suited(x, rows, known, y[known], 2).argmax(1) == y) > 0.95
    assert means_if_suited(x[:, :3], rows, known, y[known], 2) is None
    rare = (x[:, 0] > np.quantile(x[:, 0], 0.85)).astype(int)
    assert means_if_suited(x, rows, rows[:300], rare[:300], 2) is None
