"""Orbax checkpoints that are checked when they are read."""

import hashlib
import re
import shutil
from pathlib import Path
from typing import Any

import jax
import numpy as np

from gsjax.engine.step import TrainState
from gsjax.errors import UserError, say
from gsjax.outputs import set_aside
from gsjax.processes import any_process, is_first, wait_for_processes

_KEPT = 2
_ATTEMPTS = 2
_OWN_NAME = re.compile(r"\d+(\.orbax-checkpoint-tmp.*)?")


def _arrays(state: TrainState) -> dict[str, np.ndarray]:
    """The state's leaves by name, without the empty ones, which Orbax refuses."""
    leaves = jax.tree.leaves_with_path(state)
    return {_name(path): leaf for path, leaf in leaves if leaf.size}


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="-")


def _digest(arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(name.encode() + np.asarray(array).tobytes())
    return digest.hexdigest()


def _read(folder: Path, like: TrainState) -> tuple[TrainState, float]:
    from orbax.checkpoint import v1 as ocp

    arrays: Any = ocp.load(folder, _arrays(like))
    notes: Any = ocp.metadata(folder).custom_metadata
    if _digest(arrays) != notes["digest"]:
        raise ValueError("its contents changed")
    return jax.tree.map_with_path(lambda p, x: arrays.get(_name(p), x), like), notes["seconds"]


def _passing_fault(error: BaseException | None, folder: Path) -> BaseException | None:
    """The lack of memory or the failure of the file system behind ``error``, if there is one."""
    while error:
        is_missing = isinstance(error, FileNotFoundError | NotADirectoryError)
        if isinstance(error, MemoryError | OSError) and not is_missing:
            return error
        if re.search("RESOURCE_EXHAUSTED|UNAVAILABLE|DEADLINE_EXCEEDED", str(error)):
            return error
        error = error.__cause__
    try:  # TensorStore reports the system's errors as it does damage.
        for path in filter(Path.is_file, folder.rglob("*")):
            path.read_bytes()
    except OSError as fault:
        return fault
    return None


class Checkpoints:
    """The newest two states of a run, each in a folder named for its step.

    Every process makes the same calls. Orbax renames a folder into place once it is whole.
    """

    def __init__(self, folder: Path) -> None:
        """``folder`` is made by the first save."""
        self._folder = folder.resolve()

    def save(self, state: TrainState, seconds: float) -> None:
        """Stores a state that is on the host, with the time that the run has taken."""
        from orbax.checkpoint import v1 as ocp

        arrays, step = _arrays(state), int(state.step)
        notes: Any = {"seconds": seconds, "digest": _digest(arrays)}
        try:
            ocp.save(self._folder / str(step), arrays, custom_metadata=notes)
        except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError.
            cause = str(error).partition(" [")[0].splitlines()[0].rpartition(": ")[2]
            raise UserError(
                f"cannot write a checkpoint in {self._folder} ({cause}); if the disk is full, "
                "make room and run the same command again"
            ) from error
        self._keep_only(self._steps()[:_KEPT])

    def restore(self, like: TrainState) -> tuple[TrainState, float] | None:
        """The newest sound state and its seconds, or ``None`` if nothing was saved."""
        steps = self._steps()
        for place, step in enumerate(steps):
            found = self._load(step, like)
            if not any_process(found is None):
                say(f"Resuming from the checkpoint of step {step}.")
                self._set_aside(steps[:place])
                self._keep_only(steps[place:])
                return found
        if steps:
            raise UserError(f"every checkpoint in {self._folder} is damaged; remove it to restart")
        self._keep_only([])
        return None

    def _load(self, step: int, like: TrainState) -> tuple[TrainState, float] | None:
        """``None`` if it is damaged. A fault that may pass stops the run, and costs nothing."""
        folder = self._folder / str(step)
        for _ in range(_ATTEMPTS):
            try:
                return _read(folder, like)
            except Exception as error:  # Damage shows as many kinds of error, from several layers.
                failure = error
        if cause := _passing_fault(failure, folder):
            raise UserError(
                f"cannot read the checkpoint {folder} now ({cause!r}); it is unchanged, so run the "
                "same command again"
            ) from failure
        say(f"The checkpoint of step {step} is damaged ({type(failure).__name__}).")
        return None

    def _set_aside(self, steps: list[int]) -> None:
        """Renames damaged checkpoints, since a verdict can be wrong."""
        wait_for_processes()
        if is_first():
            for step in steps:
                set_aside(self._folder / str(step))

    def _steps(self) -> list[int]:
        names = (path.name for path in self._folder.glob("*"))
        return sorted((int(name) for name in names if name.isdigit()), reverse=True)

    def _keep_only(self, steps: list[int]) -> None:
        """Removes the other steps, and whatever a save that was cut off left behind."""
        wait_for_processes()
        if is_first():
            for path in self._folder.glob("*"):
                if _OWN_NAME.fullmatch(path.name) and path.name not in map(str, steps):
                    shutil.rmtree(path)
        wait_for_processes()
