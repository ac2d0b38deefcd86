"""The default beside its peers, on a folder of real tables and photos.

python benchmarks/suite.py FOLDER [--seeds 0 1 2] [--large] [--skew 30] [--each 10] [--sets NAME]

FOLDER has tables/NAME.csv.gz, with every row's class in the column `label`, and photos/NAME.tar,
which unpack to class folders. Labels are drawn at random, at least one for each class. A fifth of
the rows stay out of the pool, and test the model on new items.
"""

import argparse
import tarfile
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from measures import calibration_error
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, log_loss
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier

import gsjax
from gsjax import cli, config
from gsjax.training.job import make_job
from gsjax.training.opening import open_data
from gsjax.training.preparation import Preparation


def tables(folder):
    for path in sorted(folder.glob("tables/*.csv.gz")):
        frame = pd.read_csv(path)
        y = pd.factorize(frame.pop("label"), sort=True)[0]
        yield path.name.split(".")[0], frame, y


def photos(folder):
    """The default backbone's features, which gsjax and the probe share."""
    for path in sorted(folder.glob("photos/*.tar")):
        with tempfile.TemporaryDirectory() as unpacked, tarfile.open(path) as archive:
            archive.extractall(unpacked, filter="data")
            changes = config.read_config("configs/custom.py") | {"data.path": unpacked}
            dataset, settings = open_data(changes)
            features = Preparation(make_job(dataset, settings), settings).encoded.items.values
        yield path.stem, pd.DataFrame(features), dataset.y


def draw(y, least, flags, seed):
    """The labelled rows, the rest of the pool, and the rows that are kept out of it."""
    order, classes = np.random.default_rng(seed).permutation(len(y)), y.max() + 1
    turns = pd.Series(y[order]).groupby(y[order]).cumcount().to_numpy()
    sizes = np.bincount(y)
    ranks = np.argsort(np.argsort(-sizes)) / (classes - 1)
    wanted = np.maximum(sizes.max() * flags.skew**-ranks, 2) if flags.skew else sizes
    is_first = turns < (flags.each or 1)
    rest = order[~is_first & (turns < wanted[y[order]] + flags.each)]
    rest = np.random.default_rng(seed).permutation(rest)
    budget = max(least, 4 * classes)
    budget = min(4 * budget, len(y) // 3) if flags.large else budget
    more = 0 if flags.each else budget - classes
    new, pool = np.split(rest[more:], [(len(rest) - more) // 5])
    return np.r_[order[is_first], rest[:more]], pool, new


def table_peers(frame, given):
    x = pd.get_dummies(frame).astype(float)
    x, known = StandardScaler().fit_transform(x.fillna(x.median())), given >= 0
    for name, model in {
        "Logistic": LogisticRegression(max_iter=1000),
        "Forest": RandomForestClassifier(random_state=0),
        "Extra trees": ExtraTreesClassifier(random_state=0),
    }.items():
        yield name, model.fit(x[known], given[known]).predict(x)
    yield "Spreading", LabelSpreading("knn", n_neighbors=10).fit(x, given).transduction_
    yield "Self-training", SelfTrainingClassifier(LogisticRegression()).fit(x, given).predict(x)


def photo_peers(frame, given):
    x, known = normalize(frame - frame.mean()), given >= 0
    probe = LogisticRegression(C=10, class_weight="balanced", max_iter=1000)
    yield "Probe", probe.fit(x[known], given[known]).predict(x)


def score(frame, y, kind, flags, seed):
    least, peers, overrides = KINDS[kind][1:]
    labeled, pool, new = draw(y, least, flags, seed)
    x, given = frame.iloc[np.r_[labeled, pool]], np.r_[y[labeled], np.full(len(pool), -1)]
    model = gsjax.SemiSupervisedClassifier(flags.variant, overrides=overrides | flags.overrides)
    start = time.perf_counter()
    model.set_params(random_state=seed).fit(x, given)
    seconds = time.perf_counter() - start
    p = model.predict_proba(frame.iloc[pool])
    guesses = {"gsjax": p.argmax(1)}
    if not flags.alone:
        guesses |= {name: guess[len(labeled) :] for name, guess in peers(x, given)}
    row = {name: 100 * np.mean(guess != y[pool]) for name, guess in guesses.items()}
    row |= {f"F1 {k}": 100 * f1_score(y[pool], v, average="macro") for k, v in guesses.items()}
    return row | {
        "New items": 100 * np.mean(model.predict(frame.iloc[new]) != y[new]),
        "Log loss": log_loss(y[pool], p, labels=model.classes_),
        "ECE": calibration_error(p.max(1), p.argmax(1) == y[pool]),
        "Network": 100 * model.learners_.get("network", 0),
        "Seconds": seconds,
    }


def show(rows):
    """Prints the means over the draws, and the deviation of gsjax's error."""
    draws = pd.DataFrame(rows).set_index(["Set", "seed"])
    table = draws.groupby("Set").mean()
    table.insert(1, "±", draws["gsjax"].groupby("Set").std())
    table.loc["Mean"] = table.mean()
    table.loc["Mean", "±"] = draws["gsjax"].groupby("seed").mean().std()
    print("| Set |", " | ".join(table.columns), "|\n" + "|---" * (table.shape[1] + 1) + "|")
    for name, row in table.iterrows():
        cells = (f"{value:.{2 if key == 'Log loss' else 1}f}" for key, value in row.items())
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


KINDS = {
    "tables": (tables, 50, table_peers, {}),
    "photos": (photos, 30, photo_peers, {"recipe": "embeddings"}),
}


def main():
    parser = argparse.ArgumentParser(epilog="--config.FIELD=VALUE changes gsjax's config.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--sets", nargs="+", help="only these")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--large", action="store_true", help="four times the labels")
    parser.add_argument("--skew", type=float, default=0, help="thins the classes to this ratio")
    parser.add_argument("--each", type=int, default=0, help="this many labels of every class")
    parser.add_argument("--variant", default="auto")
    parser.add_argument("--alone", action="store_true", help="leaves out the peers")
    flags, rest = parser.parse_known_args()
    flags.overrides = config.parse_overrides(rest)
    cli.tune_process()
    warnings.simplefilter("ignore")
    for kind in flags.kinds:
        rows = [
            {"Set": name, "seed": seed} | score(frame, y, kind, flags, seed)
            for name, frame, y in KINDS[kind][0](flags.folder)
            if name in (flags.sets or [name])
            for seed in flags.seeds
        ]
        if rows:
            show(rows)


if __name__ == "__main__":
    main()
