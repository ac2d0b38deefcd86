"""Whole commands and the estimator, start-up included, on small and large inputs.

python benchmarks/commands.py [start | tables | folders | estimator | fixmatch ...]

Compiled code is cached in a folder that is empty at the start.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow.csv
from PIL import Image
from sklearn.datasets import make_classification

import gsjax
from gsjax.data.named import load_named
from gsjax.files import data_dir, read_json
from gsjax.training.metrics import read_metrics

TABLES = ((500, 32, 2), (50_000, 256, 100))  # Rows, columns, classes
PEER = "FixMatch in PyTorch"
# For each target error and config: the steps to try, which start at the edge, and tuned fields.
LADDERS = {
    1.5: {
        "mnist100_quick.py": ((300, 350, 400, 450), "model.width=16"),
        "mnist100.py:mantcnn": ((250, 300, 350, 400), "augment.mild=1"),
        PEER: ((420, 500, 600, 700), ""),
    },
    1.0: {
        "mnist100_quick.py": ((600, 700, 800, 900), ""),
        "mnist100.py:mantcnn": ((1000, 1200, 1400, 1700), ""),
        PEER: ((1100, 1400, 1700, 2000), ""),
    },
}
SCRATCH = tempfile.TemporaryDirectory()
HERE = Path(SCRATCH.name)


def timed(function, *arguments, **options):
    start = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start


def python(*arguments, check=True):
    env = os.environ | {"XDG_CACHE_HOME": str(HERE)}
    command = [sys.executable, *map(str, arguments)]
    return timed(subprocess.run, command, env=env, capture_output=True, text=True, check=check)


def train(config, folder, fields, check=True):
    flags = [f"--config=configs/{config}", *(f"--config.{field}" for field in fields.split())]
    return python("-m", "gsjax.main", *flags, f"--workdir={HERE / folder}", check=check)[1]


def show(work, seconds):
    print(f"| {work} | {seconds:.2f} |", flush=True)


def start():
    for name in ("jax", "gsjax"):
        times = [python("-c", f"import {name}")[1] for _ in range(5)]
        show(f"`import {name}`", statistics.median(times))
    show("`--help`", python("-m", "gsjax.main", "--help")[1])
    show("A config error", train("digits.py", "none", "train.step=1", check=False))
    for turn in ("compiling", "again"):
        show(f"`configs/digits.py`, {turn}", train("digits.py", turn, ""))
    train("mnist100.py:paper_tnn", "tnn", "train.steps=5000 train.evaluations=0")
    first, *_, last = read_metrics(HERE / "tnn")
    rows = read_json(HERE / "tnn/config.json")["train"]["unlabeled_batch"]
    each = (last["seconds"] - first["seconds"]) / (last["step"] - first["step"]) / rows
    show("A million unlabelled MNIST images through the 200-unit TNN", 1e6 * each)


def own_data(name, path, fields=""):
    folder = HERE / f"run-{path.name}"
    show(f"{name}: train", train("custom.py", folder, f"data.path={path} {fields}"))
    flags = f"--workdir={folder}", f"--input={path}", f"--output={folder}/labels.csv"
    show(f"{name}: `predict`", python("-m", "gsjax.predict", *flags)[1])
    if path.suffix == ".csv":
        show(f"{name}: pyarrow reads it", timed(pyarrow.csv.read_csv, path)[1])
    asking = flags[0], f"--labels={folder}-asked.csv"
    show(f"{name}: `suggest`", python("-m", "gsjax.suggest", *asking)[1])
    show(f"{name}: `export`", python("-m", "gsjax.export", flags[0], f"--output={folder}/onnx")[1])
    show(f"{name}: `report`", python("-m", "gsjax.report", flags[0])[1])


def table(rows, columns, classes):
    shape = {"n_informative": 20, "n_classes": classes, "n_clusters_per_class": 1}
    x, y = make_classification(rows, columns, random_state=0, **shape)
    return x, np.where(np.arange(rows) < 10 * classes, y, -1)


def tables():
    for size in TABLES:
        x, y = table(*size)
        frame = pd.DataFrame(x).add_prefix("x").assign(label=[f"c{i}" * int(i >= 0) for i in y])
        frame.to_csv(path := HERE / f"{len(x)}.csv", index=False, float_format="%.4f")
        own_data("CSV, {:,} × {}, {} classes".format(*size), path)


def folders():
    mnist = load_named("mnist")
    for count in (200, 20_000):
        for row in range(count):
            path = HERE / f"{count}/{mnist.y[row] if row < 100 else 'unlabeled'}/{row}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(mnist.x[row, ..., 0]).save(path)
        own_data(f"{count:,} PNG files, 100 steps", HERE / str(count), "train.steps=100")


def estimator():
    for size in TABLES:
        x, y = table(*size)
        name, model = "{:,} × {}, {} classes".format(*size), gsjax.SemiSupervisedClassifier()
        show(f"`fit`, {name}", timed(model.fit, x, y)[1])
        show(f"`predict`, {name}", timed(model.predict, x)[1])
        show(f"`suggest`, {name}", timed(model.suggest, x)[1])


def fixmatch():
    """For each target, the shortest run on a ladder of lengths whose mean test error reaches it."""
    seeds, script = range(3), Path(__file__).with_name("torch_fixmatch.py")
    mnist = data_dir() / "mnist.npz"

    def ours(config, steps, fields, seed):
        run = tempfile.mkdtemp(f"-{seed}", dir=HERE)
        with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ):
            os.environ["GSJAX_DATA_DIR"] = folder  # So that no run finds an earlier one's graph.
            Path(folder, mnist.name).symlink_to(mnist)
            fields += f" seed={seed} train.steps={steps} train.evaluations=0"
            seconds = train(config, run, fields)
        return read_json(Path(run, "results.json"))["test_error"], seconds

    def theirs(steps, seed):
        done, seconds = python(script, mnist, next(HERE.glob(f"*-{seed}/split.npz")), steps)
        return float(done.stdout), seconds

    for target, ladders in LADDERS.items():
        sides = dict(ladders)
        for rung in range(len(ladders[PEER][0])):
            runs = {name: [] for name in sides}
            for seed in seeds:  # In turns, so that all meet the same load.
                for name, (ladder, fields) in sides.items():
                    if name == PEER:
                        runs[name].append(theirs(ladder[rung], seed))
                    else:
                        runs[name].append(ours(name, ladder[rung], fields, seed))
            for name, outcomes in runs.items():
                errors, seconds = zip(*outcomes, strict=True)
                steps, times = sides[name][0][rung], ", ".join(f"{x:.1f}" for x in seconds)
                error = f"{np.mean(errors):.2f} ± {np.std(errors, ddof=1):.2f}%"
                print(f"| {name}, {steps} steps, {error} | {times} |", flush=True)
                if np.mean(errors) <= target:
                    del sides[name]


print("| Work | Seconds |\n|---|---|")
groups = {f.__name__: f for f in (start, tables, folders, estimator, fixmatch)}
for group in sys.argv[1:] or groups:
    groups[group]()
