"""Your own folder, table or arrays. The recipe and the learners are chosen from the data.

python -m gsjax.main --config=configs/custom.py --config.data.path=photos/
"""

from ml_collections import ConfigDict

from gsjax.config import base_config


def get_config(variant: str = "auto") -> ConfigDict:
    config = base_config("auto", variant)
    config.holdout.folds = 3
    return config
