"""FlexMatch (Zhang et al., 2021): a class that has won few rows so far gets a lower threshold."""

import jax.numpy as jnp
from jax import Array

from gsjax import settings
from gsjax.methods.base import Method, Needs, Task, Views
from gsjax.methods.self_training import Trust, self_training
from gsjax.ops import collectives

_UNUSED = -1


def flexmatch(loss: settings.Loss = settings.Loss(threshold=0.95)) -> Method:
    """Algorithm 1, with the warm-up and the convex mapping. τ is ``loss.threshold``.

    The state is the class under which each row last passed τ.
    """

    def init(task: Task) -> Array:
        return jnp.full(task.num_rows, _UNUSED, jnp.int32)

    def weigh(
        won: Array, probabilities: Array, views: Views, axis_name: str | None
    ) -> tuple[Trust, Array]:
        labels, confidence = probabilities.argmax(1), probabilities.max(1)
        counts = jnp.sum(won == jnp.arange(probabilities.shape[1])[:, None], 1)
        # While most rows are unused, they are the largest count, and every threshold is low.
        learnt = counts / jnp.maximum(counts.max(), jnp.sum(won == _UNUSED))
        thresholds = loss.threshold * learnt / (2 - learnt)

        is_sure = confidence > loss.threshold
        if views.mask is not None:
            is_sure &= views.mask
        rows = jnp.where(is_sure, views.rows, len(won))
        rows, new = collectives.gather((rows, labels.astype(won.dtype)), axis_name)
        return Trust(confidence > thresholds[labels]), won.at[rows].set(new, mode="drop")

    return self_training(loss, init, weigh, Needs(rows=True))
