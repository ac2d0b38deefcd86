import numpy as np
import pandas as pd
import pytest
from helpers import as_dataset, blobs, few_each, preparation_of, quick
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import load_wine

from gsjax import SemiSupervisedClassifier, config
from gsjax.data.items import dense


@given(st.integers(0, 10_000))
def test_scaling_does_not_depend_on_units(seed):
    rng, (x, y) = np.random.default_rng(seed), blobs(50)
    other = (x + rng.normal(size=6) * 1e6) * 10.0 ** rng.integers(-6, 6, 6)
    settings = config.resolve({"data.scaling": "columns"})
    scaled = [preparation_of(as_dataset(z, y), settings).prepared.problem for z in (x, other)]
    np.testing.assert_allclose(*(problem.items.values for problem in scaled), atol=1e-4)


def test_a_measurement_beside_many_indicators_is_no_bag_of_words():
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    x = np.c_[rng.normal(1000 + 500 * y, 50), np.eye(600)[rng.integers(600, size=200)]]
    words = bag_of_words()[0]
    for values, step in ((x, "standardize"), (words, "row_length")):
        for form in (np.asarray, pd.DataFrame):
            model = SemiSupervisedClassifier().fit(form(values), few_each(y[: len(values)], 5))
            assert step in [step.name for step in model._classifier.steps]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_roots_come_before_the_rows_get_their_length(form):
    dataset = as_dataset(form(np.array([[9.0, -16, 0], [0, 0, 2]])), np.arange(2))
    settings = config.resolve({"data.scaling": "rows", "data.roots": True})
    prepared = preparation_of(dataset, settings).prepared
    scaled = dense(prepared.transforms[0](dataset.items).values)
    np.testing.assert_allclose(scaled, [[2.4, -3.2, 0], [0, 0, 4]], rtol=1e-5)


def bag_of_words():
    rng, y = np.random.default_rng(0), np.arange(120) % 2
    return rng.poisson(0.02 + 0.08 * (np.arange(600) % 2 == y[:, None])).astype(float), y


@pytest.mark.parametrize("load", [lambda: load_wine(return_X_y=True), bag_of_words])
def test_a_sparse_layout_changes_nothing(load):
    x, y = load()
    dense, packed = (quick().fit(z, few_each(y, 5)) for z in (x, sparse.csr_matrix(x)))
    np.testing.assert_allclose(dense.predict_proba(x), packed.predict_proba(x), atol=0.01)
    assert packed.score(sparse.csr_matrix(x), y) > 0.85
