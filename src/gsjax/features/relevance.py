"""Leaves out the columns that carry no information.

A column of coin flips cuts the neighbour graph in two, and any noise blurs distances. But a column
that is unrelated to all others may be the one that decides the class, and a few labels show little.
So columns go only if every test agrees, and otherwise all of them stay.
"""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np

from gsjax.data.items import Items, Variable, take
from gsjax.features import dependence
from gsjax.features.base import Seen, Step
from gsjax.features.indicators import Indicators
from gsjax.features.table import name_some, parse_declarations

_MAX_COLUMNS = 512  # Among more, a few columns of noise do no harm, and the tests would be slow.
_MAX_LEVELS = 2000
_TESTED_ROWS = 4000
_TESTED_LABELS = 600
_LEVEL = 0.002  # How often each test takes noise for information.
_SURE = 2.5  # In standard errors.
_FEW = 1 / 3  # Of the columns.
_DECISIVE = 0.35  # The share of the squared error that the other columns may leave.


@dataclasses.dataclass(frozen=True, eq=False)
class Relevant(Step):
    """Keeps the columns at the places ``kept``. ``noise`` and ``repeated`` name the others."""

    name = "relevant"
    reads_labels = True

    kept: np.ndarray
    noise: list[str]
    repeated: list[str]

    @classmethod
    def fit(cls, seen: Seen) -> Self | None:
        """Takes vectors that have a column to leave out. What the user has declared stays."""
        items, data = seen.items, seen.settings.data
        if data.noise_columns == "keep" or items.kind != "vectors" or seen.labels is None:
            return None
        variables = items.variables or [Variable(str(place)) for place in range(items.shape[0])]
        if len(variables) > _MAX_COLUMNS or sum(v.levels for v in variables) > _MAX_LEVELS:
            return None
        varying, firsts = _distinct_columns(take(items.values, seen.rows))
        if not len(firsts):
            return None
        rows = seen.rows[:: -(-len(seen.rows) // _TESTED_ROWS)]
        slots = np.flatnonzero(seen.labels >= 0)
        slots = slots[:: -(-len(slots) // _TESTED_LABELS)]
        is_noise = _find_noise(
            take(items.values, rows)[:, firsts].astype(np.float64),
            take(items.values, seen.labeled[slots])[:, firsts].astype(np.float64),
            seen.labels[slots],
            np.array([variables[place].levels for place in firsts]),
        )
        declared = {name.casefold() for name in parse_declarations(data.columns)}
        is_noise &= [variables[place].name.casefold() not in declared for place in firsts]
        kept = firsts[~is_noise]
        if len(kept) == len(variables):
            return None
        noise, repeated = firsts[is_noise], np.setdiff1d(varying, firsts)
        return cls(kept, *([variables[i].name for i in places] for places in (noise, repeated)))

    def __call__(self, items: Items) -> Items:
        """The kept columns."""
        variables = tuple(items.variables[i] for i in self.kept) if items.variables else ()
        return items.as_vectors(items.values[:, self.kept], variables)

    def describe(self) -> list[str]:
        """Which columns were left out."""
        reasons: Sequence[tuple[list[str], str]] = (
            (self.noise, "unrelated to the other columns and to the labels"),
            (self.repeated, "the same as another column"),
        )
        return [f"Left out, as {reason}: {name_some(names)}." for names, reason in reasons if names]


def _distinct_columns(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The columns that vary, and of those that differ only in their units, the first."""
    x = x.astype(np.float64)
    varying = np.flatnonzero(np.ptp(x, axis=0) > 0)
    x = x[:, varying]
    directions = np.random.default_rng(0).normal(size=(3, len(x))) / np.sqrt(len(x))
    marks = np.abs(directions @ ((x - x.mean(0)) / x.std(0))).round(7)
    return varying, varying[np.sort(np.unique(marks, axis=1, return_index=True)[1])]


def _find_noise(
    x: np.ndarray, x_labeled: np.ndarray, labels: np.ndarray, levels: np.ndarray
) -> np.ndarray:
    """Which of the columns of ``x`` to leave out."""
    none = np.zeros(len(levels), bool)
    bases = [dependence.expand(v, k > 0) for v, k in zip(x.T, levels, strict=True)]
    tested = np.flatnonzero([basis.shape[1] for basis in bases])  # A rare flag may be unsampled.
    if len(tested) < 2:
        return none
    relations = dependence.among([bases[place] for place in tested])
    p_labels = np.array(
        [dependence.with_labels(x_labeled[:, place], levels[place] > 0, labels) for place in tested]
    )
    is_alone = (relations.p > _LEVEL) & (p_labels > _LEVEL)
    if is_alone.all() or not is_alone.any():
        return none

    # Many weak columns each look like noise, and together do not.
    for z in (relations.z[is_alone], dependence.standard_score(p_labels[is_alone])):
        if z.sum() / np.sqrt(len(z)) > dependence.standard_score(np.array(_LEVEL)):
            return none
    is_noise = none.copy()
    is_noise[tested[is_alone]] = True
    return is_noise if _rest_suffices(x_labeled, labels, levels, is_noise) else none


def _rest_suffices(x: np.ndarray, labels: np.ndarray, levels: np.ndarray, drop: np.ndarray) -> bool:
    """Whether the other columns tell held-out labels about as well as all columns do.

    Among many lone columns some tend to matter, so those go only if little is left to explain.
    """
    has_peer = np.bincount(labels)[labels] > 1
    if has_peer.sum() < 4:
        return bool(drop.mean() <= _FEW)
    rest = _held_out_losses(x[:, ~drop], labels, levels[~drop])[has_peer]
    every = _held_out_losses(x, labels, levels)[has_peer]
    blind = _held_out_losses(x[:, :0], labels, levels[:0])[has_peer]
    loss = rest - every
    is_worse = loss.mean() > _SURE * loss.std() / np.sqrt(len(loss)) and loss.mean() > 0.02
    needed = 1.0 if drop.mean() <= _FEW else _DECISIVE
    return bool(rest.mean() < needed * blind.mean() and not is_worse)


def _held_out_losses(x: np.ndarray, labels: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Each label's squared error under kernel ridge regression on the other labels."""
    x = np.where(levels > 0, x, (x - x.mean(0)) / np.where(x.std(0) > 0, x.std(0), 1))
    z = Indicators(levels)(Items("vectors", x)).values
    lengths = (z * z).sum(1)
    distances = lengths[:, None] + lengths - 2 * z @ z.T
    kernel = 1 + np.exp(-2 * distances / (distances.mean() or 1))
    inverse = np.linalg.inv(kernel + 0.3 * np.eye(len(z)))
    residuals = inverse @ np.eye(labels.max() + 1)[labels] / np.diagonal(inverse)[:, None]
    return (residuals**2).sum(1)
