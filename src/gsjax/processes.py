"""What the processes of a run on several hosts do together. Every process must make each call."""

import io
import json
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

Arrays = dict[str, np.ndarray]


def is_first() -> bool:
    """Whether this is the process that writes and speaks."""
    return jax.process_index() == 0


def _gathered(x: np.ndarray) -> np.ndarray:
    """Each process's ``x``, stacked."""
    if jax.process_count() == 1:
        return x[None]
    from jax.experimental import multihost_utils

    return multihost_utils.process_allgather(x)


def _sizes(data: bytes) -> np.ndarray:
    return _gathered(np.array([len(data)], np.int64).view(np.uint8)).view(np.int64)[:, 0]


def any_process(flag: bool) -> bool:
    """Whether any process has set the flag."""
    return bool(_gathered(np.array([flag])).any())


def wait_for_processes() -> None:
    """Returns once every process has called it."""
    any_process(True)


def from_each_process(value: Any) -> list[Any]:
    """The JSON value that each process has called this with."""
    text = json.dumps(value).encode()
    padded = np.frombuffer(text.ljust(_sizes(text).max()), np.uint8)
    return [json.loads(row.tobytes()) for row in _gathered(padded)]


def in_parts[Tree](compute: Callable[[np.ndarray], Tree], rows: np.ndarray) -> Tree:
    """``compute(rows)``, which gives arrays with an entry for each. Each process does a part."""
    count = jax.process_count()
    if count == 1 or not len(rows):
        return compute(rows)
    parts = np.resize(rows, (count, -(-len(rows) // count)))

    def joined(part: np.ndarray) -> np.ndarray:
        return _gathered(part).reshape(-1, *part.shape[1:])[: len(rows)]

    return jax.tree.map(joined, compute(parts[jax.process_index()]))


def once[T](make: Callable[[], T], save: Callable[[T], Arrays], load: Callable[[Arrays], T]) -> T:
    """What ``make`` returns on the first process. The others get it as arrays, not as code."""
    if jax.process_count() == 1:
        return make()
    from jax.experimental import multihost_utils

    file = io.BytesIO()
    if is_first():
        np.savez(file, allow_pickle=False, **save(make()))
    data = file.getvalue()
    padded = np.frombuffer(data.ljust(_sizes(data)[0]), np.uint8)
    received = np.asarray(multihost_utils.broadcast_one_to_all(padded), np.uint8)
    return load(dict(np.load(io.BytesIO(received.tobytes()))))
