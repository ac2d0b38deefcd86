"""All that is known of format 1: its models, its run records, and how it read a table.

A model of that format keeps reading its columns as it was trained to, and an unfinished run ends as
it began. Nothing here serves new runs.
"""

import contextlib
import dataclasses
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict
from scipy import sparse

from gsjax import config
from gsjax.data.dataset import Dataset
from gsjax.data.folders import Listing, load_folder
from gsjax.data.images import Decoder
from gsjax.data.items import Items
from gsjax.data.sources import open_source
from gsjax.errors import UserError
from gsjax.features.base import Step
from gsjax.features.inputs import Input
from gsjax.features.table import TableStep
from gsjax.files import FORMAT, read_json
from gsjax.settings import Settings

if TYPE_CHECKING:
    import pandas as pd

    from gsjax.data.tables.table import Cells, Table

_SCALERS = ("scaler", "feature_scaler")
_BACKBONE_SIDE = 224
_RETUNED = (
    "data.crop",
    "data.class_names",
    "model.rounded",
    "completion.every",
    "data.scaling",
    "data.copies",
    "data.sample",
    "data.noise_columns",
    "data.ranks",
    "votes.guess",
    "prior.source",
    *("data.roots", "graph.images", "graph.scout", "votes.boost", "balance.accepted_only"),
)
# What its recipes set, in the fields for which a user may as well have asked for another value.
_OLD_DEFAULTS: dict[str, tuple[Any, ...]] = {
    "train.steps": (3000, 8000, 10_000),
    "train.labeled_batch": (64,),
    "train.unlabeled_batch": (64,),
    "train.similar_pairs": (0.5,),
    "model.width": (48,),
    "optimizer.name": ("adam",),
    "optimizer.learning_rate": (6e-3,),
    "optimizer.schedule": ("constant",),
    "loss.threshold": (0.6, 0.7),
    "triplet.margin": (0.5,),
    "votes.warm_start": (0.0,),
}
_COMMON_METRICS = {
    *("step", "time", "seconds", "loss", "gradient_norm", "supervised_loss"),
    *("accepted_share", "target_shares", "target_error", "test_error", "val_error"),
}
_METHOD_METRICS = {
    "supervised": set(),
    "transduction": {"unlabeled_loss"},
    "graph_penalty": {"unlabeled_loss"},
    "gscnn": {"unlabeled_loss", "triplet_loss", "active_triplets"},
}

_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "missing", "unknown")
_ID_NAME = re.compile(
    r"(?i:^$|^(unnamed.*|__index.*|index|row|key|no\.?|nr|#|name)$|(^|[\W_])(uu)?id([\W_]|$))"
    r"|[a-z]I[dD]$"
)


def saved_model(
    about: dict[str, Any], arrays: Mapping[str, np.ndarray]
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """``model.json`` and ``model.npz`` in today's format."""
    reader, steps = about["reader"], []
    if reader["kind"] == "table":
        steps.append({"type": Columns.name, "plan": reader})
        reader = {"kind": "table"}
    elif reader["kind"] == "images":
        reader = reader | {"levels": None}
    steps += _scaler_steps(arrays, "scaler/")
    if backbone := about["backbone"]:
        named = {"backbone": backbone["name"], "size": backbone["size"]}
        steps.append({"type": "backbone", "digest": backbone["digest"]} | named)
        steps += _scaler_steps(arrays, "feature_scaler/")

    new_arrays = {name: x for name, x in arrays.items() if name.startswith("variables/")}
    for place, step in enumerate(steps):
        for name in [name for name, value in step.items() if isinstance(value, np.ndarray)]:
            new_arrays[f"steps/{place}/{name}"] = step.pop(name)
    kept = {name: about[name] for name in ("classes", "input_shape", "temperature", "calibrated")}
    learners = {"learners": [{"type": "network", "model": about["model"]}], "weights": [1.0]}
    learners |= {"scales": [1.0], "bias": None}
    return {"format": FORMAT, "reader": reader, "steps": steps} | kept | learners, new_arrays


def _scaler_steps(arrays: Mapping[str, np.ndarray], prefix: str) -> list[dict[str, Any]]:
    s = {name.removeprefix(prefix): x for name, x in arrays.items() if name.startswith(prefix)}
    if "bounds" in s:
        black, white = s["bounds"].tolist()
        shape = s["shape"].tolist() if "shape" in s else None
        return [{"type": "pixels", "black": black, "white": white, "shape": shape}]
    steps: list[dict[str, Any]] = []
    if "low" in s:
        steps.append({"type": "standardize", "low": s["low"], "spread": s["spread"]})
    if "length" in s:
        steps.append({"type": "row_length", "length": float(s["length"])})
    if "components" in s:
        steps.append({"type": "project", "components": s["components"]})
    if "center" in s:
        scale = {name: float(s[name]) for name in ("gain", "length") if name in s}
        steps.append({"type": "center", "center": s["center"]} | scale)
    return steps or [{"type": "floats"}]


def pickled_classifier(fields: dict[str, Any]) -> dict[str, Any]:
    """The state of a pickled ``Classifier`` in today's form, though with format 1's contents."""
    tree = {name: fields[name]._asdict() for name in _SCALERS} | {"variables": fields["variables"]}
    arrays = {k: np.asarray(x) for k, x in flatten_dict(tree, sep="/").items() if x is not None}
    model = fields["model"] and dataclasses.asdict(fields["model"])
    module = None if model else fields["network"]
    return {"about": fields | {"format": 1, "model": model}, "arrays": arrays, "module": module}


def pickled_estimator(state: dict[str, Any]) -> dict[str, Any]:
    """The attributes of a pickled estimator, which kept a table's plan apart from its model."""
    state = dict(state, method=None, model=None, columns=None, unlabeled=None, class_weight=None)
    state["descriptions"] = None
    if "_classifier" not in state:
        return state
    if plan := state.pop("_plan"):
        old = state["_classifier"]
        steps = (Columns(plan), *old.steps)
        state["_classifier"] = dataclasses.replace(old, steps=steps, reader={"kind": "table"})
    names, state["class_shares_"] = state.pop("_names"), None
    return state | {"_headers": None if names is None else list(map(str, names)), "_marks": []}


def run_record(about: dict[str, Any], folder: Path, asked: Settings) -> dict[str, Any]:
    """``run.json`` with today's ``request`` and ``parts``, for a comparison with ``asked``."""
    before, now = config.flatten(config.from_json(about["config"])), config.flatten(asked)
    if about["request"]:
        request = config.typed(about["request"])
        is_left_open = asked.variant == "auto" and config.origins(asked)["variant"] == "file"
        if is_left_open and before["variant"] == "mantcnn":  # The default of its day.
            request["variant"] = "auto"
        return about | {"request": request, "parts": ""}
    # A call from Python left no request, and no note of any parts of the user's own.
    changed = {k: v for k, v in before.items() if v != now[k] and k not in _RETUNED}
    request = {k: v for k, v in changed.items() if v not in _OLD_DEFAULTS.get(k, ())}
    has_own_parts = _shows_own_parts(folder, before["method"])
    return about | {"request": request, "parts": "unknown" if has_own_parts else ""}


def _shows_own_parts(folder: Path, method: str) -> bool:
    with contextlib.suppress(OSError, ValueError):
        if read_json(folder / "model.json").get("model", True) is None:
            return True
    with contextlib.suppress(OSError, ValueError), (folder / "metrics.jsonl").open() as lines:
        return json.loads(lines.readline()).keys() - _COMMON_METRICS != _METHOD_METRICS[method]
    return False


class Reading(NamedTuple):
    """Data as format 1 read it.

    Attributes:
        dataset: What a run goes on with.
        digested: What its fingerprint was taken of.
        settings: The stored config, saying today what it meant then.
        encoders: The step that reads a table.
    """

    dataset: Dataset
    digested: Dataset
    settings: Settings
    encoders: tuple[Step, ...] = ()


def readings(dataset: Dataset, settings: Settings) -> Iterator[Reading]:
    """The ways in which format 1 may have read what is now ``dataset``."""
    if settings.model.backbone:
        settings = config.replace(settings, {"augment.flip": False})
    if sparse.issparse(dataset.x) and settings.data.scaling == "columns":
        settings = config.replace(settings, {"data.scaling": "rows"})
    if dataset.reader["kind"] == "array":
        for one in (dataset, _sorted_as_text(dataset)):
            yield Reading(one, one, settings)
    elif dataset.reader["kind"] == "images":
        listing, reader = open_source(settings.data), dataset.reader
        assert isinstance(listing, Listing)
        size = reader["size"]
        if settings.model.backbone:
            size = min(size, settings.data.image_size or _BACKBONE_SIDE)
        dataset = _sorted_as_text(load_folder(listing, Decoder(size, reader["channels"], None)))
        without_levels = {name: value for name, value in dataset.reader.items() if name != "levels"}
        yield Reading(dataset, dataclasses.replace(dataset, reader=without_levels), settings)
    else:
        dataset = _sorted_as_text(dataset)
        try:
            step = Columns(_plan(dataset.x))
            items = step(dataset.items)
        except UserError:  # Format 1 would have refused this table too.
            return
        ids = np.arange(len(items)) if items.ids is None else np.array(items.ids.tolist())
        items = dataclasses.replace(items, ids=ids)
        digested = dataclasses.replace(dataset, items=items, reader=step.plan)
        yield Reading(dataset, digested, settings, (step,))


def _sorted_as_text(dataset: Dataset) -> Dataset:
    classes = tuple(sorted(dataset.classes))
    places = np.array([*map(classes.index, dataset.classes), -1], np.int32)
    y_test = None if dataset.y_test is None else places[dataset.y_test]
    return dataclasses.replace(dataset, classes=classes, y=places[dataset.y], y_test=y_test)


@dataclasses.dataclass(frozen=True, eq=False)
class Columns(TableStep):
    """Reads a table by a format-1 plan: medians fill gaps, and categories become indicators."""

    name = "format1_columns"

    plan: dict[str, Any]

    def headers(self) -> list[str]:
        """The columns that are used."""
        return [column["name"] for column in self.plan["columns"]]

    def id_header(self) -> str | None:
        """The column that names the rows."""
        return self.plan["id"]

    def stream(self, pieces: Iterable[Items]) -> Iterator[Items]:
        """Reads pieces that stay small once they are indicators."""
        width = sum(len(column.get("categories", [0])) for column in self.plan["columns"])
        for piece in pieces:
            yield from map(self, piece.pieces(width // 16))

    def __call__(self, items: Items) -> Items:
        """``(n, d)`` floats."""
        table, parts = items.values, []
        for column in self.plan["columns"]:
            cells = table.column(column["name"])
            if "categories" in column:
                words = _categories(_series(cells)).to_numpy(object)
                parts.append(words[:, None] == np.array(column["categories"], object))
                continue
            values, other = _numbers(_series(cells), table.separator == ";", column["fill"])
            if (bad := (other | (values.abs() > np.finfo(np.float32).max)).to_numpy()).any():
                raise cells.error(bad, "is not a finite number")
            parts.append(values.fillna(column["fill"]).to_numpy()[:, None])
        return Items("vectors", np.hstack(parts, dtype=np.float64), self.ids(table))

    def inputs(self) -> list[Input]:
        """Numbers and categories."""
        inputs = []
        for column in self.plan["columns"]:
            if "categories" not in column:
                inputs.append(Input(column["name"], "number", {"median": column["fill"]}))
                continue
            keys = {key: code for code, key in enumerate(column["categories"])}
            if "" in keys:
                keys |= dict.fromkeys(_MISSING, keys[""])
            inputs.append(Input(column["name"], "category", {"values": column["categories"]}, keys))
        return inputs

    def traced(self, items: Items) -> Items:
        """``(n, d)`` floats."""
        parts = []
        for column, values in zip(self.plan["columns"], items.values, strict=True):
            if "categories" in column:
                parts.append(values[:, None] == np.arange(len(column["categories"]))[None])
            else:
                parts.append(jnp.where(jnp.isnan(values), column["fill"], values)[:, None])
        return Items("vectors", jnp.hstack(parts, dtype=jnp.float64))

    def describe(self) -> list[str]:
        """The columns that are left out."""
        return [f"Left out column {name!r}: {why}." for name, why in self.plan["left_out"].items()]


def _series(cells: "Cells") -> "pd.Series":
    from gsjax.data.tables.table import MIXED

    return (cells.text if cells.array.type == MIXED else cells.array).to_pandas()


def _words(column: "pd.Series") -> "pd.Series":
    text = column.astype(object).where(column.notna(), "").astype(str).str.strip()
    text = text.str.normalize("NFKC").str.casefold()
    return text.mask(text.isin(_MISSING), "")


def _categories(column: "pd.Series") -> "pd.Series":
    return _words(column).str.replace(r"^(-?\d+)\.0+$|\.$", r"\1", regex=True)


def _numbers(
    column: "pd.Series", decimal_comma: bool, median: float | None = None
) -> tuple["pd.Series", "pd.Series"]:
    """The cells as floats, and which of them hold something other than a number."""
    import pandas as pd

    if isinstance(column.dtype, pd.StringDtype):
        with contextlib.suppress(ValueError):
            column = column.mask(column == "").astype("float64[pyarrow]")
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float), pd.Series(False, column.index)
    words = _words(column)
    text = words.replace({"true": "1", "false": "0"}).str.replace("[$€£%\u00a0]", "", regex=True)
    commas = text[text.str.contains(",", regex=False)]
    grouped = commas.str.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?").all()
    doubtful = len(commas) and commas.str.fullmatch(r"[-+]?\d+,\d+").all()  # As in 1,234.
    without_commas = text.str.replace(",", "")
    if grouped and doubtful and median:
        # The plan holds no decimal mark, but its median shows which one training read.
        ratio = pd.to_numeric(without_commas, errors="coerce").abs().median() / abs(median)
        decimal_comma = ratio > 300 or (decimal_comma and ratio > 3)
    if grouped and not (decimal_comma and doubtful):
        text = without_commas
    else:
        text = text.str.replace(r"\.(?=\d{3}([.,]|$))", "", regex=True).str.replace(",", ".")
    values = pd.to_numeric(text, errors="coerce").astype(float)
    return values, values.isna() & (words != "")


def _plan(table: "Table") -> dict[str, Any]:
    """What format 1 decided of each column. An unfinished run had not stored that yet."""
    columns, left_out, ids, rows = [], {}, [], table.shape[0]
    for one in table.columns():
        name, column = one.name, _series(one)
        values, other = _numbers(column, table.separator == ";")
        numeric = other.sum() <= 0.1 * (values.notna() | other).sum() and not one.is_categorical
        cells = values.dropna() if numeric else (text := _categories(column))[text != ""]
        counts = cells.value_counts()
        distinct, unique = len(counts), len(counts) == rows > 2
        whole = numeric and bool((cells % 1 == 0).all())
        counter = whole and unique and distinct >= 20 and np.ptp(cells) == distinct - 1
        named = bool(_ID_NAME.search(name)) and (whole or not numeric)
        wordy = not numeric and bool(cells.str.count(" ").mean() >= 2)
        if distinct + (len(cells) < rows) < 2:
            left_out[name] = "constant" if distinct else "empty"
        elif counter or (named and (unique or distinct > max(20, rows / 10))):
            left_out[name] = "an identifier"
            if unique:
                ids.append(name)
        elif not name:
            left_out[name] = "it has no name"
        elif numeric:
            columns.append({"name": name, "fill": float(cells[np.isfinite(cells)].median())})
        elif distinct > max(10, len(cells) / 2) or (distinct > 20 and wordy):
            left_out[name] = "free text" if wordy else "its values hardly repeat"
            if unique and not wordy:
                ids.append(name)
        else:
            common = counts.sort_index().nlargest(50).index
            columns.append({"name": name, "categories": sorted(common)})
    if not columns:
        raise UserError("no column to learn from")
    ids.sort(key=lambda name: not (name and _ID_NAME.search(name)))
    return {"kind": "table", "columns": columns, "left_out": left_out, "id": next(iter(ids), None)}
