"""SoftMatch (Chen et al., 2023): a row below the mean confidence counts less, but still counts."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from gsjax import settings
from gsjax.methods.base import Method, Task, Views
from gsjax.methods.self_training import Trust, self_training
from gsjax.ops import collectives

_DEVIATIONS = 2  # The paper divides the variance by 4.


class Moments(NamedTuple):
    """Moving averages over the clean unlabelled rows."""

    mean: Array  # μ̂, of the confidence
    variance: Array  # σ̂²
    probabilities: Array  # (c,)


def softmatch(
    loss: settings.Loss = settings.Loss(), adaptive: settings.Adaptive = settings.Adaptive()
) -> Method:
    """Weights from a truncated Gaussian, at the confidence after uniform alignment."""

    def init(task: Task) -> Moments:
        even = jnp.ones_like(task.prior) / len(task.prior)
        return Moments(even[0], jnp.ones_like(even[0]), even)

    def weigh(
        moments: Moments, probabilities: Array, views: Views, axis_name: str | None
    ) -> tuple[Trust, Moments]:
        def mean(rows: Array) -> Array:
            return collectives.batch_mean(rows, views.mask, axis_name)

        confidence = probabilities.max(1)
        count, middle = collectives.count(len(confidence), views.mask, axis_name), mean(confidence)
        variance = mean((confidence - middle) ** 2) * count / jnp.maximum(count - 1, 1)
        batch = Moments(middle, variance, mean(probabilities))
        moments = jax.tree.map(lambda a, b: b + adaptive.momentum * (a - b), moments, batch)

        aligned = probabilities / (moments.probabilities + 1e-12)
        shortfall = jnp.maximum(moments.mean - aligned.max(1) / aligned.sum(1), 0)
        weights = jnp.exp(-((_DEVIATIONS * shortfall) ** 2) / (2 * moments.variance + 1e-12))
        return Trust(weights), moments

    return self_training(loss, init, weigh)
