"""Mean Teacher (Tarvainen and Valpola, 2017): the network must agree with its own average."""

import jax
import jax.numpy as jnp
from jax import Array

from gsjax import settings
from gsjax.methods.base import Info, Method, Views
from gsjax.methods.supervised import ramp, supervised
from gsjax.ops.collectives import batch_mean


def mean_teacher(loss: settings.Loss = settings.Loss()) -> Method:
    """Adds the mean squared gap between the student's and the teacher's probabilities.

    It covers labelled rows too, and its weight rises along the paper's sigmoid over ``loss.ramp``.
    The teacher averages over ``optimizer.averaging``, and sees the rows as they are.
    """
    labeled = supervised(loss)

    def loss_fn(
        centers: Array, views: Views, axis_name: str | None
    ) -> tuple[Array, tuple[Array, Info]]:
        value, (centers, info) = labeled.loss(centers, views, axis_name)
        student = jnp.concatenate([views.labeled.logits, views.unlabeled.logits])
        teacher = jnp.concatenate([views.clean_labeled.logits, views.clean_unlabeled.logits])
        gaps = jnp.mean((jax.nn.softmax(student) - jax.nn.softmax(teacher)) ** 2, 1)
        is_real = jnp.ones(len(info.targets), bool) if views.mask is None else views.mask
        consistency = batch_mean(gaps, jnp.concatenate([views.labels >= 0, is_real]), axis_name)
        rise = jnp.exp(-5 * (1 - ramp(loss, views.progress)) ** 2)
        value += rise * loss.unlabeled_weight * consistency
        info = Info(info.targets, is_real, info.metrics | {"unlabeled_loss": consistency})
        return value, (centers, info)

    return Method(labeled.init, loss_fn)
