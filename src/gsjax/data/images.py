"""Decodes image files of any common kind to one size."""

import contextlib
import math
import os
import struct
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from PIL import ExifTags, Image

from gsjax.data.paths import is_hidden
from gsjax.errors import UserError, say

T = TypeVar("T")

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


class Decoded(NamedTuple):
    """The images that could be read."""

    pixels: np.ndarray  # (n, size, size, channels) bytes
    kept: np.ndarray  # (n,) places in the list of files
    sides: np.ndarray  # (n,) the longer side of each, before resizing


def find_images(folder: Path) -> list[Path]:
    """The image files at any depth under ``folder``, sorted."""
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent).resolve()
        folders[:] = [
            name
            for name in folders
            if not is_hidden(name) and not here.is_relative_to((here / name).resolve())
        ]
        found += [Path(parent, name) for name in names if not is_hidden(name)]
    return sorted(path for path in found if path.suffix.lower() in SUFFIXES + _OTHER_PICTURES)


def _open(path: Path) -> Image.Image:
    image = Image.open(path, formats=_FORMATS)
    if math.prod(image.size) > MAX_PIXELS and image.format not in ("JPEG", "MPO"):
        image.close()
        raise ValueError(f"it has over {MAX_PIXELS:,} pixels")
    return image


def _in_parallel(function: Callable[[Path], T], paths: Sequence[Path]) -> Iterator[T]:
    # Phones take photos past Pillow's limit, which is twice this setting.
    usual, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_JPEG_PIXELS // 2
    try:
        with warnings.catch_warnings(), ThreadPoolExecutor(os.cpu_count()) as pool:
            warnings.filterwarnings("ignore", module="PIL")  # Of large photos, and of odd tags.
            yield from pool.map(function, paths)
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


def find_levels(paths: Sequence[Path]) -> Levels:
    """One scale for all of a set's deep images, so that equal values stay equal greys."""
    found = [extremes for extremes in _in_parallel(_extremes, paths) if extremes]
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


def _decode(
    path: Path, size: int, channels: int, levels: Levels | None
) -> tuple[np.ndarray, int] | str:
    """The pixels and the longer side of the original, or why there are none."""
    try:
        with _open(path) as file:
            side = max(file.size)
            file.draft(None, (2 * size, 2 * size))  # A large JPEG decodes much faster reduced.
            image = _to_rgb(_upright(file), levels)
        image = image.resize((size, size), Image.Resampling.BICUBIC, reducing_gap=3)
        return np.atleast_3d(np.asarray(image.convert("L") if channels == 1 else image)), side
    except Image.UnidentifiedImageError:
        return "not a JPEG, PNG or other kind of image that gsjax reads"
    except _DAMAGE as error:
        return str(error)


def check_size(count: int, size: int, channels: int) -> None:
    """Refuses more images than fit in memory."""
    if count * size * size * channels > MAX_BYTES:
        raise UserError(
            f"{count:,} images of {size} pixels pass the limit of {MAX_BYTES >> 30} GB; "
            "lower data.image_size"
        )


def decode_images(
    paths: Sequence[Path], size: int, channels: int, levels: Levels | None, *, quiet: bool = False
) -> Decoded:
    """Decodes in parallel, squeezing each image to a square. Unreadable ones are named."""
    pixels = np.empty((len(paths), size, size, channels), np.uint8)
    kept: list[int] = []
    sides = []
    results = _in_parallel(lambda path: _decode(path, size, channels, levels), paths)
    for place, result in enumerate(results):
        if not isinstance(result, str):
            pixels[len(kept)] = result[0]
            kept.append(place)
            sides.append(result[1])
        elif not quiet:
            say(f"Skipped {paths[place]}: {result}")
    return Decoded(pixels[: len(kept)], np.array(kept, int), np.array(sides))
