"""The functions that have no peer, over widths, class counts and row counts.

python benchmarks/sizes.py
"""

import tempfile
from functools import partial
from pathlib import Path

import jax
import numpy as np
from measures import measure, training_parts

import gsjax
from gsjax import config
from gsjax.cli import tune_process
from gsjax.data.dataset import Dataset
from gsjax.data.items import Items
from gsjax.engine.checkpoints import Checkpoints
from gsjax.models.inference import infer

SIZES = ((128, 32, 2), (512, 128, 10), (2048, 1024, 100))  # Rows, width, classes


def calls(rows, width, classes):
    rng = np.random.default_rng(0)
    y = np.arange(rows) % classes
    x = (rng.normal(size=(classes, width))[y] + rng.normal(size=(rows, width))).astype("f")
    labels, prior = np.where(np.arange(rows) < rows // 4, y, -1), np.full(classes, 1 / classes)
    scores, jit = jax.nn.softmax(rng.normal(size=(rows, classes))), jax.jit
    # On wide features, all but the first take minutes.
    for solver in ("gram",) if width > 128 else ("gram", "svd", "logistic"):
        call = partial(gsjax.complete_labels, x, labels, classes, solver=solver)
        yield f"`complete_labels`, `{solver}`", call
    yield "`triplet_loss`", partial(gsjax.triplet_loss, x, y, labels >= 0)
    mask = partial(jit(gsjax.semi_hard_triplet_mask), x[:256], y[:256], labels[:256] >= 0)
    yield "`semi_hard_triplet_mask`, at most 256 rows", mask
    yield "`transduction_loss`", partial(jit(gsjax.transduction_loss), scores)
    yield "`soft_balance`", partial(jit(gsjax.soft_balance), scores, prior, prior)
    yield "`ignore_balance`", partial(jit(gsjax.ignore_balance), y, np.full(25 * classes, 0), prior)
    yield "`knn_graph`", partial(gsjax.knn_graph, x, 10)

    images = rng.integers(256, size=(rows, 32, 32, 3), dtype=np.uint8)
    augment = partial(gsjax.augment_image, rotate=10, elastic=0.05, color=0.5, cutout=0.4)
    keys = jax.random.split(jax.random.key(0), rows)
    yield (
        "`augment_image`, 32×32×3",
        partial(jit(jax.vmap(augment)), keys, images / np.float32(255)),
    )
    data = Dataset(Items("images", images), labels, tuple(map(str, range(classes))))
    trainer, state, _ = training_parts(data, config.resolve({"model.features": width}))
    yield "Evaluation, `fast_cnn`", partial(infer, trainer.model, state.variables, images)

    def save():
        with tempfile.TemporaryDirectory() as folder:
            Checkpoints(Path(folder)).save(state, 0)

    yield "A checkpoint", save


tune_process()
table = {}
for size in SIZES:
    for name, call in calls(*size):
        table.setdefault(name, []).append(f"{1e3 * measure(call, 0.5).seconds:,.2f}")
print("| Milliseconds |", " | ".join("{:,} × {:,}, {} classes".format(*x) for x in SIZES), "|")
print("|---" * 4 + "|")
for name, cells in table.items():
    print(f"| {name} |", " | ".join([*cells, ""][:3]), "|")
