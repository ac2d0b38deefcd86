"""Claims a run folder, and makes sure that it is this run's."""

import contextlib
import dataclasses
import hashlib
import importlib.metadata
import itertools
import json
import os
import platform
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from filelock import FileLock, Timeout

from gsjax import config
from gsjax.data.dataset import Dataset
from gsjax.data.splits import Split
from gsjax.errors import UserError, say
from gsjax.files import FORMAT, check_format, read_json, replacing, write_json
from gsjax.settings import Settings

# A finished run moves away in this order, so that a move that is cut off can be taken up again.
_CONTENTS = (
    *(
        "checkpoints",
        "tensorboard",
        "metrics.jsonl",
        "report.html",
        "predictions.csv",
        "review.npz",
    ),
    *("model.json", "model.npz", "results.json", "split.npz", "config.json", "run.json"),
)
# These change how a run is watched, or where its data lies, and not what it computes.
_FREE = ("train.log_every", "train.evaluations", "train.checkpoint_seconds", "data.path")


def fingerprint(dataset: Dataset, settings: Settings) -> str:
    """A digest of everything that a run reads as data."""
    graph = Path(settings.graph.path).read_bytes() if settings.graph.path else b""
    return hashlib.sha256(dataset.fingerprint().encode() + graph).hexdigest()


def _identity(settings: Settings) -> dict[str, Any]:
    return {name: value for name, value in config.flatten(settings).items() if name not in _FREE}


def default_folder(settings: Settings, digest: str) -> Path:
    """``runs/DATA-VARIANT-DIGEST``, which only the same config on the same data shares."""
    name = Path(settings.data.path).resolve().stem if settings.data.path else settings.data.name
    tag = hashlib.sha256(json.dumps([_identity(settings), digest]).encode()).hexdigest()[:10]
    return Path("runs", f"{name.replace('/', '_')}-{settings.variant}-{tag}")


@contextlib.contextmanager
def claim(folder: Path, settings: Settings, digest: str, request: Any = None) -> Iterator[None]:
    """Holds ``folder`` for one run, which may be new, unfinished or finished.

    A finished run of the same ``request`` on other data moves to ``previous/``.
    """
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock", blocking=False)
    try:
        lock.acquire()
    except Timeout as error:
        raise UserError(
            f"another run is using {folder}; wait, or pick another --workdir"
        ) from error
    try:
        request = json.loads(json.dumps(request))
        if (folder / "run.json").exists():
            _check(folder, settings, digest, request)
        elif taken := [name for name in _CONTENTS if (folder / name).exists()]:
            raise UserError(
                f"{folder} is no run folder, but has {taken[0]}; pick another --workdir"
            )
        for partial in folder.glob(".partial-*"):
            partial.unlink()
        yield
    finally:
        lock.release()


def _check(folder: Path, settings: Settings, digest: str, request: Any) -> None:
    stored = check_format(read_json(folder / "run.json"), folder)
    before, now = _identity(config.from_json(stored["config"])), _identity(settings)
    differs = [name for name in now if before[name] != now[name]]
    new_data = stored["fingerprint"] != digest
    # With new data, a recipe chosen from the data may differ though the command does not.
    if differs and not (new_data and request and stored["request"] == request):
        name = differs[0]
        raise UserError(
            f"{folder} is the run of another config ({name} was {before[name]!r}, and is now "
            f"{now[name]!r}); pick another --workdir"
        )
    if not new_data:
        return
    if not (folder / "results.json").exists() and any(folder.glob("checkpoints/*[0-9]")):
        raise UserError(
            f"the data has changed since the checkpoint in {folder}; put it back to resume, or "
            "pick another --workdir"
        )
    places = (folder / "previous" / str(number) for number in itertools.count(1))
    place = next(place for place in places if not (place / "run.json").exists())
    place.mkdir(parents=True, exist_ok=True)
    for name in _CONTENTS:
        if (folder / name).exists():
            (folder / name).rename(place / name)
    say(f"The data has changed, so training starts anew. The earlier run is now in {place}.")


def record(folder: Path, settings: Settings, digest: str, request: Any, split: Split) -> None:
    """Writes what a run is: its config, its data and split, and what it runs on."""
    packages = ("gsjax", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy")
    about = {
        "format": FORMAT,
        "fingerprint": digest,
        "request": request,
        "config": dataclasses.asdict(settings),
        "versions": {name: importlib.metadata.version(name) for name in packages}
        | {"python": platform.python_version()},
        "hardware": {
            "device": jax.local_devices()[0].device_kind,
            "devices": jax.device_count(),
            "processes": jax.process_count(),
            "machine": platform.machine(),
            "cores": os.cpu_count(),
        },
    }
    write_json(folder / "run.json", about)
    write_json(folder / "config.json", about["config"])
    with replacing(folder / "split.npz") as partial:
        np.savez(partial, **split._asdict())
