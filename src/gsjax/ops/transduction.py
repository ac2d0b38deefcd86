"""The losses of Manifold Transduction (Karlen, Weston, Erkan and Collobert, 2008)."""

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from gsjax.ops import linalg
from gsjax.ops.collectives import batch_mean
from gsjax.ops.losses import RowLoss, hinge_loss


def vote(predictions: ArrayLike) -> Array:
    """``y*(N)``: the class with the largest summed prediction.

    Args:
        predictions: ``(n, k, c)``: for each row, ``k`` predictions that vote. They may come from
            its neighbours, from other views of it, or from other classifiers. With ``c = 1``
            the sign decides between classes 0 and 1.

    Example:
        >>> vote(jnp.array([[[0.2, 0.1], [-1.0, 1.0]]])).tolist()
        [1]
    """
    summed = jnp.asarray(predictions).sum(1)
    return (summed[:, 0] > 0).astype(jnp.int32) if summed.shape[1] == 1 else summed.argmax(1)


def transduction_loss(
    scores: ArrayLike,
    voters: ArrayLike | None = None,
    *,
    weights: ArrayLike | None = None,
    loss: RowLoss = hinge_loss,
    mask: Array | None = None,
    axis_name: str | None = None,
) -> Array:
    """The mean over rows of ``weights * loss(scores, y*(N))``.

    Args:
        scores: ``(n, c)`` outputs on unlabelled rows; ``c = 1`` is a binary ``f(x)``.
        voters: ``(n, k, c)``, the predictions of each row's neighbourhood ``N``, its own
            included if it should vote. By default a row votes alone, which is the TSVM loss.
        weights: ``(n,)``: edge weights ``W_ij``, a balancing mask, or their product.
        loss: Maps scores and labels to a loss per row.
        mask: ``(n,)``, false on padding, which the mean leaves out.
        axis_name: The mapped axis that splits the rows.

    Example:
        >>> own, neighbour = jnp.array([[0.25]]), jnp.array([[-2.0]])
        >>> float(transduction_loss(own))
        0.75
        >>> float(transduction_loss(own, jnp.stack([own, neighbour], 1)))
        1.25
    """
    scores = linalg.as_float(scores)
    voters = scores[:, None] if voters is None else jnp.asarray(voters)
    if scores.ndim != 2 or voters.ndim != 3 or voters.shape[::2] != scores.shape:
        raise ValueError(
            f"need scores (n, c) and voters (n, k, c), not {scores.shape} and {voters.shape}"
        )
    losses = loss(scores, vote(voters))
    if weights is not None:
        losses = losses * jnp.asarray(weights, losses.dtype)
    return batch_mean(losses, mask, axis_name)


def graph_penalty(
    scores: Array,
    neighbors: Array,
    *,
    weights: Array | None = None,
    mask: Array | None = None,
    axis_name: str | None = None,
) -> Array:
    """LapSVM's penalty: the mean of ``W_ij ‖f(x_i) - f(x_j)‖²`` over the given edges.

    Args:
        scores: ``(n, c)``.
        neighbors: ``(n, k, c)``, the outputs on each row's neighbours.
        weights: ``(n,)``, applied to all of a row's edges.
        mask: ``(n,)``, false on padding, which the mean leaves out.
        axis_name: The mapped axis that splits the rows.
    """
    gaps = jnp.sum((scores[:, None] - neighbors) ** 2, 2).mean(1)
    return batch_mean(gaps if weights is None else gaps * weights, mask, axis_name)


def bank_votes(features: Array, bank: Array, predictions: Array, k: int) -> Array:
    """The mean prediction of each row's ``k`` most similar rows in a bank.

    Args:
        features: ``(n, d)`` rows of unit length.
        bank: ``(m, d)`` rows of unit length; zero rows are empty slots.
        predictions: ``(m, c)``; zero in empty slots.
        k: The number of neighbours.
    """
    _, nearest = lax.top_k(linalg.matmul(features, bank.T), k)
    return predictions[nearest].mean(1)
