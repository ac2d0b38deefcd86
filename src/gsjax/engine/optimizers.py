"""The update rule and its schedule, apart, so that a run's length is no part of its compilation."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array

from gsjax import settings


def _convolutions(params: Any) -> Any:
    axes = optax.contrib.MuonDimensionNumbers(reduction_axis=(0, 1, 2), output_axis=3)
    return jax.tree.map(lambda p: axes if p.ndim == 4 else None, params)


def direction(o: settings.Optimizer) -> optax.GradientTransformation:
    """Turns gradients into the direction that is subtracted, times the rate, from the weights."""
    if o.name == "muon":
        rule = optax.contrib.muon(
            learning_rate=-1.0,
            beta=o.momentum,
            adam_b1=o.momentum,
            eps=o.epsilon,
            ns_steps=3,
            muon_weight_dimension_numbers=_convolutions,
            consistent_rms=0.2,  # The size of Adam's updates, so that one rate serves both.
        )
    elif o.name == "adam":
        rule = optax.scale_by_adam(o.momentum, eps=o.epsilon)
    else:
        rule = optax.trace(o.momentum)
    decay = optax.add_decayed_weights(
        o.weight_decay, lambda params: jax.tree.map(lambda p: p.ndim > 1, params)
    )
    return optax.chain(rule, decay)


def learning_rate(o: settings.Optimizer, progress: Array) -> Array:
    """The rate once a share ``progress`` of the run is done."""
    if o.schedule == "constant":
        return jnp.asarray(o.learning_rate)
    return o.learning_rate * jnp.minimum(progress / 0.05, 1) * (1 + jnp.cos(jnp.pi * progress)) / 2
