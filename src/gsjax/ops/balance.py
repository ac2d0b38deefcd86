"""Balancing: keeps self-made labels from drifting into a few classes."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from gsjax.ops import collectives


def ignore_balance(
    labels: Array,
    recent: Array,
    prior: Array,
    *,
    accepted_only: bool = False,
    mask: Array | None = None,
    axis_name: str | None = None,
) -> tuple[Array, Array]:
    """ignore-bal: accepts a label only while its class is short of its prior share.

    Rows are taken in order, each judged on the window of assignments before it, so one batch
    gives what its rows would give one at a time.

    Args:
        labels: ``(n,)`` assignments.
        recent: ``(window,)`` earlier assignments, oldest first; start with all -1.
        prior: ``(c,)`` class shares.
        accepted_only: Keeps rejected assignments out of the window, so that the accepted ones
            follow the prior. Otherwise a class that is too common gets almost no steps at all.
        mask: ``(n,)``, false on padding at the end of the batch.
        axis_name: The mapped axis that splits the rows.

    Returns:
        ``(n,)`` booleans, true where a gradient step should be made, and the new window.

    Example:
        >>> accept, _ = ignore_balance(jnp.array([0, 0, 1]), jnp.full(4, -1), jnp.full(2, 0.5))
        >>> accept.tolist()
        [True, False, True]
    """
    window, starts = len(recent), collectives.positions(len(labels), axis_name)
    rows = collectives.count(len(labels), mask, axis_name)
    new = collectives.gather(labels.astype(recent.dtype), axis_name)
    if accepted_only:

        def judge(recent: Array, row: tuple[Array, Array]) -> tuple[Array, Array]:
            label, is_real = row
            # A class at exactly its share passes, or a perfect window would stand still for ever.
            accept = is_real & (
                jnp.sum(recent == label) - prior[label] * jnp.sum(recent >= 0) < 1e-3
            )
            return jnp.where(accept, jnp.append(recent[1:], label), recent), accept

        recent, accepted = lax.scan(judge, recent, (new, jnp.arange(len(new)) < rows))
        return accepted[starts], recent
    stream = jnp.concatenate([recent, new])
    seen = jax.vmap(lambda start: lax.dynamic_slice_in_dim(stream, start, window))(starts)
    same = jnp.sum(seen == labels[:, None], 1, dtype=prior.dtype)
    filled = jnp.maximum(jnp.sum(seen >= 0, 1, dtype=prior.dtype), 1)
    return same < prior[labels] * filled, lax.dynamic_slice_in_dim(stream, rows, window)


def gradient_balance(
    scores: Array,
    mean: Array,
    prior: Array,
    *,
    rate: float | Array = 1.0,
    mask: Array | None = None,
    axis_name: str | None = None,
) -> tuple[Array, Array]:
    """∇bal: a penalty that draws each class's mean output to ``2 prior - 1``.

    Args:
        scores: ``(n, c)`` one-against-rest outputs.
        mean: ``(c,)``, the running mean of the outputs; start with zeros.
        prior: ``(c,)`` class shares.
        rate: This batch's share of the running mean, which lets tiny batches work.
        mask: ``(n,)``, false on padding at the end of the batch.
        axis_name: The mapped axis that splits the rows.

    Returns:
        The squared gap of the running mean, whose gradient is that of this batch's mean, and
        the new running mean.
    """
    batch = collectives.batch_mean(scores, mask, axis_name)
    mean = lax.stop_gradient(mean + rate * (batch - mean))
    return jnp.sum((mean + batch - lax.stop_gradient(batch) - (2 * prior - 1)) ** 2), mean


def soft_balance(
    probabilities: Array,
    shares: Array,
    prior: Array,
    *,
    strength: float | Array = 1.0,
    rate: float = 0.05,
    mask: Array | None = None,
    axis_name: str | None = None,
) -> tuple[Array, Array]:
    """Tilts probabilities towards the classes that recent batches were short of.

    Each class is scaled by ``(prior / share) ** strength``. The tilt is finite, so it moves
    doubtful rows and leaves clear ones: no batch, and no data set, is forced to the prior.

    Args:
        probabilities: ``(n, c)``.
        shares: ``(c,)`` running mean of the tilted probabilities; start with ``prior``.
        prior: ``(c,)`` class shares.
        strength: Zero changes nothing; large values approach the prior.
        rate: This batch's share of the running mean.
        mask: ``(n,)``, false on padding at the end of the batch.
        axis_name: The mapped axis that splits the rows.

    Returns:
        The tilted ``(n, c)`` probabilities, and the new shares.
    """
    tilt = strength * (jnp.log(prior + 1e-6) - jnp.log(shares + 1e-6))
    tilted = jax.nn.softmax(jnp.log(probabilities + 1e-12) + tilt[None])
    return tilted, shares + rate * (collectives.batch_mean(tilted, mask, axis_name) - shares)
