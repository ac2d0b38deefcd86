"""Runs an exported model beside gsjax's own, on made-up items, so that it needs no data."""

from typing import Any

import numpy as np
import onnxruntime
import pyarrow as pa

from gsjax.errors import UserError
from gsjax.exporting import script
from gsjax.exporting.model import OUTPUT, Feed, described, feeds_of
from gsjax.features.inputs import Input
from gsjax.features.pixels import Pixels
from gsjax.features.table import TableStep
from gsjax.training.classifier import Classifier

TOLERANCE = 1e-3
_ROWS, _ROWS_WITH_TEXT, _IMAGES = 256, 4, 4
_SPREADS = {"date": 300.0, "duration": 3600.0}
_SENTENCE = "The team played a song, and my card was charged twice for 12 apples. "


def _column(column: Input, count: int, rng: np.random.Generator) -> tuple[Any, np.ndarray]:
    """Cells for gsjax, and the same values for the exported model."""
    if column.kind == "category":
        words = np.resize([*column.about["values"], "none of these"], count).astype(object)
        words = rng.permutation(words)
        return words, words
    median = column.about["median"]
    spread = _SPREADS.get(column.kind) or column.about.get("size") or abs(median) or 1.0
    values = median + spread * rng.normal(size=count) * 10 ** rng.uniform(-2, 0, count)
    values[rng.integers(count)] = np.nan
    if column.kind == "date":
        return values.round().astype("datetime64[D]"), values.round()
    if column.kind == "duration":
        return values.round().astype("timedelta64[s]"), values.round()
    return values, values


def _array(classifier: Classifier, feed: Feed, rng: np.random.Generator) -> np.ndarray:
    shape, pixels = classifier.input_shape, classifier.find_step(Pixels)
    if not pixels:
        values = rng.normal(size=(_ROWS, *shape)) * 10 ** rng.uniform(-2, 3, (_ROWS, 1))
        return values.astype(feed.dtype)
    levels = rng.random((_IMAGES, *shape)) ** np.arange(1, _IMAGES + 1).reshape(
        -1, *[1] * len(shape)
    )
    return (pixels.black + levels * (pixels.white - pixels.black)).astype(feed.dtype)


def _texts(rng: np.random.Generator) -> list[str]:
    """An empty text, short ones, and one that needs several windows."""
    sizes = (0, 3, 25, 520)
    return [" ".join(rng.choice(_SENTENCE.split(), size)) for size in sizes]


def _made_up(classifier: Classifier, tokenizer: str | None) -> tuple[Any, dict[str, np.ndarray]]:
    """Items for gsjax, and the same ones for the exported model."""
    feeds, rng = feeds_of(classifier), np.random.default_rng(0)
    if feeds[0].kind in ("bytes", "array"):
        x = _array(classifier, feeds[0], rng)
        return x, {feeds[0].name: x}
    cells, arrays, table = {}, {}, classifier.find_step(TableStep)
    if tokenizer:
        texts = _texts(rng)
        files = described(classifier)["files"]
        arrays = script.tokenize(script.load_tokenizer(tokenizer), texts, files)
        if not table:
            return texts, arrays
        first, *others = table.text_headers()
        cells = {first: texts} | {header: [""] * len(texts) for header in others}
    for feed in feeds:
        if feed.column:
            count = _ROWS_WITH_TEXT if tokenizer else _ROWS
            cells[feed.column.column], arrays[feed.name] = _column(feed.column, count, rng)
    return pa.table(cells), arrays


def check(classifier: Classifier, model: bytes, tokenizer: str | None) -> float:
    """Refuses a model that disagrees with the classifier, and else returns the largest gap."""
    items, arrays = _made_up(classifier, tokenizer)
    expected = classifier.probabilities(classifier.outputs(items).logits)
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    (found,) = session.run([OUTPUT], arrays)
    gaps = np.abs(found - expected).max(1)
    # Rounding may put one row of many on the other side of a tree's threshold.
    allowed = len(gaps) // _ROWS
    if np.sum(~(gaps <= TOLERANCE)) > allowed:
        raise UserError(
            f"the exported model's probabilities differ from gsjax's by up to {gaps.max():.2g}, "
            "so nothing was written. This is a fault of gsjax; please report it"
        )
    return float(gaps.max())
