"""What carries no information changes no result."""

import numpy as np
import pandas as pd
import pytest
from helpers import auto, few_each
from sklearn import datasets


@pytest.mark.parametrize("name", ["wine", "iris", "breast_cancer"])
def test_a_column_of_coin_flips_changes_nothing(name):
    x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    coins = np.random.default_rng(1).integers(2, size=len(y))
    clean, noisy = (auto().fit(z, few_each(y, 5)) for z in (x, np.c_[x, coins]))
    assert np.mean(clean.transduction_ == noisy.transduction_) > 0.98


@pytest.mark.parametrize("seed", range(3))
def test_a_random_category_beside_a_deciding_number_changes_nothing(seed):
    rng, y = np.random.default_rng(seed), np.arange(400) % 2
    frame = pd.DataFrame({"x": rng.normal(10 * y), "month": rng.choice(list("abcdefghijkl"), 400)})
    assert (auto().fit(frame, few_each(y, 10, seed)).transduction_ == y).all()


def test_a_lone_column_that_decides_the_class_stays():
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    related = rng.normal(size=(400, 1)) + 0.3 * rng.normal(size=(400, 4))
    model = auto().fit(np.c_[related, y], few_each(y, 5))
    assert not model.description_
    assert np.mean(model.transduction_ == y) > 0.95


def test_a_column_in_other_units_counts_once():
    x, y = datasets.load_wine(return_X_y=True)
    clean, doubled = (auto().fit(z, few_each(y, 5)) for z in (x, np.c_[x, 1.8 * x[:, :2] + 32]))
    assert doubled.description_[-1] == "Left out, as the same as another column: '13', '14'."
    np.testing.assert_array_equal(clean.transduction_, doubled.transduction_)
