"""MNIST with 1,000 labels; the slides call it Mnist1k.

python -m gsjax.main --config=configs/mnist1000.py
"""

from ml_collections import ConfigDict

from gsjax.config import base_config


def get_config(variant: str = "gscnn") -> ConfigDict:
    config = base_config("digits", variant)
    config.data.name = "mnist"
    config.data.num_labeled = 1000
    return config
