"""Reads data sets from NumPy and MATLAB files. Nothing is ever unpickled."""

import zipfile
import zlib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gsjax.data.dataset import Dataset
from gsjax.data.items import from_array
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


def find_arrays(path: Path) -> dict[str, np.ndarray]:
    """The entries of an ``.npz`` file, or the ``.npy`` files of a folder or beside a file."""
    if path.suffix.lower() == ".npz":
        return read_parts(path)
    folder = path if path.is_dir() else path.parent
    names = {f"{a}{b}.npy" for a in "xy" for b in ("", "_train", "_test")}
    files = [file for file in sorted(folder.iterdir()) if file.name.lower() in names]
    arrays = {name: array for file in files for name, array in read_parts(file).items()}
    if path.is_file() and path not in files:
        arrays["x"] = next(iter(read_numpy(path).values()))
    return arrays


def from_arrays(arrays: Mapping[str, Any], source: str, unlabeled: Collection[str] = ()) -> Dataset:
    """Checks ``x``, ``y`` and perhaps ``x_test`` and ``y_test``; errors name ``source``."""
    parts = ["", "_test"] if "x_test" in arrays and len(arrays["x_test"]) else [""]
    items, ys = [], []
    for part in parts:
        name = part or "_train"
        if f"x{part}" not in arrays or f"y{part}" not in arrays:
            found = ", ".join(arrays) or "nothing"
            raise UserError(f"{source} needs x{name} and y{name}, but has {found}")
        x, y = from_array(arrays[f"x{part}"], f"x{name} in {source}"), arrays[f"y{part}"]
        if y.shape not in ((len(x),), (len(x), 1)):
            raise UserError(f"y{name} in {source} has shape {y.shape}, not ({len(x)},)")
        items.append(x)
        ys.append(np.ravel(y))
    if items[0].shape != items[-1].shape:
        raise UserError(f"x_train and x_test in {source} have rows of different shapes")
    labels, n = encode_labels(np.concatenate(ys), unlabeled), len(ys[0])
    if len(items) == 1:
        return Dataset(items[0], labels.y, labels.names)
    return Dataset(items[0], labels.y[:n], labels.names, items[1], labels.y[n:])


def load_mat(path: Path) -> Dataset:
    """Reads a set of Chapelle and Zien (2005): ``X``, ``y``, and 1-based splits in ``idxLabs``."""
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    try:
        file = loadmat(path, spmatrix=True)
        x, y, splits = file["X"], file["y"].ravel(), file["idxLabs"].astype(int) - 1
    except (KeyError, ValueError, MatReadError) as error:
        raise UserError(f"{path} is not a MATLAB file with X, y and idxLabs") from error
    classes, y = np.unique(y, return_inverse=True)  # Here -1 is a class.
    names = tuple(str(int(name)) for name in classes)
    return Dataset(from_array(x.astype(np.float32), str(path)), y, names, splits=splits)
