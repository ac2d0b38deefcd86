"""Keeps a backbone's features on disk, by the content of the items."""

import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from tqdm import tqdm

from gsjax.files import data_dir, replacing
from gsjax.processes import in_parts


def cached(
    encoder: str, keys: np.ndarray, encode: Callable[[np.ndarray], np.ndarray], at_once: int
) -> np.ndarray:
    """``(n, d)`` features. Those that no run has computed are computed and saved piece by piece.

    Several processes take a part of the items each.

    Args:
        encoder: Names all that the features depend on, besides the items.
        keys: ``(n,)`` byte strings, which are equal for equal items.
        encode: Gives the features of the items at some places.
        at_once: The size of a piece, which is the most that an interruption costs.
    """

    def of_part(rows: np.ndarray) -> np.ndarray:
        return _cached(encoder, keys[rows], lambda places: encode(rows[places]), at_once)

    return in_parts(of_part, np.arange(len(keys)))


def _cached(
    encoder: str, keys: np.ndarray, encode: Callable[[np.ndarray], np.ndarray], at_once: int
) -> np.ndarray:
    folder = data_dir() / "features" / encoder
    folder.mkdir(parents=True, exist_ok=True)
    distinct, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    features, is_known = np.zeros((len(distinct), 0), np.float32), np.zeros(len(distinct), bool)

    def keep(at: np.ndarray, some: np.ndarray) -> None:
        nonlocal features
        if not features.shape[1]:
            features = np.zeros((len(distinct), some.shape[1]), np.float32)
        features[at], is_known[at] = some, True

    for path in sorted(folder.glob("[!.]*.npz")):
        if found := _look_up(path, distinct):
            keep(*found)
    missing = np.flatnonzero(~is_known)
    missing = missing[np.argsort(firsts[missing])]
    with tqdm(total=len(missing), desc="Features", unit="item", disable=not len(missing)) as bar:
        for start in range(0, len(missing), at_once):
            at = missing[start : start + at_once]
            keep(at, encode(firsts[at]))
            with replacing(folder / f"{distinct[at[0]].decode()}.npz") as partial:
                np.savez(partial, keys=distinct[at], features=features[at])
            bar.update(len(at))
    return features[places]


def _look_up(path: Path, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The places among some sorted ``keys`` of those that a file holds, and their features."""
    try:
        with np.load(path) as stored:
            own = stored["keys"]
            at = np.searchsorted(keys, own).clip(max=len(keys) - 1)
            is_wanted = keys[at] == own
            return (at[is_wanted], stored["features"][is_wanted]) if is_wanted.any() else None
    except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile):
        return None  # A damaged file only costs its recomputation.
