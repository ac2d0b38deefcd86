"""How the labels lie among the items: whether they were picked, and where there are none."""

import dataclasses
import functools
import hashlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.cluster import hierarchy
from scipy.special import softmax

from gsjax.data.items import Rows, take
from gsjax.data.splits import some_rows
from gsjax.learners.picking import kernel, smoothed

_ROWS = 2000
# Chosen on the suite, where these flag about 2% of the items if every class has labels.
_SURELY_MISSED = 4.0  # The labels that a group would have at the others' rate.
_FEWEST_MISSED, _LEAST_GAP, _MISSED_TIMES_GAP = 1.0, 1.5, 8.0
_SMALLEST = 10
_ANCHORS = 150
_TRUSTED = 0.5  # The share of a grouped item's probability that stays where the model put it.
# In standard errors. The suite's suggested labels pass one of these, and its random ones seldom.
_TOO_EVEN, _OTHER_DOUBT = 3.0, 3.5
_DRAWS = 30
# With fewer labels a class, holding one out lowers its confidence in any case.
_FEWEST_EACH, _OTHER_DOUBT_OF_FEW = 8, 7.5
_ANSWERED, _SURE_PREFIX = 0.85, 8.0


class Groups(NamedTuple):
    """Groups of items that no label is near. An item is in that of its nearest anchor.

    Attributes:
        anchors: ``(m, d)`` points.
        numbers: ``(m,)``, each one's group, or -1 if labels are near it.
    """

    anchors: np.ndarray
    numbers: np.ndarray

    def of(self, x: Rows) -> np.ndarray:
        """``(n,)`` groups, and -1 for the items in none."""
        nearness = 2 * (x @ self.anchors.T) - (self.anchors**2).sum(1)[None]
        return nearness.__array_namespace__().asarray(self.numbers)[nearness.argmax(1)]

    def tempered(self, logits: np.ndarray, x: Rows) -> np.ndarray:
        """Logits with the same order, and little confidence in a group: it may be a new class."""
        xp = logits.__array_namespace__()
        odds = xp.exp(logits - logits.max(1, keepdims=True))
        trusted = _TRUSTED * odds / odds.sum(1, keepdims=True)
        unsure = xp.log(trusted + (1 - _TRUSTED) / logits.shape[1])
        return xp.where(self.of(x)[:, None] >= 0, unsure, logits)


@dataclasses.dataclass(frozen=True)
class Coverage:
    """The labelled rows among a sample of the others.

    Attributes:
        x: ``(n, d)`` features.
        labeled: The rows with a label.
        unlabeled: The others.
    """

    x: Rows
    labeled: np.ndarray
    unlabeled: np.ndarray

    @property
    def _is_testable(self) -> bool:
        return len(self.labeled) <= _ROWS and len(self.unlabeled) >= 2 * _SMALLEST

    @functools.cached_property
    def _sample(self) -> np.ndarray:
        return take(self.x, np.r_[self.labeled, sampled(self.unlabeled)])

    @functools.cached_property
    def _points(self) -> np.ndarray:
        return smoothed(self._sample)

    def is_too_even(self) -> bool:
        """Whether the labels reach the items far better than random ones would."""
        if not self._is_testable:
            return False
        nearness, rng = kernel(self._points, self._points), np.random.default_rng(0)
        np.fill_diagonal(nearness, 0)
        count = len(self.labeled)
        draws = (rng.choice(len(nearness), count, replace=False) for _ in range(_DRAWS))
        usual = [nearness[rows].max(0).mean() for rows in draws]
        lead = nearness[:count].max(0).mean() - np.mean(usual)
        return bool(lead > _TOO_EVEN * np.std(usual) + 1e-6)

    def groups(self) -> Groups | None:
        """The branches of Ward's tree that hold no label, and are too large or far for chance."""
        if not self._is_testable:
            return None
        points, count = self._points, len(self.labeled)
        merges, numbers = hierarchy.linkage(points, "ward"), np.full(len(points), -1)
        found = []
        for rows in _unlabeled_branches(merges, count):
            center, missed = points[rows].mean(0), len(rows) * count / len(points)
            spread = ((points[rows] - center) ** 2).sum(1).mean()
            gap = ((points[:count] - center) ** 2).sum(1).min() / (spread + 1e-6)
            is_far = gap > _LEAST_GAP and missed * gap > _MISSED_TIMES_GAP
            # Copies of one row have no spread, which sets them apart from nothing.
            if missed > _SURELY_MISSED or (is_far and missed > _FEWEST_MISSED and spread > 1e-6):
                found.append(rows)
        if not found:
            return None
        for number, rows in enumerate(sorted(found, key=len, reverse=True)):
            numbers[rows] = number
        cells = hierarchy.fcluster(merges, min(_ANCHORS, len(points) // 5), "maxclust")
        pairs, places = np.unique(np.c_[cells, numbers], axis=0, return_inverse=True)
        anchors = [self._sample[places == place].mean(0) for place in range(len(pairs))]
        return Groups(np.array(anchors, np.float32), pairs[:, 1])


def sampled(rows: np.ndarray) -> np.ndarray:
    """Few enough of some ``rows`` to compare all pairs."""
    return some_rows(rows, _ROWS, 0)


def _unlabeled_branches(merges: np.ndarray, labels: int) -> Iterator[np.ndarray]:
    """The rows of each largest branch that holds none of the first ``labels`` rows."""
    order = hierarchy.leaves_list(merges)
    labels_before = np.r_[0, np.cumsum(order < labels)]
    waiting: list[tuple[Any, int]] = [(hierarchy.to_tree(merges), 0)]
    while waiting:
        node, start = waiting.pop()
        if node.count < _SMALLEST:
            continue
        if labels_before[start + node.count] == labels_before[start]:
            yield order[start : start + node.count]
        else:
            waiting += [(node.left, start), (node.right, start + node.left.count)]


def differ_in_doubt(labels: np.ndarray, held: np.ndarray, pool: np.ndarray) -> bool:
    """Whether held-out labels are far harder or easier than the pool, by Mann and Whitney's test.

    ``held`` and ``pool`` are one model's logits.
    """
    counts = np.unique(labels, return_counts=True)[1]
    n, m = len(held), len(pool)
    if min(n, m) < 2:
        return False
    limit = _OTHER_DOUBT_OF_FEW if np.median(counts) < _FEWEST_EACH else _OTHER_DOUBT
    ours, theirs = (np.sort(softmax(x.astype(np.float64), 1).max(1)) for x in (held, pool))
    below = (theirs.searchsorted(ours, "left") + theirs.searchsorted(ours, "right")).sum() / 2
    return bool(abs(below - n * m / 2) > limit * np.sqrt(n * m * (n + m + 1) / 12))


def lottery(ids: np.ndarray) -> np.ndarray:
    """The places of the items in a random order that follows from their ids alone."""
    tickets = (hashlib.sha256(str(name).encode(errors="replace")).digest()[:8] for name in ids)
    return np.argsort(np.frombuffer(b"".join(tickets), ">u8"), kind="stable")


def drawn_rows(ids: np.ndarray, labeled: np.ndarray) -> np.ndarray:
    """The ``labeled`` rows that are a random sample: those that lead the lottery, if many do.

    So random labels can be told from picked ones in any file, without a record of who asked.
    """
    order, rate = lottery(ids), min(len(labeled) / len(ids), _ANSWERED)
    has_label = np.isin(order, labeled)
    steps = np.log(np.where(has_label, _ANSWERED / rate, (1 - _ANSWERED) / (1 - rate)))
    evidence = np.cumsum(steps)
    end = evidence.argmax() + 1 if evidence.max() > _SURE_PREFIX else 0
    return order[:end][has_label[:end]]
