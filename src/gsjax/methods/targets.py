"""From a method's class probabilities to the labels that it trains on."""

from collections.abc import Callable, Sequence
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


class Proposal(NamedTuple):
    """Targets in the making."""

    probabilities: Array  # (u, c)
    accepted: Array  # (u,)
    penalty: Array  # ∇bal's term of the loss
    memory: Memory


Stage = Callable[[Proposal, Views, str | None], Proposal]
"""One thing that is done to targets. A method lists the stages that it wants."""


def _pushed(queue: Array, new: Array, count: Array | int) -> Array:
    """``queue`` with the first ``count`` of the ``new`` rows in front, and as long as before."""
    joined = jnp.concatenate([new, queue])
    if isinstance(count, int):
        return joined[: len(queue)]
    places = jnp.arange(len(queue))
    return joined[jnp.where(places < count, places, places + len(new) - count)]


def bank_vote(votes: settings.Votes) -> Stage:
    """The nearest of the recent rows, in the learned features, have a share of each vote."""

    def stage(proposal: Proposal, views: Views, axis_name: str | None) -> Proposal:
        memory, size = proposal.memory, votes.bank
        if not size:
            return proposal
        features = linalg.unit_rows(views.clean_unlabeled.features)
        around = bank_votes(features, memory.bank, memory.bank_probabilities, min(votes.k, size))
        new_features, new_votes = collectives.gather((features, proposal.probabilities), axis_name)
        count = collectives.count(len(features), views.mask, axis_name)
        memory = memory._replace(
            bank=_pushed(memory.bank, new_features, count),
            bank_probabilities=_pushed(memory.bank_probabilities, new_votes, count),
        )
        # An empty slot votes for nothing, and its say returns to the row itself.
        own = 1 - votes.weight * around.sum(1, keepdims=True)
        probabilities = own * proposal.probabilities + votes.weight * around
        return proposal._replace(probabilities=probabilities, memory=memory)

    return stage


def warm_start(proposal: Proposal, views: Views, axis_name: str | None) -> Proposal:
    """The first guess takes its share of each vote."""
    rest = jnp.maximum(1 - views.guesses.sum(1, keepdims=True), 0)
    return proposal._replace(probabilities=rest * proposal.probabilities + views.guesses)


def guess_boost(votes: settings.Votes, views: Views, axis_name: str | None) -> Array | float:
    """More weight for the targets while a guess vouches for them. A network's own must earn it."""
    if not votes.boost:
        return 0.0
    return votes.boost * collectives.batch_mean(views.guesses.sum(1), views.mask, axis_name)


def threshold(least: float) -> Stage:
    """Rejects the rows whose likeliest class has less than this probability."""

    def stage(proposal: Proposal, views: Views, axis_name: str | None) -> Proposal:
        is_sure = proposal.probabilities.max(1) >= least
        return proposal._replace(accepted=proposal.accepted & is_sure)

    return stage


def soft_balance(balance: settings.Balance) -> Stage:
    """Scales each class by its prior over its recent share, ever less as the run goes on."""

    def stage(proposal: Proposal, views: Views, axis_name: str | None) -> Proposal:
        memory = proposal.memory
        probabilities, shares = balancing.soft_balance(
            proposal.probabilities,
            memory.shares,
            memory.prior,
            strength=balance.strength * (1 - views.progress),
            mask=views.mask,
            axis_name=axis_name,
        )
        return proposal._replace(probabilities=probabilities, memory=memory._replace(shares=shares))

    return stage


def ignore_balance(balance: settings.Balance) -> Stage:
    """The slides' ignore-bal: rejects the rows of classes that have had their share."""

    def stage(proposal: Proposal, views: Views, axis_name: str | None) -> Proposal:
        memory = proposal.memory
        is_short, recent = balancing.ignore_balance(
            proposal.probabilities.argmax(1),
            memory.recent,
            memory.prior,
            accepted_only=balance.accepted_only,
            mask=views.mask,
            axis_name=axis_name,
        )
        accepted = proposal.accepted & is_short
        return proposal._replace(accepted=accepted, memory=memory._replace(recent=recent))

    return stage


def gradient_balance(balance: settings.Balance) -> Stage:
    """The slides' ∇bal: a penalty on the gap between the mean output and the prior."""

    def stage(proposal: Proposal, views: Views, axis_name: str | None) -> Proposal:
        memory, logits = proposal.memory, views.unlabeled.logits
        rate = jnp.minimum(
            1, collectives.count(len(logits), views.mask, axis_name) / len(memory.recent)
        )
        gap, mean = balancing.gradient_balance(
            logits, memory.mean, memory.prior, rate=rate, mask=views.mask, axis_name=axis_name
        )
        return proposal._replace(penalty=balance.strength * gap, memory=memory._replace(mean=mean))

    return stage


def configured_stages(
    loss: settings.Loss, votes: settings.Votes, balance: settings.Balance
) -> list[Stage]:
    """The stages that these sections of a config ask for."""
    stages = [bank_vote(votes), warm_start]
    makers = {"soft": soft_balance, "ignore": ignore_balance, "gradient": gradient_balance}
    if balance.name in makers:
        stages.append(makers[balance.name](balance))
    return [*stages, threshold(loss.threshold)]


def make_targets(
    stages: Sequence[Stage],
    memory: Memory,
    probabilities: Array,
    views: Views,
    axis_name: str | None,
    loss: settings.Loss,
) -> tuple[Targets, Memory]:
    """Passes ``(u, c)`` probabilities through ``stages``, and gives the loss against the result."""
    accepted = jnp.ones(len(probabilities), bool) if views.mask is None else views.mask
    proposal = Proposal(probabilities, accepted, jnp.zeros(()), memory)
    for stage in stages:
        proposal = stage(proposal, views, axis_name)
    value = transduction_loss(
        views.unlabeled.logits,
        proposal.probabilities[:, None],
        weights=proposal.accepted,
        loss=row_loss(loss),
        mask=views.mask,
        axis_name=axis_name,
    )
    labels = proposal.probabilities.argmax(1)
    return Targets(labels, proposal.accepted, value, proposal.penalty), proposal.memory
