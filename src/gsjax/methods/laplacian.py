"""The LapSVM-style baseline: neighbours should have the same outputs."""

from jax import Array

from gsjax import settings
from gsjax.methods.base import Info, Method, Views
from gsjax.methods.supervised import ramp, supervised
from gsjax.ops.transduction import graph_penalty


def laplacian(loss: settings.Loss = settings.Loss()) -> Method:
    """Adds ``graph_penalty`` over the edges drawn from the fixed graph to the supervised loss."""
    labeled = supervised(loss)

    def loss_fn(
        centers: Array, views: Views, axis_name: str | None
    ) -> tuple[Array, tuple[Array, Info]]:
        value, (centers, info) = labeled.loss(centers, views, axis_name)
        penalty = graph_penalty(
            views.unlabeled.logits, views.neighbors, mask=views.mask, axis_name=axis_name
        )
        value += ramp(loss, views.progress) * loss.unlabeled_weight * penalty
        return value, (centers, info._replace(metrics=info.metrics | {"unlabeled_loss": penalty}))

    return Method(labeled.init, loss_fn)
