"""The page on which a person labels items. It opens from disk, and saves the file of labels."""

import hashlib
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from gsjax.data import images
from gsjax.data.asking import LabelsText
from gsjax.data.items import take
from gsjax.data.labels_file import finder
from gsjax.features.base import find_step
from gsjax.features.pixels import Pixels
from gsjax.reporting.templates import data_url, template
from gsjax.training.rounds import Round

_SIDE = 900
_MOST_VALUES = 500


def labeling_page(path: Path, labels: LabelsText, round_: Round, classes: Sequence[str]) -> str:
    """The HTML. It asks for the file's rows without a label, then shows labels that look wrong.

    Args:
        path: The file of labels.
        labels: Its contents.
        round_: The items.
        classes: Classes to offer besides the data's.
    """
    dataset, data, doubts = round_.dataset, round_.settings.data, round_.doubts()
    ids, has_label = round_.ids, round_.has_label
    find, records = finder(ids), {}
    for place, record in enumerate(labels.records[labels.start :], labels.start):
        cells = record.cells + [""] * (1 + max(labels.id_column, labels.label_column))
        for row in find(cells[labels.id_column].strip())[:1]:
            if cells[labels.label_column].strip() or row not in records:
                records[row] = place, bool(cells[labels.label_column].strip())

    def entry(row: int, content: dict[str, Any]) -> dict[str, Any]:
        place, is_filled = records.get(row, (None, False))
        given = dataset.classes[dataset.y[row]] if has_label[row] else ""
        return content | {
            "id": str(ids[row]),
            "given": given,
            "looksLike": doubts.get(row, ""),
            # A label that comes from a folder or the table itself cannot be changed here.
            "record": place if is_filled or not given else None,
        }

    rows = [row for row in records if not has_label[row]] + [*doubts]
    job = f"{path.resolve()} {Path(data.path).resolve()} {data.name}"
    return template("labeling.html").render(
        name=path.name,
        job={
            "key": "gsjax " + hashlib.sha256(job.encode(errors="replace")).hexdigest()[:16],
            "name": path.name,
            "records": [record.text for record in labels.records],
            "cells": {place: labels.records[place].cells for place, _ in records.values()},
            "separator": labels.separator,
            "labelColumn": labels.label_column,
            "lineEnd": labels.line_end,
            "classes": list(dict.fromkeys([*dataset.classes, *classes])),
            "items": list(map(entry, rows, _contents(round_, rows))),
        },
    )


def _contents(round_: Round, rows: list[int]) -> list[dict[str, Any]]:
    """Each item as a picture, a text, or named values."""
    items = round_.dataset.items
    if items.kind != "table":
        return [_content(round_, row) for row in rows]
    table = items.values[np.array(rows, int)]
    columns = [cells.text.to_pylist() for cells in table.columns()]
    if len(columns) == 1:
        return [{"text": text} for text in columns[0]]
    return [
        {"fields": list(zip(table.names, row, strict=True))} for row in zip(*columns, strict=True)
    ]


def _content(round_: Round, row: int) -> dict[str, Any]:
    dataset, data = round_.dataset, round_.settings.data
    item = dataset.items[row : row + 1]
    if item.kind == "text":
        return {"text": item.values[0]}
    if dataset.reader["kind"] == "images":
        source = Path(data.path).expanduser()
        file = (source if source.is_dir() else source.parent) / str(item.names(np.arange(1))[0])
        return _picture(images.preview(file, _SIDE, dataset.reader["levels"]))
    if pixels := find_step(round_.steps, Pixels):
        x = pixels(item).values[0]
        return _picture(Image.fromarray(x if x.shape[2] == 3 else x[..., 0]))
    x = take(item.values, slice(1))[0]
    places = np.arange(len(x)) if len(x) <= _MOST_VALUES else np.flatnonzero(x)[:_MOST_VALUES]
    return {"fields": [(str(place), f"{x[place]:g}") for place in places]}


def _picture(image: Image.Image) -> dict[str, Any]:
    file, kind = io.BytesIO(), "png" if max(image.size) <= 128 else "jpeg"
    image.save(file, kind, quality=88)
    return {"picture": data_url(file.getvalue(), kind)}
