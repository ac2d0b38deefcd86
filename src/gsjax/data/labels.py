"""Turns users' class names into numbers."""

from collections.abc import Iterable

import numpy as np

from gsjax.errors import UserError

MAX_CLASSES = 1000


def encode_labels(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each value's place among them.

    -1, NaN, ``None`` and the empty string mean unlabelled, and get -1.
    """
    if values.dtype.kind in "OUST":
        import pandas as pd

        values = values.astype(str) if values.dtype.kind == "S" else values
        missing = pd.isna(values) | pd.Series(values, dtype=object).isin([-1, "-1", ""]).to_numpy()
    else:
        missing = (values == -1) | np.isnan(values)
    classes, places = np.unique(values[~missing], return_inverse=True)
    if classes.dtype.kind == "f":
        if not np.all(np.isfinite(classes) & (classes == classes.round())):
            raise UserError("the labels are continuous values, not classes")
        classes = classes.astype(int)
    y = np.full(len(values), -1, np.int32)
    y[~missing] = places
    return _limited(classes), y


def encode_names(names: Iterable[str]) -> tuple[tuple[str, ...], np.ndarray]:
    """``encode_labels`` for text that people typed, where only an empty name is unlabelled.

    Names that differ in letter case or outer spaces are one class, under its commonest spelling.
    """
    import pandas as pd

    typed = pd.Series(list(names), dtype=str).str.strip().str.normalize("NFC")
    typed = typed.str.replace(r"^(-?\d+)\.0+$", r"\1", regex=True)  # Whole numbers saved as floats.
    # Single letters keep their case: "a" and "A" are two classes of a character set.
    keys = typed.where(typed.str.len() == 1, typed.str.casefold())
    commonest = typed.value_counts().sort_index().sort_values(ascending=False, kind="stable").index
    key_of = dict(zip(typed, keys, strict=True))
    spelling = {key_of[name]: name for name in reversed(commonest) if name}
    classes = _limited(np.array(sorted(spelling.values()), object))
    place = {key_of[name]: i for i, name in enumerate(classes)}
    return tuple(classes), keys.map(place).fillna(-1).to_numpy(np.int32)


def _limited(classes: np.ndarray) -> np.ndarray:
    if len(classes) > MAX_CLASSES:
        raise UserError(f"the labels name {len(classes)} classes; the limit is {MAX_CLASSES}")
    return classes
