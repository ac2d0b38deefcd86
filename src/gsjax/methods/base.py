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
        num_rows: The number of all rows, for a state with an entry for each; see ``Needs.rows``.
    """

    num_labeled: int
    num_features: int
    prior: Array
    num_rows: int = 0


class Needs(NamedTuple):
    """What a method asks of the engine.

    Attributes:
        clean: Whether the teacher sees the rows as they are, in a pass of its own. Without it a
            step is quicker, and the clean views are the augmented ones without their gradient.
        teacher: The teacher averages the weights over about this share of the run, and becomes
            the final model. 0 is the network itself, and ``None`` is ``optimizer.averaging``.
        rows: Whether the method keeps a state for each row, and so needs ``Task.num_rows``. Runs
            on other data then share no compilation.
    """

    clean: bool = True
    teacher: float | None = None
    rows: bool = False


class Networks(NamedTuple):
    """The means to make further views, such as a second augmentation, a mix or an adversarial one.

    Attributes:
        labeled: ``(l, ...)`` inputs as they are, as floats.
        unlabeled: ``(u, ...)`` likewise.
        student: Maps inputs to outputs, with gradients. It changes no batch statistics.
        teacher: The same with the teacher's weights, which get no gradient.
        keys: Maps a number of your choice to a random key for each unlabelled row. The keys differ
            from step to step, and do not depend on the number of devices.
        augment: Maps such keys and inputs to inputs that the config's augmentation has changed.
    """

    labeled: Array
    unlabeled: Array
    student: Callable[[Array], Outputs]
    teacher: Callable[[Array], Outputs]
    keys: Callable[[int], Array]
    augment: Callable[[Array, Array], Array]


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
        rows: ``(u,)``, each unlabelled row's place among all rows.
        networks: The inputs and the networks themselves, as ``Networks``.
        mask: ``(u,)``, false on the unlabelled rows that pad the end of the global batch, so that
            the devices can share it. ``None`` if there are none.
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
    rows: Any = None
    networks: Any = None
    mask: Any = None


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
        needs: What it asks of the engine.
    """

    init: Callable[[Task], Any]
    loss: Callable[[Any, Views, str | None], tuple[Array, tuple[Any, Info]]]
    needs: Needs = Needs()
