import numpy as np
from helpers import few_each, quick
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import load_digits

from gsjax.data.copies import merge_copies, row_hashes
from gsjax.data.items import Items


@given(st.integers(0, 10_000))
def test_hashes_tell_rows_apart_as_numpy_does(seed):
    x = np.random.default_rng(seed).integers(-1, 2, (200, 4)).astype(float)
    hashes = row_hashes(Items("vectors", x))
    np.testing.assert_array_equal(hashes[:, None] == hashes, (x[:, None] == x).all(2))
    np.testing.assert_array_equal(row_hashes(Items("vectors", sparse.csr_matrix(x))), hashes)


def test_every_row_twelve_times_gives_the_clean_result():
    x, y = (part[:600] for part in load_digits(return_X_y=True))
    labels = few_each(y, 5)
    copied = quick().fit(np.tile(x, (12, 1)), np.r_[labels, np.full(11 * 600, -1)])
    np.testing.assert_array_equal(copied.predict_proba(x), quick().fit(x, labels).predict_proba(x))


def test_copies_of_labelled_rows_share_a_fold_and_count_once():
    rng, y = np.random.default_rng(0), np.arange(224) % 2
    x = rng.normal(size=(224, 5)) + 0.2 * y[:, None]
    rows = np.r_[np.tile(np.arange(24), 4), np.arange(24, 224)]
    held = quick(**{"holdout.folds": 3}).fit(x[rows], np.where(rows < 24, y[rows], -1)).holdout_
    assert held["labels"] == 24
    assert held["error"] > 20


def test_equal_rows_of_a_coarse_table_are_different_cases():
    x = np.random.default_rng(0).integers(2, size=(300, 3))
    merged = merge_copies(Items("vectors", x), np.arange(30), x[:30, 0], np.arange(30, 300))
    assert (len(merged.slots), len(merged.unlabeled)) == (30, 270)
