"""An edited part of the user's own is never answered with another's run."""

import runpy
from pathlib import Path

import flax.linen as nn
import numpy as np
import pytest
from helpers import as_dataset, assert_same_weights, blobs, weights
from scipy import sparse

from gsjax import config, recipes
from gsjax.data.named import load_named
from gsjax.methods import Method, supervised
from gsjax.training import identity
from gsjax.training.run import run

DATA = as_dataset(*blobs())
ASKED = {"recipe": "tables", "variant": "mantnn", "data.num_labeled": 9, "train.steps": 20}


def shrinking(weight):
    def loss(state, views, axis_name):
        value, rest = supervised().loss(state, views, axis_name)
        return value + weight * (views.unlabeled.logits**2).mean(), rest

    return Method(supervised().init, loss)


def module(scale):
    class Scaled(nn.Module):
        @nn.compact
        def __call__(self, x, train, mask):
            return x, nn.Dense(3)(scale * x)

    return Scaled()


def graph(seed):
    return sparse.random(120, 120, 0.05, random_state=seed)


@pytest.mark.parametrize(
    ("part", "make"), [("method", shrinking), ("model", module), ("graph", graph)]
)
def test_an_edited_part_is_another_run(tmp_path, monkeypatch, part, make):
    monkeypatch.chdir(tmp_path)
    for value in (1, 1, 300):
        run(DATA, config.resolve(ASKED), "mine", **{part: make(value)})
    assert [path.name for path in Path("mine/previous").iterdir()] == ["1"]
    with pytest.raises(AssertionError):
        assert_same_weights(Path("mine"), Path("mine/previous/1"))
    run(DATA, config.resolve(ASKED), **{part: make(1)})
    run(DATA, config.resolve(ASKED))
    assert len(list(Path("runs").iterdir())) == 2


def test_a_changed_default_neither_renames_nor_retrains_a_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = run(DATA, config.resolve(ASKED))
    monkeypatch.setitem(recipes._KINDS["tables"], "optimizer.learning_rate", 0.5)
    assert run(DATA, config.resolve(ASKED)) == before
    (folder,) = Path("runs").iterdir()
    settings = config.resolve(ASKED)
    asked = identity.Identity(settings, ASKED, identity.fingerprint(DATA, settings), "")
    assert folder.name == asked.folder_name()


def test_the_example_methods_own_loss_counts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/own_method.py"))
    assert example["error"] < 20
    run(load_named("digits"), example["settings"], "0", method=example["mean_teacher"](0))
    ours, without = weights(Path("runs/own_method")), weights(Path("0"))
    assert max(np.abs(ours[name] - without[name]).max() for name in ours) > 0.01
