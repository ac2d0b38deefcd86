"""Writes files that users work with, and never at the cost of anything of theirs.

A file is replaced only if it is, byte for byte, what gsjax last wrote at that path. The digests
that tell are kept in the cache folder, so none lies among the user's files.
"""

import contextlib
import hashlib
import itertools
import json
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gsjax.errors import UserError, say
from gsjax.files import cache_dir, move_whole, staging


def _note(path: Path) -> Path:
    """The file that holds the digest of what was last written to ``path``."""
    return cache_dir() / "written" / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_read_only(path: Path) -> bool:
    return not path.stat().st_mode & stat.S_IWUSR  # os.access would let root through.


def _is_free(path: Path) -> bool:
    """Whether writing to ``path`` loses nothing."""
    if not path.exists():
        return True
    if path.is_dir() or _is_read_only(path):
        return False
    if not path.is_file() or not path.stat().st_size:  # A pipe, a device or an empty file.
        return True
    return _note(path).is_file() and _note(path).read_text() == _digest(path)


def check_output(path: Path, header: bytes | None = None) -> None:
    """Refuses a path that the user has named for output, if it holds something of theirs.

    Args:
        path: Where the output is to go.
        header: The first line of such output. A file that has it, and of which there is no note,
            may come from another machine or version. It passes, and ``writing`` keeps it.
    """
    if _is_free(path):
        return
    if path.is_dir():
        raise UserError(f"{path} is a folder; name a file")
    if _is_read_only(path):
        raise UserError(f"{path} is read-only; pick another name")
    if _note(path).is_file():
        raise UserError(f"{path} has changed since gsjax wrote it; pick another name, or remove it")
    with path.open("rb") as file:
        if file.readline(100).strip() != header:
            raise UserError(f"{path} exists, and gsjax did not write it; pick another name")


def set_aside(path: Path) -> None:
    """Gives whatever is at ``path`` a name that is free."""
    names = (path.with_stem(f"{path.stem}.kept-{number}") for number in itertools.count(1))
    kept = next(name for name in names if not os.path.lexists(name))
    path.rename(kept)
    say(f"Kept the earlier {path.name} as {kept}.")


@contextlib.contextmanager
def writing(path: Path) -> Iterator[Path]:
    """A path to write to, whose contents go to ``path`` once the block has succeeded.

    Links and pipes are written through. Anything else that would be lost is set aside.
    """
    if path.is_fifo() or path.is_char_device():
        with tempfile.TemporaryDirectory() as folder:
            staged = Path(folder, path.name)
            yield staged
            _copy_through(staged, path)
        return
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with staging(target) as staged:
        yield staged
        digest = _digest(staged)
        if not target.is_file() or _digest(target) != digest:
            _put_in_place(staged, path)
    with contextlib.suppress(OSError):  # Without the note, the next write keeps this file.
        _note(path).parent.mkdir(0o700, parents=True, exist_ok=True)
        _note(path).write_text(digest)


def _put_in_place(staged: Path, path: Path) -> None:
    target = path.resolve()
    if not _is_free(target):
        set_aside(target)
    if not target.exists():
        move_whole(staged, target)
    elif path.is_symlink() or target.stat().st_nlink > 1:
        # The file's other names, and a shell that has it open, must see the new contents too.
        _copy_through(staged, target)
    else:
        shutil.copymode(target, staged)
        move_whole(staged, target)


def _copy_through(staged: Path, path: Path) -> None:
    with staged.open("rb") as source, path.open("wb") as target:
        shutil.copyfileobj(source, target)


def write_json(path: Path, value: Any) -> None:
    """Writes ``value`` whole, or not at all."""
    with writing(path) as staged:
        staged.write_text(json.dumps(value, indent=2, allow_nan=False) + "\n")
