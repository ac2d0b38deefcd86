"""Supervised losses, one value per row. A row labelled -1 has zero loss."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from gsjax.ops import linalg

RowLoss = Callable[[Array, Array], Array]


def hinge_loss(scores: Array, labels: Array) -> Array:
    """One-against-rest hinge loss, summed over classes.

    Args:
        scores: ``(n, c)``. A single column is a binary ``f(x)``, positive for class 1.
        labels: ``(n,)``.
    """
    columns = scores.shape[1]
    chosen = labels[:, None] == (1 if columns == 1 else jnp.arange(columns)[None])
    return jnp.where(labels >= 0, jax.nn.relu(1 - jnp.where(chosen, scores, -scores)).sum(1), 0)


def cross_entropy(logits: Array, labels: Array) -> Array:
    """Softmax cross-entropy of ``(n, c)`` logits against ``(n,)`` labels."""
    target = jax.nn.one_hot(labels, logits.shape[1], dtype=logits.dtype)
    return -jnp.sum(target * jax.nn.log_softmax(logits), 1)


def center_loss(features: Array, labels: Array, centers: Array) -> Array:
    """Half the squared distance of ``(n, d)`` features to their class's row of ``(c, d)`` centres.

    Wen et al., 2016.
    """
    return jnp.where(labels >= 0, jnp.sum((features - centers[labels]) ** 2, 1) / 2, 0)


def contrastive_center_loss(features: Array, labels: Array, centers: Array) -> Array:
    """``center_loss`` over one plus the summed squared distances to the other centres.

    Qi and Su, 2017.
    """
    other = labels[:, None] != jnp.arange(len(centers))[None]
    away = jnp.where(other, linalg.squared_distances(features, centers), 0).sum(1)
    return center_loss(features, labels, centers) / (away + 1)
