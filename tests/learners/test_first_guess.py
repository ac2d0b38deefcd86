import numpy as np
import pytest
from helpers import as_dataset, blobs, training
from sklearn.datasets import load_digits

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


def shape_guess(x, y, images):
    changes = {
        "recipe": "digits",
        "data.num_labeled": 40,
        "graph.images": images,
        "votes.warm_start": 0.2,
    }
    return training(as_dataset(x[..., None], y), changes).data.guess.probabilities


def test_shapes_guess_shifted_digits_far_better_than_pixels():
    digits, y = load_digits().images[:900], load_digits().target[:900]
    shifts = np.random.default_rng(0).integers(5, size=len(y))
    x = np.stack([np.pad(d, ((2, 2), (s, 4 - s))) for d, s in zip(digits, shifts, strict=True)])
    shapes, pixels = (shape_guess(x, y, images) for images in ("orientations", "pixels"))
    assert np.mean(shapes.argmax(1) != y) < 0.15 < 0.4 < np.mean(pixels.argmax(1) != y)
    np.testing.assert_allclose(shapes.sum(1), 1, atol=1e-5)


def test_shapes_get_no_vote_where_they_say_nothing_of_the_class():
    digits = load_digits().images[:400]
    is_faint = np.random.default_rng(0).integers(2, size=len(digits))
    assert not shape_guess(digits / (1 + is_faint[:, None, None]), is_faint, "orientations").any()


def test_a_graded_graph_favours_near_and_mutual_neighbours():
    weights = neighbor_weights(np.array([[0.0], [1], [3], [10]]), np.arange(4), 2, graded=True)
    near, far = np.exp(-6 * np.array([1 / 3, 1 / 2]) ** 2), np.exp(-6 * (7 / 9) ** 2)
    assert weights[0, 1] == pytest.approx(near.sum() + 6 * near.min(), rel=1e-4)
    assert weights[2, 3] == weights[3, 2] == pytest.approx(far, rel=1e-4)
