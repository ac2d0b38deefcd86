"""Errors and speeds on a GPU, sized for ten minutes of an H100. On a CPU it is a short rehearsal.

python benchmarks/gpu.py [--norb NAME] [--encoders TEXT_MODEL IMAGE_MODEL]

It needs pytest, and mnist, cifar10 and smallnorb in $GSJAX_DATA_DIR; what is missing is named in
the table. First, side by side, the numerical tests run, every step is compiled, and the paper_
variants train. Then each timed command has the card to itself.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]
TESTS = ("tests/ops", "tests/engine", "tests/models")
TIMED = {  # The steps that there is time for.
    "mnist100.py:gscnn": 16_000,
    "mnist100.py:mantcnn": 16_000,
    "cifar10_4000.py:gscnn": 12_000,
    "norb1000.py:mantcnn": 3000,
}
PAPERS = ("mnist100.py:paper_gscnn", "mnist100.py:paper_mantcnn")
PROFILED = ("mnist100.py:gscnn", "cifar10_4000.py:gscnn")
REHEARSAL = ("--config.train.steps=4", "--config.train.evaluations=0")


def call(*arguments):
    """Runs Python, and returns its seconds and its last line, or raises with that."""
    shared = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    start, command = time.time(), [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, env=shared, capture_output=True, text=True)
    last = (done.stdout.strip() or done.stderr.strip()).rpartition("\n")[2]
    if done.returncode:
        raise RuntimeError(last)
    return time.time() - start, last


def on_card(steps):
    return "--config.budget=gpu", f"--config.train.steps={steps}"


def train(spec, flags, *changes):
    if spec.startswith("norb"):
        changes += (f"--config.data.name={flags.norb}",)
    with tempfile.TemporaryDirectory() as folder:
        command = ("-m", "gsjax.main", f"--config=configs/{spec}", f"--workdir={folder}")
        seconds, _ = call(*command, *changes)
        results = json.loads(Path(folder, "results.json").read_text())
        lines = list(map(json.loads, Path(folder, "metrics.jsonl").read_text().splitlines()))
    said = f"{results['test_error']:.2f}% error after {results['steps']:,} steps"
    if spec in PAPERS or len(lines) < 2:
        return said
    rate = (lines[-1]["step"] - lines[0]["step"]) / (lines[-1]["time"] - lines[0]["time"])
    return f"{said}, in {seconds:.0f} s; {rate:,.0f} steps a second"


def profiled(spec, budget):
    from step_profile import profile

    from gsjax import config
    from gsjax.hardware import on_accelerator
    from gsjax.training.opening import open_data

    overrides = {"budget": "gpu" if on_accelerator() else "cpu"}
    dataset, settings = open_data(config.read_config(f"configs/{spec}"), overrides)
    whole, parts = profile(dataset, settings, float(budget))
    shares = ", ".join(f"{name} {seconds / whole:.0%}" for name, seconds in parts.items())
    return f"{1e3 * whole:.2f} ms: {shares}"


def encoded(text_model, image_model):
    from gsjax.hardware import multiplies_bfloat16, on_accelerator
    from gsjax.models.pretrained.hub import Source
    from gsjax.models.pretrained.image_encoder import ImageEncoder
    from gsjax.models.pretrained.text_encoder import TextEncoder

    def rate(encoder, items):
        encoder(items)
        start = time.perf_counter()
        encoder(items)
        return len(items) / (time.perf_counter() - start)

    rng, count = np.random.default_rng(0), 2048 if on_accelerator() else 8
    words = ("card", "the", "late", "payment", "was", "my", "refund", "not")
    texts = [" ".join(rng.choice(words, rng.integers(5, 26))) for _ in range(16 * count)]
    images = rng.integers(256, size=(count, 224, 224, 3), dtype=np.uint8)
    a = rate(TextEncoder(Source.named(text_model), multiplies_bfloat16()), texts)
    b = rate(ImageEncoder(Source.named(image_model), 224, 0, multiplies_bfloat16()), images)
    return f"{a:,.0f} texts of 15 words, or {b:,.0f} images, a second"


def hardware():
    import jax

    return f"{jax.default_backend()} {jax.devices()[0].device_kind}, JAX {jax.__version__}"


def apart(function, *arguments):
    """A function of this file, in a process of its own, so that this one leaves the card free."""
    return call(__file__, "--part", function.__name__, *arguments)[1]


def tested():
    some = ("-k", "not four_devices and not convex_solver", "-p", "no:cacheprovider")
    return call("-m", "pytest", "-q", "-n", min(6, os.cpu_count()), *some, *TESTS)[1]


def attempt(function, *arguments):
    try:
        return function(*arguments)
    except RuntimeError as error:
        return f"failed: {error}"


def main(flags):
    started = time.time()
    backend, _, card = apart(hardware).partition(" ")
    on_gpu = backend != "cpu"
    length = () if on_gpu else REHEARSAL
    print(f"| On {card} | Result |\n|---|---|")

    def show(name, result):
        print(f"| {name} | {result} |", flush=True)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        rows = {"Numerical tests": pool.submit(attempt, tested)} if on_gpu else {}
        rows |= {f"`{x}`": pool.submit(attempt, train, x, flags, *length) for x in PAPERS}
        if on_gpu:  # A run's length is no part of its compilation.
            for spec in TIMED:
                pool.submit(attempt, train, spec, flags, *on_card(50))
            for spec in PROFILED:
                pool.submit(attempt, apart, profiled, spec, 0.1)
            pool.submit(attempt, apart, encoded, *flags.encoders)
    for name, row in rows.items():
        show(name, row.result())
    show("Seconds so far", f"{time.time() - started:.0f}")
    for spec, steps in TIMED.items():
        show(f"`{spec}`", attempt(train, spec, flags, *(length or on_card(steps))))
    for spec in PROFILED:
        show(f"A step of `{spec}`", attempt(apart, profiled, spec, 1.5))
    show("Encoders", attempt(apart, encoded, *flags.encoders))
    show("Seconds in all", f"{time.time() - started:.0f}")


if __name__ == "__main__":
    from gsjax import cli
    from gsjax.models.pretrained import hub

    parser = argparse.ArgumentParser()
    parser.add_argument("--norb", default="smallnorb", help="the name of that data set")
    parser.add_argument("--encoders", nargs=2, default=[hub.ENGLISH, hub.DINOV2])
    parser.add_argument("--part", nargs="+", help=argparse.SUPPRESS)
    flags = parser.parse_args()
    if flags.part:
        cli.tune_process()
        print(globals()[flags.part[0]](*flags.part[1:]))
    else:
        main(flags)
