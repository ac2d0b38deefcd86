"""A whole run in a folder: it trains, resumes, and writes the model and the results."""

import contextlib
import dataclasses
import itertools
import math
import signal
import sys
import time
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from tqdm import tqdm

from gsjax.data.dataset import Dataset
from gsjax.data.splits import make_split
from gsjax.engine import devices, loop
from gsjax.engine.batches import TrainingSet
from gsjax.engine.checkpoints import Checkpoints
from gsjax.engine.inference import infer
from gsjax.engine.step import Learner, TrainState
from gsjax.engine.stopping import noting_signals
from gsjax.errors import Stopped, UserError, say
from gsjax.files import read_json, write_json
from gsjax.settings import Settings
from gsjax.training import folder
from gsjax.training.classifier import load_classifier, save_classifier
from gsjax.training.experiment import Experiment, set_up
from gsjax.training.holdout import HeldOut, calibrate, hold_out
from gsjax.training.metrics import MetricsLog, summarize
from gsjax.training.predictions import predictions_csv
from gsjax.training.review import save_review

_ESTIMATE_SECONDS = 10


def run(
    dataset: Dataset,
    settings: Settings,
    workdir: str | Path | None = None,
    *,
    request: Any = None,
    started: float | None = None,
    **parts: Any,
) -> dict[str, Any]:
    """Trains in ``workdir``, or goes on there, and returns the contents of ``results.json``.

    Args:
        dataset: The examples.
        settings: The config.
        workdir: The run folder; by default one under ``runs/``, named for the config and data.
        request: The config as the user gave it, before the data chose a recipe.
        started: The ``time.time()`` from which ``seconds`` counts; now by default.
        **parts: Your own ``model``, ``method`` or ``graph``; see ``set_up``.
    """
    started, first = started or time.time(), jax.process_index() == 0
    devices.check_batch(settings.train.unlabeled_batch)
    make_split(dataset, settings.data, settings.seed)  # Unusable labels must disturb no folder.
    digest = folder.fingerprint(dataset, settings)
    path = Path(workdir).expanduser() if workdir else folder.default_folder(settings, digest)
    with folder.claim(path, settings, digest, request) if first else contextlib.nullcontext():
        say(f"Run folder: {path}")
        if devices.any_process(first and (path / "results.json").exists())[0]:
            say("This run is already finished.")
            return read_json(path / "results.json")
        experiment = set_up(dataset, settings, **parts)
        split = experiment.split
        say(f"{len(split.labeled):,} labelled and {len(split.unlabeled):,} unlabelled examples.")
        state = _first_state(experiment)
        if first:
            folder.record(path, settings, digest, request, split)
        checkpoints = Checkpoints(path / "checkpoints")
        state, seconds = checkpoints.restore(state) or (state, 0.0)
        started -= seconds
        if state.step < settings.train.steps:
            state = _train(experiment, state, path, checkpoints, started)
        held = hold_out(experiment, _fit_fold)
        if first:
            _finish(experiment, state, held, path, started)
        devices.wait_for_processes()
        return read_json(path / "results.json")


def _first_state(experiment: Experiment) -> TrainState:
    settings = experiment.settings
    state = loop.initial_state(experiment.learner, experiment.data, settings)
    if not (source := settings.train.init_from):
        return state
    variables = load_classifier(source, experiment.learner.model).variables
    if jax.tree.map(np.shape, variables) != jax.tree.map(np.shape, state.variables):
        raise UserError(
            f"the network in {source} has other layers, inputs or classes than this one"
        )
    params = variables["params"]
    return state._replace(params=params, averaged=params, batch_stats=variables["batch_stats"])


def _watch(
    calls: Iterator[loop.Progress], settings: Settings, start: int, title: str
) -> Generator[tuple[loop.Progress, bool, int]]:
    """Draws the progress bar. Adds whether a line of metrics is due, and any signal to stop on."""
    plan, shown = settings.train, sys.stderr.isatty()
    # Until its first step a run has nothing to save, so signals end it at once.
    calls = itertools.chain([next(calls)], calls)
    bar = tqdm(
        total=plan.steps,
        initial=start,
        desc=title,
        unit="step",
        disable=jax.process_index() > 0,
        mininterval=0.2 if shown else 20,
        maxinterval=60,
    )
    began, told = time.time(), False
    with bar, noting_signals() as received:
        for progress in calls:
            bar.update(progress.step - bar.n)
            if not told and (spent := time.time() - began) > _ESTIMATE_SECONDS:
                told = True
                minutes = spent / 60 * (plan.steps - progress.step) / (progress.step - start)
                if minutes >= 2:
                    bar.clear()
                    say(f"{title} will take about {minutes:.0f} more minutes.")
            due = progress.step % plan.log_every == 0 or progress.step == plan.steps
            # Processes must stop at the same step, and they confer only every few.
            confer = due or progress.step % 10 == 0 or jax.process_count() == 1
            stop = confer and devices.any_process(bool(received))[0]
            yield progress, due, (received or [signal.SIGTERM])[0] if stop else 0


def _train(
    experiment: Experiment, state: TrainState, path: Path, checkpoints: Checkpoints, started: float
) -> TrainState:
    settings, plan, step = experiment.settings, experiment.settings.train, int(state.step)
    calls = loop.train(experiment.learner, state, experiment.data, settings)
    window, saved, logged = [], time.time(), step
    with contextlib.ExitStack() as stack:
        log = None if jax.process_index() else MetricsLog(path, step)
        stack.callback(log.close if log else lambda: None)
        watched = stack.enter_context(contextlib.closing(_watch(calls, settings, step, "Training")))
        for progress, due, stop in watched:
            window.append((progress.info, progress.rows))
            if not (due or stop):
                continue
            step = progress.step
            record = summarize(window, experiment.truth, len(experiment.data.prior))
            if not math.isfinite(record["loss"] + record["gradient_norm"]):
                raise loop.diverged(step)
            rounds = [at * plan.evaluations // plan.steps for at in (logged, step)]
            if log and rounds[0] < rounds[1]:
                record |= experiment.errors(devices.to_host(progress.state.variables))
            window, logged, now = [], step, time.time()
            if log:
                log.write({"step": step, "time": now, "seconds": now - started} | record)
            overdue = devices.any_process(now - saved >= plan.checkpoint_seconds)[0]
            if overdue or stop or step == plan.steps:
                state = devices.to_host(progress.state)
                loop.check_finite(state)
                checkpoints.save(state, now - started)
                saved = time.time()
            if stop:
                raise Stopped(stop, f"Stopped and saved at step {step}; the same command resumes.")
    return state


def _fit_fold(learner: Learner, data: TrainingSet, settings: Settings) -> dict[str, Any]:
    def watch(calls: Iterator[loop.Progress]) -> Iterator[loop.Progress]:
        for progress, _, stop in _watch(calls, settings, 0, "Holding out labels"):
            if stop:
                raise Stopped(
                    stop, "Stopped. Training is saved; the same command finishes the run."
                )
            yield progress

    return loop.fit(learner, data, settings, watch)


def _finish(
    experiment: Experiment, state: TrainState, held: HeldOut | None, path: Path, started: float
) -> None:
    settings, dataset, rows = experiment.settings, experiment.dataset, experiment.split.unlabeled
    outputs = infer(experiment.learner.model, state.variables, experiment.pool.x, rows)
    classifier = dataclasses.replace(experiment.untrained, variables=state.variables)
    classifier = calibrate(classifier, outputs.logits, held)
    save_classifier(classifier, path)
    with predictions_csv(path / "predictions.csv", classifier.classes) as write:
        ids = rows if dataset.ids is None else dataset.ids[rows]
        write(ids, classifier.probabilities(outputs.logits))
    tested = outputs.logits if dataset.y_test is None else experiment.test_logits(state.variables)
    save_review(path / "review.npz", experiment, classifier, outputs, tested, held)
    results = experiment.errors(state.variables, tested) | {
        "steps": int(state.step),
        "seconds": time.time() - started,
        "labeled": len(experiment.split.labeled),
        "unlabeled": len(experiment.pool.unlabeled),
        "oracle": settings.prior.source == "test_oracle" and not settings.prior.shares,
        "pretrained": classifier.backbone and classifier.backbone["name"],
        "holdout": held and held.summary(),
    }
    write_json(path / "results.json", results)
