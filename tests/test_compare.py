"""``gsjax.compare``, on a table whose runs take a moment."""

import numpy as np
import pytest
from helpers import blobs, results, rows
from scipy import stats

from gsjax import compare, methods

OWN_METHOD = """
from gsjax import methods

def labels_alone(settings):
    return methods.supervised(settings.loss)
"""


@pytest.fixture
def flags(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, y = blobs(spread=1.2)
    np.savez("data.npz", x_train=x, y_train=y)
    fields = {"data.path": "data.npz", "holdout.folds": 0, "train.steps": 50}
    return ["--config=configs/custom.py", *(f"--config.{k}={v}" for k, v in fields.items())]


def test_it_tabulates_variants_and_sweeps_and_resumes(flags, tmp_path, capsys, monkeypatch):
    (tmp_path / "mine.py").write_text(OWN_METHOD)
    flags += ["--variants=supervised,fixmatch,mine.py:labels_alone", "--seeds=4,7,9"]
    flags += ["--sweep=loss.threshold=0,0.9", "--config.data.num_labeled=9"]
    compare.main(flags)
    printed, said = capsys.readouterr()
    folder = tmp_path / "runs/compare"
    table = {row["name"]: row for row in rows(folder / "comparison.csv")}
    swept = ["fixmatch loss.threshold=0", "fixmatch loss.threshold=0.9"]
    assert list(table) == ["supervised", *swept, "labels_alone"]

    places = dict(line.split(": ") for line in said.splitlines() if ", seed " in line)
    assert len(set(places.values())) == 12
    first, second = (
        [results(tmp_path / places[f"{name}, seed {seed}"])["test_error"] for seed in (4, 7, 9)]
        for name in ("supervised", swept[0])
    )
    low, high = stats.ttest_rel(second, first).confidence_interval()
    expected = (
        np.mean(second),
        np.std(second, ddof=1),
        (low + high) / 2,
        (high - low) / 2,
        second[1],
    )
    names = "mean", "deviation", "difference", "margin", "seed 7"
    assert high > low
    assert [float(table[swept[0]][name]) for name in names] == pytest.approx(expected, abs=1e-3)
    assert f"{expected[0]:.2f} ± {expected[1]:.2f}" in printed
    assert (folder / "comparison.md").read_text() == printed
    assert (folder / "comparison.png").read_bytes().startswith(b"\x89PNG")

    monkeypatch.setattr("gsjax.training.run.fit", None)
    compare.main(flags)
    assert capsys.readouterr().out == printed


@pytest.mark.usefixtures("flags")
@pytest.mark.parametrize(
    ("more", "scored_on"),
    [({"data.num_validation": 30, "data.num_labeled": 9}, "Validation"), ({}, "Held-out")],
)
def test_it_scores_by_what_the_data_has(more, scored_on, tmp_path):
    def mine(settings):
        return methods.supervised(settings.loss)

    overrides = {"data.path": "data.npz", "train.steps": 50} | more
    comparison = compare.compare("configs/custom.py", [mine], [0], overrides=overrides)
    assert comparison.scored_on == scored_on
    found = results(next(tmp_path.glob("runs/compare/data-*")))
    assert comparison.rows[0].errors == [found["val_error"] or found["holdout"]["error"]]
    assert comparison.rows[0].curve[-1, 1] == comparison.rows[0].mean


@pytest.mark.parametrize(
    ("more", "words"),
    [
        (["--variants=fixmatch"], "no error to compare"),
        (["--variants=fixmatch,typo"], "unknown variant 'typo'"),
        (["--sweep=loss.treshold=0.5"], "try 'loss.threshold'"),
        (["--sweep=loss.threshold=0.5,7"], "loss.threshold='7'"),
        (["--sweep=loss.threshold"], "FIELD=VALUE"),
        (["--sweep=seed=1,2"], "use --seeds"),
        (["--seeds=1,1"], "distinct seeds"),
        (["--sweep=triplet.weight=2,3", "--config.data.num_labeled=9"], "no effect in any"),
    ],
)
def test_a_mistake_is_refused_before_any_run(flags, refusal, tmp_path, more, words):
    assert words in refusal(compare.main, flags + more)
    assert not (tmp_path / "runs").exists()


def test_several_devices_share_the_runs(flags, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("SIMULATE_DEVICES", "2")
    monkeypatch.setattr("gsjax.training.run.fit", None)  # This process only reads the results.
    compare.main([*flags, "--variants=supervised", "--seeds=0,1,2", "--config.data.num_labeled=9"])
    assert "| supervised |" in capsys.readouterr().out
    assert len(list(tmp_path.glob("runs/compare/*/results.json"))) == 3
    assert len(list(tmp_path.glob("runs/compare/helper*.log"))) == 2
