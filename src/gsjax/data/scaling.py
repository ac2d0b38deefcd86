"""Brings inputs to the scale that the networks expect. It is fitted without labels."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from gsjax import settings
from gsjax.data.dataset import Rows, blocks, join, take
from gsjax.errors import UserError

_SAMPLE_ENTRIES = 1 << 24
_CLIP = 4.0
_NORM = 4.0  # The root mean square length of scaled vectors.


class Scaler(NamedTuple):
    """A fitted chain of maps. Each is skipped where its field is ``None``."""

    shape: np.ndarray | None = None  # Flat rows become images of this shape.
    bounds: np.ndarray | None = None  # The black and the white of images, which become bytes.
    low: np.ndarray | None = None  # Subtracted from each column ...
    spread: np.ndarray | None = None  # ... which is then divided by this, and clipped.
    length: np.ndarray | None = None  # Every row gets this length.
    components: np.ndarray | None = None  # (d, m), to project on.
    center: np.ndarray | None = None  # Subtracted last ...
    gain: np.ndarray | None = None  # ... and then multiplied by.

    def __call__(self, x: Rows) -> Rows:
        """Scales ``x``. Sparse rows stay sparse unless they are projected."""
        if self.bounds is not None:
            return self._images(x)
        if all(field is None for field in self):
            return x.astype(np.float32) if x.dtype == np.uint8 else x
        return join([self.vectors(block) for block in blocks(x)])

    def _images(self, x: Rows) -> np.ndarray:
        assert self.bounds is not None
        black, white = self.bounds.tolist()
        if self.shape is not None:
            x = take(x, slice(None)).reshape(-1, *self.shape)
        if x.dtype == np.uint8 and (black, white) == (0, 255):
            return x
        high = float(x.max())
        if (white > 15 and x.dtype.kind == "f" and 0 < high <= 1) or high > black + 16 * (
            white - black
        ):
            raise UserError(
                f"these images reach {high:g}, but training ones ran from {black:g} to {white:g}"
            )
        levels = ((block.astype(np.float32) - black) * 255 / (white - black) for block in blocks(x))
        return np.concatenate([np.clip(block.round(), 0, 255).astype(np.uint8) for block in levels])

    def vectors(self, x: Rows) -> Rows:
        """Scales rows that fit in memory. They may be JAX's, and gradients then pass through."""
        if self.low is not None and self.spread is not None:
            x = ((_dense(x) - self.low[None]) / self.spread[None]).clip(-_CLIP, _CLIP)
        if self.length is not None:
            x = _with_length(x, float(self.length))
        if self.components is not None:
            x = x @ self.components
        if self.center is not None:
            x = _dense(x) - self.center[None]
            # Rows that lost most in the projection would otherwise be everybody's neighbours.
            x = x * self.gain if self.length is None else _with_length(x, float(self.length))
        return x.astype(np.float32)


def _dense(x: Rows) -> Rows:
    return x.toarray() if sparse.issparse(x) else x


def _with_length(x: Rows, length: float) -> Rows:
    if sparse.issparse(x):
        from sklearn.preprocessing import normalize

        return normalize(x) * length
    x = x / (abs(x).max(1, keepdims=True) + np.float32(1e-30))  # So that no square overflows.
    return x * (length / (x * x).sum(1, keepdims=True).clip(min=1e-30) ** 0.5)


def sample_rows(x: Rows, rows: np.ndarray) -> Rows:
    """Evenly spaced ``rows`` of ``x``, few enough to fit a scaler on."""
    per_row = x.nnz / x.shape[0] if sparse.issparse(x) else np.prod(x.shape[1:])
    return x[rows[:: int(np.ceil(len(rows) * max(per_row, 1) / _SAMPLE_ENTRIES))]]


def principal_axes(x: Rows, count: int) -> np.ndarray:
    """``(d, count)`` directions of greatest variance; fewer if ``x`` is smaller than that."""
    from sklearn.decomposition import PCA

    count = min(count, min(x.shape) - 1)
    with np.errstate(invalid="ignore", divide="ignore"):  # Constant data has no variance shares.
        return PCA(max(count, 1), random_state=0).fit(x).components_.T.astype(np.float32)


def fit_scaler(x: Rows, rows: np.ndarray, data: settings.Data) -> Scaler:
    """Fits the scaling that a config's ``data`` section asks for to some ``rows`` of ``x``."""
    sample = sample_rows(x, rows)
    if x.ndim == 4 or data.image_shape:
        bounds = [float(sample.min()), float(sample.max())]
        if (x.dtype == np.uint8 and bounds[1] > 16) or bounds[0] == bounds[1]:
            bounds = [0, 255]
        return Scaler(np.array(data.image_shape) if data.image_shape else None, np.array(bounds))
    if data.scaling == "none":
        return Scaler()
    if data.scaling == "rows" or sparse.issparse(x):
        scaler = Scaler(length=np.array(_NORM))
    else:
        scaler = _column_scaler(np.asarray(sample, np.float64))
    if 0 < data.components < x.shape[1]:
        scaler = scaler._replace(components=principal_axes(scaler(sample), data.components))
    scaled = scaler(sample)
    if sparse.issparse(scaled) and not data.components:
        return scaler
    scaled = take(scaled, slice(None))
    gain = np.array(_NORM / (np.sqrt(scaled.var(0).sum()) or 1)) if scaler.length is None else None
    return scaler._replace(center=scaled.mean(0), gain=gain)


def _column_scaler(x: np.ndarray) -> Scaler:
    """Standardises in a way that neither outliers nor rarely set columns take over distances."""
    low, high = np.quantile(x, [0.005, 0.995], axis=0)
    tamed = np.clip(x, low, high)
    spread = np.maximum(tamed.std(0), np.where(high > low, high - low, np.ptp(x, axis=0)) / 3)
    return Scaler(low=tamed.mean(0), spread=np.where(np.ptp(x, axis=0) > 0, spread, np.inf))
