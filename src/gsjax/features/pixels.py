"""Brings images of any type to bytes."""

import dataclasses
import math
from collections.abc import Iterable, Iterator
from typing import Self

import numpy as np

from gsjax.data.image_files import ImageFiles
from gsjax.data.items import Items, dense
from gsjax.errors import UserError
from gsjax.features.base import Seen, Step

_FAINT = 16  # Bytes that stay below this, as in scikit-learn's digits, are stretched.


@dataclasses.dataclass(frozen=True, eq=False)
class Pixels(Step):
    """Maps ``black`` to 0 and ``white`` to 255. Flat rows first get the ``shape`` of images."""

    name = "pixels"

    black: float
    white: float
    shape: list[int] | None = None

    @classmethod
    def fit(cls, seen: Seen) -> Self | None:
        """Takes images, and vectors that the config gives a shape."""
        shape = list(seen.settings.data.image_shape) or None
        if seen.items.kind != "images" and not shape:
            return None
        if shape and math.prod(shape) != math.prod(seen.items.shape):
            raise UserError(f"rows of shape {seen.items.shape} do not fit data.image_shape")
        files = seen.items.values
        if isinstance(files, ImageFiles) and files.brightest > _FAINT:
            return cls(0, 255, shape)
        sample = np.asarray(dense(seen.sample().values))
        black, white = float(sample.min()), float(sample.max())
        if (sample.dtype == np.uint8 and white > _FAINT) or black == white:
            black, white = 0, 255
        return cls(black, white, shape)

    def __call__(self, items: Items) -> Items:
        """``(n, h, w, c)`` bytes."""
        x = dense(items.values)
        if isinstance(x, ImageFiles) and (self.shape or not self._keeps(items)):
            x = np.asarray(x)
        if self.shape:
            x = x.reshape(-1, *self.shape)
        if not self._keeps(items):
            levels = (x.astype(np.float32) - self.black) * 255 / (self.white - self.black)
            x = levels.round().clip(0, 255).astype(np.uint8)
        return Items("images", x, items.ids)

    def stream(self, pieces: Iterable[Items]) -> Iterator[Items]:
        """Leaves bytes in one piece, so that files stay mapped or undecoded."""
        for piece in pieces:
            if self._keeps(piece):
                yield self(piece)
            else:
                self._check_range(piece)
                yield from super().stream([piece])

    def _keeps(self, items: Items) -> bool:
        return items.values.dtype == np.uint8 and (self.black, self.white) == (0, 255)

    def _check_range(self, items: Items) -> None:
        if not len(items):
            return
        high = float(np.asarray(dense(items.values)).max())
        too_dark = self.white >= _FAINT and items.values.dtype.kind == "f" and 0 < high <= 1
        if too_dark or high > self.black + _FAINT * (self.white - self.black):
            raise UserError(
                f"these images reach {high:g}, but training ones ran from {self.black:g} to "
                f"{self.white:g}"
            )
