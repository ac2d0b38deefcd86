"""Start-up, step time and peak memory on 60,000 and 630,000 images, each in a fresh process.

python benchmarks/scale.py
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from gsjax.data.items import Items
from gsjax.data.named import load_named
from gsjax.training.metrics import read_metrics
from gsjax.training.pool import with_shifts


def measure(folder, variant):
    run = folder / variant
    fields = [f"data.path={folder}", "train.steps=150", "train.evaluations=0"]
    command = [sys.executable, "-m", "gsjax.main", f"--config=configs/mnist100.py:{variant}"]
    command += [f"--workdir={run}", *(f"--config.{field}" for field in fields)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as process:
        peak = os.wait4(process.pid, 0)[2].ru_maxrss
    first, _, last = (record["seconds"] for record in read_metrics(run))
    step = (last - first) / 100
    return f"{first - 50 * step:.0f} | {1e3 * step:.1f} | {peak / 1e6:.2f}"


def write(folder, count):
    mnist = load_named("mnist")
    x = with_shifts(Items("images", np.concatenate([mnist.x, mnist.x_test]))).values[:count]
    np.save(folder / "x_train.npy", x)
    np.save(folder / "y_train.npy", np.pad(mnist.y, (0, count - len(mnist.y)), constant_values=-1))


if len(sys.argv) > 1:
    write(Path(sys.argv[1]), int(sys.argv[2]))
    sys.exit()
print("| Images | Variant | Start-up (s) | Step (ms) | Peak memory (GB) |\n|---|---|---|---|---|")
for count in (60_000, 630_000):
    with tempfile.TemporaryDirectory() as folder:
        # A child inherits this process's peak memory, so the files are written by another.
        subprocess.run([sys.executable, __file__, folder, str(count)], check=True)
        for variant in ("mantnn", "paper_mantnn"):
            print(f"| {count:,} | `{variant}` | {measure(Path(folder), variant)} |", flush=True)
