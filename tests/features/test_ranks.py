import numpy as np
from helpers import as_dataset, preparation_of
from scipy import stats

from gsjax import config


def test_skewed_columns_are_evened_out_and_keep_their_order():
    rng = np.random.default_rng(0)
    x = np.c_[rng.lognormal(size=900), rng.normal(size=900), rng.random(900) < 0.1]
    dataset = as_dataset(x, np.arange(900) % 2)
    plain, evened = (
        preparation_of(dataset, config.resolve({"data.scaling": "columns", "data.ranks": ranks}))
        for ranks in (False, True)
    )
    plain, evened = (preparation.prepared.problem.items.values for preparation in (plain, evened))
    assert stats.skew(evened[:, 0]) < 0.6 * stats.skew(plain[:, 0])
    assert stats.spearmanr(evened[:, 0], x[:, 0]).statistic > 0.9999
    assert stats.pearsonr(evened[:, 1:], plain[:, 1:]).statistic.min() > 0.99999
