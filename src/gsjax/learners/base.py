"""What a learner is: features and labels go in, and class probabilities come out."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NamedTuple, Self

import flax.linen as nn
import numpy as np

from gsjax.data.items import Items, Rows
from gsjax.engine import loop
from gsjax.engine.batches import TrainingSet
from gsjax.engine.step import Trainer, TrainState
from gsjax.learners.coverage import Coverage
from gsjax.learners.graph import Geometry
from gsjax.learners.shares import label_shares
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


class Names(NamedTuple):
    """The class names as ``(c, d)`` points among the items, and how many labels each is worth."""

    points: np.ndarray
    weight: float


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
        shares: The class shares of the unlabelled rows, if they are known or have been estimated.
        own: The user's own parts.
        start: Variables that a network starts from.
        train: How a network is trained.
        train_scout: The same for the first network of ``graph.scout``.
        text_start: The first column of a text's features, if there are any.
        names: The class names, if they are evidence.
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
    train_scout: Train = loop.fit
    text_start: int | None = None
    names: Names | None = None

    @property
    def known(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows whose labels are not held out, and those labels."""
        given = self.labels >= 0
        return self.labeled[given], self.labels[given]

    def examples(self, most: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Points, classes and weights: the known rows, and any names, each worth at ``most``."""
        rows, labels = self.known
        x, weights = self.items.values[rows], np.ones(len(rows), np.float32)
        if self.names is None:
            return x, labels, weights
        worth = np.full(self.num_classes, min(self.names.weight, most), np.float32)
        classes = np.arange(self.num_classes)
        return np.vstack([x, self.names.points]), np.r_[labels, classes], np.r_[weights, worth]

    @property
    def expected_shares(self) -> np.ndarray:
        """``(c,)`` shares of the unlabelled rows, as far as they are known."""
        if self.shares is None:
            return label_shares(self.known[1], self.num_classes)
        return self.shares / self.shares.sum()

    @functools.cached_property
    def coverage(self) -> Coverage:
        """How the labels lie among the items."""
        return Coverage(self.geometry.points, self.known[0], self.unlabeled)

    def folds(self, fold_of: np.ndarray) -> Iterator[tuple[np.ndarray, "Problem"]]:
        """For each fold, a mask of its labels and the problem in which those are held out."""
        for fold in range(fold_of.max() + 1):
            held = fold_of == fold
            yield held, dataclasses.replace(self, labels=np.where(held, -1, self.labels))


class Trial(NamedTuple):
    """What a learner makes of a problem.

    Attributes:
        learner: The learner, fitted to all labels; ``None`` if a cheaper one stood in for it.
        held: ``(m, c)`` logits of the tested labelled rows, each by a fit without its label.
        pool: ``(u, c)`` logits of the unlabelled rows.
        head_start: What the shape of the data says for the learner, in units of log loss.
        promise: The share of a good stand-in's loss that the learner itself tends to remove.
    """

    learner: "Learner | None"
    held: np.ndarray
    pool: np.ndarray
    head_start: float = 0.0
    promise: float = 0.0


class Learner(Stored):
    """A fitted classifier of features. A subclass is a frozen dataclass of arrays and JSON.

    Attributes:
        title: What a sentence calls it.
        uses_unlabeled: Whether it learns the classes from more than the labelled rows.
    """

    title: ClassVar[str]
    uses_unlabeled: ClassVar[bool] = True

    @classmethod
    def applies(cls, problem: Problem) -> bool:
        """Whether the problem has what this learner needs."""
        return True

    @classmethod
    def fit(cls, problem: Problem) -> Self:
        """Learns from the problem's labels, and perhaps from its other rows."""
        raise NotImplementedError

    def logits(self, x: Rows) -> np.ndarray:
        """``(n, c)`` scores, on any scale, as if all classes were equally common."""
        raise NotImplementedError

    def traced(self, x: Any) -> Any:
        """The same logits in JAX, for export. The number of rows may be symbolic."""
        return self.logits(x)

    @classmethod
    def trial(cls, problem: Problem, fold_of: np.ndarray) -> Trial:
        """Fits all labels, and again without each fold. ``fold_of`` is -1 for untested labels."""
        x, held = problem.items.values, np.zeros((len(fold_of), problem.num_classes), np.float32)
        for mask, fold in problem.folds(fold_of):
            held[mask] = cls.fit(fold).logits(x[problem.labeled[mask]])
        learner = cls.fit(problem)
        return Trial(learner, held[fold_of >= 0], learner.logits(x[problem.unlabeled]))
