"""Manifold Transduction (Karlen, Weston, Erkan and Collobert, 2008), and its special cases."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from gsjax import settings
from gsjax.methods.base import Info, Method, Needs, Task, Views
from gsjax.methods.supervised import ramp, supervised
from gsjax.methods.targets import Memory, configured_stages, guess_boost, init_memory, make_targets


class TransductionState(NamedTuple):
    """The state of ``transduction``."""

    centers: Array
    memory: Memory


def transduction(
    loss: settings.Loss = settings.Loss(),
    votes: settings.Votes = settings.Votes(),
    balance: settings.Balance = settings.Balance(),
) -> Method:
    """Trains each unlabelled row on the class that it and its neighbours vote for.

    Without neighbours this is TNN, and with a threshold and augmentation besides, FixMatch.
    """
    labeled = supervised(loss)
    stages = configured_stages(loss, votes, balance)

    def init(task: Task) -> TransductionState:
        return TransductionState(labeled.init(task), init_memory(task, votes, balance))

    def loss_fn(
        state: TransductionState, views: Views, axis_name: str | None
    ) -> tuple[Array, tuple[TransductionState, Info]]:
        value, (centers, info) = labeled.loss(state.centers, views, axis_name)
        voters = jnp.concatenate([views.clean_unlabeled.logits[:, None], views.neighbors], 1)
        # The slides sum outputs. Logits have no margin to bound them, so they vote as shares.
        if loss.name == "hinge":
            probabilities = jax.nn.softmax(voters.sum(1))
        else:
            probabilities = jax.nn.softmax(voters).mean(1)
        targets, memory = make_targets(stages, state.memory, probabilities, views, axis_name, loss)
        unlabeled = targets.loss
        value += ramp(loss, views.progress) * (loss.unlabeled_weight * unlabeled + targets.penalty)
        value += guess_boost(votes, views, axis_name) * unlabeled
        info = Info(targets.labels, targets.accepted, info.metrics | {"unlabeled_loss": unlabeled})
        return value, (TransductionState(centers, memory), info)

    return Method(init, loss_fn, Needs(clean=not (votes.warm_start and votes.lasting)))
