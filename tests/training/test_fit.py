"""One fit stands behind the command and the estimator."""

import pickle

import flax.linen as nn
import numpy as np
import pandas as pd
import pytest
from helpers import blobs, few_each, hide, quick, rows

from gsjax import SemiSupervisedClassifier, UserError, report
from gsjax.methods import Method, supervised

X, Y = blobs(300, spread=1.3)


@pytest.mark.parametrize("variant", ["auto", "mantcnn"])
def test_the_command_and_the_estimator_predict_the_same(train, variant):
    frame = pd.DataFrame(X.astype(float).round(2)).add_prefix("x")
    frame["size"] = np.where(X[:, 0] + X[:, 1] > 0, "large", "small")
    labels = np.where(np.arange(300) < 24, np.array(list("abc"))[Y], "")
    frame.assign(label=labels).to_csv("t.csv", index=False)
    folder = train(f"custom.py:{variant}", data__path="t.csv", seed=7)
    made = rows(folder / "predictions.csv")
    model = SemiSupervisedClassifier(variant, random_state=7).fit(frame, labels)
    assert [row["label"] for row in made] == model.transduction_[24:].tolist()
    confidence = [float(row["confidence"]) for row in made]
    np.testing.assert_allclose(confidence, model.predict_proba(frame[24:]).max(1), atol=1e-4)


def test_the_estimator_starts_from_a_runs_weights(train):
    np.savez("d.npz", x_train=X, y_train=hide(Y, 24))
    folder = train("custom.py:mantcnn", data__path="d.npz", train__steps=100, holdout__folds=0)
    model = quick(**{"train.init_from": str(folder), "optimizer.learning_rate": 1e-12})
    made = [int(row["label"]) for row in rows(folder / "predictions.csv")]
    assert model.fit(X, hide(Y, 24)).transduction_[24:].tolist() == made


class Tiny(nn.Module):
    @nn.compact
    def __call__(self, x, train, mask):
        features = nn.Dense(5)(x)
        return features, nn.Dense(3)(features)


def test_the_estimator_takes_a_module_and_a_method():
    def contrary(state, views, axis_name):
        return supervised().loss(state, views._replace(labels=(views.labels + 1) % 3), axis_name)

    x, y = blobs()
    model = quick().set_params(model=Tiny(), method=Method(supervised().init, contrary))
    model = pickle.loads(pickle.dumps(model.fit(x, hide(y, 12))))
    assert model.transform(x).shape == (120, 5)
    assert model.score(x, (y + 1) % 3) == 1
    with pytest.raises(UserError, match="does not hold your method"):
        model.fit(x, y)


def test_calibration_brings_confidence_down_to_the_accuracy():
    x, y = blobs(600, spread=2)
    model = SemiSupervisedClassifier("mantcnn", random_state=0).fit(x, hide(y, 90))
    accuracy = model.score(x[90:], y[90:])
    assert accuracy < 0.75
    assert model.predict_proba(x[90:]).max(1).mean() == pytest.approx(accuracy, abs=0.1)


def test_one_label_a_class_overstates_nothing_and_gets_advice_that_helps(train):
    np.savez("d.npz", x_train=X, y_train=few_each(Y, 1))
    folder = train("custom.py", data__path="d.npz")
    models = [SemiSupervisedClassifier(random_state=0).fit(X, few_each(Y, 1, s)) for s in range(6)]
    gaps = [model.predict_proba(X).max(1).mean() - model.score(X, Y) for model in models]
    assert np.mean(gaps) < 0.1
    report.main(["--workdir=run"])
    assert "Label a second item of each class" in (folder / "report.html").read_text("utf-8")
