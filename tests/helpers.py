"""Small data, and readers of what a run wrote."""

import csv
import dataclasses
import json
from typing import NamedTuple

import numpy as np
from PIL import Image

from gsjax import SemiSupervisedClassifier, config
from gsjax.data.dataset import Dataset
from gsjax.data.items import from_array
from gsjax.engine import loop
from gsjax.learners.guidance import training_set
from gsjax.learners.network import trainer_for
from gsjax.training.job import make_job
from gsjax.training.opening import open_data
from gsjax.training.preparation import Preparation

# A dense network on the digits: the quickest run that uses every part of the trainer.
QUICK = {"model__name": "mlp", "train__steps": 40, "train__log_every": 10}


def blobs(n=120, d=6, classes=3, seed=0, spread=0.3):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % classes
    centres = np.random.default_rng(99).normal(size=(classes, d))
    return (centres[y] + spread * rng.normal(size=(n, d))).astype(np.float32), y


def hide(y, keep):
    return np.where(np.arange(len(y)) < keep, y, -1)


def few_each(y, each, seed=0):
    """``y`` with all but ``each`` labels of every class hidden."""
    order, given = np.random.default_rng(seed).permutation(len(y)), np.full(len(y), -1)
    for label in np.unique(y):
        given[order[y[order] == label][:each]] = label
    return given


def letter(kind, seed=0, side=16):
    """A bright bar on a dark ground: along the top for kind 0, down the left for kind 1."""
    image, start = np.zeros((side, side), np.uint8), 1 + seed % 3
    image[start : start + side // 4, 2 : side - seed % 4] = 255 - seed
    return image.T if kind else image


def save_image(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, "PNG")


def quick(**overrides):
    """An estimator that trains a short network, and holds nothing out."""
    overrides = {"holdout.folds": 0} | overrides
    return SemiSupervisedClassifier("mantcnn", steps=100, overrides=overrides, random_state=0)


def auto(**parameters):
    """The default estimator, which on small tables seldom compiles a network."""
    return SemiSupervisedClassifier(random_state=0, **parameters)


def as_dataset(x, y, x_test=None, y_test=None):
    test = None if x_test is None else from_array(x_test, "x_test")
    return Dataset(from_array(x, "x"), y, tuple(map(str, range(y.max() + 1))), test, y_test)


def opened(path, **fields):
    """The data set at ``path``, as configs/custom.py reads it."""
    return prepared_file(path, **fields)[0]


def prepared_file(path, **fields):
    fields = {name.replace("__", "."): value for name, value in fields.items()}
    return open_data({"recipe": "auto", "data.path": str(path)} | fields)


def preparation_of(dataset, settings):
    return Preparation(make_job(dataset, settings), settings)


def encoded(path, **fields):
    """A table's rows as numbers, with their ids and what was said of the columns."""
    fields = {"model__backbone": "none"} | fields
    steps, items, _ = preparation_of(*prepared_file(path, **fields)).encoded
    said = " ".join(line for step in steps for line in step.describe())
    return Encoded(items.values, items.names(np.arange(len(items))).tolist(), said)


class Encoded(NamedTuple):
    x: np.ndarray
    ids: list
    said: str


class Training(NamedTuple):
    """What the loop takes."""

    trainer: object
    state: object
    data: object
    settings: object


def training(dataset, changes, **own):
    settings = config.resolve(changes)
    problem = preparation_of(dataset, settings).prepared.problem
    problem = dataclasses.replace(problem, own=problem.own._replace(**own))
    trainer, data = trainer_for(problem), training_set(problem)
    return Training(trainer, loop.initial_state(trainer, data, settings), data, settings)


def results(folder):
    return json.loads((folder / "results.json").read_text())


def weights(folder, part="variables"):
    with np.load(folder / "model.npz") as file:
        return {name: file[name] for name in file if name.startswith(part)}


def assert_same_weights(a, b, tolerance=0, part="variables"):
    a, b = weights(a, part), weights(b, part)
    assert a
    assert a.keys() == b.keys()
    for name in a:
        np.testing.assert_allclose(a[name], b[name], rtol=tolerance, atol=tolerance, err_msg=name)


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
