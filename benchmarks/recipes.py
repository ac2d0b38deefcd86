"""Short MNIST runs that test the digits recipe: without each of its parts, and on hard settings.

python benchmarks/recipes.py ablation|priors SEED,SEED,... [--config.FIELD=VALUE ...]

Errors are on a validation slice of 10,000 training images.
"""

import sys

from gsjax import cli, config
from gsjax.data.named import load_named
from gsjax.training.fit import fit
from gsjax.training.job import make_job
from gsjax.training.preparation import Preparation
from gsjax.training.scoring import Scoring

SHORT = {"train.steps": 1000, "model.width": 32, "data.num_validation": 10_000}
NO_AUGMENTATION = {
    name: 0 for name in config.flatten(config.resolve({})) if name.startswith("augment.")
}
TABLES = {
    "ablation": (
        ["gscnn"],
        {
            "The recipe": {},
            "No neighbour votes": {"votes.bank": 0},
            "No balancing": {"balance.name": "none"},
            "No threshold": {"loss.threshold": 0},
            "No weight averaging": {"optimizer.averaging": 0},
            "No triplets": {"triplet.weight": 0},
            "No loss on completed labels": {"loss.unlabeled_weight": 0},
            "No augmentation": NO_AUGMENTATION,
        },
    ),
    "priors": (
        ["supervised", "gscnn", "mantcnn"],
        {
            "Pool skewed 10:1, labels balanced": {"data.imbalance": 10},
            "10% of the labels wrong": {"data.label_noise": 0.1},
            "8 labelled slots for 10 classes": {"train.labeled_batch": 8},
        },
    ),
}


def errors(variant, changes):
    values = config.read_config(f"configs/mnist100.py:{variant}") | SHORT | changes
    for seed in sys.argv[2].split(","):
        settings = config.resolve(values | config.parse_overrides(sys.argv[3:]) | {"seed": seed})
        preparation = Preparation(make_job(mnist, settings), settings)
        yield Scoring(mnist, preparation).errors(fit(preparation))["val_error"]


cli.tune_process()
(variants, rows), mnist = TABLES[sys.argv[1]], load_named("mnist")
print("| |", " | ".join(variants), "|\n|---" + "|---" * len(variants) + "|")
for row, changes in rows.items():
    cells = (", ".join(f"{e:.2f}" for e in errors(variant, changes)) for variant in variants)
    print(f"| {row} |", " | ".join(cells), "|", flush=True)
