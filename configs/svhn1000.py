"""SVHN with 1,000 labels; its extra images are part of the pool.

python -m gsjax.main --config=configs/svhn1000.py
"""

from ml_collections import ConfigDict

from gsjax.config import base_config


def get_config(variant: str = "mantcnn") -> ConfigDict:
    config = base_config("photos", variant)
    config.data.name = "svhn_cropped"
    config.data.num_labeled = 1000
    config.train.cpu_steps = 4000
    config.augment.flip = False  # A mirrored digit is another digit, or none.
    if variant in ("gscnn", "mantcnn", "auto"):
        # The pool's classes are as uneven as house numbers are, while the labels are even.
        config.balance.name = "none"
        config.loss.threshold = 0.9
        config.loss.unlabeled_weight = 2.0
        config.votes.weight = 0.5
    return config
