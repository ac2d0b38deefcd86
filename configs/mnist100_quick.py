"""MNIST with 100 labels, in seconds: the network learns the labels that the graph of shapes gives.

python -m gsjax.main --config=configs/mnist100_quick.py
"""

from ml_collections import ConfigDict

from gsjax.config import base_config


def get_config(variant: str = "mantcnn") -> ConfigDict:
    config = base_config("digits", variant)
    config.data.name = "mnist"
    config.data.num_labeled = 100
    config.train.steps = 600
    config.train.evaluations = 0
    config.train.labeled_batch = 8
    config.train.unlabeled_batch = 120
    config.optimizer.learning_rate = 0.03
    config.optimizer.momentum = 0.8
    config.optimizer.averaging = 0.0
    config.augment.mild = 1.0
    config.votes.lasting = True
    config.votes.bank = 0
    config.loss.threshold = 0.0
    config.balance.name = "none"
    return config
