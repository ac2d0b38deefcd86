"""A config for short MNIST runs, in which the baselines get the time that our graph takes.

python -m gsjax.compare --config=benchmarks/equal_time.py --variants=mantcnn,gscnn,fixmatch
"""

from gsjax.config import base_config


def get_config(variant="mantcnn"):
    config = base_config("digits", variant)
    config.data.name = "mnist"
    config.data.num_labeled = 100
    config.train.steps = 350 if variant in ("gscnn", "mantcnn") else 500
    config.train.evaluations = 5
    return config
