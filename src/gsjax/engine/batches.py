"""Draws batches on the host. A batch depends on the seed and the step, and on nothing else."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from gsjax.data.items import Rows, take
from gsjax.settings import Settings


class Guess(NamedTuple):
    """A first guess at every row's class.

    Attributes:
        probabilities: ``(n, c)``.
        lasting: Whether they keep their vote for the whole run.
        trust: The share of a row's neighbours that are drawn from the graph; the rest are itself.
    """

    probabilities: np.ndarray
    lasting: bool = False
    trust: float = 1.0


@dataclasses.dataclass(frozen=True)
class TrainingSet:
    """All that training may know. No hidden label is in it.

    Attributes:
        x: The inputs.
        labeled: The rows that have labels.
        labels: Those labels; one that is -1 is held out, and its row is never drawn.
        pool: The rows that unlabelled batches are drawn from.
        prior: ``(c,)`` class shares.
        graph: SciPy CSR weights among the rows of ``x``, with an edge in every row.
        guess: The warm start.
        mirrored: Another form of each row of ``x``, which half of the draws take.
    """

    x: Rows
    labeled: np.ndarray
    labels: np.ndarray
    pool: np.ndarray
    prior: np.ndarray
    graph: Any = None
    guess: Guess | None = None
    mirrored: np.ndarray | None = None


class Batch(NamedTuple):
    """The arrays of one step; see ``gsjax.methods.Views``."""

    labeled: Any  # (l, ...)
    labels: Any  # (l,); -1 is padding
    slots: Any  # (l,); padding is past the last slot
    unlabeled: Any  # (u, ...)
    neighbors: Any  # (u, k, ...)
    guesses: Any  # (u, c)
    rows: Any  # (u,)
    mask: Any = None  # (u,); false on padding, and None if there is none


class Sampler:
    """Makes batches from a training set."""

    def __init__(self, data: TrainingSet, settings: Settings, devices: int) -> None:
        """Rows are padded, so that ``devices`` can share them."""
        train, neighbors = settings.train, settings.graph.samples
        self._data, self._train, self._neighbors = data, train, neighbors
        self._seed, self._votes = settings.seed, settings.votes
        self._usable = np.flatnonzero(data.labels >= 0)
        size = min(train.labeled_batch, len(data.labels))
        self._padded = size + -size % devices
        self._places = np.arange(train.unlabeled_batch + -train.unlabeled_batch % devices)
        self.rows = self._padded + len(self._places) * (1 + neighbors)
        if neighbors:
            self._edges = np.concatenate([[0], np.cumsum(data.graph.data, dtype=np.float64)])

    def batches(self, steps: range, part: int = 0, parts: int = 1) -> tuple[Batch, np.ndarray]:
        """One process's part of the batches, stacked by step, and all their unlabelled rows."""
        data = self._data
        slots, pool, chance = (np.stack(x) for x in zip(*map(self._draw, steps), strict=True))
        # Padding repeats the first rows, so that a method which ignores the mask sees real ones.
        places, count = np.split(self._places, parts)[part], pool.shape[1]
        rows, chance = (x.take(places, 1, mode="wrap") for x in (pool, chance))
        slots = np.split(slots, parts, 1)[part]
        mask = np.tile(places < count, (len(steps), 1)) if len(self._places) > count else None
        neighbors = self._follow_edges(rows, chance) if self._neighbors else chance.astype(int)

        def inputs(rows: np.ndarray) -> np.ndarray:
            x = take(data.x, rows.ravel()).reshape(*rows.shape, *data.x.shape[1:])
            if data.mirrored is not None:
                # Each row takes its two forms in turn, whichever process draws it.
                flipped = (rows.T + np.array(steps)).T % 2 == 1
                x[flipped] = data.mirrored[rows[flipped]]
            return x

        batch = Batch(
            labeled=inputs(data.labeled.take(slots, mode="clip")),
            labels=np.pad(data.labels.astype(np.int32), (0, 1), constant_values=-1)[slots],
            slots=slots.astype(np.int32),
            unlabeled=inputs(rows),
            neighbors=inputs(neighbors),
            guesses=self._guesses(steps, rows),
            rows=rows.astype(np.int32),
            mask=mask,
        )
        return batch, pool

    def _guesses(self, steps: range, rows: np.ndarray) -> np.ndarray:
        guess, votes = self._data.guess, self._votes
        if guess is None or not votes.warm_start:
            return np.zeros((*rows.shape, len(self._data.prior)), np.float32)
        done = np.array(steps)[:, None, None] / (votes.warm_start * self._train.steps)
        share = 1 if guess.lasting or votes.lasting else np.maximum(1 - done, 0)
        return (share * guess.probabilities[rows]).astype(np.float32)

    def _draw(self, step: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rng = np.random.default_rng([self._seed, step])
        size = min(self._train.labeled_batch, len(self._usable))
        slots = np.full(self._padded, len(self._data.labels))
        if self._train.similar_pairs:
            slots[:size] = rng.choice(self._usable, size, p=self._favour_one_class(rng))
        else:
            slots[:size] = rng.choice(self._usable, size, replace=False)
        rows = self._data.pool[rng.integers(len(self._data.pool), size=self._train.unlabeled_batch)]
        return slots, rows, rng.random((len(rows), self._neighbors))

    def _favour_one_class(self, rng: np.random.Generator) -> np.ndarray:
        """Chances for the labelled rows under which ``similar_pairs`` of all pairs match."""
        _, labels, counts = np.unique(
            self._data.labels[self._usable], return_inverse=True, return_counts=True
        )
        c = len(counts)
        # The root of p² + (1 - p)² / (c - 1) = similar_pairs.
        p = (1 + np.sqrt(max((c - 1) * (c * self._train.similar_pairs - 1), 0))) / c
        shares = np.where(np.arange(c) == rng.integers(c), p, (1 - p) / max(c - 1, 1))
        return (shares / shares.sum() / counts)[labels]

    def _follow_edges(self, rows: np.ndarray, chance: np.ndarray) -> np.ndarray:
        """Neighbours of ``rows``, each with a probability in proportion to its edge's weight."""
        graph = self._data.graph
        first, end = graph.indptr[rows][..., None], graph.indptr[rows + 1][..., None]
        point = self._edges[first] + chance * (self._edges[end] - self._edges[first])
        edge = np.searchsorted(self._edges, point, "right") - 1
        return graph.indices[np.clip(edge, first, end - 1)]
