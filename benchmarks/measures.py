"""The measures that the benchmarks share. Memory is read from Linux's /proc."""

import ctypes
import re
import statistics
import time
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from gsjax.engine import loop
from gsjax.learners.guidance import training_set
from gsjax.learners.network import trainer_for
from gsjax.training.job import make_job
from gsjax.training.preparation import Preparation

HEAD = (
    "| Work | gsjax (ms) | Peer (ms) | Ratio | Compilation (s) | Memory (MB) | Agreement |\n"
    + "|---" * 7
    + "|"
)


class Measure(NamedTuple):
    value: Any  # What the first call returned
    first: float  # Its seconds, which include any compilation
    seconds: float  # The median of the later calls
    megabytes: float  # What those added to the process, at their peak


def _megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(function, budget=2.0):
    """Calls ``function`` for about ``budget`` seconds; just once if it takes ten times that."""

    def call():
        start = time.perf_counter()
        return jax.block_until_ready(function()), time.perf_counter() - start

    def forget_peak():
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
        return _megabytes("VmRSS")

    before, times = forget_peak(), []
    value, first = call()
    if first < 10 * budget:
        before = forget_peak()
        while sum(times) < budget:
            times.append(call()[1])
    return Measure(value, first, statistics.median(times or [first]), _megabytes("VmHWM") - before)


def compare(work, ours, peer, agreement):
    """Prints a row under ``HEAD``. ``agreement`` checks and describes the two answers."""
    a, b = measure(ours), measure(peer)
    times = f"{1e3 * a.seconds:,.1f} | {1e3 * b.seconds:,.1f} | {b.seconds / a.seconds:.1f}×"
    costs = f"{max(a.first - a.seconds, 0):.1f} | {a.megabytes:.0f}, {b.megabytes:.0f}"
    print(f"| {work} | {times} | {costs} | {agreement(a.value, b.value)} |", flush=True)


def same(ours, theirs, tolerance=1e-3):
    """The agreement of two answers that should be equal."""
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    gap = np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)
    assert gap < tolerance, gap
    return f"within {max(gap, 1e-7):.0e}"


def training_parts(dataset, settings):
    """The trainer of a config, its first state, and what its batches are drawn from."""
    problem = Preparation(make_job(dataset, settings), settings).prepared.problem
    trainer, data = trainer_for(problem), training_set(problem)
    return trainer, loop.initial_state(trainer, data, settings), data


def calibration_error(confidence, right):
    """The expected calibration error in points, over ten bins of equal count."""
    bins = np.array_split(np.argsort(confidence), 10)
    return 100 * np.mean([abs(confidence[b].mean() - right[b].mean()) for b in bins])
