"""Image files that stand in for an array, and are decoded only when their pixels are asked for."""

import dataclasses
import hashlib
from pathlib import Path
from typing import Any, Self

import numpy as np

from gsjax.errors import UserError


def image_key(pixels: np.ndarray) -> str:
    """A digest of one image."""
    return hashlib.sha256(repr(pixels.shape).encode() + pixels.tobytes()).hexdigest()[:24]


@dataclasses.dataclass(frozen=True, eq=False)
class ImageFiles:
    """Rows can be picked as from an array, and ``np.asarray`` decodes them.

    Attributes:
        paths: ``(n,)`` readable files.
        keys: ``(n,)``, the ``image_key`` of each.
        brightest: The largest byte in the whole set.
        reader: How they are decoded; see ``gsjax.data.images.Decoder``.
    """

    paths: np.ndarray
    keys: np.ndarray
    brightest: int
    reader: dict[str, Any]

    dtype = np.dtype(np.uint8)

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the decoded images."""
        return len(self), self.reader["size"], self.reader["size"], self.reader["channels"]

    def __len__(self) -> int:
        """The number of files."""
        return len(self.paths)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        """Some of the files."""
        return dataclasses.replace(self, paths=self.paths[rows], keys=self.keys[rows])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        """The pixels."""
        from gsjax.data.images import Decoder, decode_images

        pixels, _ = decode_images(list(self.paths), Decoder.of(self.reader))
        for place, path in enumerate(self.paths):
            if place >= len(pixels) or image_key(pixels[place]) != self.keys[place].decode():
                raise UserError(f"{Path(path)} has changed during the run; start it again")
        return pixels.astype(dtype or np.uint8, copy=False)


def image_keys(images: np.ndarray | ImageFiles) -> np.ndarray:
    """``(n,)`` byte strings, equal for equal images."""
    if isinstance(images, ImageFiles):
        return images.keys
    return np.array([image_key(image) for image in images], "S24")
