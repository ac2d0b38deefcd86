"""Decodes image files of any common kind to one size."""

import contextlib
import math
import os
import struct
import warnings
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from PIL import ExifTags, Image

from gsjax.data.file_notes import remembered
from gsjax.data.image_files import ImageFiles, image_key
from gsjax.errors import UserError, say

SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".avif"),
    *(".ppm", ".pgm", ".pbm", ".pnm", ".jp2", ".tga"),
)
_OTHER_PICTURES = (
    *(".heic", ".heif", ".jxl", ".svg", ".eps", ".psd", ".exr", ".hdr", ".dcm", ".fits", ".ico"),
    *(".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2", ".raw"),
)
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "PPM", "JPEG2000", "TGA")
_DAMAGE = (OSError, ValueError, SyntaxError, struct.error, Image.DecompressionBombError)
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_HOT_PIXELS = 3
MAX_BYTES = 8 << 30
MAX_PIXELS = 180_000_000
MAX_JPEG_PIXELS = 500_000_000  # A JPEG is decoded reduced, so it stays small.

Levels = dict[str, list[float]]
"""The black and the white of files with more than 8 bits, for ``integer`` and ``float`` pixels."""


class Decoder(NamedTuple):
    """How a file becomes pixels.

    Attributes:
        size: The side of the result.
        channels: 1 or 3.
        levels: The scale of deep images; ``None`` gives each one its own.
        crop: Whether to keep the middle square, or else to squeeze the whole image into one.
    """

    size: int
    channels: int
    levels: Levels | None
    crop: bool = False

    @classmethod
    def of(cls, reader: Mapping[str, Any]) -> Self:
        """The decoder that a ``Dataset.reader`` stands for."""
        return cls(**{name: value for name, value in reader.items() if name != "kind"})

    def reader(self) -> dict[str, Any]:
        """The ``Dataset.reader``. Stored runs depend on its text."""
        values = {"kind": "images"} | self._asdict()
        if not self.crop:
            del values["crop"]
        return values


def is_picture(path: Path) -> bool:
    """Whether a file's name says that it is an image, of a readable kind or not."""
    return path.suffix.lower() in SUFFIXES + _OTHER_PICTURES


def _open(path: Path) -> Image.Image:
    image = Image.open(path, formats=_FORMATS)
    if math.prod(image.size) > MAX_PIXELS and image.format not in ("JPEG", "MPO"):
        image.close()
        raise ValueError(f"it has over {MAX_PIXELS:,} pixels")
    return image


@contextlib.contextmanager
def _any_size() -> Iterator[None]:
    # Phones take photos past Pillow's limit, which is twice this setting.
    usual, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_JPEG_PIXELS // 2
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="PIL")  # Of large photos, and of odd tags.
            yield
    finally:
        Image.MAX_IMAGE_PIXELS = usual


def _depth(image: Image.Image) -> str:
    """The key of ``Levels`` for an image; empty if it has 8 bits."""
    return {"I": "integer", "F": "float"}.get(image.mode[0], "")


def _deep_values(image: Image.Image) -> np.ndarray:
    return np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)


def _extremes(path: Path) -> tuple[str, float, float] | None:
    """A deep image's depth, and its darkest and brightest values but for a few stuck pixels."""
    with contextlib.suppress(*_DAMAGE), _open(path) as image:
        if depth := _depth(image):
            values = _deep_values(image).ravel()
            spare = min(_HOT_PIXELS, (len(values) - 1) // 2)
            values.partition([spare, -1 - spare])
            return depth, float(values[spare]), float(values[-1 - spare])
    return None


@_any_size()
def find_levels(root: Path, paths: Sequence[Path]) -> Levels:
    """One scale for all of a set's deep images, so that equal values stay equal greys."""
    found = list(filter(None, remembered(f"extremes in {root.resolve()}", paths, _extremes)))
    levels = {"integer": [0.0, 65535.0], "float": [0.0, 1.0]}
    for depth in {extremes[0] for extremes in found}:
        black = min(0.0, *(low for kind, low, _ in found if kind == depth))
        white = max(high for kind, _, high in found if kind == depth)
        if depth == "integer":  # Cameras put 8 to 16 bits in such files.
            white = 2.0 ** max(8, int(white).bit_length()) - 1
        levels[depth] = [black, white if white > black else black + 1]
    return levels


def _to_bytes(image: Image.Image, levels: Levels | None) -> Image.Image:
    values, depth = _deep_values(image), _depth(image)
    if levels is None:  # A model without stored levels saw each image on a scale of its own.
        whites = (1, 255, 4095, 65535) if depth == "float" else (255, 4095, 65535)
        black, white = 0.0, next((top for top in whites if values.max() <= top), values.max())
    else:
        black, white = levels[depth]
        if values.mean() > black + 2 * (white - black):
            raise ValueError(f"its values lie far above {white:g}, the white of the model's images")
    greys = np.round((values - black) * 255 / (white - black))
    return Image.fromarray(greys.clip(0, 255).astype(np.uint8))


def _upright(image: Image.Image) -> Image.Image:
    """Turns an image as its EXIF says. Pillow's way rewrites all tags, and fails on odd ones."""
    image.load()  # This turns a TIFF, and removes its tag.
    turn = _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return image if turn is None else image.transpose(turn)


def _to_rgb(image: Image.Image, levels: Levels | None) -> Image.Image:
    if _depth(image):
        image = _to_bytes(image, levels)
    if image.has_transparency_data:
        image = image.convert("RGBA")
        # White strokes on a clear ground would vanish on the usual white.
        seen = np.asarray(image)[np.asarray(image)[..., 3] > 0, :3]
        ground = "black" if seen.size and seen.min() > 200 else "white"
        image = Image.alpha_composite(Image.new("RGBA", image.size, ground), image)
    return image.convert("RGB")


def _decode(path: Path, decoder: Decoder) -> tuple[np.ndarray, int] | str:
    """The pixels and the longer side of the original, or why there are none."""
    size = decoder.size
    try:
        with _open(path) as file:
            side = max(file.size)
            file.draft(None, (2 * size, 2 * size))  # A large JPEG decodes much faster reduced.
            image = _to_rgb(_upright(file), decoder.levels)
        (w, h), box = image.size, None
        if decoder.crop:
            left, top = (w - min(w, h)) / 2, (h - min(w, h)) / 2
            box = left, top, w - left, h - top
        image = image.resize((size, size), Image.Resampling.BICUBIC, box, reducing_gap=3)
        pixels = np.asarray(image.convert("L") if decoder.channels == 1 else image)
        return np.atleast_3d(pixels), side
    except Image.UnidentifiedImageError:
        return "not a JPEG, PNG or other kind of image that gsjax reads"
    except _DAMAGE as error:
        return str(error)


@_any_size()
def decode_images(paths: Sequence[Path], decoder: Decoder) -> tuple[np.ndarray, np.ndarray]:
    """The pixels of the files that can be read, and their places. The others are named."""
    size, channels = decoder.size, decoder.channels
    if len(paths) * size * size * channels > MAX_BYTES:
        raise UserError(
            f"{len(paths):,} images of {size} pixels pass the limit of {MAX_BYTES >> 30} GB; "
            "lower data.image_size, or train on a backbone"
        )
    pixels = np.empty((len(paths), size, size, channels), np.uint8)
    kept: list[int] = []
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for place, result in enumerate(pool.map(lambda path: _decode(path, decoder), paths)):
            if isinstance(result, str):
                say(f"Skipped {paths[place]}: {result}")
            else:
                pixels[len(kept)] = result[0]
                kept.append(place)
    return pixels[: len(kept)], np.array(kept, int)


@_any_size()
def survey_images(
    root: Path, paths: Sequence[Path], decoder: Decoder
) -> tuple[ImageFiles, np.ndarray]:
    """As ``decode_images``, but it keeps no pixels, and reads no file that it has read before."""

    def note(path: Path) -> tuple[str, int] | str:
        result = _decode(path, decoder)
        return result if isinstance(result, str) else (image_key(result[0]), int(result[0].max()))

    notes = remembered(f"{decoder} of {root.resolve()}, {Image.__version__}", paths, note)
    for path, one in zip(paths, notes, strict=True):
        if isinstance(one, str):
            say(f"Skipped {path}: {one}")
    kept = np.flatnonzero([not isinstance(one, str) for one in notes])
    keys = np.array([notes[place][0] for place in kept], "S24")
    brightest = max((notes[place][1] for place in kept), default=0)
    return ImageFiles(np.array(paths, object)[kept], keys, brightest, decoder.reader()), kept


@_any_size()
def preview(path: Path, side: int, levels: Levels | None) -> Image.Image:
    """A readable file in its own proportions, at most ``side`` pixels wide or high."""
    with _open(path) as file:
        file.draft(None, (side, side))
        image = _to_rgb(_upright(file), levels)
    image.thumbnail((side, side))
    image.info.clear()
    return image


def thumbnails(root: Path, paths: Sequence[Path], size: int) -> tuple[np.ndarray, list[int]]:
    """Small RGB copies of the files that can be read, and the longer side of each original."""
    decoder = Decoder(size, 3, find_levels(root, paths))

    def note(path: Path) -> tuple[str, int] | None:
        result = _decode(path, decoder)
        return None if isinstance(result, str) else (result[0].tobytes().hex(), result[1])

    with _any_size():
        notes = list(filter(None, remembered(f"{decoder} copies of {root.resolve()}", paths, note)))
    pixels = np.frombuffer(bytes.fromhex("".join(one[0] for one in notes)), np.uint8)
    return pixels.reshape(-1, size, size, 3), [one[1] for one in notes]
