import numpy as np
import pytest
from helpers import as_dataset, blobs
from hypothesis import given
from hypothesis import strategies as st

from gsjax import UserError, settings
from gsjax.data.splits import make_split

DATA = as_dataset(*blobs(600))


@given(st.integers(0, 10_000), st.integers(1, 20), st.integers(0, 100))
def test_splits_are_balanced_seeded_and_disjoint(seed, each, validation):
    data = settings.Data(num_labeled=3 * each, num_validation=validation)
    split = make_split(DATA, data, seed)
    assert np.bincount(split.labels).tolist() == [each] * 3
    assert len(split.validation) == validation
    assert sorted([*split.labeled, *split.unlabeled, *split.validation]) == list(range(600))
    np.testing.assert_array_equal(split.labels, DATA.y[split.labeled])
    np.testing.assert_array_equal(
        split.labeled, make_split(DATA, settings.Data(num_labeled=3 * each), seed).labeled
    )
    assert set(split.labeled) != set(make_split(DATA, data, seed + 1).labeled)


def test_noise_imbalance_and_own_indices():
    split = make_split(DATA, settings.Data(num_labeled=30, label_noise=0.1, imbalance=10), 0)
    assert np.sum(split.labels != DATA.y[split.labeled]) == 3
    counts = np.bincount(DATA.y[split.unlabeled])
    assert counts[0] == 190
    assert 10 < counts[2] < 30
    assert make_split(DATA, settings.Data(labeled_indices=(7, 3)), 0).labeled.tolist() == [3, 7]
    with pytest.raises(UserError, match="row 600"):
        make_split(DATA, settings.Data(labeled_indices=(1, 600)), 0)
