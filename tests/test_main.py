"""The train command, as a user runs it."""

import itertools
import json
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import QUICK, assert_same_weights, blobs, results, rows, snapshot
from tensorboardX.proto.event_pb2 import Event

from gsjax import hardware, main
from gsjax.data.named import load_named
from gsjax.engine import loop
from gsjax.engine.checkpoints import Checkpoints
from gsjax.settings import Settings
from gsjax.training import watching
from gsjax.training.classifier import load_classifier
from gsjax.training.metrics import read_metrics


def test_digits_run_learns_and_its_folder_is_complete(train, capsys):
    folder = train("digits.py", train__steps=100, model__width=8, data__num_validation=100)
    result, last = results(folder), read_metrics(folder)[-1]
    assert result["test_error"] < 25
    assert result["val_error"] < 25
    assert (result["steps"], result["oracle"]) == (100, False)
    assert {"loss", "active_triplets", "accepted_share", "target_error"} <= last.keys()
    assert sum(last["target_shares"]) == pytest.approx(1)

    digits = load_named("digits")
    logits = load_classifier(folder).outputs(digits.x_test).logits
    assert (
        100 * np.mean(logits.argmax(1) != digits.y_test)
        == result["test_error"]
        == last["test_error"]
    )
    split = np.load(folder / "split.npz")
    assert [int(row["id"]) for row in rows(folder / "predictions.csv")] == split[
        "unlabeled"
    ].tolist()

    data, events = next(folder.glob("tensorboard/*")).read_bytes(), []
    while data:
        size = int.from_bytes(data[:8], "little")
        events.append(Event.FromString(data[12 : 12 + size]))
        data = data[16 + size :]
    assert {v.tag: v.simple_value for v in events[-1].summary.value}["loss"] == pytest.approx(
        last["loss"]
    )

    before, printed = snapshot(folder), capsys.readouterr().out
    train("digits.py", train__steps=100, model__width=8, data__num_validation=100)
    assert (snapshot(folder), capsys.readouterr().out) == (before, printed)


@pytest.mark.parametrize("variant", ["auto", "gscnn", "paper_mantnn"])
def test_hidden_labels_change_no_weight(train, data_dir, variant):
    x, y = blobs()
    scrambled = np.append(y[:9], np.random.default_rng(0).integers(3, size=111))
    for name, labels in (("true", y), ("scrambled", scrambled)):
        np.savez(data_dir / f"{name}.npz", x_train=x, y_train=labels, x_test=x, y_test=labels)
    a, b = (
        train(
            f"custom.py:{variant}",
            name,
            data__name=name,
            data__labeled_indices=tuple(range(9)),
            data__num_validation=10,
            **QUICK,
        )
        for name in ("true", "scrambled")
    )
    assert_same_weights(a, b)
    assert rows(a / "predictions.csv") == rows(b / "predictions.csv")
    assert results(a)["test_error"] < 20 < results(b)["test_error"]


@pytest.fixture
def cut_short(train, monkeypatch):
    """A run that ends right after its checkpoint of step 30."""

    def run(name="cut", **fields):
        save = Checkpoints.save

        def save_and_stop(self, state, seconds):
            save(self, state, seconds)
            if state.step == 30:
                raise KeyboardInterrupt

        with monkeypatch.context() as patch, pytest.raises(SystemExit):
            patch.setattr(Checkpoints, "save", save_and_stop)
            train("digits.py", name, train__checkpoint_seconds=0, **QUICK | fields)

    return run


def test_resumed_run_equals_an_unbroken_one(train, cut_short, capsys):
    cut_short()
    resumed, whole = train("digits.py", "cut", **QUICK), train("digits.py", "whole", **QUICK)
    assert "checkpoint of step 30" in capsys.readouterr().err
    assert_same_weights(resumed, whole)
    assert [r["loss"] for r in read_metrics(resumed)] == [r["loss"] for r in read_metrics(whole)]


@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b[:999] + bytes(9) + b[1008:]]
)
def test_damaged_checkpoint_falls_back(train, cut_short, tmp_path, capsys, damage):
    cut_short()
    files = [path for path in (tmp_path / "cut/checkpoints/30").rglob("*") if path.is_file()]
    largest = max(files, key=lambda path: path.stat().st_size)
    largest.write_bytes(damage(largest.read_bytes()))
    resumed = train("digits.py", "cut", **QUICK)
    said = capsys.readouterr().err
    assert "step 30 is damaged" in said
    assert (resumed / "checkpoints/30.kept-1").is_dir()
    assert "checkpoint of step 20" in said
    assert_same_weights(resumed, train("digits.py", "whole", **QUICK))


@pytest.mark.parametrize("fault", [OSError(5, "Input/output error"), MemoryError()])
def test_a_passing_fault_costs_no_checkpoint(
    train, refusal, cut_short, tmp_path, monkeypatch, fault
):
    def fail(*_):
        raise fault

    cut_short()
    before = snapshot(tmp_path / "cut/checkpoints")
    monkeypatch.setattr("orbax.checkpoint.v1.load", fail)
    assert "it is unchanged" in refusal(train, "digits.py", "cut", **QUICK)
    assert snapshot(tmp_path / "cut/checkpoints") == before


@pytest.mark.parametrize("bind", ["", "127.0.0.2:1"])
def test_the_coordinator_listens_only_where_it_is_told(monkeypatch, bind):
    calls, options = [], {}
    monkeypatch.setenv("JAX_COORDINATOR_BIND_ADDRESS", bind)
    monkeypatch.setattr("jax.distributed.initialize", lambda *_, **named: calls.append(named))
    monkeypatch.setattr("jax.config.update", options.__setitem__)
    flags = ["--config=c", "--coordinator=127.0.0.1:1", "--num_processes=2"]
    main._join_processes(main._parser().parse_args(flags))
    assert calls[0]["coordinator_bind_address"] == (bind or "127.0.0.1:1")
    assert options["jax_enable_compilation_cache"] is False


def test_a_gpu_user_is_told_of_the_larger_budget(train, monkeypatch, capsys):
    monkeypatch.setattr(hardware, "on_accelerator", lambda: True)
    monkeypatch.setattr("gsjax.training.run.run", lambda *_, **__: sys.exit())
    for budget in ("cpu", "gpu"):
        with pytest.raises(SystemExit):
            train("digits.py", budget=budget)
        assert ("--config.budget=gpu" in capsys.readouterr().err) == (budget == "cpu")


def test_a_gpu_that_jax_cannot_use_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr(hardware, "_NVIDIA_FILES", [tmp_path])
    monkeypatch.setattr(hardware, "on_accelerator", lambda: False)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert not hardware.idle_gpu_advice()  # The tests ask for the CPU.
    monkeypatch.delenv("JAX_PLATFORMS")
    assert "pip install" in hardware.idle_gpu_advice()


def test_divergence_keeps_the_last_good_checkpoint(train, refusal, monkeypatch, tmp_path):
    batches = loop.Sampler.batches

    def poisoned(self, steps, *part):
        batch, pool = batches(self, steps, *part)
        return batch._replace(labeled=batch.labeled * (np.nan if steps.start >= 20 else 1)), pool

    monkeypatch.setattr(loop.Sampler, "batches", poisoned)
    np.savez(tmp_path / "d.npz", **dict(zip("xy", blobs(), strict=True)))
    message = refusal(train, "custom.py", data__path="d.npz", train__checkpoint_seconds=0, **QUICK)
    assert "not finite by step 30" in message
    assert sorted(path.name for path in tmp_path.glob("run/checkpoints/[0-9]*")) == ["10", "20"]
    assert not (tmp_path / "run/results.json").exists()


@pytest.mark.parametrize(
    ("config", "fields", "words"),
    [
        ("digits.py", {"train__step": 5}, "try 'train.steps'"),
        ("digits.py", {"train__steps": "many"}, "train.steps='many'"),
        ("digits.py", {"train__steps": 0}, "greater than 0"),
        ("digits.py", {"completion__solver": "qr"}, "'gram', 'svd' or 'logistic'"),
        ("digits.py", {"completion__shrinkage": 1e-4}, "'svd' takes any"),
        ("digits.py:gscn", {}, "unknown variant 'gscn'"),
        ("nothing.py", {}, "no config file"),
        ("digits.py", {"data__num_labeled": 1500}, "needs 150 labels of class '0'"),
        ("digits.py", {"data__split": 0}, "0 standard splits"),
        ("g50c.py", {}, "g50c.mat is missing"),
        ("custom.py", {}, "data.path"),
        ("custom.py", {"data__path": "nowhere"}, "nowhere does not exist"),
    ],
)
def test_mistakes_get_one_line_and_write_nothing(train, refusal, tmp_path, config, fields, words):
    assert words in refusal(train, config, **fields)
    assert not [path for path in snapshot(tmp_path) if path.name != ".lock"]


@pytest.mark.parametrize("process", [0, 1])
def test_a_long_run_says_once_how_long_it_will_take(monkeypatch, process):
    said, seconds = [], itertools.count()
    monkeypatch.setattr(watching, "time", SimpleNamespace(time=lambda: next(seconds)))
    monkeypatch.setattr(watching, "say", said.append)
    monkeypatch.setattr(watching.jax, "process_index", lambda: process)
    calls = (loop.Progress(step, None, None, None) for step in range(390, 430))
    assert len(list(watching.watch(calls, Settings(), 389, "Training"))) == 40
    assert said == ["Training will take about 10 more minutes."]


def test_typo_inside_a_config_file(train, refusal, tmp_path):
    (tmp_path / "configs").mkdir()
    (tmp_path / "configs/mine.py").write_text(
        "from gsjax.config import base_config\n"
        "def get_config():\n"
        "    base_config('digits', 'gscnn').train.stepz = 1\n"
    )
    assert "stepz" in refusal(train, "mine.py")


def test_other_peoples_folders_are_left_alone(train, refusal, tmp_path):
    folder = train("digits.py", **QUICK)
    before = snapshot(folder)
    assert "seed was 0, and is now 1" in refusal(train, "digits.py", seed=1, **QUICK)
    assert snapshot(folder) == before
    (tmp_path / "config.json").write_text("mine")
    assert "no run folder" in refusal(train, "digits.py", ".", **QUICK)
    about = json.loads((folder / "run.json").read_text())
    (folder / "run.json").write_text(json.dumps(about | {"format": 99}))
    assert "format 99" in refusal(train, "digits.py", **QUICK)


def test_changed_data_stops_a_resume(train, cut_short, refusal, data_dir, tmp_path):
    digits = load_named("digits")
    np.savez(data_dir / "mine.npz", x_train=digits.x, y_train=digits.y)
    cut_short(data__name="mine")
    np.savez(data_dir / "mine.npz", x_train=digits.x[::-1], y_train=digits.y[::-1])
    before = snapshot(tmp_path / "cut")
    assert "data has changed" in refusal(train, "digits.py", "cut", data__name="mine", **QUICK)
    assert snapshot(tmp_path / "cut") == before


def test_default_folder_follows_the_config(train):
    for seed in (0, 0, 1):
        runs = train("digits.py", None, seed=seed, **QUICK)
    assert len(list(runs.iterdir())) == 2


def test_starting_from_another_runs_weights(train, refusal):
    first = train("digits.py", "first", **QUICK)
    second = train(
        "digits.py",
        "second",
        seed=1,
        train__init_from=first,
        optimizer__learning_rate=1e-12,
        **QUICK,
    )
    assert_same_weights(first, second, 1e-6, "variables/params")
    assert "other layers" in refusal(
        train, "digits.py", "third", train__init_from=first, model__features=5, **QUICK
    )


def test_data_files_run_no_code(train, refusal, tmp_path):
    np.savez(tmp_path / "d.npz", x_train=np.array([{}], object), y_train=[0])
    assert "Python objects" in refusal(train, "custom.py", data__path="d.npz")
