"""CIFAR-10 with 4,000 labels.

python -m gsjax.main --config=configs/cifar10_4000.py
"""

from ml_collections import ConfigDict

from gsjax.config import base_config


def get_config(variant: str = "gscnn") -> ConfigDict:
    config = base_config("photos", variant)
    config.data.name = "cifar10"
    config.data.num_labeled = 4000
    return config
