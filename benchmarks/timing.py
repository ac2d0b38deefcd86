"""The stopwatch that the benchmarks share."""

import statistics
import time

import jax


def median_seconds(function, *arguments, repeats=9):
    """The median time of a call, after one call that may compile."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        jax.block_until_ready(function(*arguments))
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])
