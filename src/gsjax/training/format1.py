"""All that is known of format 1: its models and its run records. ``format1_tables`` has the rest.

A model of that format keeps reading its columns as it was trained to, and an unfinished run ends as
it began. Nothing here serves new runs.
"""

import contextlib
import dataclasses
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from flax.traverse_util import flatten_dict
from scipy import sparse

from gsjax import config
from gsjax.data.dataset import Dataset
from gsjax.data.folders import Listing, load_folder
from gsjax.data.images import Decoder
from gsjax.data.sources import open_source
from gsjax.errors import UserError
from gsjax.features.base import Step
from gsjax.files import FORMAT, read_json
from gsjax.settings import Settings
from gsjax.training.format1_tables import Columns, plan_of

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
    "train.labeled_batch": (32, 64),
    "train.unlabeled_batch": (64, 96),
    "train.similar_pairs": (0.5,),
    "model.width": (48,),
    "optimizer.name": ("adam",),
    "optimizer.learning_rate": (6e-3,),
    "optimizer.schedule": ("constant",),
    "loss.threshold": (0.6, 0.7),
    "triplet.margin": (0.5,),
    "triplet.weight": (1.0,),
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
            step = Columns(plan_of(dataset.x))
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
