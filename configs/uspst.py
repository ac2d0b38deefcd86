"""Uspst: 16×16 digits as rows of 256 values, on the first standard split of 50 labels.

python -m gsjax.main --config=configs/uspst.py
"""

from ml_collections import ConfigDict

from gsjax.config import base_config


def get_config(variant: str = "mantnn") -> ConfigDict:
    config = base_config("tables", variant)
    config.data.name = "uspst"
    config.data.split = 0
    if variant.startswith("paper_"):
        config.model.features = 64
        config.train.steps = 6000
        config.optimizer.learning_rate = 0.1
        if "cnn" in variant:
            config.data.image_shape = (16, 16, 1)
    elif variant != "auto":  # These rows are pixels, whose graph needs no test and no evening out.
        config.graph.k = 5
        config.data.ranks = False
        config.votes.guess = "graph"
        config.prior.source = "train"
    return config
