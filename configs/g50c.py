"""g50c: two Gaussians in 50 dimensions, on the first standard split of 50 labels.

python -m gsjax.main --config=configs/g50c.py
"""

from ml_collections import ConfigDict

from gsjax.config import base_config


def get_config(variant: str = "mantnn") -> ConfigDict:
    config = base_config("tables", variant)
    config.data.name = "g50c"
    config.data.split = 0
    if variant.startswith("paper_"):
        config.graph.k = 50
        config.model.features = 32
        config.train.steps = 1000
        config.optimizer.learning_rate = 0.003
        config.optimizer.weight_decay = 1.5
        config.loss.unlabeled_weight = 4.0
    return config
