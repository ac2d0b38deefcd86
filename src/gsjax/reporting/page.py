"""One self-contained page about a finished run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from flax.traverse_util import unflatten_dict

from gsjax.data.arrays import read_numpy
from gsjax.errors import UserError
from gsjax.files import read_json
from gsjax.reporting import plots
from gsjax.reporting.gradcam import grad_cam
from gsjax.reporting.summary import describe
from gsjax.reporting.templates import template
from gsjax.training.classifier import Classifier, load_classifier
from gsjax.training.metrics import read_metrics
from gsjax.training.trust import wilson


def _items(group: dict[str, np.ndarray]) -> list[dict[str, Any]]:
    """Columns as rows, with each image as a PNG file."""
    items = [dict(zip(group, row, strict=True)) for row in zip(*group.values(), strict=True)]
    return [item | {"png": "images" in item and plots.picture(item["images"])} for item in items]


def _explained(classifier: Classifier, examples: dict[str, np.ndarray]) -> list[dict[str, Any]]:
    heat = (
        grad_cam(classifier, examples["images"], examples["labels"])
        if "images" in examples
        else None
    )
    if heat is None:
        return []
    return [
        item | {"heat": plots.picture(item["images"], own)}
        for item, own in zip(_items(examples), heat, strict=True)
    ]


def _class_scores(confusion: np.ndarray, classes: Sequence[str]) -> list[tuple[str, ...]]:
    """Each class's precision and recall, with their counts and 90% intervals."""

    def cell(right: int, count: int) -> str:
        if not count:
            return "–"
        share, low, high = wilson(right, count)
        return f"{share:.0%} of {count:,} ({100 * low:.0f}–{100 * high:.0f})"

    columns = classes, confusion.diagonal(), confusion.sum(0), confusion.sum(1)
    return [
        (name, cell(right, answered), cell(right, true))
        for name, right, answered, true in zip(*columns, strict=True)
    ]


def render(folder: Path, network: Any = None) -> str:
    """The HTML of the run in ``folder``. Pass ``network`` if it was your own Flax module."""
    if not (folder / "results.json").is_file():
        raise UserError(f"{folder} is not the folder of a finished run")
    classifier = load_classifier(folder, network)
    classes, review = classifier.classes, unflatten_dict(read_numpy(folder / "review.npz"), "/")
    counts = review["labeled_counts"], review["predicted_counts"]
    figures = {"shares": plots.class_shares(*counts, classes)}
    if metrics := read_metrics(folder):
        figures["curves"] = plots.curves(metrics)
    if review["confusion"].any():
        figures["confusion"] = plots.confusion(review["confusion"], classes)
    if len(review["map"]["labels"]) > 4:
        figures["map"] = plots.feature_map(**review["map"], classes=classes)

    results = read_json(folder / "results.json")
    return template("page.html").render(
        name=folder.resolve().name,
        config=read_json(folder / "config.json"),
        results=results,
        summary=describe(results),
        classifier=classifier,
        counts=zip(classes, *counts, strict=True),
        figures={name: plots.to_png(figure) for name, figure in figures.items()},
        scored_on=str(review["confusion_source"]),
        explained=_explained(classifier, review["example"]),
        to_label=_items(review["next"]),
        far=_items(review.get("far", {})),
        scores=_class_scores(review["confusion"], classes),
        doubtful=_items(review["doubtful"]),
    )
