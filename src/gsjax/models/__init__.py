"""Flax modules that map a batch to features and logits.

The trainer calls ``module(x, train, mask)`` on floats, with images from 0 to 1. ``mask`` is false
on padding rows. A module that looks across the batch does so over the axis named ``AXIS``.
"""

from gsjax.models.layers import AXIS as AXIS
from gsjax.models.layers import BatchNorm as BatchNorm
from gsjax.models.networks import MLP as MLP
from gsjax.models.networks import FastCNN as FastCNN
from gsjax.models.networks import LeNet as LeNet
from gsjax.models.networks import PaperCNN as PaperCNN
from gsjax.models.networks import ResNet as ResNet
from gsjax.models.networks import build_model as build_model
