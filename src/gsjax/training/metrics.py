"""Condenses the steps' diagnostics, and writes them as JSON Lines and TensorBoard events."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from gsjax.files import replacing
from gsjax.methods import Info
from gsjax.training.scoring import error_percent

Record = dict[str, Any]


def summarize(
    window: list[tuple[Info, np.ndarray]], truth: Callable[[np.ndarray], np.ndarray], classes: int
) -> Record:
    """Means over some steps, each given with its unlabelled rows. ``truth`` only scores targets."""
    info, rows = jax.tree.map(lambda *parts: np.concatenate(parts), *jax.device_get(window))
    record: Record = {name: float(values.mean()) for name, values in info.metrics.items()}
    if rows.size:
        unpadded = slice(None), slice(rows.shape[1])
        targets = info.targets[unpadded].ravel()
        record["accepted_share"] = float(info.accepted[unpadded].mean())
        record["target_shares"] = (np.bincount(targets, minlength=classes) / len(targets)).tolist()
        record["target_error"] = error_percent(targets, truth(rows.ravel()))
    return record


def read_metrics(folder: Path) -> list[Record]:
    """A run's lines of metrics, without a last one that was cut off."""
    path = folder / "metrics.jsonl"
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


class MetricsLog:
    """Appends to ``metrics.jsonl`` and to the events under ``tensorboard/``."""

    def __init__(self, folder: Path, step: int) -> None:
        """Opens the log at ``step``. Later lines go, since their steps will be made again."""
        from tensorboardX.event_file_writer import EventsWriter

        kept = [record for record in read_metrics(folder) if record["step"] <= step]
        self._path = folder / "metrics.jsonl"
        with replacing(self._path) as partial:
            partial.write_text("".join(json.dumps(record) + "\n" for record in kept))
        (folder / "tensorboard").mkdir(exist_ok=True)
        for events in folder.glob("tensorboard/events.out.tfevents.*"):
            events.unlink()
        # This writer has no thread of its own, so a full disk shows as an error here.
        self._events = EventsWriter(str(folder.resolve() / "tensorboard" / "events"))
        for record in kept:
            self._write_event(record)

    def write(self, record: Record) -> None:
        """Adds a line, without its unknown values."""
        record = {name: value for name, value in record.items() if value is not None}
        with self._path.open("a") as file:
            file.write(json.dumps(record) + "\n")
        self._write_event(record)

    def _write_event(self, record: Record) -> None:
        from tensorboardX.proto.event_pb2 import Event

        event = Event(step=record["step"], wall_time=record["time"])
        for name in record.keys() - {"step", "time"}:
            value = record[name]
            for tag, number in enumerate(value) if isinstance(value, list) else [(None, value)]:
                event.summary.value.add(
                    tag=name if tag is None else f"{name}/{tag}", simple_value=number
                )
        self._events.write_event(event)
        self._events.flush()

    def close(self) -> None:
        """Closes the event file."""
        self._events.close()
