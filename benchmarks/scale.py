"""Start-up, step time and peak memory on 60,000 and 630,000 images, and the neighbour search alone.

python benchmarks/scale.py
"""

import os
import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np

from gsjax import knn_graph
from gsjax.data.items import Items
from gsjax.data.named import load_named
from gsjax.learners.graph import Geometry
from gsjax.settings import Graph
from gsjax.training.metrics import read_metrics
from gsjax.training.pool import with_shifts


def measure(folder, variant):
    run = folder / variant
    fields = [f"data.path={folder}", "train.steps=150", "train.evaluations=0"]
    command = [sys.executable, "-m", "gsjax.main", f"--config=configs/mnist100.py:{variant}"]
    command += [f"--workdir={run}", *(f"--config.{field}" for field in fields)]
    env = os.environ | {"GSJAX_DATA_DIR": str(folder)}  # No graph is cached there.
    with subprocess.Popen(
        command, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL, env=env
    ) as process:
        peak = os.wait4(process.pid, 0)[2].ru_maxrss
    first, _, last = (record["seconds"] for record in read_metrics(run))
    step = (last - first) / 100
    return f"{first - 50 * step:.0f} | {1e3 * step:.1f} | {peak / 1e6:.2f}"


def write(folder, count):
    mnist = load_named("mnist")
    x = with_shifts(Items("images", np.concatenate([mnist.x, mnist.x_test]))).values[:count]
    np.save(folder / "x_train.npy", x)
    np.save(folder / "y_train.npy", np.pad(mnist.y, (0, count - len(mnist.y)), constant_values=-1))


def points():
    images = with_shifts(Items("images", load_named("mnist").x))
    yield "Shifted MNIST on 50 components", Geometry(images, np.arange(len(images)), Graph()).points
    yield "64 columns of noise", np.random.default_rng(0).standard_normal((300_000, 64), np.float32)


if len(sys.argv) > 1:
    write(Path(sys.argv[1]), int(sys.argv[2]))
    sys.exit()
print("| Images | Start-up (s) | Step (ms) | Peak memory (GB) |\n|---|---|---|---|")
for count in (60_000, 630_000):
    with tempfile.TemporaryDirectory() as folder:
        # A child inherits this process's peak memory, so the files are written by another.
        subprocess.run([sys.executable, __file__, folder, str(count)], check=True)
        print(f"| {count:,} | {measure(Path(folder), 'paper_mantnn')} |", flush=True)

print("| `knn_graph` | Seconds | Ten times the rows |\n|---|---|---|")
for name, x in points():
    seconds = [timeit.timeit(partial(knn_graph, some, 10), number=1) for some in (x[::10], x)]
    print(f"| {name}, {len(x) // 10:,} rows | {seconds[0]:.1f} | {seconds[1]:.1f} |", flush=True)
