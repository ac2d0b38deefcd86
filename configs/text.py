"""Text: sparse tf-idf rows of two newsgroups, on the first standard split of 50 labels.

python -m gsjax.main --config=configs/text.py
"""

from ml_collections import ConfigDict

from gsjax.config import base_config


def get_config(variant: str = "mantnn") -> ConfigDict:
    config = base_config("tables", variant)
    config.data.name = "text"
    config.data.split = 0
    if variant.startswith("paper_"):
        config.model.features = 16
        config.train.steps = 1000
        config.optimizer.learning_rate = 0.2
        config.optimizer.schedule = "cosine"
        config.optimizer.weight_decay = 0.02
        config.loss.unlabeled_weight = 2.0
        config.balance.accepted_only = False
        config.prior.k = 400  # A few neighbours say little among sparse rows.
    else:
        config.data.roots = True  # A word that comes four times does not say four times as much.
    return config
