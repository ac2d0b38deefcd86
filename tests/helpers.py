"""Small data, and readers of what a run wrote."""

import csv
import json

import numpy as np

# A dense network on the digits: the quickest run that uses every part of the trainer.
QUICK = {"model__name": "mlp", "train__steps": 40, "train__log_every": 10}


def blobs(n=120, d=6, classes=3, seed=0, spread=0.3):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % classes
    centres = np.random.default_rng(99).normal(size=(classes, d))
    return (centres[y] + spread * rng.normal(size=(n, d))).astype(np.float32), y


def hide(y, keep):
    return np.where(np.arange(len(y)) < keep, y, -1)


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
