"""Brings vectors to the scale that the networks expect. None of these steps reads a label."""

import dataclasses
from typing import Self

import numpy as np
from scipy import sparse

from gsjax.data.items import Items, Rows, dense
from gsjax.features.base import Seen, Step, spaced
from gsjax.features.indicators import Indicators

_CLIP = 4.0
LENGTH = 4.0  # The root mean square length of scaled vectors.
_WORDS_WIDTH = 512
_WORDS_DENSITY = 0.1


def _scaling(seen: Seen) -> str:
    """``none``, ``columns`` or ``rows``. The values decide ``auto``, not how they are stored."""
    items, scaling = seen.items, seen.settings.data.scaling
    if items.kind != "vectors" or not items.shape[0]:
        return "none"
    if scaling != "auto":
        return scaling
    if items.shape[0] <= _WORDS_WIDTH or any(variable.levels for variable in items.variables):
        return "columns"
    return (
        "rows" if _is_bag_of_words(items.values[spaced(seen.rows, items.shape[0])]) else "columns"
    )


def _is_bag_of_words(x: Rows) -> bool:
    """Whether rows are mostly zeros, unlike indicators that stand beside measurements."""
    filled = np.ravel((x != 0).sum(0)) / x.shape[0]
    if filled.mean() >= _WORDS_DENSITY or x.min() < 0:
        return False
    squares = np.ravel(sparse.csr_matrix(x, dtype=np.float64).power(2).sum(0))
    return bool(squares[filled > 0.9].sum() <= squares.sum() / 2)


@dataclasses.dataclass(frozen=True, eq=False)
class Standardize(Step):
    """Gives columns one spread, such that neither outliers nor rare flags take over distances."""

    name = "standardize"

    low: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(cls, seen: Seen) -> Self | None:
        """Takes vectors that are scaled by columns."""
        if _scaling(seen) != "columns":
            return None
        if sparse.issparse(seen.items.values):
            seen = dataclasses.replace(seen, rows=spaced(seen.rows, seen.items.shape[0]))
        x = np.asarray(dense(seen.sample().values), np.float64)
        low, high = np.quantile(x, [0.005, 0.995], axis=0)
        tamed, extent = np.clip(x, low, high), np.ptp(x, axis=0)
        spread = np.maximum(tamed.std(0), np.where(high > low, high - low, extent) / 3)
        for step in seen.pending:
            if isinstance(step, Indicators):  # A category then weighs about as one number does.
                spread[step.is_indicator] = 1
        return cls(tamed.mean(0), np.where(extent > 0, spread, np.inf))

    def __call__(self, items: Items) -> Items:
        """Subtracts ``low``, divides by ``spread``, and clips."""
        x = (dense(items.values) - self.low[None]) / self.spread[None]
        return items.as_vectors(x.clip(-_CLIP, _CLIP).astype(np.float32))


@dataclasses.dataclass(frozen=True, eq=False)
class RowLength(Step):
    """Gives every row one length. With ``roots``, its values first become their square roots."""

    name = "row_length"

    length: float
    sparse: bool = False
    roots: bool = False

    @classmethod
    def fit(cls, seen: Seen) -> Self | None:
        """Takes vectors that are scaled by rows. A bag of words is made sparse, if it was not."""
        if _scaling(seen) != "rows":
            return None
        data = seen.settings.data
        return cls(LENGTH, sparse=data.scaling == "auto", roots=data.roots)

    def __call__(self, items: Items) -> Items:
        """Sparse rows stay sparse."""
        x = sparse.csr_matrix(items.values) if self.sparse else items.values
        if self.roots and sparse.issparse(x):
            x = abs(x).sqrt().multiply(x.sign())
        elif self.roots:
            x = x.__array_namespace__().sign(x) * abs(x).astype(np.float64) ** 0.5
        return items.as_vectors(with_length(x, self.length).astype(np.float32))

    def traced(self, items: Items) -> Items:
        """Rows are dense."""
        return dataclasses.replace(self, sparse=False)(items)


def with_length(x: Rows, length: float) -> Rows:
    """The rows at one length. Zeros stay zeros."""
    if sparse.issparse(x):
        from sklearn.preprocessing import normalize

        return normalize(x) * length if x.shape[0] else x
    x = x.astype(np.promote_types(x.dtype, np.float32))
    x = x / (abs(x).max(1, keepdims=True) + np.float32(1e-30))  # So that no square overflows.
    return x * (length / (x * x).sum(1, keepdims=True).clip(min=1e-30) ** 0.5)


def principal_axes(x: Rows, count: int) -> np.ndarray:
    """``(d, count)`` directions of greatest variance; fewer if ``x`` is smaller than that."""
    from sklearn.decomposition import PCA

    count = min(count, min(x.shape) - 1)
    with np.errstate(invalid="ignore", divide="ignore"):  # Constant data has no variance shares.
        return PCA(max(count, 1), random_state=0).fit(x).components_.T.astype(np.float32)


def strongest_axes(centred: np.ndarray, count: int) -> np.ndarray:
    """At most ``count`` principal axes; all of them if the points have no more dimensions."""
    if centred.shape[1] > 4 * count:
        return principal_axes(centred, count)
    axes = np.linalg.eigh((centred.T @ centred).astype(np.float64))[1]
    return np.ascontiguousarray(axes[:, : -count - 1 : -1], np.float32)


@dataclasses.dataclass(frozen=True, eq=False)
class Project(Step):
    """Projects on ``(d, m)`` principal components."""

    name = "project"

    components: np.ndarray

    @classmethod
    def fit(cls, seen: Seen) -> Self | None:
        """Takes scaled vectors that are wider than ``data.components``."""
        count = seen.settings.data.components
        if _scaling(seen) == "none" or not 0 < count < seen.first().shape[0]:
            return None
        return cls(principal_axes(seen.sample().values, count))

    def __call__(self, items: Items) -> Items:
        """``(n, m)`` coordinates."""
        return items.as_vectors(items.values @ self.components)


@dataclasses.dataclass(frozen=True, eq=False)
class Center(Step):
    """Subtracts the mean. Then it multiplies by ``gain``, or else gives each row ``length``."""

    name = "center"

    center: np.ndarray
    gain: float | None = None
    length: float | None = None

    @classmethod
    def fit(cls, seen: Seen) -> Self | None:
        """Takes scaled vectors, unless they are to stay sparse."""
        scaling = _scaling(seen)
        stays_sparse = sparse.issparse(seen.first().values) and not seen.settings.data.components
        if scaling == "none" or stays_sparse:
            return None
        x = dense(seen.sample().values)
        if scaling == "rows":
            # Rows that lost most in the projection would otherwise be everybody's neighbours.
            return cls(x.mean(0), length=LENGTH)
        return cls(x.mean(0), gain=float(LENGTH / (np.sqrt(x.var(0).sum()) or 1)))

    def __call__(self, items: Items) -> Items:
        """Centred rows."""
        x = dense(items.values) - self.center[None]
        x = x * self.gain if self.length is None else with_length(x, self.length)
        return items.as_vectors(x.astype(np.float32))


@dataclasses.dataclass(frozen=True, eq=False)
class Floats(Step):
    """Makes unscaled vectors of bytes floats, since a network would take them for pixels."""

    name = "floats"

    @classmethod
    def fit(cls, seen: Seen) -> Self | None:
        """Takes vectors that no other step scales."""
        return cls() if seen.items.kind == "vectors" and _scaling(seen) == "none" else None

    def __call__(self, items: Items) -> Items:
        """The same values."""
        return items.as_vectors(items.values.astype(np.float32, copy=False))
