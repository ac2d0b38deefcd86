"""The measures that the benchmarks share."""

import statistics
import time

import jax
import numpy as np


def median_seconds(function, *arguments, repeats=9):
    """The median time of a call, after one call that may compile."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        jax.block_until_ready(function(*arguments))
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def calibration_error(confidence, right):
    """The expected calibration error in points, over ten bins of equal count."""
    bins = np.array_split(np.argsort(confidence), 10)
    return 100 * np.mean([abs(confidence[b].mean() - right[b].mean()) for b in bins])
