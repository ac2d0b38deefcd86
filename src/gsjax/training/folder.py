"""Finds and claims a run folder, and makes sure that it is this run's."""

import contextlib
import glob
import importlib.metadata
import itertools
import os
import platform
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from filelock import FileLock, Timeout

from gsjax import config
from gsjax.data.arrays import read_numpy
from gsjax.data.dataset import Dataset
from gsjax.data.splits import Split
from gsjax.errors import UserError, say
from gsjax.features.base import Step
from gsjax.files import FORMAT, check_format, read_json
from gsjax.outputs import write_json, writing
from gsjax.settings import Settings
from gsjax.training import format1
from gsjax.training.identity import FREE, Identity, as_json, fingerprint

_CONTENTS = (
    *("checkpoints", "tensorboard", "metrics.jsonl", "report.html", "predictions.csv"),
    *("review.npz", "model.json", "model.npz", "results.json", "split.npz", "config.json"),
    "run.json",
)
_MOVING = ".moving"  # Where a run's files gather on their way to previous/.


class InUse(UserError):
    """Another process has claimed the folder."""


class Earlier(NamedTuple):
    """How the run in a folder goes on: with its own config, and its own reading of the data."""

    settings: Settings
    dataset: Dataset
    encoders: tuple[Step, ...] = ()


def _stored(folder: Path, asked: Identity) -> tuple[Identity, int]:
    """The run in ``folder``, and its format."""
    about = check_format(read_json(folder / "run.json"), folder)
    version = about["format"]
    if version == 1:
        about = format1.run_record(about, folder, asked.settings)
    settings = config.from_json(about["config"])
    request = as_json(about["request"])
    return Identity(settings, request, about["fingerprint"], about["parts"]), version


def _resumed(stored: Identity, version: int, asked: Identity, dataset: Dataset) -> Earlier | None:
    """The stored run, if it has the same data and parts."""
    if stored.parts != asked.parts:
        return None
    now = config.flatten(asked.settings)
    settings = config.replace(stored.settings, {name: now[name] for name in FREE})
    if version > 1:
        return Earlier(settings, dataset) if stored.fingerprint == asked.fingerprint else None
    for reading in format1.readings(dataset, settings):
        if fingerprint(reading.digested, settings) == stored.fingerprint:
            return Earlier(reading.settings, reading.dataset, reading.encoders)
    return None


def default_folder(asked: Identity, dataset: Dataset, parent: Path) -> Path:
    """The folder under ``parent`` that holds this run, whichever version named it, or a new one."""
    new = parent / asked.folder_name()
    if new.exists():
        return new
    for record in sorted(parent.glob(f"{glob.escape(asked.data_name())}-*/run.json")):
        with contextlib.suppress(UserError):  # A damaged or newer folder is not this run's.
            stored, version = _stored(record.parent, asked)
            if not asked.difference(stored) and _resumed(stored, version, asked, dataset):
                return record.parent
    return new


@contextlib.contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Holds ``folder`` for one run, and tidies what a run that was killed left in it."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock", blocking=False)
    try:
        lock.acquire()
    except Timeout as error:
        raise InUse(f"another run is using {folder}; wait, or pick another --workdir") from error
    try:
        if (folder / _MOVING).exists():
            move_to_previous(folder)
        for partial in folder.glob(".partial-[0-9]*-*"):
            partial.unlink()
        yield
    finally:
        lock.release()


def find_earlier(folder: Path, asked: Identity, dataset: Dataset) -> Earlier | None:
    """The run in ``folder`` if it is the one asked for. ``None`` if a new one may start there."""
    if not (folder / "run.json").exists():
        for name in _CONTENTS:
            if os.path.lexists(folder / name):
                raise UserError(
                    f"{folder} is no run folder, but has {name}; pick another --workdir"
                )
        return None
    stored, version = _stored(folder, asked)
    if difference := asked.difference(stored):
        raise UserError(
            f"{folder} is the run of another config ({difference}); pick another --workdir"
        )
    earlier = _resumed(stored, version, asked, dataset)
    is_under_way = not (folder / "results.json").exists() and any(folder.glob("checkpoints/*[0-9]"))
    if not earlier and is_under_way and stored.parts == asked.parts:
        raise UserError(
            f"the data has changed since the checkpoint in {folder}; put it back to resume, or "
            "pick another --workdir"
        )
    return earlier


def move_to_previous(folder: Path) -> None:
    """Moves the run in ``folder`` to a new folder under ``previous/``. It can be cut off."""
    (folder / "previous").mkdir(exist_ok=True)
    (folder / _MOVING).mkdir(exist_ok=True)
    for name in _CONTENTS:
        if os.path.lexists(folder / name):
            (folder / name).rename(folder / _MOVING / name)
    places = (folder / "previous" / str(number) for number in itertools.count(1))
    place = next(place for place in places if not os.path.lexists(place))
    (folder / _MOVING).rename(place)
    say(
        "The data, or a module, method or graph of your own, has changed, so training starts anew. "
        f"The earlier run is now in {place}."
    )


def damaged_outputs(folder: Path) -> set[str]:
    """The files of a finished run that are missing or cannot be read."""
    damaged = {"predictions.csv"} if not (folder / "predictions.csv").exists() else set()
    for name in ("model.json", "model.npz", "review.npz", "results.json"):
        try:
            (read_json if name.endswith(".json") else read_numpy)(folder / name)
        except (UserError, FileNotFoundError):
            damaged.add(name)
    return damaged


def record(folder: Path, run: Identity, split: Split) -> None:
    """Writes what a run is: its config, its data and split, and what it runs on."""
    packages = ("gsjax", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy")
    origins = config.origins(run.settings)
    about = {
        "format": FORMAT,
        "fingerprint": run.fingerprint,
        "parts": run.parts,
        "directory": str(Path.cwd()),
        "request": run.request,
        "config": config.to_json(run.settings),
        "origins": {name: origin for name, origin in origins.items() if origin != "default"},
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
    describe(folder, run.settings, split)


def describe(folder: Path, settings: Settings, split: Split) -> None:
    """Writes the config and the split, unless they are there. They are only for the user."""
    if not (folder / "config.json").exists():
        write_json(folder / "config.json", config.to_json(settings))
    if not (folder / "split.npz").exists():
        with writing(folder / "split.npz") as partial:
            np.savez(partial, **split._asdict())
