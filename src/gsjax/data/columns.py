"""Turns a table's columns into numbers, by a plan that is stored with the model."""

import contextlib
import re
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import OneHotEncoder

from gsjax.data.sheets import as_text, find_column
from gsjax.errors import UserError

Plan = dict[str, Any]

_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "missing", "unknown")
_MAX_CATEGORIES = 50
_ID_NAME = re.compile(
    r"(?i:^$|^(unnamed.*|__index.*|index|row|key|no\.?|nr|#|name)$|(^|[\W_])(uu)?id([\W_]|$))"
    r"|[a-z]I[dD]$"
)


def _words(column: pd.Series) -> pd.Series:
    """Cells as they are compared, with every way to write a missing one made empty."""
    text = as_text(column).str.normalize("NFKC").str.casefold()
    return text.mask(text.isin(_MISSING), "")


def _categories(column: pd.Series) -> pd.Series:
    """``_words`` without a closing full stop, or the zeros of a whole number saved as a float."""
    return _words(column).str.replace(r"^(-?\d+)\.0+$|\.$", r"\1", regex=True)


def _numbers(column: pd.Series, decimal_comma: bool) -> tuple[pd.Series, pd.Series]:
    """The cells as floats, and which of them hold something other than a number."""
    if isinstance(column.dtype, pd.StringDtype):
        with contextlib.suppress(ValueError):  # Plain numbers need none of the slow cleaning.
            column = column.mask(column == "").astype("float64[pyarrow]")
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float), pd.Series(False, column.index)
    words = _words(column)
    text = words.replace({"true": "1", "false": "0"}).str.replace("[$€£%\u00a0]", "", regex=True)
    commas = text[text.str.contains(",", regex=False)]
    grouped = commas.str.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?").all()
    doubtful = len(commas) and commas.str.fullmatch(r"[-+]?\d+,\d+").all()  # As in 1,234.
    if grouped and not (decimal_comma and doubtful):
        text = text.str.replace(",", "")
    else:
        text = text.str.replace(r"\.(?=\d{3}([.,]|$))", "", regex=True).str.replace(",", ".")
    values = pd.to_numeric(text, errors="coerce").astype(float)
    return values, values.isna() & (words != "")


def plan_columns(frame: pd.DataFrame, source: object) -> Plan:
    """Decides what each column is.

    Returns:
        ``columns``, those to use; ``left_out``, the reason for each of the others; and ``id``,
        the column that names the rows, if there is one.
    """
    columns, left_out, ids = [], {}, []
    for place, name in enumerate(map(str, frame.columns)):
        column = frame.iloc[:, place]
        values, other = _numbers(column, frame.attrs.get("decimal_comma", False))
        numeric = other.sum() <= 0.1 * (values.notna() | other).sum()
        numeric &= not isinstance(column.dtype, pd.CategoricalDtype)
        cells = values.dropna() if numeric else (text := _categories(column))[text != ""]
        counts = cells.value_counts()
        distinct, unique = len(counts), len(counts) == len(frame) > 2
        whole = numeric and bool((cells % 1 == 0).all())
        counter = whole and unique and distinct >= 20 and np.ptp(cells) == distinct - 1
        named = bool(_ID_NAME.search(name)) and (whole or not numeric)
        if distinct + (len(cells) < len(frame)) < 2:
            left_out[name] = "constant" if distinct else "empty"
        elif counter or (named and (unique or distinct > max(20, len(frame) / 10))):
            left_out[name] = "an identifier"
            ids += [name] * unique
        elif not name:
            left_out[name] = "it has no name"
        elif numeric:
            columns.append({"name": name, "fill": float(cells[np.isfinite(cells)].median())})
        elif distinct > max(10, len(cells) / 2) or (distinct > 20 and _wordy(cells)):
            left_out[name] = "free text" if _wordy(cells) else "its values hardly repeat"
            ids += [name] * (unique and not _wordy(cells))
        else:
            common = counts.sort_index().nlargest(_MAX_CATEGORIES).index
            columns.append({"name": name, "categories": sorted(common)})
    if not columns:
        reasons = "; ".join(f"{name!r}: {why}" for name, why in left_out.items())
        raise UserError(f"{source} has no column to learn from ({reasons or 'there is none'})")
    ids.sort(key=lambda name: not (name and _ID_NAME.search(name)))
    return {"kind": "table", "columns": columns, "left_out": left_out, "id": next(iter(ids), None)}


def _wordy(cells: pd.Series) -> bool:
    return bool(cells.str.count(" ").mean() >= 2)


def encode_columns(frame: pd.DataFrame, plan: Plan, source: object) -> np.ndarray:
    """``(n, d)`` floats: medians fill gaps in numbers, and categories become indicators."""
    parts = []
    for spec in plan["columns"]:
        column = find_column(frame, spec["name"], source)
        if "categories" in spec:
            encoder = OneHotEncoder(
                categories=[spec["categories"]], handle_unknown="ignore", sparse_output=False
            )
            parts.append(encoder.fit_transform(_categories(column).to_numpy(object)[:, None]))
            continue
        values, other = _numbers(column, frame.attrs.get("decimal_comma", False))
        bad = np.flatnonzero(other | (values.abs() > np.finfo(np.float32).max))
        if len(bad):
            raise UserError(
                f"{source}, row {frame.index[bad[0]]}, column {spec['name']!r}: "
                f"{str(column.iloc[bad[0]])!r} is not a finite number"
            )
        parts.append(values.fillna(spec["fill"]).to_numpy()[:, None])
    return np.hstack(parts)
