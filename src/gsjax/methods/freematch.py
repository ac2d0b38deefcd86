"""FreeMatch (Wang et al., 2023): thresholds follow the network's confidence, class by class."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from gsjax import settings
from gsjax.methods.base import Method, Task, Views
from gsjax.methods.self_training import Trust, self_training
from gsjax.ops.collectives import batch_mean
from gsjax.ops.linalg import nonzero


class Averages(NamedTuple):
    """Moving averages over the clean unlabelled rows."""

    confidence: Array  # τ
    probabilities: Array  # (c,) p̃
    shares: Array  # (c,) h̃, of the likeliest classes


def _per_share(probabilities: Array, shares: Array) -> Array:
    """``SumNorm(p / h)``, with zero for a class that has no share."""
    ratios = jnp.where(shares > 0, probabilities / nonzero(shares), 0)
    return ratios / nonzero(ratios.sum())


def freematch(
    loss: settings.Loss = settings.Loss(), adaptive: settings.Adaptive = settings.Adaptive()
) -> Method:
    """Self-adaptive thresholds, and the fairness term with the weight ``adaptive.fairness``."""

    def init(task: Task) -> Averages:
        even = jnp.ones_like(task.prior) / len(task.prior)
        return Averages(even[0], even, even)

    def weigh(
        averages: Averages, probabilities: Array, views: Views, axis_name: str | None
    ) -> tuple[Trust, Averages]:
        def likeliest(probabilities: Array) -> Array:
            return jax.nn.one_hot(probabilities.argmax(1), probabilities.shape[1])

        def moved(average: Array, rows: Array) -> Array:
            mean = batch_mean(rows, views.mask, axis_name)
            return mean + adaptive.momentum * (average - mean)

        confidence = probabilities.max(1)
        rows = Averages(confidence, probabilities, likeliest(probabilities))
        averages = jax.tree.map(moved, averages, rows)
        thresholds = averages.confidence * averages.probabilities / averages.probabilities.max()
        accepted = confidence >= thresholds[probabilities.argmax(1)]

        strong = jax.nn.softmax(views.unlabeled.logits)
        counted = accepted if views.mask is None else accepted & views.mask
        now = _per_share(*(batch_mean(x, counted, axis_name) for x in (strong, likeliest(strong))))
        usual = _per_share(averages.probabilities, averages.shares)
        fairness = jnp.sum(usual * jnp.log(nonzero(now)))
        return Trust(accepted, adaptive.fairness * fairness), averages

    return self_training(loss, init, weigh)
