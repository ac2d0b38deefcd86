"""The loss on the given labels, which is a method by itself and a part of the others."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from gsjax import settings
from gsjax.methods.base import Info, Method, Task, Views
from gsjax.ops import collectives, linalg, losses

_CENTER_LOSSES = {
    "center": losses.center_loss,
    "contrastive_center": losses.contrastive_center_loss,
}


def row_loss(loss: settings.Loss) -> losses.RowLoss:
    """The loss of logits against labels, whether given or made."""
    return losses.hinge_loss if loss.name == "hinge" else losses.cross_entropy


def ramp(loss: settings.Loss, progress: Array) -> Array:
    """The factor on every loss that uses unlabelled rows."""
    return jnp.minimum(progress / loss.ramp, 1) if loss.ramp else jnp.ones(())


def supervised(loss: settings.Loss = settings.Loss()) -> Method:
    """Learns from the labels alone. The state is the class centres that a centre loss uses."""

    def init(task: Task) -> Array:
        return jnp.zeros((len(task.prior), task.num_features))

    def loss_fn(
        centers: Array, views: Views, axis_name: str | None
    ) -> tuple[Array, tuple[Array, Info]]:
        features, logits = views.labeled
        rows = row_loss(loss)(logits, views.labels)
        if loss.name in _CENTER_LOSSES:
            rows += loss.center_weight * _CENTER_LOSSES[loss.name](features, views.labels, centers)
            members = jax.nn.one_hot(views.labels, len(centers)).T
            sums, counts = collectives.total(
                (linalg.matmul(members, features), members.sum(1, keepdims=True)), axis_name
            )
            # The update of Wen et al., with their rate of one half.
            centers = lax.stop_gradient(centers + 0.5 * (sums - counts * centers) / (1 + counts))
        value = collectives.batch_mean(rows, views.labels >= 0, axis_name)
        guesses = views.clean_unlabeled.logits.argmax(1)
        info = Info(guesses, jnp.zeros(len(guesses), bool), {"supervised_loss": value})
        return value, (centers, info)

    return Method(init, loss_fn)
