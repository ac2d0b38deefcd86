"""Tilts a model's answers towards the classes that the user cares more about."""

from collections.abc import Sequence

import numpy as np

from gsjax.data.labels import class_key
from gsjax.errors import UserError

BALANCED = ("balanced",)


def parse_class_weights(texts: Sequence[str], classes: Sequence[str]) -> np.ndarray:
    """``(c,)`` weights from texts such as ``fraud=5``. A class that is not named has 1."""
    places, weights = {class_key(name): i for i, name in enumerate(classes)}, np.ones(len(classes))
    for text in filter(None, texts):
        name, _, number = text.rpartition("=")
        try:
            weight = float(number)
        except ValueError:
            weight = np.nan
        if class_key(name) not in places or not 0 < weight < np.inf:
            raise UserError(
                f"a class weight is 'balanced', or a class with a number above 0 such as "
                f"{classes[-1]}=5; {text!r} is neither"
            )
        weights[places[class_key(name)]] = weight
    return weights
