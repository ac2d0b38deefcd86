"""MNIST with 100 labels; the slides call it Mnist1h.

python -m gsjax.main --config=configs/mnist100.py
"""

from ml_collections import ConfigDict

from gsjax.config import base_config


def get_config(variant: str = "gscnn") -> ConfigDict:
    config = base_config("digits", variant)
    config.data.name = "mnist"
    config.data.num_labeled = 100
    return config
