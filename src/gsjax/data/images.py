"""Decodes image files of any common kind to one size."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from gsjax.errors import UserError, say

SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".avif")
_OTHER_PICTURES = (".heic", ".heif", ".svg", ".psd", ".dng", ".cr2", ".nef")
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF")
MAX_BYTES = 8 << 30


class Decoded(NamedTuple):
    """The images that could be read."""

    pixels: np.ndarray  # (n, size, size, channels) bytes
    kept: np.ndarray  # (n,) places in the list of files
    sides: np.ndarray  # (n,) the longer side of each, before resizing


def is_hidden(name: str) -> bool:
    """Whether a file or folder is a system's own, such as ``.DS_Store``."""
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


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


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        values = np.nan_to_num(np.asarray(image, np.float32))
        # Cameras put 8 to 16 bits in such files; the first range that holds them all is taken.
        ranges = (1, 255, 4095, 65535) if image.mode == "F" else (255, 4095, 65535)
        top = next((top for top in ranges if values.max() <= top), values.max())
        image = Image.fromarray(np.round(values.clip(0) * 255 / top).astype(np.uint8))
    if image.has_transparency_data:
        image = image.convert("RGBA")
        # White strokes on a clear ground would vanish on the usual white.
        seen = np.asarray(image)[np.asarray(image)[..., 3] > 0, :3]
        ground = "black" if seen.size and seen.min() > 200 else "white"
        image = Image.alpha_composite(Image.new("RGBA", image.size, ground), image)
    return image.convert("RGB")


def _decode(path: Path, size: int, channels: int) -> tuple[np.ndarray, int] | str:
    try:
        with Image.open(path, formats=_FORMATS) as file:
            side = max(file.size)
            file.draft(None, (2 * size, 2 * size))  # A large JPEG decodes much faster reduced.
            image = _to_rgb(ImageOps.exif_transpose(file))
        image = image.resize((size, size), Image.Resampling.BICUBIC, reducing_gap=3)
        return np.atleast_3d(np.asarray(image.convert("L") if channels == 1 else image)), side
    except Image.UnidentifiedImageError:
        return "not a JPEG, PNG, WebP, TIFF, BMP, GIF or AVIF image"
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        return str(error)


def decode_images(
    paths: Sequence[Path], size: int, channels: int, *, quiet: bool = False
) -> Decoded:
    """Decodes in parallel, squeezing each image to a square. Unreadable ones are named."""
    if len(paths) * size * size * channels > MAX_BYTES:
        raise UserError(
            f"{len(paths):,} images of {size} pixels pass the limit of {MAX_BYTES >> 30} GB; "
            "lower data.image_size"
        )
    pixels = np.empty((len(paths), size, size, channels), np.uint8)
    kept: list[int] = []
    sides = []
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for place, result in enumerate(pool.map(lambda p: _decode(p, size, channels), paths)):
            if not isinstance(result, str):
                pixels[len(kept)] = result[0]
                kept.append(place)
                sides.append(result[1])
            elif not quiet:
                say(f"Skipped {paths[place]}: {result}")
    return Decoded(pixels[: len(kept)], np.array(kept, int), np.array(sides))
