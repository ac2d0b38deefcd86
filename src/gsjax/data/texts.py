"""Reads texts: from files, and from Python's sequences."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gsjax.data.names import is_missing
from gsjax.errors import UserError

SUFFIX = ".txt"


def is_text(path: Path) -> bool:
    """Whether a file's name says that it is one text."""
    return path.suffix.lower() == SUFFIX


def as_texts(values: Iterable[Any]) -> np.ndarray:
    """``(n,)`` strings without outer spaces. ``None`` and NaN become the empty one."""
    return np.array(["" if is_missing(x) else str(x).strip() for x in values], object)


def holds_texts(x: Any) -> bool:
    """Whether ``x`` is a list, a series or a flat array with a string in it."""
    is_flat = isinstance(x, list | tuple) or len(getattr(x, "shape", ())) == 1
    return is_flat and any(isinstance(value, str) for value in x)


def read_texts(paths: Sequence[Path]) -> np.ndarray:
    """``(n,)`` strings, one for each file."""
    texts = []
    for path in paths:
        try:
            texts.append(path.read_text("utf-8-sig").strip())
        except UnicodeDecodeError as error:
            raise UserError(f"{path} is not UTF-8 text; save it with that encoding") from error
    return np.array(texts, object)
