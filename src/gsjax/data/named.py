"""Data sets by name: the embedded digits, files in the data folder, and TFDS."""

import importlib.util
import subprocess
import sys

import numpy as np

from gsjax.data.arrays import from_arrays, load_mat, read_parts
from gsjax.data.dataset import Dataset
from gsjax.errors import UserError, say
from gsjax.files import data_dir

_MAT_FILES = {"g50c": "g50c.mat", "text": "text1.mat", "text1": "text1.mat", "uspst": "uspst.mat"}


def load_named(name: str) -> Dataset:
    """Reads ``$GSJAX_DATA_DIR/NAME.npz``, preparing it from TFDS first if it is absent."""
    path = data_dir() / f"{name.replace('/', '_')}.npz"
    if path.exists():
        return from_arrays(read_parts(path), str(path))
    if name == "digits":
        return _digits()
    if name in _MAT_FILES:
        path = data_dir() / _MAT_FILES[name]
        if not path.exists():
            raise UserError(f"{path} is missing; docs/data.md says where to get it")
        return load_mat(path)

    advice = f"or put x_train, y_train, x_test and y_test in {path}"
    if importlib.util.find_spec("tensorflow") is None:
        raise UserError(f"no data set {name!r} here: install gsjax[download] to fetch it, {advice}")
    say(f"Preparing {name} from TFDS into {path}; this happens once.")
    # A process of its own keeps TensorFlow, and its claim on the GPU, out of training.
    command = [sys.executable, "-m", "gsjax.data.download", name, str(path)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        cause = (done.stdout.strip() or done.stderr.strip() or "no reason given").splitlines()[-1]
        raise UserError(f"TFDS could not prepare {name!r} ({cause}); try again, {advice}")
    return from_arrays(read_parts(path), str(path))


def _digits() -> Dataset:
    """Scikit-learn's 8×8 digits, with every fourth as a test example."""
    from sklearn.datasets import load_digits

    digits = load_digits()
    x, y = np.round(digits.images * 255 / 16).astype(np.uint8), digits.target
    test = np.arange(len(y)) % 4 == 3
    arrays = {"x": x[~test], "y": y[~test], "x_test": x[test], "y_test": y[test]}
    return from_arrays(arrays, "digits")
