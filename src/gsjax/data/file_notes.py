"""Remembers what was found in files, so that a later run need not read them again."""

import contextlib
import hashlib
import json
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tqdm import tqdm

from gsjax.files import data_dir

_FILES_PER_LINE = 256
_PATIENCE = 3  # Seconds before a progress bar shows.


def _stamp(path: Path) -> str:
    """What changes whenever a file does. No program can set the time of its last change."""
    try:
        about = path.stat()
    except OSError:
        return f"{path} is missing"
    return f"{path} {about.st_ino} {about.st_size} {about.st_mtime_ns} {about.st_ctime_ns}"


def remembered(topic: str, paths: Sequence[Path], function: Callable[[Path], Any]) -> list[Any]:
    """``function`` of each path, called in parallel for those that are new or have changed.

    Its results must be JSON values, and ``topic`` must name all else that they depend on.
    """
    notes = data_dir() / "features/notes" / f"{_short_digest(topic)}.jsonl"
    known: dict[str, Any] = {}
    with contextlib.suppress(OSError), notes.open("rb") as lines:
        for text in lines:
            with contextlib.suppress(ValueError):  # A run may have been killed within a line.
                known |= json.loads(text)
    keys = [_short_digest(_stamp(path)) for path in paths]
    missing = [place for place, key in enumerate(keys) if key not in known]
    bar = tqdm(total=len(missing), desc="Reading", unit="file", delay=_PATIENCE)
    with bar, ThreadPoolExecutor(os.cpu_count()) as pool:
        for start in range(0, len(missing), _FILES_PER_LINE):
            some = missing[start : start + _FILES_PER_LINE]
            results = pool.map(function, [paths[place] for place in some])
            line = json.dumps(dict(zip([keys[place] for place in some], results, strict=True)))
            known |= json.loads(line)
            with contextlib.suppress(OSError):  # Without the notes, the next run is only slower.
                notes.parent.mkdir(parents=True, exist_ok=True)
                with notes.open("a") as file:
                    file.write(f"\n{line}")
            bar.update(len(some))
    return [known[key] for key in keys]


def _short_digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:24]
