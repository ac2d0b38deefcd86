"""Where gsjax keeps files, and how it writes them without leaving halves behind."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gsjax.errors import UserError

FORMAT = 2
"""The version of run folders and saved models."""


def data_dir() -> Path:
    """The folder of data sets and caches."""
    return Path(os.environ.get("GSJAX_DATA_DIR") or "~/.cache/gsjax").expanduser()


def cache_dir() -> Path:
    """The folder of compiled code, and of the notes on what gsjax has written."""
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "gsjax"


@contextlib.contextmanager
def staging(path: Path) -> Iterator[Path]:
    """A hidden path beside ``path``, which is gone after the block."""
    partial = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        yield partial
    finally:
        partial.unlink(missing_ok=True)


def move_whole(partial: Path, path: Path) -> None:
    """Renames a file once its contents are on the disk."""
    with partial.open("rb+") as file:
        os.fsync(file.fileno())
    partial.replace(path)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which becomes ``path`` only once the block has succeeded.

    This is for caches and records. ``gsjax.outputs`` writes the files that a user may change.
    """
    with staging(path) as partial:
        yield partial
        move_whole(partial, path)


def read_json(path: Path) -> Any:
    """Reads a JSON file, and names it if it is damaged."""
    try:
        return json.loads(path.read_text())
    except ValueError as error:
        raise UserError(f"{path} is damaged: {error}") from error


def check_format(stored: dict[str, Any], folder: Path | str) -> dict[str, Any]:
    """Returns ``stored``, unless it is in a format that this version cannot read."""
    if stored.get("format") not in range(1, FORMAT + 1):
        raise UserError(
            f"{folder} has format {stored.get('format')}; this gsjax reads 1 to {FORMAT}"
        )
    return stored
