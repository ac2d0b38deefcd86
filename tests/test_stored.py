"""What released versions stored still opens. See stored/make_format1.py for what is in it."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_weights, snapshot

from gsjax import config, main, predict, report
from gsjax.training import format1


@pytest.fixture
def stored(tmp_path, monkeypatch):
    folder = shutil.copytree(Path(__file__).parent / "stored/format1", tmp_path / "stored")
    for path in folder.glob("backbone_run/*.json"):
        path.write_text(path.read_text().replace("ENCODER", (folder / "encoder").as_posix()))
    (folder / "default_folders").rename(folder / "runs")
    monkeypatch.chdir(folder)
    return folder


def command(name):
    return json.loads(Path("commands.json").read_text())[name]


def assert_same_predictions(path, expected):
    made, expected = (pd.read_csv(p, dtype={"id": str, "label": str}) for p in (path, expected))
    pd.testing.assert_frame_equal(made, expected, atol=2e-3)


@pytest.mark.parametrize(
    ("name", "source"), [("table", "table.csv"), ("image", "images"), ("backbone", "images")]
)
def test_a_finished_run_predicts_as_it_did_and_reports(stored, name, source):
    predict.main([f"--workdir={name}_run", f"--input={source}", "--output=now.csv"])
    assert_same_predictions("now.csv", f"{name}_labels.csv")
    report.main([f"--workdir={name}_run"])
    page = (stored / f"{name}_run/report.html").read_text("utf-8")
    assert ("Where the model looks" in page) == (source == "images")


@pytest.mark.parametrize("name", ["table_run", "image_run", "backbone_run"])
def test_the_same_command_leaves_a_finished_run_alone(stored, capsys, name):
    before = snapshot(stored / name)
    main.main([*command(name), f"--workdir={name}"])
    assert "already finished" in capsys.readouterr().err
    (stored / name / ".lock").unlink(missing_ok=True)
    assert snapshot(stored / name) == before


def test_a_run_of_the_earlier_default_is_not_taken_for_a_named_variant(stored, refusal):
    flags = [flag.replace("custom.py", "custom.py:auto") for flag in command("table_run")]
    assert "variant was 'mantcnn'" in refusal(main.main, [*flags, "--workdir=table_run"])


def test_an_unfinished_run_is_found_and_ends_as_an_unbroken_one_did(stored, capsys):
    main.main(command("unfinished"))
    assert "checkpoint of step 20" in capsys.readouterr().err
    (folder,) = (stored / "runs").iterdir()
    assert_same_weights(folder, stored / "table_run", 1e-3)
    assert_same_predictions(folder / "predictions.csv", "table_run/predictions.csv")
    predict.main([f"--workdir={folder}", "--input=table.csv", "--output=now.csv"])
    assert_same_predictions("now.csv", "table_labels.csv")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", ["frame", "array"])
def test_a_pickled_estimator_predicts_as_it_did_and_pickles_again(stored, name):
    x = pd.read_csv("table.csv", dtype={"id": str}).drop(columns="label")
    if name == "array":
        x = x[["height", "zip"]].to_numpy(float)
    expected = np.load("estimators.npz")
    model = pickle.loads((stored / f"{name}_estimator.pickle").read_bytes())
    for opened in (model, pickle.loads(pickle.dumps(model))):
        probabilities = opened.predict_proba(x)
        np.testing.assert_allclose(probabilities, expected[f"{name}_probabilities"], atol=1e-4)
        np.testing.assert_allclose(opened.transform(x), expected[f"{name}_features"], atol=1e-4)
        assert opened.score(x, opened.classes_[probabilities.argmax(1)]) == 1
        assert opened.get_params()["steps"] == opened.settings_.train.steps == 40


def test_a_run_from_python_is_not_refused_because_its_recipe_has_changed(stored):
    """It stored no request, so the values of that day's recipe must not pass for the user's."""
    about = json.loads((stored / "image_run/run.json").read_text()) | {"request": None}
    about["config"]["train"] |= {"steps": 8000, "labeled_batch": 32, "unlabeled_batch": 96}
    about["config"]["model"]["width"] = 48
    about["config"]["optimizer"]["weight_decay"] = 0.3
    asked = config.resolve({"recipe": "digits", "variant": "mantcnn"})
    request = format1.run_record(about, stored / "image_run", asked)["request"]
    assert request["optimizer.weight_decay"] == 0.3
    retuned = {"train.steps", "train.labeled_batch", "model.width", "optimizer.name", "graph.scout"}
    assert not retuned & request.keys()
