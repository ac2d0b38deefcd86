"""From a method's class probabilities to the labels that it trains on."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from gsjax import settings
from gsjax.methods.base import Task, Views
from gsjax.methods.supervised import row_loss
from gsjax.ops import balance as balancing
from gsjax.ops import collectives, linalg
from gsjax.ops.transduction import bank_votes, transduction_loss


class Memory(NamedTuple):
    """What earlier batches leave behind."""

    prior: Array  # (c,)
    bank: Array  # (m, d) unit features, newest first
    bank_probabilities: Array  # (m, c)
    shares: Array  # (c,) for soft balancing
    recent: Array  # (window,) for ignore-bal
    mean: Array  # (c,) for ∇bal


class Targets(NamedTuple):
    """Labels for the unlabelled rows."""

    labels: Array  # (u,)
    accepted: Array  # (u,)
    loss: Array  # The rows' mean loss against them; rejected rows count as zero
    penalty: Array  # ∇bal's term of the loss


def init_memory(task: Task, votes: settings.Votes, balance: settings.Balance) -> Memory:
    """An empty memory."""
    classes = len(task.prior)
    return Memory(
        prior=task.prior,
        bank=jnp.zeros((votes.bank, task.num_features)),
        bank_probabilities=jnp.zeros((votes.bank, classes)),
        shares=task.prior,
        recent=jnp.full(balance.window * classes, -1, jnp.int32),
        mean=jnp.zeros(classes),
    )


def make_targets(
    memory: Memory,
    probabilities: Array,
    views: Views,
    axis_name: str | None,
    loss: settings.Loss,
    votes: settings.Votes,
    balance: settings.Balance,
) -> tuple[Targets, Memory]:
    """Lets neighbours vote on ``(u, c)`` probabilities, balances them, and keeps the sure ones."""
    if votes.bank:
        features = linalg.unit_rows(views.clean_unlabeled.features)
        k = min(votes.k, votes.bank)
        around = bank_votes(features, memory.bank, memory.bank_probabilities, k)
        new = collectives.gather((features, probabilities), axis_name)
        memory = memory._replace(
            bank=jnp.concatenate([new[0], memory.bank])[: votes.bank],
            bank_probabilities=jnp.concatenate([new[1], memory.bank_probabilities])[: votes.bank],
        )
        # An empty slot votes for nothing, and its say returns to the row itself.
        own = 1 - votes.weight * around.sum(1, keepdims=True)
        probabilities = own * probabilities + votes.weight * around
    rest = jnp.maximum(1 - views.guesses.sum(1, keepdims=True), 0)
    probabilities = rest * probabilities + views.guesses

    if balance.name == "soft":
        strength = balance.strength * (1 - views.progress)
        probabilities, shares = balancing.soft_balance(
            probabilities, memory.shares, memory.prior, strength=strength, axis_name=axis_name
        )
        memory = memory._replace(shares=shares)
    labels, accepted = probabilities.argmax(1), probabilities.max(1) >= loss.threshold
    penalty = jnp.zeros(())
    if balance.name == "ignore":
        short, recent = balancing.ignore_balance(
            labels, memory.recent, memory.prior, axis_name=axis_name
        )
        accepted, memory = accepted & short, memory._replace(recent=recent)
    if balance.name == "gradient":
        rate = min(1, collectives.total(len(labels), axis_name) / len(memory.recent))
        gap, mean = balancing.gradient_balance(
            views.unlabeled.logits, memory.mean, memory.prior, rate=rate, axis_name=axis_name
        )
        penalty, memory = balance.strength * gap, memory._replace(mean=mean)
    value = transduction_loss(
        views.unlabeled.logits,
        probabilities[:, None],
        weights=accepted,
        loss=row_loss(loss),
        axis_name=axis_name,
    )
    return Targets(labels, accepted, value, penalty), memory
