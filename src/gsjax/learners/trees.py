"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006) on the labels alone.

Beside the columns they see the first principal components, which let a split run aslant.
"""

import dataclasses
import warnings
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import jax.numpy as jnp
import numpy as np

from gsjax.data.items import Rows, dense
from gsjax.learners.base import Learner, Problem, Trial

_TREES = 200
_PARTS = 5  # Each tree leaves out one such part of the labels, on which it can then be tested.
_COMPONENTS = 10
_TRIED_SHARES = (0.0, 0.3, 0.6)  # Of the columns at each split, in turn; at least their root.
_MOST_TRIED = 48
_MOST_LABELS = 2000  # For one tree.
_SMOOTHING = 0.05
_ROWS_AT_ONCE = 512


@dataclasses.dataclass(frozen=True, eq=False)
class Trees(Learner):
    """A forest, as arrays with an entry for each node.

    Attributes:
        axes: ``(d, m)`` directions, whose coordinates follow the columns.
        roots: Each tree's first node.
        columns: What a node tests.
        thresholds: Up to this value, a row goes to the first child.
        children: ``(nodes, 2)``. A leaf is its own child.
        votes: The class of a leaf.
        shares: ``(c,)``, the classes' shares of the labels.
    """

    name = "trees"
    title = "extra trees"
    uses_unlabeled = False

    axes: np.ndarray
    roots: np.ndarray
    columns: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray
    votes: np.ndarray
    shares: np.ndarray

    @classmethod
    def fit(cls, problem: Problem) -> Self:
        """Grows the trees with scikit-learn."""
        return cls._grow(problem)[0]

    @classmethod
    def trial(cls, problem: Problem, fold_of: np.ndarray) -> Trial:
        """Needs no further forests: each label is judged by the trees that left it out."""
        forest, is_used = cls._grow(problem)
        x, tested = problem.items.values, fold_of >= 0
        votes = forest._votes(x[problem.labeled[tested]])
        held = forest._logits_of(np.where(is_used.T[tested], problem.num_classes, votes))
        return Trial(forest, held, forest.logits(x[problem.unlabeled]))

    @classmethod
    def _grow(cls, problem: Problem) -> tuple[Self, np.ndarray]:
        """The forest, and ``(trees, labels)`` booleans for the labels that each tree has seen."""
        from sklearn.tree import ExtraTreeClassifier

        (rows, labels), rng = problem.known, np.random.default_rng(problem.settings.seed)
        axes = problem.geometry.principal.axes[:, : min(_COMPONENTS, problem.items.shape[0] // 2)]
        x, is_used = _with_components(problem.items.values[rows], axes), _samples(labels, rng)
        width, parts = x.shape[1], []
        for place, used in enumerate(is_used):
            share = _TRIED_SHARES[place // _PARTS % len(_TRIED_SHARES)]
            tried = int(max(width**0.5, min(share * width, _MOST_TRIED)))
            tree = ExtraTreeClassifier(max_features=tried, random_state=rng.integers(2**31))
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "The number of unique classes")
                tree.fit(x[used], labels[used], check_input=False)
            parts.append(_nodes(tree, rng))

        sizes = [len(part[0]) for part in parts]
        roots = np.cumsum([0, *sizes[:-1]], dtype=np.int32)
        columns, thresholds, children, votes = map(np.concatenate, zip(*parts, strict=True))
        children += np.repeat(roots, sizes)[:, None]
        shares = np.bincount(labels, minlength=problem.num_classes).clip(min=1) / len(labels)
        return cls(axes, roots, columns, thresholds, children, votes, shares), is_used

    def logits(self, x: Rows) -> np.ndarray:
        """The logarithm of each class's share of the votes, over its share of the labels."""

        def block(start: int) -> np.ndarray:
            return self._logits_of(self._votes(x[start : start + _ROWS_AT_ONCE]))

        with ThreadPoolExecutor(4) as pool:
            parts = pool.map(block, range(0, max(x.shape[0], 1), _ROWS_AT_ONCE))
            return np.concatenate(list(parts))

    def traced(self, x: Any) -> Any:
        """Every row takes as many steps down every tree as the deepest one needs."""
        x = x[:, : len(self.axes)]
        x = jnp.hstack([x, x @ self.axes]).astype(np.float32)
        columns, thresholds, children = map(
            jnp.asarray, (self.columns, self.thresholds, self.children.ravel())
        )
        nodes, level = jnp.broadcast_to(self.roots, (x.shape[0], len(self.roots))), self.roots
        while len(level := np.setdiff1d(self.children[level], level)):
            tested = jnp.take_along_axis(x, columns[nodes], 1, mode="promise_in_bounds")
            nodes = children[2 * nodes + (tested > thresholds[nodes])]
        votes = jnp.asarray(self.votes, np.int32)[nodes]
        return self._of_counts(
            (votes[:, :, None] == np.arange(len(self.shares))[None, None]).sum(1)
        )

    def _votes(self, x: Rows) -> np.ndarray:
        """``(n, trees)`` classes."""
        x = _with_components(x, self.axes)
        leaves = np.tile(self.roots, len(x))
        places = np.arange(len(leaves), dtype=np.int32)
        nodes, starts = leaves, places // len(self.roots) * x.shape[1]
        while len(nodes):
            for _ in range(3):  # Picking out the unfinished paths costs as much as a step.
                before = nodes
                is_above = x.take(starts + self.columns.take(nodes)) > self.thresholds.take(nodes)
                nodes = self.children.take(2 * nodes + is_above)
            leaves[places] = nodes
            moved = np.flatnonzero(nodes != before)
            nodes, places, starts = nodes.take(moved), places.take(moved), starts.take(moved)
        return self.votes.take(leaves).reshape(len(x), len(self.roots))

    def _logits_of(self, votes: np.ndarray) -> np.ndarray:
        """For ``(n, trees)`` votes, of which those for the class ``c`` do not count."""
        width = len(self.shares) + 1
        cells = (votes + width * np.arange(len(votes))[:, None]).ravel()
        counts = np.bincount(cells, minlength=width * len(votes)).reshape(-1, width)[:, :-1]
        return self._of_counts(counts)

    def _of_counts(self, counts: Any) -> Any:
        ratios = counts / counts.sum(1, keepdims=True).clip(min=1) / self.shares[None]
        return ratios.__array_namespace__().log((ratios + _SMOOTHING).astype(np.float32))


def _with_components(x: Rows, axes: np.ndarray) -> np.ndarray:
    x = x[:, : len(axes)]  # A forest may have been grown on the first columns alone.
    return np.ascontiguousarray(np.hstack([dense(x), x @ axes]), np.float32)


def _samples(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Which labels each tree sees. A class's only label is never left out."""
    is_alone, samples = np.bincount(labels)[labels] == 1, []
    for _ in range(_TREES // _PARTS):
        turns = np.argsort(np.lexsort((rng.random(len(labels)), labels)))
        is_drawn = rng.random(len(labels)) < _MOST_LABELS / len(labels)
        samples += [is_alone | (is_drawn & (turns % _PARTS != part)) for part in range(_PARTS)]
    return np.array(samples)


def _nodes(model: Any, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """A tree's columns, thresholds, children and votes."""
    tree = model.tree_
    children = np.stack([tree.children_left, tree.children_right], 1)
    children = np.where(children < 0, np.arange(len(children))[:, None], children)
    # Equal rows may differ in their labels. Their leaf then draws one by its share.
    below = np.cumsum(tree.value[:, 0], 1)[:, :-1] <= rng.random((len(children), 1))
    return (
        tree.feature.clip(min=0).astype(np.int32),
        tree.threshold.astype(np.float32),
        children.astype(np.int32),
        model.classes_[below.sum(1)].astype(np.int16),
    )
