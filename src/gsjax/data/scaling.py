"""The class that format-1 pickles name for a scaling. ``gsjax.training.format1`` reads it."""

from typing import NamedTuple

import numpy as np


class Scaler(NamedTuple):
    """The fields, in the order in which a pickle holds them."""

    shape: np.ndarray | None = None
    bounds: np.ndarray | None = None
    low: np.ndarray | None = None
    spread: np.ndarray | None = None
    length: np.ndarray | None = None
    components: np.ndarray | None = None
    center: np.ndarray | None = None
    gain: np.ndarray | None = None
