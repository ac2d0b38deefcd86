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
    return config
