import pickle
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, hide, quick
from scipy import sparse, stats
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from gsjax import SemiSupervisedClassifier
from gsjax.learners.evidence import assign_folds
from gsjax.training.holdout import HeldOut


@parametrize_with_checks(
    [SemiSupervisedClassifier(random_state=0)],
    expected_failed_checks=lambda _: {"check_classifiers_classes": "-1 means unlabelled"},
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_unlabelled_digits_help_and_confidence_is_near_the_accuracy():
    x, y = load_digits(return_X_y=True)
    model = SemiSupervisedClassifier(random_state=0).fit(x, hide(y, 60))
    accuracy = np.mean(model.transduction_[60:] == y[60:])
    assert (
        accuracy > LogisticRegression(max_iter=500).fit(x[:60], y[:60]).score(x[60:], y[60:]) + 0.03
    )
    assert model.predict_proba(x[60:]).max(1).mean() == pytest.approx(accuracy, abs=0.12)


def test_data_frames_string_classes_and_pickles():
    x, y = blobs(d=2)
    names = np.array(["ant", "bee", "cow"], object)[y]
    frame = pd.DataFrame(x, columns=["a", "b"]).assign(kind=np.array(list("xyz"))[y], id=range(120))
    frame.loc[20, "a"] = np.nan
    labels = pd.Series(np.where(np.arange(120) < 9, names, None))
    model = pickle.loads(pickle.dumps(quick().fit(frame, labels)))
    assert model.transduction_.tolist() == model.predict(frame).tolist() == names.tolist()
    assert model.score(frame, labels) == 1
    assert len(model.set_output(transform="pandas").transform(frame)) == 120


@pytest.mark.parametrize(
    ("form", "overrides"),
    [(sparse.csr_array, {}), (lambda x: x.reshape(-1, 8, 8), {"model.width": 4})],
)
def test_sparse_rows_and_images(form, overrides):
    x, y = blobs(d=64)
    model = quick(**overrides).fit(form(x), hide(y, 9))
    assert model.score(form(x), y) > 0.9


def test_pipeline_with_the_users_own_graph():
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    x = rng.normal(size=(60, 40))  # Noise: only the graph tells the classes apart.
    graph = sparse.csr_matrix(y[:, None] == y)
    pipeline = make_pipeline(StandardScaler(), quick())
    pipeline.fit(x, hide(y, 6), semisupervisedclassifier__graph=graph)
    assert pipeline.score(x, y) > 0.85


def test_folds_never_take_a_classs_only_label():
    folds = assign_folds(np.array([0, 0, 0, 1, 2, 2]), np.arange(6), 3, 0)
    assert (sorted(folds[:3]), folds[3]) == ([0, 1, 2], -1)
    assert folds[4] != folds[5]


def test_interval_is_near_the_paired_t_interval():
    ours, theirs = np.random.default_rng(0).random((2, 400)) < [[0.1], [0.25]]
    held = HeldOut(np.arange(400), np.zeros(400, int), np.eye(2)[ours * 1], theirs * 1)
    expected = stats.ttest_rel(100.0 * theirs, 100.0 * ours).confidence_interval()
    assert held.summary()["gain_interval"] == pytest.approx(list(expected), abs=0.2)


@pytest.mark.parametrize("name", ["own_loop.py", "own_module.py"])
def test_examples_learn(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert runpy.run_path(str(Path(__file__).parents[1] / "examples" / name))["error"] < 20


def test_importing_gsjax_stays_light():
    heavy = {"sklearn", "orbax", "matplotlib", "tensorflow_datasets", "flax", "pandas"}
    code = f"import sys, gsjax; assert not sys.modules.keys() & {heavy}"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
