"""Reads data sets from NumPy and MATLAB files. Nothing is ever unpickled."""

import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gsjax.data.dataset import Dataset, as_rows
from gsjax.data.labels import encode_labels
from gsjax.errors import UserError


def read_numpy(path: Path) -> dict[str, np.ndarray]:
    """The arrays of an ``.npz`` file, or the memory-mapped one of an ``.npy`` file."""
    try:
        loaded = np.load(path, mmap_mode="r")
        if isinstance(loaded, np.ndarray):
            arrays = {path.stem: loaded}
        else:
            with loaded:
                arrays = dict(loaded)
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(f"{path} is damaged, or holds Python objects and not arrays") from error
    return arrays


def read_parts(path: Path) -> dict[str, np.ndarray]:
    """``read_numpy`` with names in lower case and without a trailing ``_train``."""
    return {name.lower().removesuffix("_train"): x for name, x in read_numpy(path).items()}


def load_arrays(path: Path) -> Dataset:
    """Reads ``x_train``, ``y_train`` and perhaps ``x_test`` and ``y_test``.

    They are the entries of an ``.npz`` file, or the ``.npy`` files of one folder.
    """
    if path.suffix.lower() == ".npz":
        return from_arrays(read_parts(path), str(path))
    folder = path if path.is_dir() else path.parent
    names = {f"{a}{b}.npy" for a in "xy" for b in ("", "_train", "_test")}
    files = [file for file in sorted(folder.iterdir()) if file.name.lower() in names]
    arrays = {name: array for file in files for name, array in read_parts(file).items()}
    if path.is_file() and path not in files:
        arrays["x"] = next(iter(read_numpy(path).values()))
    return from_arrays(arrays, str(folder))


def from_arrays(arrays: Mapping[str, Any], source: str) -> Dataset:
    """Checks ``x``, ``y`` and perhaps ``x_test`` and ``y_test``; errors name ``source``."""
    parts = ["", "_test"] if "x_test" in arrays and len(arrays["x_test"]) else [""]
    xs, ys = [], []
    for part in parts:
        name = part or "_train"
        if f"x{part}" not in arrays or f"y{part}" not in arrays:
            found = ", ".join(arrays) or "nothing"
            raise UserError(f"{source} needs x{name} and y{name}, but has {found}")
        x, y = as_rows(arrays[f"x{part}"], f"x{name} in {source}"), np.asarray(arrays[f"y{part}"])
        if y.shape not in ((x.shape[0],), (x.shape[0], 1)):
            raise UserError(f"y{name} in {source} has shape {y.shape}, not ({x.shape[0]},)")
        xs.append(x)
        ys.append(y.ravel())
    if xs[0].shape[1:] != xs[-1].shape[1:]:
        raise UserError(f"x_train and x_test in {source} have rows of different shapes")
    classes, y = encode_labels(np.concatenate(ys))
    names, n = tuple(map(str, classes)), len(ys[0])
    return Dataset(xs[0], y[:n], names, *((xs[1], y[n:]) if len(xs) > 1 else ()))


def load_mat(path: Path) -> Dataset:
    """Reads a set of Chapelle and Zien (2005): ``X``, ``y``, and 1-based splits in ``idxLabs``."""
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    try:
        file = loadmat(path)
        x, y, splits = file["X"], file["y"].ravel(), file["idxLabs"].astype(int) - 1
    except (KeyError, ValueError, MatReadError) as error:
        raise UserError(f"{path} is not a MATLAB file with X, y and idxLabs") from error
    classes, y = np.unique(y, return_inverse=True)  # Here -1 is a class.
    names = tuple(str(int(name)) for name in classes)
    return Dataset(as_rows(x, str(path)).astype(np.float32), y, names, splits=splits)
