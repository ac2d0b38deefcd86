"""What a path holds, judged by names alone."""

import os
from pathlib import Path

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson")
_COMPRESSED = (".gz", ".bz2", ".zst")
TABLE_SUFFIXES = (*_TEXT_SUFFIXES, ".xlsx", ".parquet")


def is_hidden(name: str) -> bool:
    """Whether a file or folder is a system's or an editor's own, such as ``.DS_Store``."""
    return name.startswith((".", "~$")) or name in ("__MACOSX", "@eaDir")


def find_files(folder: Path) -> list[Path]:
    """The visible files at any depth under ``folder``, sorted."""
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent).resolve()
        folders[:] = [
            name
            for name in folders
            if not is_hidden(name) and not here.is_relative_to((here / name).resolve())
        ]
        found += [Path(parent, name) for name in names if not is_hidden(name)]
    return sorted(found)


def table_suffix(path: Path) -> str:
    """The type of the table at ``path``, as one of ``TABLE_SUFFIXES``; empty if it is no table."""
    if path.is_dir():
        return ".parquet" if _holds_only_parquet(path) else ""
    suffix = path.suffix.lower()
    if suffix in _COMPRESSED:
        inner = Path(path.stem).suffix.lower()
        return inner if inner in _TEXT_SUFFIXES else ""
    return suffix if suffix in TABLE_SUFFIXES else ""


def _holds_only_parquet(folder: Path) -> bool:
    found = False
    for path in folder.iterdir():
        if is_hidden(path.name) or path.name.startswith("_"):  # Such as Spark's _SUCCESS.
            continue
        is_part = _holds_only_parquet(path) if "=" in path.name and path.is_dir() else False
        if not (is_part or path.suffix == ".parquet"):
            return False
        found = True
    return found
