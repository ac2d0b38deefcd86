"""Orbax checkpoints that are checked when they are read."""

import hashlib
from pathlib import Path
from typing import Any

import jax
import numpy as np

from gsjax.errors import UserError, say
from gsjax.training.step import TrainState

_KEPT = 2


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


class Checkpoints:
    """The newest two states of a run. Every process makes the same calls."""

    def __init__(self, folder: Path) -> None:
        """Opens the folder, and clears away any save that was cut off."""
        from orbax.checkpoint import v1 as ocp

        self._folder = folder
        self._store = ocp.training.Checkpointer(
            folder.resolve(),
            preservation_policy=ocp.training.preservation_policies.LatestN(_KEPT),
            cleanup_tmp_directories=True,
            lightweight_initialize=True,
        )

    def save(self, state: TrainState, seconds: float) -> None:
        """Stores a state that is on the host, with the time that the run has taken."""
        arrays = _arrays(state)
        notes = {"seconds": seconds, "digest": _digest(arrays)}
        try:
            self._store.save(int(state.step), arrays, overwrite=True, custom_metadata=notes)
        except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError.
            cause = str(error).partition(" [")[0].splitlines()[0][-200:]
            raise UserError(
                f"cannot write a checkpoint in {self._folder} ({cause}); if the disk is full, "
                "make room and run the same command again"
            ) from error

    def restore(self, like: TrainState) -> tuple[TrainState, float] | None:
        """The newest sound state and its seconds, or ``None`` if nothing was saved."""
        steps = sorted((checkpoint.step for checkpoint in self._store.checkpoints), reverse=True)
        for step in steps:
            try:
                arrays: Any = self._store.load(step, _arrays(like))
                notes: Any = self._store.metadata(step).custom_metadata
                if _digest(arrays) != notes["digest"]:
                    raise ValueError("its contents changed")
            except Exception as error:  # Damage shows as many kinds of error, from several layers.
                say(f"The checkpoint of step {step} is damaged ({type(error).__name__}).")
                continue
            for damaged in steps[: steps.index(step)]:
                self._store.delete(damaged)
            say(f"Resuming from the checkpoint of step {step}.")
            state = jax.tree.map_with_path(lambda p, x, a=arrays: a.get(_name(p), x), like)
            return state, notes["seconds"]
        if steps:
            raise UserError(
                f"every checkpoint in {self._folder} is damaged; remove it to start anew"
            )
        return None

    def close(self) -> None:
        """Waits for Orbax to finish."""
        self._store.close()
