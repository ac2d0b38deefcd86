"""Runs several configs on several seeds, each in a run folder of its own, and reads them back."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gsjax.data.dataset import Dataset
from gsjax.errors import LOGGER, UserError, say
from gsjax.files import read_json
from gsjax.learners.base import Own
from gsjax.methods import Method
from gsjax.recipes import Values
from gsjax.settings import Settings
from gsjax.training.folder import InUse
from gsjax.training.metrics import read_metrics
from gsjax.training.opening import open_data
from gsjax.training.run import run_in_folder
from gsjax.training.unused import idle_fields, unused_overrides

MakeMethod = Callable[[Settings], Method]


class Candidate(NamedTuple):
    """One way to train.

    Attributes:
        name: What tables call it.
        changes: What its config file sets.
        overrides: What the user set besides.
        method: Makes a user's own method from the resolved config.
    """

    name: str
    changes: Values
    overrides: Values = {}  # noqa: RUF012
    method: MakeMethod | None = None

    def open(self, seed: int) -> tuple[Dataset, Settings, Own]:
        """Its run for a seed. Where the config names a standard split, the seed chooses that."""
        changes = self.changes | {"seed": seed}
        if changes.get("data.split", -1) >= 0:
            changes["data.split"] = seed
        dataset, settings = open_data(changes, self.overrides)
        return dataset, settings, Own(method=self.method(settings) if self.method else None)


class Outcome(NamedTuple):
    """A finished run's folder, its ``results.json`` and its lines of metrics."""

    folder: Path
    results: dict[str, Any]
    metrics: list[dict[str, Any]]


def without_idle_overrides(candidates: Sequence[Candidate], seed: int) -> list[Candidate]:
    """The candidates, each with only the overrides that it can use. Each must have some taker."""
    kept, reasons = [], dict[str, str]()
    for candidate in candidates:
        dataset, settings, own = candidate.open(seed)
        idle = idle_fields(settings, dataset, own)
        used = {name: value for name, value in candidate.overrides.items() if name not in idle}
        kept.append(candidate._replace(overrides=used))
        reasons |= unused_overrides(settings, dataset, own)
    for name, reason in reasons.items():
        if not any(name in candidate.overrides for candidate in kept):
            raise UserError(f"{name} has no effect in any of these runs: {reason}")
    return kept


@contextlib.contextmanager
def _only_warnings() -> Iterator[None]:
    level = LOGGER.level
    LOGGER.setLevel(logging.WARNING)
    try:
        yield
    finally:
        LOGGER.setLevel(level)


def _finish(candidate: Candidate, seed: int, parent: Path) -> Outcome:
    started = time.time()
    with _only_warnings():
        dataset, settings, own = candidate.open(seed)
        folder = run_in_folder(dataset, settings, own, parent=parent, started=started)
    outcome = Outcome(folder, read_json(folder / "results.json"), read_metrics(folder))
    say(f"{candidate.name}, seed {seed}: {folder}")
    return outcome


def run_all(
    candidates: Sequence[Candidate], seeds: Sequence[int], parent: Path
) -> list[list[Outcome]]:
    """Each candidate's outcome on each seed. Runs go on where they stopped, under ``parent``."""
    by_seed = [[_finish(candidate, seed, parent) for candidate in candidates] for seed in seeds]
    return [list(outcomes) for outcomes in zip(*by_seed, strict=True)]


def help_out(candidates: Sequence[Candidate], seeds: Sequence[int], parent: Path) -> None:
    """Makes those runs of ``run_all`` that no other process is at."""
    for seed in seeds:
        for candidate in candidates:
            with contextlib.suppress(InUse):
                _finish(candidate, seed, parent)
