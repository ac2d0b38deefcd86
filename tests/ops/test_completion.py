import jax
import jax.numpy as jnp
import numpy as np
import pytest
import references
from helpers import blobs, hide
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_digits
from sklearn.neural_network import MLPClassifier

import gsjax
from gsjax.ops.logistic import solve_logistic

pytestmark = pytest.mark.usefixtures("strict")


@pytest.fixture(scope="module")
def trained():
    """A trained network's tightly clustered features, with 40 labels of 100."""
    x, y = load_digits(return_X_y=True)
    net = MLPClassifier((32, 24), max_iter=300, tol=1e-2, random_state=0).fit(x / 16, y)
    h = x[:100] / 16
    for w, b in zip(net.coefs_[:2], net.intercepts_, strict=False):
        h = np.maximum(h @ w + b, 0)
    return h, hide(y[:100], 40)


CASES = {
    "as trained": lambda x, y: (x, y),
    "normalised": lambda x, y: (x / np.linalg.norm(x, axis=1, keepdims=True), y),
    "large": lambda x, y: (x * 1e3, y),
    "small": lambda x, y: (x * 1e-3, y),
    "dead columns": lambda x, y: (x * (np.arange(24) % 3 > 0), y),
    "duplicate columns": lambda x, y: (np.hstack([x[:, :12], x[:, :12]]), y),
    "wider than tall": lambda x, y: (x[25:45], y[25:45]),
    "a class without labels": lambda x, y: (x, np.where(y == 3, -1, y)),
    "collapsed": lambda x, y: (x[np.arange(100) % 10] + 1e-3 * x, hide(np.arange(100) % 10, 40)),
}


@pytest.mark.parametrize("solver", ["gram", "svd"])
@pytest.mark.parametrize("case", CASES)
def test_completion_reaches_the_float64_optimum(trained, case, solver):
    x, labels = CASES[case](*trained)
    expected = references.complete(x, labels, 10)[labels < 0]
    result = gsjax.complete_labels(x, labels, 10, solver=solver)
    # Beside features this large, the labels' gradient is below a float32 SVD's rounding.
    is_rounded = (case, solver) == ("large", "svd")
    assert result.converged or is_rounded
    gap = np.linalg.norm(result.scores[labels < 0] - expected) / np.linalg.norm(expected)
    assert gap <= (0.03 if is_rounded else 0.01)
    np.testing.assert_array_equal(result.labels[labels >= 0], labels[labels >= 0])


@pytest.mark.parametrize("solver", ["gram", "svd", "logistic"])
@pytest.mark.parametrize(("scale", "kept"), [(0, 10), (1, 30), (1, 0), (0, 0)])
def test_degenerate_problems_stay_finite(solver, scale, kept):
    x, y = blobs(30)
    result = gsjax.complete_labels(x * scale, hide(y, kept), 3, solver=solver)
    assert np.isfinite(result.scores).all()
    np.testing.assert_array_equal(result.labels[:kept], y[:kept])


@given(st.integers(0, 10_000))
def test_completion_ignores_row_order_and_padding(seed):
    x, y = blobs(40, seed=seed)
    labels, order = hide(y, 12), np.random.default_rng(seed).permutation(48)
    padded_x, padded_y = np.vstack([x, np.full((8, 6), np.nan)]), np.append(labels, [0] * 8)
    shuffled = gsjax.complete_labels(padded_x[order], padded_y[order], 3, mask=order < 40)
    plain = gsjax.complete_labels(x, labels, 3)
    np.testing.assert_allclose(
        np.array(shuffled.scores)[np.argsort(order)][:40], plain.scores, atol=2e-2
    )


def test_completion_under_vmap_and_grad():
    x = jnp.stack([blobs(30, seed=seed)[0] for seed in range(3)])
    labels = hide(np.arange(30) % 3, 9)
    mapped = jax.vmap(lambda x: gsjax.complete_labels(x, labels, 3).scores)(x)
    np.testing.assert_allclose(mapped[2], gsjax.complete_labels(x[2], labels, 3).scores, atol=1e-3)
    assert not jax.grad(lambda x: gsjax.complete_labels(x, labels, 3).scores.sum())(x[0]).any()


def test_gram_solver_refuses_a_shrinkage_that_it_cannot_resolve():
    with pytest.raises(ValueError, match="svd"):
        gsjax.complete_labels(np.ones((4, 2)), np.zeros(4, int), 2, relative_shrinkage=1e-4)


def low_rank(shape, seed):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(shape[0], 3)) @ rng.normal(size=(3, shape[1]))
    return matrix + 0.05 * rng.normal(size=shape), rng.random(shape) < 0.6


@pytest.mark.parametrize("shape", [(40, 15), (15, 40)])
@pytest.mark.parametrize("share", [None, 0.2, 1e-3])
def test_soft_impute_matches_the_textbook(shape, share):
    matrix, observed = low_rank(shape, 0)
    shrinkage = share and share * np.linalg.norm(matrix * observed, 2)
    expected = references.soft_impute(matrix, observed, shrinkage)
    result = gsjax.soft_impute(np.where(observed, matrix, np.nan), observed, shrinkage)
    assert result.converged
    assert np.linalg.norm(result.matrix - expected) < 5e-3 * np.linalg.norm(expected[~observed])
    np.testing.assert_array_equal(result.matrix[observed], matrix[observed].astype(np.float32))


def test_soft_impute_under_vmap_and_out_of_iterations():
    matrices, observed = map(np.stack, zip(*(low_rank((20, 10), s) for s in range(4)), strict=True))
    alone = gsjax.soft_impute(matrices[1], observed[1])
    np.testing.assert_allclose(
        jax.vmap(gsjax.soft_impute)(matrices, observed).matrix[1], alone.matrix, atol=1e-2
    )
    short = gsjax.soft_impute(matrices[1], observed[1], max_iterations=2)
    assert (short.converged, short.iterations) == (False, 2)


@pytest.mark.parametrize(("weight", "mu"), [(1.0, 1e-2), (0.1, 1e-3), (1.0, 1e-5)])
def test_logistic_solver_matches_a_convex_solver(weight, mu):
    import cvxpy as cp

    x, y = blobs(12, 3, 2)
    signs = 2 * np.eye(2)[y[:6]] - 1
    z = cp.Variable((12, 5))
    objective = (
        mu * cp.normNuc(z)
        + cp.sum_squares(z[:, :3] - x) / 2 / x.size
        + weight * cp.sum(cp.logistic(-cp.multiply(signs, z[:6, 3:]))) / signs.size
    )
    best = cp.Problem(cp.Minimize(objective / mu)).solve(cp.CLARABEL) * mu
    expected = z.value[6:, 3:].copy()
    ours, converged = solve_logistic(
        jnp.array(x),
        jnp.array(hide(y, 6)),
        2,
        mask=jnp.ones(12, bool),
        label_weight=weight,
        final_mu=mu,
    )
    z.value = np.array(ours, float)
    assert converged or mu == 1e-5  # There the tolerance is at float32's rounding.
    assert objective.value == pytest.approx(best, rel=2e-3)
    np.testing.assert_allclose(ours[6:, 3:], expected, atol=0.05)


def test_cross_validation_matches_a_loop_over_folds():
    x, y = blobs(24, 4, 2, spread=1.0)
    y, candidates = np.sort(y), (1e-3, 1.0)
    best, errors = gsjax.select_label_weight(x, y, 2, candidates=candidates, folds=3)
    for weight, error in zip(candidates, errors, strict=True):
        wrong = 0
        for held in (np.arange(24) % 3 == fold for fold in range(3)):
            done = gsjax.complete_labels(
                x, np.where(held, -1, y), 2, solver="logistic", label_weight=weight
            )
            wrong += np.sum(done.labels != y)
        assert error == pytest.approx(wrong / 24)
    assert errors[np.isclose(candidates, best)] == errors.min()
