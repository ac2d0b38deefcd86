"""The variant auto weighs learners by evidence, and says what it did."""

import dataclasses
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_weights, auto, blobs, few_each, hide, results, rows
from sklearn.datasets import load_digits
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from gsjax import UserError, learners, predict, report
from gsjax.engine.checkpoints import Checkpoints
from gsjax.learners.base import Learner
from gsjax.training.classifier import load_classifier


def mixed_table(n=900):
    """Groups that have no bearing on the class, beside two numbers that decide it."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({f"group{i}": rng.choice(list("abcd"), n) for i in range(5)})
    frame["income"], frame["age"] = rng.lognormal(size=n), rng.uniform(20, 60, n)
    score = np.log(frame["income"]) + (frame["age"] - 40) / 20 + 0.3 * rng.normal(size=n)
    return frame, (score > 0.7).to_numpy(int)


def test_on_a_mixed_table_it_matches_the_labels_only_peers_without_a_network():
    frame, y = mixed_table()
    model, x = auto().fit(frame, hide(y, 60)), pd.get_dummies(frame)
    x = (x - x.mean()) / x.std()
    peers = (LogisticRegression(max_iter=999), ExtraTreesClassifier(random_state=0))
    best = max(peer.fit(x[:60], y[:60]).score(x[60:], y[60:]) for peer in peers)
    accuracy = model.score(frame[60:], y[60:])
    assert accuracy > best - 0.02
    assert "network" not in model.learners_
    assert model.predict_proba(frame[60:]).max(1).mean() == pytest.approx(accuracy, abs=0.07)


def test_a_named_variant_does_not_follow_a_graph_that_misleads():
    frame, y = mixed_table()
    fixed = {"holdout.folds": 0, "data.noise_columns": "keep"}
    ours, alone = (
        auto(variant=variant, overrides=fixed).fit(frame, hide(y, 60)).score(frame, y)
        for variant in ("mantnn", "supervised")
    )
    assert ours > alone


def test_on_digits_the_network_wins_and_the_run_says_so(train, capsys, monkeypatch):
    x, y = load_digits(return_X_y=True)
    np.savez("d.npz", x_train=x[:1400], y_train=few_each(y[:1400], 5, 1))
    folder = train("custom.py", data__path="d.npz")
    printed, result = capsys.readouterr().out, results(folder)
    assert f"the network ({result['learners']['network']:.0%})" in printed
    assert "Beside the labels alone" in printed
    assert result["learners"]["network"] > 0.25
    assert result["holdout"]["gain"] > 0
    assert np.mean(load_classifier(folder).outputs(x[1400:]).logits.argmax(1) == y[1400:]) > 0.88
    model = auto().fit(x[:1400], few_each(y[:1400], 5, 1))
    assert (model.learners_, model.holdout_) == (result["learners"], result["holdout"])

    save = Checkpoints.save

    def save_and_stop(self, state, seconds):
        save(self, state, seconds)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Checkpoints, "save", save_and_stop)
        train("custom.py", "cut", data__path="d.npz", train__checkpoint_seconds=0)
    resumed = train("custom.py", "cut", data__path="d.npz")
    assert "checkpoint of step 50" in capsys.readouterr().err
    assert_same_weights(folder, resumed, part="")


def test_a_run_without_a_network_predicts_reports_and_holds_only_arrays(train, refusal, tmp_path):
    frame, y = mixed_table()
    frame.assign(label=hide(y, 60)).to_csv("t.csv", index=False)
    folder = train("custom.py", data__path="t.csv", blend__learners="trees,linear,mixture")
    assert results(folder)["steps"] == 0
    assert sum(results(folder)["learners"].values()) == pytest.approx(1)
    assert json.loads((folder / "model.json").read_text())["classes"] == ["0", "1"]
    predict.main(["--workdir=run", "--input=t.csv", "--output=out.csv", "--features=f.npy"])
    assert rows(tmp_path / "out.csv")[60:] == rows(folder / "predictions.csv")
    assert len(np.load("f.npy")) == 900
    report.main(["--workdir=run"])
    page = (folder / "report.html").read_text("utf-8")
    assert ("The answer comes from" in page, "Training curves" in page) == (True, False)
    message = refusal(train, "custom.py", "next", data__path="t.csv", train__init_from="run")
    assert "trained no network" in message


def test_asking_for_steps_trains_the_network():
    frame, y = mixed_table()
    model = auto(steps=100).fit(frame, hide(y, 60))
    assert model.learners_["network"] > 0.15
    assert model.transform(frame).shape[1] == 64


@pytest.fixture
def rare():
    """Ten labels of each class, of which one is 3% of the pool."""
    rng = np.random.default_rng(0)
    y = np.r_[np.arange(20) % 2, rng.random(2000) < 0.03]
    x = rng.normal(size=(2020, 6)) + 1.2 * y[:, None]
    return x, y, hide(y, 20)


def test_a_rare_class_is_not_filled_up_to_the_labels_share(rare):
    x, y, given = rare
    model = auto().fit(x, given)
    assert model.class_shares_[1] < 0.12
    peer = LogisticRegression().fit(x[:20], y[:20]).predict(x)
    assert f1_score(y, model.predict(x)) > f1_score(y, peer) + 0.1


def test_class_weights_multiply_the_probabilities(rare):
    x, _, given = rare
    plain = auto().fit(x, given)
    for asked, factors in (({1: 5}, [1, 5]), ("balanced", 1 / plain.class_shares_)):
        expected = plain.predict_proba(x) * factors
        weighted = auto(class_weight=asked).fit(x, given).predict_proba(x)
        np.testing.assert_allclose(weighted, expected / expected.sum(1, keepdims=True), atol=1e-5)
    with pytest.raises(UserError, match="'7=2' is neither"):
        auto(class_weight={7: 2}).fit(x, given)


def test_given_shares_take_the_place_of_the_estimate(rare):
    x, _, given = rare
    model = auto(overrides={"prior.shares": (1, 3)}).fit(x, given)
    np.testing.assert_allclose(model.class_shares_, [0.25, 0.75])


@pytest.mark.parametrize(
    ("classes", "n", "labeled"), [(3, 120, 3), (3, 120, 120), (3, 120, 4), (200, 1000, 400)]
)
def test_one_label_a_class_no_unlabelled_row_and_hundreds_of_classes(classes, n, labeled):
    x, y = blobs(n, 16, classes)
    model = pickle.loads(pickle.dumps(auto().fit(x, hide(y, labeled))))
    assert model.score(*blobs(n, 16, classes, seed=1)) > 0.95


def test_a_large_pool_is_sampled_for_the_trials(monkeypatch):
    monkeypatch.setattr("gsjax.training.choosing._TRIAL_ROWS", 50)
    x, y = blobs(400)
    assert (auto().fit(x[::-1], hide(y, 12)[::-1]).transduction_ == y[::-1]).all()


@dataclasses.dataclass(frozen=True, eq=False)
class Parity(Learner):
    name = "parity"
    title = "parity"

    sign: float

    @classmethod
    def fit(cls, problem):
        return cls(1.0)

    def logits(self, x):
        return self.sign * np.eye(2)[np.round(x[:, 0]).astype(int) % 2]


def test_a_new_learner_needs_only_to_be_registered(monkeypatch):
    for module in ("choosing", "classifier"):
        monkeypatch.setattr(f"gsjax.training.{module}.LEARNERS", (*learners.LEARNERS, Parity))
    x = np.random.default_rng(0).integers(1000, size=(200, 2))
    model = auto(overrides={"data.scaling": "none", "data.noise_columns": "keep"})
    model = pickle.loads(pickle.dumps(model.fit(x, hide(x[:, 0] % 2, 40))))
    assert (model.learners_, model.score(x, x[:, 0] % 2)) == ({"parity": 1}, 1)
