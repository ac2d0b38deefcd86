"""The default beside its peers, on a folder of real tables, photos and text.

python benchmarks/suite.py FOLDER [--seeds 0 1 2] [--large] [--skew 30] [--each 10] [--sets NAME]

FOLDER has tables/NAME.csv.gz and text/NAME.csv.gz, with every row's class in the column `label`,
and photos/NAME.tar, which unpack to class folders. Labels are drawn at random, at least one for
each class. A fifth of the rows stay out of the pool, and test the model on new items.
"""

import argparse
import dataclasses
import tarfile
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

from gsjax import cli, config
from gsjax.files import data_dir
from gsjax.learners.graph import neighbor_weights
from gsjax.learners.propagation import propagate
from gsjax.training.fit import fit
from gsjax.training.job import make_job
from gsjax.training.opening import open_data
from gsjax.training.preparation import Preparation

LEAST_LABELS = {"tables": 50, "photos": 30, "text": 30}


def sets(flags, kind):
    """Each set's name and path. Photos are unpacked once, into the data folder."""
    for path in sorted(flags.folder.glob(f"{kind}/*")):
        name = path.name.split(".")[0]
        if name not in (flags.sets or [name]):
            continue
        if path.suffix == ".tar":
            archive, path = path, data_dir() / "suite" / name
            if not path.exists():
                with tarfile.open(archive) as file:
                    file.extractall(path.parent, filter="data")
        yield name, path


def open_set(path, flags):
    changes = config.read_config("configs/custom.py", flags.variant) | {"data.path": str(path)}
    return open_data(changes, flags.overrides)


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


def encoder_peers(encoded, given):
    x = normalize(encoded.values if encoded.beside is None else encoded.beside)
    x, known = normalize(x - x.mean(0)), np.flatnonzero(given >= 0)
    probe = LogisticRegression(alpha=0.1, class_weight="balanced", max_iter=1000)
    yield "Probe", probe.fit(x[known], given[known]).predict(x)
    graph = neighbor_weights(x, np.arange(len(x)), 10)
    yield "Poisson", propagate(graph, known, given[known], given.max() + 1).argmax(1)


def train(dataset, settings, labeled, pool, seed):
    """The fit of the command, on the ``labeled`` rows and then those of the ``pool``."""
    given = np.r_[dataset.y[labeled], np.full(len(pool), -1)]
    seen = dataclasses.replace(dataset, items=dataset.items[np.r_[labeled, pool]], y=given)
    settings = config.replace(settings, {"seed": seed})
    return fit(Preparation(make_job(seen, settings), settings)), given


def score(path, dataset, settings, kind, flags, seed):
    y = dataset.y
    labeled, pool, new = draw(y, LEAST_LABELS[kind], flags, seed)
    start = time.perf_counter()
    fitted, given = train(dataset, settings, labeled, pool, seed)
    p = fitted.classifier.probabilities(fitted.outputs(np.flatnonzero(given < 0)).logits)
    seconds = time.perf_counter() - start
    peers = encoder_peers(fitted.preparation.encoded.items, given)
    if kind == "tables":
        peers = table_peers(
            pd.read_csv(path).drop(columns="label").iloc[np.r_[labeled, pool]], given
        )
    guesses = {"gsjax": p.argmax(1)}
    if not flags.alone:
        guesses |= {name: guess[len(labeled) :] for name, guess in peers}
    on_new = fitted.encoded_outputs(fitted.preparation.encode(dataset.items[new])).logits
    row = {name: 100 * np.mean(guess != y[pool]) for name, guess in guesses.items()}
    row |= {f"F1 {k}": 100 * f1_score(y[pool], v, average="macro") for k, v in guesses.items()}
    return row | {
        "New items": 100 * np.mean(on_new.argmax(1) != y[new]),
        "Log loss": log_loss(y[pool], p, labels=range(p.shape[1])),
        "ECE": calibration_error(p.max(1), p.argmax(1) == y[pool]),
        "Network": 100 * fitted.classifier.shares_of_answer().get("network", 0),
        "Name's worth": fitted.names_worth,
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


def parse_flags():
    parser = argparse.ArgumentParser(epilog="--config.FIELD=VALUE changes gsjax's config.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--kinds", nargs="+", choices=LEAST_LABELS, default=list(LEAST_LABELS))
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
    return flags


def main():
    flags = parse_flags()
    for kind in flags.kinds:
        rows = []
        for name, path in sets(flags, kind):
            dataset, settings = open_set(path, flags)
            for seed in flags.seeds:
                row = score(path, dataset, settings, kind, flags, seed)
                rows.append({"Set": name, "seed": seed} | row)
        if rows:
            show(rows)


if __name__ == "__main__":
    main()
