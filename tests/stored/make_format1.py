"""Wrote the folder format1/. It needs the source and the tests of gsjax at commit 8e3fedb.

PYTHONPATH=OLD/src:OLD/tests python make_format1.py FOLDER
"""

import contextlib
import json
import os
import pickle
import shutil
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from PIL import Image


def write_inputs():
    rng, y = np.random.default_rng(0), np.arange(60) % 3
    table = pd.DataFrame(
        {
            "id": [f"{i:03}" for i in range(60)],
            "height": (y + rng.normal(size=60) / 2).round(2),
            "mass": np.where(np.arange(60) % 7, (900 * y + rng.random(60) * 900).round(), np.nan),
            "zip": rng.choice([10115, 20095, 80331], 60),
            "colour": rng.choice(["red", "Green", "None", "unknown", ""], 60),
            "day": rng.choice(["2024-01-01", "2024-02-01"], 60),
            "label": np.where(np.arange(60) < 12, np.array(["2", "9", "10"])[y], ""),
        }
    )
    table.iloc[50:, 1:6] = table.iloc[:10, 1:6].to_numpy()  # Copies, which format 1 counts twice.
    table.to_csv("table.csv", index=False)
    for i in range(12):
        name = ("across", "down")[i % 2]
        bar = rng.integers(20, size=(8, 8), dtype=np.uint8)
        bar[1 + i % 3] = 240
        bar = bar.T if i % 2 else bar
        if i > 9:  # Twelve and sixteen bits, which format 1 scales one by one.
            bar = bar.astype(np.uint16) * (16, 257)[i % 2]
        path = Path("images", name if i < 4 else "unlabeled", f"{i}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(bar).save(path)
    return table


def train(name, **fields):
    from gsjax import main

    fields = {"train__steps": 40, "train__log_every": 10, "model__features": 8} | fields
    flags = [f"--config.{field.replace('__', '.')}={value}" for field, value in fields.items()]
    flags.insert(0, "--config=configs/custom.py")
    commands[name] = flags
    main.main(flags + [f"--workdir={name}"] * (name != "unfinished"))


def write_runs():
    from test_backbone import checkpoint

    from gsjax import predict
    from gsjax.engine.checkpoints import Checkpoints

    checkpoint(Path("encoder"))
    train("table_run", data__path="table.csv")
    train("image_run", data__path="images", model__width=2, votes__bank=16)
    train("backbone_run", data__path="images", model__backbone="encoder", data__image_size=28)
    for name, source in (("table", "table.csv"), ("image", "images"), ("backbone", "images")):
        predict.main([f"--workdir={name}_run", f"--input={source}", f"--output={name}_labels.csv"])
    for path in Path("backbone_run").glob("*.json"):
        path.write_text(path.read_text().replace(str(Path("encoder").resolve()), "ENCODER"))
    for name in ("image_run", "backbone_run"):
        shutil.rmtree(Path(name, "checkpoints"))

    save = Checkpoints.save

    def save_and_stop(self, state, seconds):
        if state.step == 20:
            save(self, state, seconds)
            raise KeyboardInterrupt

    with mock.patch.object(Checkpoints, "save", save_and_stop), contextlib.suppress(SystemExit):
        train("unfinished", data__path="table.csv", train__checkpoint_seconds=0)
    Path("runs").rename("default_folders")
    for path in list(Path().rglob("tensorboard")):  # Their file names hold the host's name.
        shutil.rmtree(path)
    for path in list(Path().rglob(".lock")):
        path.unlink()
    Path("commands.json").write_text(json.dumps(commands, indent=2) + "\n")


def write_estimators(table):
    from gsjax import SemiSupervisedClassifier

    frame = table.drop(columns="label")
    inputs = {"frame": frame, "array": frame[["height", "zip"]].to_numpy(float)}
    labels = {"frame": table["label"], "array": np.where(np.arange(60) < 12, np.arange(60) % 3, -1)}
    expected = {}
    for name, x in inputs.items():
        model = SemiSupervisedClassifier(steps=40, overrides={"model.features": 8}, random_state=0)
        model.fit(x, labels[name])
        Path(f"{name}_estimator.pickle").write_bytes(pickle.dumps(model))
        expected[f"{name}_probabilities"] = model.predict_proba(x)
        expected[f"{name}_features"] = model.transform(x)
    np.savez(Path("estimators.npz"), **expected)


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    commands = {}
    table = write_inputs()
    write_runs()
    write_estimators(table)
