"""Each quick learner, against an independent reference where there is one."""

import dataclasses

import numpy as np
import pytest
from helpers import as_dataset, blobs, few_each, hide, preparation_of
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression

from gsjax import config
from gsjax.learners import LEARNERS
from gsjax.learners.base import Names
from gsjax.learners.class_means import ClassMeans
from gsjax.learners.evidence import trial_folds
from gsjax.learners.graph import neighbor_weights
from gsjax.learners.linear import Linear
from gsjax.learners.mixture import Mixture
from gsjax.learners.propagation import Poisson
from gsjax.learners.shares import label_shares, pool_shares
from gsjax.learners.trees import Trees


def problem_of(x, y):
    return preparation_of(as_dataset(x, y), config.resolve({})).prepared.problem


@pytest.mark.parametrize("classes", [2, 3])
def test_linear_gives_scikit_learns_probabilities(classes):
    x, y = blobs(90, classes=classes, spread=2)
    expected = LogisticRegression(alpha=1 / 3, tol=1e-8).fit(x, y).predict_proba(x)
    logits = Linear.fit(problem_of(x, y)).logits(x)
    np.testing.assert_allclose(softmax(logits, 1), expected, atol=0.02)


def test_without_unlabelled_rows_the_mixture_is_a_linear_discriminant():
    x, y = blobs(900, spread=2)
    expected = LinearDiscriminantAnalysis().fit(x, y).predict(x)
    assert np.mean(Mixture.fit(problem_of(x, y)).logits(x).argmax(1) == expected) > 0.99


@pytest.mark.parametrize("kind", [Mixture, ClassMeans])
def test_unlabelled_rows_move_the_means(kind):
    x, y = blobs(600, 30, 2, spread=2.5)
    problem = problem_of(x, hide(y, 8))
    alone = Linear.fit(problem).logits(x).argmax(1)
    assert np.mean(kind.fit(problem).logits(x).argmax(1) != y) < 0.7 * np.mean(alone != y)


def test_trees_match_scikit_learns_on_a_chequerboard():
    x = np.random.default_rng(0).uniform(-1, 1, (1300, 2)).astype(np.float32)
    y = (x.prod(1) > 0).astype(int)
    expected = ExtraTreesClassifier(random_state=0).fit(x[:300], y[:300]).score(x[300:], y[300:])
    predicted = Trees.fit(problem_of(x, hide(y, 300))).logits(x).argmax(1)
    assert (predicted[:300] == y[:300]).all()
    assert np.mean(predicted[300:] == y[300:]) == pytest.approx(expected, abs=0.03)


@given(st.integers(0, 10_000))
def test_poisson_scores_solve_their_equation(seed):
    x = np.random.default_rng(seed).normal(size=(60, 3))
    weights, rows = neighbor_weights(x, np.arange(60), 8), np.arange(6)
    scores = Poisson(weights, 3, 0.02).scores(rows, rows % 3)
    sources = np.pad(np.eye(3)[rows % 3] - 1 / 3, ((0, 54), (0, 0)))
    laplacian = sparse.diags(1.02 * np.ravel(weights.sum(1))) - weights
    expected = np.linalg.solve(laplacian.toarray(), sources)
    np.testing.assert_allclose(scores, expected / np.abs(expected).mean(), atol=0.05)


@pytest.mark.parametrize("kind", LEARNERS)
def test_no_trial_sees_the_label_that_it_is_tested_on(kind):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=300)
    problem = problem_of(rng.normal(size=(300, 100)).astype(np.float32), hide(y, 100))
    names = Names(rng.normal(size=(2, 100)).astype(np.float32), 1.0)
    problem = dataclasses.replace(problem, names=names, text_start=50)
    trial = kind.trial(problem, trial_folds(problem.labels, problem.labeled, 0))
    assert np.mean(trial.held.argmax(1) == y[:100]) < 0.65
    assert trial.pool.shape == (200, 2)


@pytest.mark.parametrize("kind", [Linear, Mixture, ClassMeans, Trees])
def test_a_class_without_a_label_breaks_no_learner(kind):
    x, y = blobs()
    problem = dataclasses.replace(problem_of(x, few_each(y, 3)), num_classes=4)
    logits = kind.fit(problem).logits(x)
    assert np.isfinite(logits).all()
    assert (logits[:, :3].argmax(1) == y).all()


def test_label_shares_keep_a_clear_skew_and_even_out_chance():
    assert label_shares(np.repeat([0, 1], [45, 5]), 2)[1] == pytest.approx(0.11, abs=0.02)
    assert np.ptp(label_shares(np.repeat(range(6), [3, 7, 5, 4, 6, 5]), 6)) < 0.5 * 4 / 30


@pytest.mark.parametrize("share", [0.03, 0.5, 0.8])
def test_the_pools_shares_are_found_from_even_labels(share):
    rng, labels = np.random.default_rng(0), np.arange(40) % 2

    def logits(y):
        return np.outer(rng.normal(3 * y - 1.5), [0, 3])  # The true ratio of likelihoods.

    found = pool_shares(labels, logits(labels), logits(rng.random(3000) < share))
    assert found[1] == pytest.approx(share, abs=0.04)
