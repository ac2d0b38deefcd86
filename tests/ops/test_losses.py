import jax
import jax.numpy as jnp
import numpy as np
import pytest
import references
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import log_loss

import gsjax

pytestmark = pytest.mark.usefixtures("strict")
seeds = st.integers(0, 10_000)


def batch(seed, n=10):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, 3)).astype(np.float32), rng.integers(-1, 3, n), rng.random(n) < 0.5


@given(seeds)
def test_masks_and_loss_match_enumeration(seed):
    x, labels, anchors = batch(seed)
    valid = np.array(references.triplets(labels, anchors)).reshape(-1, 3)
    terms = references.triplet_terms(x, labels, anchors, 0.5)
    np.testing.assert_array_equal(np.argwhere(gsjax.triplet_mask(labels, anchors)), valid)
    hard = gsjax.hard_triplet_mask(x, labels, anchors)
    np.testing.assert_array_equal(np.argwhere(hard), valid[terms > 0.5])
    semi_hard = gsjax.semi_hard_triplet_mask(x, labels, anchors)
    np.testing.assert_array_equal(np.argwhere(semi_hard), valid[(terms > 0) & (terms <= 0.5)])
    expected = terms[terms > 0].mean() if (terms > 0).any() else 0
    assert gsjax.triplet_loss(x, labels, anchors) == pytest.approx(expected, rel=1e-4)


@given(seeds)
def test_triplet_gradient_matches_the_cubic_form(seed):
    x, labels, anchors = batch(seed)

    def cubic(x):
        d = jnp.sum((x[:, None] - x[None]) ** 2, 2)
        terms = jax.nn.relu(d[:, :, None] - d[:, None] + 0.5) * gsjax.triplet_mask(labels, anchors)
        return terms.sum() / jnp.maximum((terms > 0).sum(), 1)

    ours = jax.grad(gsjax.triplet_loss)(x, labels, anchors)
    np.testing.assert_allclose(ours, jax.grad(cubic)(x), atol=1e-5)


@pytest.mark.parametrize("labels", [[0, 0, 1, 1], [0, 0, 0, 0], [-1, -1, -1, -1]])
def test_no_active_triplet_gives_zero(labels):
    x = jnp.array([[0.0], [0.0], [9.0], [9.0]])
    loss, gradient = jax.value_and_grad(gsjax.triplet_loss)(x, jnp.array(labels), jnp.ones(4, bool))
    assert loss == 0
    np.testing.assert_array_equal(gradient, 0)


def test_triplet_loss_maps_and_needs_no_cubic_memory():
    batches = [np.stack(parts) for parts in zip(batch(1), batch(2), strict=True)]
    assert jax.vmap(gsjax.triplet_loss)(*batches)[1] == pytest.approx(
        float(gsjax.triplet_loss(*batch(2)))
    )
    compiled = jax.jit(jax.grad(gsjax.triplet_loss)).lower(*batch(0, 4096)).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 2e9


@given(seeds)
def test_binary_transduction_is_the_slides_formula(seed):
    own, other, w = np.random.default_rng(seed).normal(size=(3, 8, 1))
    assert gsjax.transduction_loss(own) == pytest.approx(
        np.maximum(1 - abs(own), 0).mean(), abs=1e-6
    )
    expected = abs(w) * np.maximum(1 - np.sign(own + other) * own, 0)
    ours = gsjax.transduction_loss(own, np.stack([own, other], 1), weights=abs(w[:, 0]))
    assert ours == pytest.approx(expected.mean(), abs=1e-5)


@given(seeds)
def test_any_predictions_can_vote(seed):
    voters = np.random.default_rng(seed).normal(size=(12, 4, 3))
    scores, targets = voters[:, 0], voters.sum(1).argmax(1)
    signs = 2 * np.eye(3)[targets] - 1
    hinge = np.maximum(1 - signs * scores, 0).sum(1).mean()
    assert gsjax.transduction_loss(scores, voters) == pytest.approx(hinge, rel=1e-5)
    entropy = log_loss(
        targets, np.exp(scores) / np.exp(scores).sum(1, keepdims=True), labels=range(3)
    )
    assert gsjax.transduction_loss(scores, voters, loss=gsjax.cross_entropy) == pytest.approx(
        entropy, rel=1e-5
    )


def test_centre_losses_and_graph_penalty_by_hand():
    x, labels, centres = (
        jnp.array([[1.0, 0], [5, 5]]),
        jnp.array([0, -1]),
        jnp.array([[0.0, 0], [1, 3]]),
    )
    np.testing.assert_allclose(gsjax.center_loss(x, labels, centres), [0.5, 0])
    np.testing.assert_allclose(
        gsjax.contrastive_center_loss(x, labels, centres), [0.05, 0], atol=1e-6
    )
    assert gsjax.graph_penalty(x, centres[:, None], weights=jnp.array([2.0, 1])) == (2 + 20) / 2


@given(seeds, st.sampled_from([1, 7, 42]), st.booleans())
def test_ignore_balance_is_the_online_rule_at_any_batch_size(seed, size, accepted_only):
    rule = jax.jit(gsjax.ignore_balance, static_argnames="accepted_only")
    labels = np.random.default_rng(seed).choice(3, 42, p=[0.6, 0.3, 0.1])
    prior, recent, accepted = np.array([0.4375, 0.3125, 0.25]), jnp.full(9, -1), []
    for part in labels.reshape(-1, size):
        accept, recent = rule(part, recent, prior, accepted_only=accepted_only)
        accepted += accept.tolist()
    assert accepted == references.ignore_balance(labels, 9, prior, accepted_only)


def test_gradient_balance_draws_the_mean_output_to_the_prior():
    prior, bias = jnp.array([0.8, 0.2]), jnp.zeros((1, 2))
    scores = jnp.array(np.random.default_rng(0).normal(size=(16, 2)))
    gradient = jax.jit(
        jax.grad(lambda b: gsjax.gradient_balance(scores + b, jnp.zeros(2), prior)[0])
    )
    for _ in range(30):
        bias -= 0.25 * gradient(bias)
    np.testing.assert_allclose((scores + bias).mean(0), [0.6, -0.6], atol=1e-4)


def test_soft_balance_moves_doubtful_rows_and_leaves_clear_ones():
    p = jnp.array([[0.999, 0.001]] * 8 + [[0.6, 0.4]] * 2)
    prior = shares = jnp.full(2, 0.5)
    for _ in range(100):
        tilted, shares = jax.jit(gsjax.soft_balance)(p, shares, prior)
    assert tilted.argmax(1).tolist() == [0] * 8 + [1] * 2
    np.testing.assert_allclose(gsjax.soft_balance(p, shares, prior, strength=0)[0], p, atol=1e-6)
