"""Scikit-learn's 8×8 digits with 50 labels: offline, and done in under a minute.

python -m gsjax.main --config=configs/digits.py
"""

from ml_collections import ConfigDict

from gsjax.config import base_config


def get_config(variant: str = "gscnn") -> ConfigDict:
    config = base_config("digits", variant)
    config.data.name = "digits"
    config.data.num_labeled = 50
    config.train.steps = 400
    config.model.width = 16
    config.augment.stroke = 0.0  # A pixel is a whole stroke at this size.
    return config
