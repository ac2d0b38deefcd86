"""No write replaces anything that gsjax did not write, or that has changed since."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_same_weights, blobs, hide, results, rows

from gsjax import predict

X, Y = blobs()


@pytest.fixture
def retrain(train):
    def call(labels=9):
        np.savez("d.npz", x_train=X, y_train=hide(Y, labels))
        return train("custom.py", data__path="d.npz", train__steps=100, holdout__folds=0)

    return call


@pytest.fixture
def label(retrain):
    retrain()
    np.save("new.npy", X)

    def call(*flags):
        predict.main(["--workdir=run", "--input=new.npy", "--output=out.csv", *flags])

    return call


def test_features_never_replace_the_users_array(label, refusal):
    np.save("x_train.npy", X)
    assert "gsjax did not write it" in refusal(label, "--features=x_train.npy")
    np.testing.assert_array_equal(np.load("x_train.npy"), X)


def test_own_outputs_are_replaced(label):
    label("--features=f.npy")
    np.save("new.npy", X[:5])
    label("--features=f.npy")
    assert len(rows(Path("out.csv"))) == len(np.load("f.npy")) == 5
    assert not list(Path().glob("*kept*"))


def test_corrected_and_read_only_predictions_stay(label, refusal):
    label()
    out = Path("out.csv")
    out.chmod(0o444)
    assert "read-only" in refusal(label)
    out.chmod(0o644)
    out.write_text(corrected := out.read_text().replace("\n3,0,", "\n3,2,"))
    assert "has changed since" in refusal(label)
    assert out.read_text() == corrected


def test_predictions_of_unknown_origin_are_kept(label):
    Path("out.csv").write_text(earlier := "id,label,confidence\n0,2,0.5\n")
    label()
    assert (Path("out.kept-1.csv").read_text(), len(rows(Path("out.csv")))) == (earlier, 120)


def test_links_and_pipes_are_written_through(label):
    Path("out.csv").symlink_to("elsewhere.csv")
    label()
    assert Path("out.csv").is_symlink()
    os.mkfifo("pipe")
    with ThreadPoolExecutor() as pool:
        pipe = os.open("pipe", os.O_RDWR)
        pool.submit(label, "--output=pipe").result(60)
        assert Path("pipe").is_fifo()
        assert os.read(pipe, 1 << 16) == Path("elsewhere.csv").read_bytes()
        os.close(pipe)


def test_a_name_never_belies_its_contents(label, refusal):
    assert "written as CSV" in refusal(label, "--output=out.xlsx")
    assert not Path("out.xlsx").exists()


def test_retraining_keeps_the_users_own_previous_folder(retrain):
    folder = retrain()
    (folder / "previous/1").mkdir(parents=True)
    (folder / "previous/1/results.json").write_text("mine")
    (folder / "previous/3").mkdir()
    for labels in (12, 15):
        retrain(labels)
    assert (folder / "previous/1/results.json").read_text() == "mine"
    assert [results(folder / f"previous/{n}")["labeled"] for n in (2, 4)] == [9, 12]


def test_a_truncated_model_is_rebuilt_and_corrections_stay(retrain):
    folder = retrain()
    whole = shutil.copytree(folder, folder.with_name("whole"))
    os.truncate(folder / "model.npz", 500)
    (folder / "predictions.csv").write_text("corrected")
    assert_same_weights(retrain(), whole)
    assert (folder / "predictions.csv").read_text() == "corrected"
