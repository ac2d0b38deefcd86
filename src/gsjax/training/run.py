"""A whole run in a folder: it trains, resumes, and writes the model and the results."""

import contextlib
import dataclasses
import time
from pathlib import Path
from typing import Any

from gsjax import config
from gsjax.data.dataset import Dataset
from gsjax.errors import say
from gsjax.files import read_json
from gsjax.learners.base import Own
from gsjax.processes import is_first, wait_for_processes
from gsjax.recipes import Values
from gsjax.settings import Settings
from gsjax.training import folder, identity
from gsjax.training.finishing import OUTPUTS, finish
from gsjax.training.fit import Observer, fit
from gsjax.training.hosts import check_hosts_agree
from gsjax.training.job import make_job
from gsjax.training.preparation import Preparation
from gsjax.training.scoring import Scoring
from gsjax.training.watching import Recorder, unsaved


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

    A run with other data, or with an edited part of your own, starts anew, and the earlier one
    moves to ``previous/``.

    Args:
        dataset: The examples.
        settings: The config.
        workdir: The run folder; by default one under ``runs/``, named for the config and data.
        request: Values that the user gave, if ``gsjax.config.resolve`` did not make ``settings``.
        started: The ``time.time()`` from which ``seconds`` counts; now by default.
        **parts: Your own Flax ``model``, ``method``, or ``(n, n)`` weights as ``graph``.
    """
    own, given = Own(**parts), config.typed(request or {})
    path = run_in_folder(dataset, settings, own, workdir=workdir, request=given, started=started)
    return read_json(path / "results.json")


def run_in_folder(
    dataset: Dataset,
    settings: Settings,
    own: Own,
    *,
    workdir: str | Path | None = None,
    parent: Path = Path("runs"),
    request: Values | None = None,
    started: float | None = None,
) -> Path:
    """Does what ``run`` does, and returns the folder. Without a ``workdir`` it is in ``parent``."""
    started = started or time.time()
    preparation = Preparation(make_job(dataset, settings), settings, own)
    asked = identity.Identity(
        settings,
        identity.as_json((request or {}) | config.asked(settings)),
        identity.fingerprint(dataset, settings),
        identity.own_parts(preparation),
    )
    check_hosts_agree(asked)
    path = Path(workdir).expanduser() if workdir else folder.default_folder(asked, dataset, parent)
    with folder.claim(path) if is_first() else contextlib.nullcontext():
        say(f"Run folder: {path}")
        wait_for_processes()
        earlier, wanted = folder.find_earlier(path, asked, dataset), set(OUTPUTS)
        if earlier and (path / "results.json").exists():
            wanted = folder.damaged_outputs(path)
            if not wanted:
                say("This run is already finished.")
                return path
            say(f"Rebuilding what is missing or damaged: {', '.join(sorted(wanted))}.")
        if earlier and (earlier.settings != settings or earlier.dataset is not dataset):
            dataset = earlier.dataset
            job = make_job(dataset, earlier.settings)
            job = dataclasses.replace(job, encoders=earlier.encoders)
            preparation = Preparation(job, earlier.settings, preparation.own)
        _tell(preparation)  # Data that cannot be used shows here, before the folder changes.
        wait_for_processes()
        if is_first() and earlier:
            folder.describe(path, preparation.settings, preparation.job.split)
        elif is_first():
            if (path / "run.json").exists():
                folder.move_to_previous(path)
            folder.record(path, asked, preparation.job.split)
        wait_for_processes()

        scoring = Scoring(dataset, preparation)
        recorder = Recorder(path, preparation, scoring, started)
        fitted = fit(
            preparation,
            Observer(recorder, unsaved("Holding out labels"), unsaved("Learning the graph")),
        )
        finish(path, fitted, dataset, scoring, recorder, wanted)
        wait_for_processes()
        return path


def _tell(preparation: Preparation) -> None:
    """Says what the data has become."""
    split, pool = preparation.job.split, preparation.pool
    for step in preparation.encoded.steps + preparation.prepared.transforms:
        for line in step.describe():
            say(line)
    say(f"{len(split.labeled):,} labelled and {len(split.unlabeled):,} unlabelled examples.")
    if (len(pool.labeled), len(pool.unlabeled)) != (len(split.labeled), len(split.unlabeled)):
        say(
            f"Training draws from {len(pool.labeled):,} and {len(pool.unlabeled):,} of them: "
            "copies count once, and a run holds no more rows than its steps can draw."
        )
    if not len(split.unlabeled):
        say("Every item has a label, so there will be no predictions; see data.unlabeled.")
