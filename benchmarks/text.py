"""Text through the command: beside SetFit, at scale, in long documents, and beside columns.

python benchmarks/text.py FOLDER {setfit,scale,long,mixed} ...

FOLDER is that of suite.py. A timed run starts with no features, and with compiled code cached.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from suite import draw

import gsjax
from gsjax.models.pretrained.hub import ENGLISH, MINILM

SMALL_BUDGET = argparse.Namespace(skew=0, each=0, large=False)
SETFIT = """
import sys, pandas as pd
from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments
table = pd.read_csv(sys.argv[1])
known, model = table.label.notna(), SetFitModel.from_pretrained(sys.argv[2])
given = Dataset.from_pandas(table[known], preserve_index=False)
options = TrainingArguments(output_dir=sys.argv[3], save_strategy="no", report_to="none")
Trainer(model=model, args=options, train_dataset=given).train()
labels = model.predict(table.text[~known].tolist(), as_numpy=True)
pd.DataFrame({"label": labels}).to_csv(sys.argv[3] + "/predictions.csv")
"""


def read(folder, name, kind="text"):
    return pd.read_csv(folder / kind / f"{name}.csv.gz")


def hidden(table, seed=0):
    """The labels of the small budget, and an empty one for every other row."""
    labeled = draw(pd.factorize(table.label)[0], 30, SMALL_BUDGET, seed)[0]
    return table.label.where(np.isin(np.arange(len(table)), labeled))


def timed(arguments, cache):
    """The seconds and the peak gigabytes of a Python process."""
    start, env = time.time(), os.environ | {"GSJAX_DATA_DIR": str(cache)}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([sys.executable, *map(str, arguments)], env=env, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    assert not status, arguments
    return time.time() - start, usage.ru_maxrss / 2**20


def command(work, backbone, run="ours"):
    flags = [f"--config.data.path={work}/t.csv", f"--config.model.backbone={backbone}"]
    main = ["-m", "gsjax.main", "--config=configs/custom.py", f"--workdir={work / run}"]
    return timed([*main, *flags], work / "cache")


def setfit(folder, work):
    print("| Set | Labels | Seconds | SetFit's | Ratio | Error | SetFit's |\n" + "|---" * 7 + "|")
    for name in ("agnews", "sst2", "trec", "stackoverflow"):
        table, own = read(folder, name), work / name
        given = hidden(table)
        (own / "theirs").mkdir(parents=True)
        table.assign(label=given).to_csv(own / "t.csv", index=False)
        a = command(own, MINILM)[0]
        b = timed(["-c", SETFIT, own / "t.csv", MINILM, own / "theirs"], own)[0]
        made = (pd.read_csv(own / run / "predictions.csv").label for run in ("ours", "theirs"))
        errors = [100 * np.mean(x.to_numpy() != table.label[given.isna()].to_numpy()) for x in made]
        cells = f"{a:.0f} | {b:.0f} | {b / a:.1f}× | {errors[0]:.1f} | {errors[1]:.1f}"
        print(f"| {name} | {given.count()} | {cells} |", flush=True)


def scale(folder, work):
    """Titles with one word of another at their end, so that all differ."""
    print("| Texts | Seconds | Peak memory (GB) | Again, seconds |\n" + "|---" * 4 + "|")
    titles = read(folder, "stackoverflow")
    words = titles.text.str.split().explode().unique()
    for count in (10_000, 100_000):
        table, own = titles.sample(count, replace=True, random_state=0), work / str(count)
        table = table.assign(text=table.text + " " + np.random.default_rng(0).choice(words, count))
        own.mkdir()
        table.assign(label=hidden(table)).to_csv(own / "t.csv", index=False)
        (seconds, memory), again = command(own, MINILM), command(own, MINILM, "again")[0]
        print(f"| {count:,} | {seconds:.0f} | {memory:.2f} | {again:.0f} |", flush=True)


def error(x, table, backbone=ENGLISH):
    """The mean error of the estimator on the unlabelled rows, over three draws."""
    errors = []
    for seed in range(3):
        given = hidden(table, seed)
        model = gsjax.SemiSupervisedClassifier(backbone=backbone, random_state=seed).fit(x, given)
        errors.append(np.mean((model.transduction_ != table.label)[given.isna()]))
    return f"{100 * np.mean(errors):.1f}"


def long(folder, work):
    """Documents of 20 news items, about 1,100 tokens. Six are of its class, and the rest of any."""
    news, rng = read(folder, "agnews"), np.random.default_rng(0)
    table = news.sample(200, random_state=0).reset_index(drop=True)

    def document(label):
        own, others = rng.choice(news.text[news.label == label], 6), rng.choice(news.text, 14)
        return " ".join(rng.permutation([*own, *others]))

    whole = table.label.map(document)
    print(f"All windows: {error(whole, table)}. The first alone: {error(whole.str[:2000], table)}.")


def mixed(folder, work):
    """Rows of a table get a review of their own class, or of either."""
    print("| Table | Telling | Columns | Text | Both |\n" + "|---" * 5 + "|")
    reviews, rng = read(folder, "sst2"), np.random.default_rng(0)
    for name in ("spambase", "cells"):
        table = read(folder, name, "tables").sample(1500, random_state=0).reset_index(drop=True)
        sides = zip(table.label.unique(), reviews.groupby("label").text, strict=True)
        text = pd.Series("", table.index)
        for label, (_, texts) in sides:
            text[table.label == label] = rng.choice(texts, (table.label == label).sum())
        columns = table.drop(columns="label")
        table["label"] = table.label.rank(method="dense").astype(int).astype(str)
        shuffled = columns.sample(frac=1, random_state=0).reset_index(drop=True)
        cases = {"both": (columns, text), "columns": (columns, rng.permutation(text))}
        for telling, (x, words) in (cases | {"text": (shuffled, text)}).items():
            cells = error(x, table, None), error(words, table), error(x.assign(text=words), table)
            print(f"| {name} | {telling} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    for name in sys.argv[2:]:
        with tempfile.TemporaryDirectory() as work:
            globals()[name](Path(sys.argv[1]), Path(work))
