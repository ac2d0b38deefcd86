"""The config is resolved once, and what the user gave stays."""

import json

import numpy as np
import pytest
from helpers import QUICK, blobs, hide

from gsjax import config


def test_a_files_value_stays_though_it_equals_the_recipes(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from gsjax.config import base_config\n"
        "def get_config():\n"
        "    config = base_config('digits', 'gscnn')\n"
        "    config.model.width = 48\n"
        "    return config\n"
    )
    changes = config.read_config(str(tmp_path / "mine.py"))
    assert config.resolve({"budget": "gpu"}).model.width == 64
    assert config.resolve(changes, overrides={"budget": "gpu"}).model.width == 48


def test_both_ways_to_name_a_variant_are_one_run(train):
    train("digits.py:mantnn", None, **QUICK)
    runs = train("digits.py", None, variant="mantnn", **QUICK)
    assert len(list(runs.iterdir())) == 1


def test_the_run_records_where_each_value_came_from(train):
    np.savez("d.npz", x_train=blobs()[0], y_train=hide(blobs()[1], 9))
    folder = train("custom.py:mantnn", data__path="d.npz", train__steps=100)
    origins = json.loads((folder / "run.json").read_text())["origins"]
    names = ("train.steps", "holdout.folds", "augment.noise", "triplet.margin")
    assert [origins.get(name) for name in names] == ["override", "file", "recipe", None]


@pytest.mark.parametrize(
    ("variant", "field", "value", "words"),
    [
        ("mantnn", "triplet__margin", 2, "the method is transduction"),
        ("mantnn", "augment__rotate", 5, "the data is no images"),
        ("supervised", "votes__k", 3, "the method is supervised"),
        ("auto", "holdout__length", 0.5, "without extra runs"),
        ("gscnn", "model__width", 3, "the network is mlp"),
        ("gscnn", "data__label_column", "y", "the data is no table"),
    ],
)
def test_an_override_that_nothing_uses_is_an_error(train, refusal, variant, field, value, words):
    np.savez("d.npz", x_train=blobs()[0], y_train=hide(blobs()[1], 9))
    assert words in refusal(train, f"custom.py:{variant}", data__path="d.npz", **{field: value})
