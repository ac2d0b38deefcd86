"""What a method is: two pure functions, and the values that pass through them."""

from collections.abc import Callable
from typing import Any, NamedTuple

from jax import Array


class Outputs(NamedTuple):
    """A network's ``(n, d)`` features and ``(n, c)`` logits."""

    features: Array
    logits: Array


class Task(NamedTuple):
    """What a method knows before training.

    Attributes:
        num_labeled: The number of labelled rows in the whole training set.
        num_features: ``d``.
        prior: ``(c,)`` class shares.
    """

    num_labeled: int
    num_features: int
    prior: Array


class Views(NamedTuple):
    """One device's part of a batch, as the network saw it.

    Attributes:
        labeled: Outputs on ``l`` augmented labelled rows. Gradients flow through these.
        unlabeled: The same on ``u`` augmented unlabelled rows.
        clean_labeled: Outputs of the averaged weights on the rows as they are, without gradient.
        clean_unlabeled: The same on the unlabelled rows.
        neighbors: ``(u, k, c)`` clean logits of neighbours drawn from the fixed graph.
        guesses: ``(u, c)`` probabilities from the warm start, scaled by its share of the vote.
        labels: ``(l,)``; -1 marks padding.
        slots: ``(l,)``, each labelled row's place among all labelled rows.
        progress: The share of the run that is done.
    """

    labeled: Outputs
    unlabeled: Outputs
    clean_labeled: Outputs
    clean_unlabeled: Outputs
    neighbors: Array
    guesses: Array
    labels: Array
    slots: Array
    progress: Array


class Info(NamedTuple):
    """A step's diagnostics.

    Attributes:
        targets: ``(u,)`` labels made for this device's unlabelled rows.
        accepted: ``(u,)`` booleans, true where they were trained on.
        metrics: Scalars over the global batch.
    """

    targets: Array
    accepted: Array
    metrics: dict[str, Array]


class Method(NamedTuple):
    """A way to learn from a batch.

    Attributes:
        init: Makes the method's state, any tree of arrays.
        loss: Maps ``(state, views, axis_name)`` to ``(loss, (state, info))``. The loss and the
            state are those of the global batch, and so the same on every device.
    """

    init: Callable[[Task], Any]
    loss: Callable[[Any, Views, str | None], tuple[Array, tuple[Any, Info]]]
