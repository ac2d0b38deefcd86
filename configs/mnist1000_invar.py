"""Mnist1k+Invar: 1,000 labels, and a pool of all 70,000 images in nine positions.

python -m gsjax.main --config=configs/mnist1000_invar.py
"""

from ml_collections import ConfigDict

from gsjax.config import base_config


def get_config(variant: str = "mantnn") -> ConfigDict:
    config = base_config("digits", variant)
    config.data.name = "mnist"
    config.data.num_labeled = 1000
    config.data.pool_test = True
    config.data.shifts = True
    return config
