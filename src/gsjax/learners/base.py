"""What a learner is: features and labels go in, and class probabilities come out."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import flax.linen as nn
import numpy as np

from gsjax.data.items import Items, Rows
from gsjax.engine import loop
from gsjax.engine.batches import TrainingSet
from gsjax.engine.step import Trainer, TrainState
from gsjax.learners.graph import Geometry
from gsjax.methods import Method
from gsjax.settings import Settings
from gsjax.stored import Stored

Train = Callable[[Trainer, TrainState, TrainingSet, Settings], TrainState]
"""Takes a network from its first state to its last. A run folder's adds checkpoints."""


class Own(NamedTuple):
    """A user's own parts, in place of the config's.

    Attributes:
        model: A Flax module.
        method: A ``gsjax.methods.Method``.
        graph: ``(n, n)`` weights W, in place of the nearest neighbours.
    """

    model: nn.Module | None = None
    method: Method | None = None
    graph: Any = None


@dataclasses.dataclass(frozen=True)
class Problem:
    """All that a learner may know. No hidden label is in it.

    Attributes:
        items: Scaled vectors, or images.
        geometry: Their distances and their graph.
        labeled: The rows that have labels.
        labels: Those labels; one that is -1 is held out.
        unlabeled: The other rows that may be used.
        num_classes: ``c``.
        settings: The config.
        mirrored: The features of the mirrored images, if a backbone's are to be augmented.
        shares: An oracle's class shares.
        own: The user's own parts.
        start: Variables that a network starts from.
        train: How a network is trained.
    """

    items: Items
    geometry: Geometry
    labeled: np.ndarray
    labels: np.ndarray
    unlabeled: np.ndarray
    num_classes: int
    settings: Settings
    mirrored: np.ndarray | None = None
    shares: np.ndarray | None = None
    own: Own = Own()
    start: dict[str, Any] | None = None
    train: Train = loop.fit

    @property
    def known(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows whose labels are not held out, and those labels."""
        given = self.labels >= 0
        return self.labeled[given], self.labels[given]


class Learner(Stored):
    """A fitted classifier of features. A subclass is a frozen dataclass of arrays and JSON."""

    @classmethod
    def fit(cls, problem: Problem) -> Self:
        """Learns from the problem's labels, and perhaps from its other rows."""
        raise NotImplementedError

    def logits(self, x: Rows) -> np.ndarray:
        """``(n, c)`` logarithms of the class probabilities, up to a constant for each row."""
        raise NotImplementedError
