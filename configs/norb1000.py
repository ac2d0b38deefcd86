"""smallNORB's stereo pairs at 32×32, with 1,000 labels.

python -m gsjax.main --config=configs/norb1000.py
"""

from ml_collections import ConfigDict

from gsjax.config import base_config


def get_config(variant: str = "mantcnn") -> ConfigDict:
    config = base_config("photos", variant)
    config.data.name = "smallnorb"
    config.data.num_labeled = 1000
    config.train.cpu_steps = 4000
    config.train.gpu_steps = 15_000
    config.augment.flip = False  # Mirroring a stereo pair turns its depth inside out.
    return config
