import numpy as np
from helpers import blobs, hide, quick
from sklearn.model_selection import GridSearchCV

import gsjax

X, Y = blobs()


def test_a_search_tunes_any_config_field_and_scores_only_labels():
    grid = {"optimizer__learning_rate": [1e-9, 1e-2]}
    search = GridSearchCV(quick(), grid, scoring="accuracy", cv=gsjax.LabeledKFold(2))
    search.fit(X, hide(Y, 18))
    assert search.best_score_ == 1 > search.cv_results_["mean_test_score"][0]
    assert search.best_estimator_.settings_.optimizer.learning_rate == 1e-2


def test_unlabelled_rows_always_train_and_copies_share_a_fold():
    x = np.r_[X[:18], X]
    folds = list(gsjax.LabeledKFold(3).split(x, np.r_[Y[:18], hide(Y, 18)]))
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(36))
    for train, test in folds:
        assert set(range(36, 138)) <= set(train)
        assert set(test[test < 18]) == set(test[test >= 18] - 18)


def test_held_out_predictions_are_for_the_labelled_rows():
    rows, predicted = gsjax.held_out_predict(quick(), X, hide(Y, 18))
    assert (rows.tolist(), predicted.tolist()) == (list(range(18)), Y[:18].tolist())
