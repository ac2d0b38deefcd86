"""Trains a network under a run folder's eye: progress, metrics, checkpoints and signals."""

import contextlib
import itertools
import math
import signal
import sys
import time
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import NamedTuple

import jax
from tqdm import tqdm

from gsjax.engine import devices, loop
from gsjax.engine.batches import TrainingSet
from gsjax.engine.checkpoints import Checkpoints
from gsjax.engine.step import Trainer, TrainState
from gsjax.engine.stopping import noting_signals
from gsjax.errors import Stopped, say
from gsjax.learners.base import Train
from gsjax.learners.network import Network
from gsjax.processes import any_process, is_first
from gsjax.settings import Settings
from gsjax.training.fit import assemble
from gsjax.training.metrics import MetricsLog, summarize
from gsjax.training.preparation import Preparation
from gsjax.training.scoring import Scoring

_ESTIMATE_SECONDS = 10
_CONFER_EVERY = 10  # Processes must stop at the same step, and they confer only this often.


class Tick(NamedTuple):
    """A call of the step, whether a line of metrics is due, and any signal to stop on."""

    progress: loop.Progress
    due: bool
    stop: int | None


def watch(
    calls: Iterator[loop.Progress], settings: Settings, start: int, title: str
) -> Generator[Tick]:
    """Draws the progress bar, and notes signals."""
    plan = settings.train
    # Until its first step a run has nothing to save, so signals end it at once.
    calls = itertools.chain([next(calls)], calls)
    bar = tqdm(
        total=plan.steps,
        initial=start,
        desc=title,
        unit="step",
        disable=not is_first(),
        mininterval=0.2 if sys.stderr.isatty() else 20,
        maxinterval=60,
        delay=1,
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
            confer = due or progress.step % _CONFER_EVERY == 0 or jax.process_count() == 1
            stop = None
            if confer and any_process(bool(received)):
                stop = received[0] if received else signal.SIGTERM  # Another process got it.
            yield Tick(progress, due, stop)


def unsaved(title: str) -> Train:
    """Trains networks that leave no checkpoint, under a bar with this title."""

    def train(trainer: Trainer, state: TrainState, data: TrainingSet, s: Settings) -> TrainState:
        def watched(calls: Iterator[loop.Progress]) -> Iterator[loop.Progress]:
            for tick in watch(calls, s, 0, title):
                if tick.stop:
                    raise Stopped(tick.stop, "Stopped. The same command finishes the run.")
                yield tick.progress

        return loop.fit(trainer, state, data, s, watched)

    return train


class Recorder:
    """Trains the final network, with metrics and checkpoints in a folder.

    Attributes:
        started: The ``time.time()`` from which the run's seconds count, over all its resumes.
        steps: The number of steps that the network has made; 0 if none was trained.
    """

    def __init__(
        self, folder: Path, preparation: Preparation, scoring: Scoring, started: float
    ) -> None:
        """``scoring`` gives the errors in the metrics."""
        self._folder, self._preparation, self._scoring = folder, preparation, scoring
        self._checkpoints = Checkpoints(folder / "checkpoints")
        self.started, self.steps = started, 0

    def __call__(
        self, trainer: Trainer, state: TrainState, data: TrainingSet, s: Settings
    ) -> TrainState:
        """Goes on from the last checkpoint, or from ``state``, to the end."""
        if restored := self._checkpoints.restore(state):
            state, seconds = restored
            self.started -= seconds
        if state.step < s.train.steps:
            with contextlib.ExitStack() as stack:
                log = None
                if is_first():
                    log = MetricsLog(self._folder, int(state.step))
                    stack.callback(log.close)
                ticks = watch(loop.train(trainer, state, data, s), s, int(state.step), "Training")
                stack.callback(ticks.close)
                state = self._follow(ticks, trainer, state, log)
        self.steps = int(state.step)
        return state

    def _follow(
        self, ticks: Iterator[Tick], trainer: Trainer, state: TrainState, log: MetricsLog | None
    ) -> TrainState:
        plan, classes = self._preparation.settings.train, len(self._preparation.job.classes)
        window, saved, logged = [], time.time(), int(state.step)
        for progress, due, stop in ticks:
            window.append((progress.info, progress.rows))
            if not (due or stop):
                continue
            step = progress.step
            record = summarize(window, self._scoring.truth, classes)
            if not math.isfinite(record["loss"] + record["gradient_norm"]):
                raise loop.diverged(step)
            done, before = (at * plan.evaluations // plan.steps for at in (step, logged))
            if done > before:
                record |= self._errors(trainer, progress.state)
            window, logged, now = [], step, time.time()
            if log:
                log.write({"step": step, "time": now, "seconds": now - self.started} | record)
            overdue = any_process(now - saved >= plan.checkpoint_seconds)
            if overdue or stop or step == plan.steps:
                state = devices.to_host(progress.state)
                loop.check_finite(state)
                self._checkpoints.save(state, now - self.started)
                saved = time.time()
            if stop:
                raise Stopped(stop, f"Stopped and saved at step {step}; the same command resumes.")
        return state

    def _errors(self, trainer: Trainer, state: TrainState) -> dict[str, float | None]:
        model = None if self._preparation.own.model else self._preparation.settings.model
        network = Network(trainer.model, devices.to_host(state.variables), model)
        fitted = assemble(self._preparation, self._preparation.prepared, network)
        return self._scoring.errors(fitted)
