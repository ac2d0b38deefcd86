"""What FlexMatch, FreeMatch and SoftMatch share. They differ in how far each target is trusted."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from gsjax import settings
from gsjax.methods.base import Info, Method, Needs, Task, Views
from gsjax.methods.supervised import ramp, row_loss, supervised
from gsjax.ops.transduction import transduction_loss


class Trust(NamedTuple):
    """``(u,)`` weights of the rows' losses, and any further term of the loss."""

    weights: Array
    penalty: Array | float = 0.0


Weigh = Callable[[Any, Array, Views, str | None], tuple[Trust, Any]]
"""Maps a state, ``(u, c)`` probabilities, the views and the axis name to trust and a new state."""


def self_training(
    loss: settings.Loss, init: Callable[[Task], Any], weigh: Weigh, needs: Needs = Needs()
) -> Method:
    """Trains each augmented row on the likeliest class of its clean view, as ``weigh`` says."""
    labeled = supervised(loss)

    def init_both(task: Task) -> tuple[Array, Any]:
        return labeled.init(task), init(task)

    def loss_fn(
        state: tuple[Array, Any], views: Views, axis_name: str | None
    ) -> tuple[Array, tuple[tuple[Array, Any], Info]]:
        centers, memory = state
        value, (centers, info) = labeled.loss(centers, views, axis_name)
        probabilities = jax.nn.softmax(views.clean_unlabeled.logits)
        trust, memory = weigh(memory, probabilities, views, axis_name)
        unlabeled = transduction_loss(
            views.unlabeled.logits,
            probabilities[:, None],
            weights=trust.weights,
            loss=row_loss(loss),
            mask=views.mask,
            axis_name=axis_name,
        )
        value += ramp(loss, views.progress) * (loss.unlabeled_weight * unlabeled + trust.penalty)
        accepted = jnp.asarray(trust.weights) >= 0.5
        info = Info(probabilities.argmax(1), accepted, info.metrics | {"unlabeled_loss": unlabeled})
        return value, ((centers, memory), info)

    return Method(init_both, loss_fn, needs)
