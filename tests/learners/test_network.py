import dataclasses

import flax.linen as nn
import jax
import numpy as np
import pytest
from helpers import as_dataset, blobs, preparation_of, training
from scipy import sparse
from sklearn.datasets import load_digits
from threadpoolctl import threadpool_info, threadpool_limits

from gsjax import config
from gsjax.data.items import Items
from gsjax.engine import loop
from gsjax.engine.batches import Guess
from gsjax.learners import graph
from gsjax.learners.network import Network
from gsjax.models import build_model
from gsjax.settings import Graph, Model
from gsjax.training.fit import Observer, fit


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"prior.source": "train"}, [0.5, 0.5]),
        ({"prior.source": "knn"}, [0.5, 0.5]),
        ({"prior.source": "test_oracle"}, [0.9, 0.1]),
        ({"prior.shares": (1, 4)}, [0.2, 0.8]),
    ],
)
def test_priors(changes, expected):
    y = np.array([0, 1] + [0] * 30 + [1] * 10)
    dataset = as_dataset(y[:, None] * 1.0, y, np.zeros((10, 1)), np.arange(10) // 9)
    changes = {"variant": "paper_tnn", "data.labeled_indices": (0, 1)} | changes
    np.testing.assert_allclose(training(dataset, changes).data.prior, expected)


def test_p_knn_counts_a_row_once_for_each_class_that_reaches_it():
    """Three labels at 0 reach the same two rows; those at 10 and 20 reach two each."""
    x = np.array([0, 0, 0, 10, 20, 1, 2, 11, 12, 21, 22, 40.0])[:, None]
    dataset = as_dataset(x, np.array([0, 0, 0, 1, 1] + [-1] * 7))
    prior = training(dataset, {"variant": "paper_tnn", "prior.k": 2}).data.prior
    np.testing.assert_allclose(prior, [1 / 3, 2 / 3])


def test_sparse_text_stays_sparse():
    x = sparse.random(60, 500, 0.05, "csr", np.float32, random_state=0)
    changes = {"variant": "paper_mantnn", "data.num_labeled": 10}
    assert sparse.issparse(training(as_dataset(x, np.arange(60) % 2), changes).data.x)


def test_shifts_make_nine_copies_without_the_validation_rows():
    x = np.zeros((4, 5, 5, 1), np.uint8)
    x[:, 2, 2] = 255
    dataset = as_dataset(x, np.array([0, 1, -1, 0]), x[:1], np.array([0]))
    changes = {"data.labeled_indices": (0, 1), "data.num_validation": 1}
    data = training(dataset, changes | {"data.shifts": True, "data.pool_test": True}).data
    assert len(data.x) == 45
    assert np.bincount(data.pool % 5).tolist() == [8, 8, 9, 0, 9]
    assert data.x[::5].sum(0)[1:4, 1:4].ravel().tolist() == [255] * 9


def test_a_large_graph_is_built_once(data_dir, monkeypatch):
    def weights(x):
        return graph.Geometry(Items("vectors", x), np.arange(len(x)), Graph()).weights.toarray()

    monkeypatch.setattr(graph, "_WORTH_KEEPING", 100)
    x, other = blobs()[0], blobs(seed=1)[0]
    first = weights(x)
    assert np.any(weights(other) != first)
    monkeypatch.setattr(graph, "knn_graph", None)
    np.testing.assert_array_equal(weights(x), first)


def fit_quickly(train, **changes):
    settings = config.resolve(
        {"recipe": "tables", "train.steps": 10, "data.num_labeled": 9} | changes
    )
    problem = preparation_of(as_dataset(*blobs()), settings).prepared.problem
    Network.fit(dataclasses.replace(problem, train=train))


def test_training_holds_blas_to_one_thread_and_then_lets_go():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    def train(trainer, state, data, settings):
        during.update(threads())
        return state

    during = set()
    with threadpool_limits(2, "blas"):
        fit_quickly(train)
        assert (during, threads()) == ({1}, {2})


def test_the_step_is_compiled_by_the_time_that_training_starts(caplog):
    def train(*arguments):
        with jax.log_compiles():
            return loop.fit(*arguments)

    fit_quickly(train, **{"variant": "mantnn", "model.features": 5})
    assert not [message for message in caplog.messages if message.startswith("Compiling")]


def test_the_folds_with_labels_alone_are_compiled_by_their_turn(caplog):
    def train_fold(*arguments):
        with jax.log_compiles():
            return loop.fit(*arguments)

    changes = {"recipe": "tables", "variant": "mantnn", "train.steps": 10, "data.num_labeled": 9}
    settings = config.resolve(changes | {"model.features": 6, "holdout.compare": True})
    fitted = fit(preparation_of(as_dataset(*blobs()), settings), Observer(train_fold=train_fold))
    assert "labels_only_error" in fitted.held.summary()
    assert not [message for message in caplog.messages if message.startswith("Compiling")]


@pytest.mark.parametrize("variant", ["gscnn", "mantnn"])
def test_a_lasting_guess_sets_every_target_without_a_teachers_pass(variant):
    def counted(lasting):
        changes = {
            "recipe": "tables",
            "variant": variant,
            "data.num_labeled": 9,
            "graph.samples": 0,
        }
        changes |= {"train.steps": 4, "train.log_every": 4, "balance.name": "none"}
        changes |= {"model.features": 7}  # No other test has traced this step.
        trainer, state, data, settings = training(
            as_dataset(*blobs()), changes | {"votes.lasting": lasting}
        )
        passes = []

        def count(call, args, kwargs, context):
            passes.append(context.method_name)
            return call(*args, **kwargs)

        # A guess that has nothing to do with the inputs, so no network would agree with it.
        guessed = np.arange(len(data.x)) // 7 % 3
        data = dataclasses.replace(data, guess=Guess(np.eye(3)[guessed]))
        with nn.intercept_methods(count):
            progress = next(loop.train(trainer, state, data, settings))
        return np.mean(progress.info.targets == guessed[progress.rows]), len(passes)

    (lasting, calls), (fading, more_calls) = counted(True), counted(False)
    assert fading < 0.9 < lasting == 1
    assert 0 < 2 * calls == more_calls


@pytest.mark.parametrize("variant", ["gscnn", "mantnn"])
def test_the_boost_follows_the_guesss_share_of_the_vote(variant):
    changes = {"recipe": "tables", "variant": variant, "data.num_labeled": 9, "train.steps": 4}
    changes |= {"train.log_every": 4}
    changes |= {"votes.boost": 3, "loss.unlabeled_weight": 0, "triplet.weight": 0}
    e = training(as_dataset(*blobs()), changes | {"votes.warm_start": 0.5})
    metrics = next(loop.train(*e)).info.metrics
    weights = (metrics["loss"] - metrics["supervised_loss"]) / metrics["unlabeled_loss"]
    np.testing.assert_allclose(weights, [3, 1.5, 0, 0], atol=1e-3)


def test_a_scout_teaches_the_graph_what_shapes_cannot_tell():
    """The classes differ only in brightness, which the orientations of edges ignore."""
    digits = load_digits().images[:300, ..., None]
    is_faint = np.random.default_rng(0).integers(2, size=len(digits))
    dataset = as_dataset(digits / (1 + 2 * is_faint[:, None, None, None]), is_faint)

    def agreement(steps):
        changes = {"recipe": "digits", "variant": "mantnn", "data.num_labeled": 40}
        changes |= {"model.activation": "tanh", "graph.scout": 50, "train.steps": steps}
        problem = preparation_of(dataset, config.resolve(changes)).prepared.problem
        seen = []

        def train(trainer, state, data, settings):
            seen.append(data.guess.probabilities)
            return state

        Network.fit(dataclasses.replace(problem, train=train))
        return np.mean(seen[0].argmax(1) == is_faint)

    assert agreement(99) < 0.65 < 0.85 < agreement(100)


def test_a_mirrored_network_answers_an_image_and_its_mirror_image_alike():
    x = np.random.default_rng(0).random((3, 4, 4, 1), np.float32)
    module = build_model(Model("linear"), 2)
    variables = module.init(jax.random.key(0), x)
    plain, both = (Network(module, variables, Model("linear", mirrored=m)) for m in (False, True))
    expected = (plain.logits(x) + plain.logits(x[:, :, ::-1])) / 2
    np.testing.assert_allclose(both.logits(x), expected, atol=1e-6)
    assert not np.allclose(plain.logits(x), expected, atol=1e-3)
