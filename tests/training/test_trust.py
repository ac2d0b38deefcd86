import numpy as np
import pytest
from helpers import auto, blobs, hide
from scipy.special import expit
from scipy.stats import binomtest

from gsjax.learners import picking
from gsjax.learners.coverage import drawn_rows, lottery
from gsjax.training import trust


@pytest.mark.parametrize(("errors", "tests"), [(0, 12), (7, 30), (400, 400)])
def test_wilsons_interval_is_scipys(errors, tests):
    expected = binomtest(errors, tests).proportion_ci(0.9, "wilson")
    np.testing.assert_allclose(trust.wilson(errors, tests)[1:], expected, atol=1e-4)


def test_promises_hold_for_a_model_that_is_too_sure():
    kept, shares = [], []
    for rng in map(np.random.default_rng, range(60)):
        margins = np.abs(rng.normal(0, 8, 1150))
        wrong, logits = rng.random(1150) < expit(-margins / 2), np.c_[margins, 0 * margins]
        confidence = expit(margins[150:])
        pairs = trust.promises(wrong[:150], logits[:150], logits[150:], confidence)
        accepted = confidence >= min((c for c, precision in pairs if precision >= 0.95), default=2)
        kept.append(wrong[150:][accepted].sum() <= 0.05 * accepted.sum())
        shares.append(accepted.mean())
    assert np.mean(kept) >= 0.9
    assert np.mean(shares) > 0.3


def test_random_labels_are_found_among_picked_ones_by_their_ids():
    ids, rng = np.arange(2000), np.random.default_rng(0)
    picked, drawn = rng.choice(2000, 100, replace=False), lottery(ids)[:50]
    assert not len(drawn_rows(ids, picked))
    found = drawn_rows(ids, np.union1d(picked, np.delete(drawn, [3, 20])))
    assert set(found) >= set(drawn) - set(drawn[[3, 20]])
    assert len(found) <= 52


def test_each_pick_lowers_the_variance_most():
    points = np.random.default_rng(0).normal(size=(40, 2)).astype(np.float32)

    def variance(known):
        cross = picking.kernel(points[known], points[3:]).astype(float)
        own = picking.kernel(points[known], points[known]) + 0.1 * np.eye(len(known))
        return -np.sum(cross * np.linalg.solve(own, cross))

    known = [0, 1, 2]
    for _ in range(6):
        known.append(min(set(range(40)) - set(known), key=lambda row: variance([*known, row])))
    assert (picking._design(points[3:], points[:3], 6) + 3).tolist() == known[3:]


def test_picked_labels_are_noticed_and_their_interval_covers_the_truth():
    x, y = blobs(1200, d=8, classes=2, spread=2.0)
    model, given = auto(overrides={"blend.learners": ("linear",)}), hide(y, 40)
    assert model.fit(x, given).holdout_["random_labels"] == 40
    for _ in range(3):
        picks = model.suggest(x, given, 30)
        given[picks] = y[picks]
        model.fit(x, given)
    error = 100 * np.mean((model.transduction_ != y)[given < 0])
    low, high = model.holdout_["error_interval"]
    assert model.holdout_["random_labels"] == 0
    assert low < error < high
    assert not model.accept(x, 0.6).any()
    assert model.class_shares_.min() > 0.35

    given = np.where(np.isin(np.arange(1200), auto().suggest(x, count=40)), y, -1)
    assert model.fit(x, given).holdout_["random_labels"] == 0
