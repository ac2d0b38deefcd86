"""The labelling loop on the sets of suite.py: suggested labels, intervals, acceptance, new classes.

python benchmarks/labeling.py FOLDER [the flags of suite.py] > rows.csv
python benchmarks/labeling.py --show rows.csv [curve.png]

A cold start suggests the small budget. Two more rounds add as many each, up to a third of the rows.
Margin sampling starts from the random labels. Errors are on the items left without a label.
"""

import dataclasses
import sys

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from measures import calibration_error
from suite import LEAST_LABELS, draw, open_set, parse_flags, sets

from gsjax import config
from gsjax.training import trust
from gsjax.training.fit import fit
from gsjax.training.job import make_job
from gsjax.training.preparation import Preparation
from gsjax.training.rounds import Round

PRECISION = 0.95
AUDIT = 100


@dataclasses.dataclass
class Job:
    """A pool, whose first rows are random labels of every class."""

    dataset: object
    settings: object

    def seen(self, labeled):
        """The data with only these labels, and only their classes."""
        present, labels = np.unique(self.dataset.y[labeled], return_inverse=True)
        y = np.full(len(self.dataset.y), -1)
        y[labeled] = labels
        classes = tuple(self.dataset.classes[place] for place in present)
        return dataclasses.replace(self.dataset, y=y, classes=classes), present

    def suggested(self, labeled, count, model=None, at_random=False):
        round_ = Round(self.seen(labeled)[0], self.settings, model)
        return np.r_[labeled, round_.choose(count, at_random)]

    def train(self, labeled):
        """The model, its probabilities for the other rows, and how it fared on those."""
        dataset, present = self.seen(labeled)
        fitted = fit(Preparation(make_job(dataset, self.settings), self.settings))
        model, rows = fitted.classifier, np.flatnonzero(dataset.y < 0)
        outputs, truth = fitted.outputs(rows), self.dataset.y[rows]
        p = model.probabilities(outputs.logits)
        confidence, wrong = p.max(1), present[p.argmax(1)] != truth
        order, is_new = np.argsort(-confidence), ~np.isin(truth, present)
        within = np.cumsum(wrong[order]) <= (1 - PRECISION) * np.arange(1, len(rows) + 1)
        accepted, is_grouped = (
            confidence >= model.threshold(PRECISION),
            fitted.groups(rows, outputs) >= 0,
        )
        scores = {
            "labels": len(labeled),
            "error": 100 * wrong.mean(),
            "ECE": calibration_error(confidence, ~wrong),
            "accepted": 100 * accepted.mean(),
            "hindsight": 100 * np.max(np.flatnonzero(within) + 1, initial=0) / len(rows),
            "precision holds": 100 * (wrong[accepted].sum() <= (1 - PRECISION) * accepted.sum()),
            "known, sure": 100 * np.mean(confidence[~is_new] >= 0.95),
            "known, grouped": 100 * is_grouped[~is_new].mean(),
            "new, sure": 100 * np.mean(confidence[is_new] >= 0.95),
            "new, grouped": 100 * is_grouped[is_new].mean(),
        }
        if held := fitted.held:
            (_, low, high), plain = held.estimate(), trust.wilson(held.wrong.sum(), len(held.wrong))
            scores["taken for picked"] = 100 * held.picked
            scores["covered"] = 100 * (low <= wrong.mean() <= high)
            scores["width"] = 100 * (high - low)
            scores["width to Wilson's"] = (high - low) / (plain.high - plain.low)
        return model, dict(zip(rows, p, strict=True)), scores


def runs(job, small, large, step, seed):
    """Each way's name and scores."""
    first = np.arange(small)
    _, p, scores = job.train(first)
    yield "random 1", scores
    labeled = first
    for number in (2, 3):
        margins = {row: np.diff(np.sort(own)[-2:])[0] for row, own in p.items()}
        labeled = np.r_[labeled, sorted(margins, key=margins.get)[:step]].astype(int)
        _, p, scores = job.train(labeled)
        yield f"margin {number}", scores
        yield f"random {number}", job.train(np.arange(small + (number - 1) * step))[2]
    yield "random, large", job.train(np.arange(large))[2]

    labeled, model = first[:0], None
    for number, count in enumerate((small, step, step), 1):
        labeled = job.suggested(labeled, count, model)
        model, _, scores = job.train(labeled)
        yield f"suggested {number}", scores
    audit = min(AUDIT, (len(job.dataset.y) - len(labeled)) // 4)
    yield "suggested 3, then random", job.train(job.suggested(labeled, audit, model, True))[2]
    if (classes := len(job.dataset.classes)) >= 5:
        withheld = np.random.default_rng(seed).integers(classes)
        yield "a class withheld", job.train(first[job.dataset.y[first] != withheld])[2]


def measure(flags):
    rows = []
    for kind in flags.kinds:
        for name, path in sets(flags, kind):
            dataset, settings = open_set(path, flags)
            for seed in flags.seeds:
                labeled, pool, _ = draw(dataset.y, LEAST_LABELS[kind], flags, seed)
                kept, small, most = np.r_[labeled, pool], len(labeled), len(dataset.y) // 3
                own = dataclasses.replace(dataset, items=dataset.items[kept], y=dataset.y[kept])
                job = Job(own, config.replace(settings, {"seed": seed}))
                sizes = small, min(4 * small, most), min(small, (most - small) // 2)
                about = {"kind": kind, "set": name, "seed": seed}
                rows += [about | {"way": way} | scores for way, scores in runs(job, *sizes, seed)]
    pd.DataFrame(rows).to_csv(sys.stdout, index=False)


def show(path, picture=None):
    rows = pd.read_csv(path).drop(columns=["set", "seed"])
    print(rows.pivot_table("error", "way", "kind").round(1).to_string())
    print(rows.drop(columns="kind").groupby("way").mean().round(2).to_string())
    if not picture:
        return
    figure = Figure((9, 2.9), layout="constrained")
    for axes, (kind, own) in zip(figure.subplots(1, 3), rows.groupby("kind"), strict=True):
        means = own.groupby("way")[["labels", "error"]].mean()
        means.loc["margin 1"] = means.loc["random 1"]
        for way in ("suggested", "margin", "random"):
            axes.plot(*means.loc[[f"{way} {n}" for n in (1, 2, 3)]].T.values, "o-", label=way)
        axes.set(title=kind, xlabel="labels, on average", ylabel="error (%)")
    figure.axes[0].legend(frameon=False)
    figure.savefig(picture, dpi=100)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--show"]:
        show(*sys.argv[2:])
    else:
        measure(parse_flags())
