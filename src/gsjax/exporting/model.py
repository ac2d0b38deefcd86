"""Makes a classifier into one ONNX model, and describes its inputs."""

import dataclasses
from typing import Any, NamedTuple

import jax
import numpy as np

from gsjax.data.items import Items
from gsjax.exporting.conversion import convert
from gsjax.exporting.graph import Graph, Value
from gsjax.exporting.patterns import category_patterns
from gsjax.features.backbone import Backbone
from gsjax.features.inputs import Input
from gsjax.features.pixels import Pixels
from gsjax.features.table import TableStep
from gsjax.features.text import EncodeText
from gsjax.learners.network import Network
from gsjax.models import build_model
from gsjax.models.pretrained.text_encoder import MAX_WINDOWS
from gsjax.training.classifier import Classifier

OUTPUT = "probabilities"
_TOKENS = ("input_ids", "attention_mask")
_MEANINGS = {
    "number": "NaN if missing; without its unit, and a percentage as a share",
    "date": "days since 1970-01-01 in UTC, with the time as a fraction; NaN if missing",
    "duration": "seconds; NaN if missing",
    "category": "in any letter case; empty if missing; any other value counts as none of these",
    "tokens": "as tokenizer.json gives it, padded on the right",
    "bytes": "images as rows, columns and channels, from 0 to 255",
    "array": "values as in training",
}


class Feed(NamedTuple):
    """One of the model's inputs. ``column`` says what a table's column must hold."""

    name: str
    kind: str
    dtype: str
    shape: tuple[int | str, ...]
    column: Input | None = None

    def described(self) -> dict[str, Any]:
        """Its entry in ``inputs.json``."""
        about = {"name": self.name, "kind": self.kind, "type": self.dtype, "shape": self.shape}
        if self.column:
            about |= {"column": self.column.column, **self.column.about}
        return about | {"holds": _MEANINGS[self.kind]}


def in_float32(classifier: Classifier) -> Classifier:
    """The classifier without the rounding to bfloat16 that makes it faster on some hardware."""
    steps, learners = list(classifier.steps), list(classifier.learners)
    for place, step in enumerate(steps):
        if isinstance(step, Backbone):
            steps[place] = dataclasses.replace(step, rounded=False)
    for place, learner in enumerate(learners):
        if isinstance(learner, Network) and learner.model:
            model = dataclasses.replace(learner.model, dtype="float32")
            module = build_model(model, len(classifier.classes))
            learners[place] = Network(module, learner.variables, model)
    return dataclasses.replace(classifier, steps=tuple(steps), learners=tuple(learners))


def feeds_of(classifier: Classifier) -> list[Feed]:
    """The model's inputs: a table's columns, then any tokens; or one array."""
    feeds = []
    if table := classifier.find_step(TableStep):
        taken = {OUTPUT, *_TOKENS}
        for column in table.inputs():
            name = column.column
            while name in taken:
                name += "_"
            taken.add(name)
            dtype = "str" if column.kind == "category" else "float64"
            feeds.append(Feed(name, column.kind, dtype, ("n",), column))
    if classifier.find_step(EncodeText):
        feeds += [Feed(name, "tokens", "int64", ("n", "t")) for name in _TOKENS]
    if feeds:
        return feeds
    shape: tuple[int | str, ...] = ("n", *classifier.input_shape)
    pixels = classifier.find_step(Pixels)
    were_bytes = pixels and not pixels.shape and (pixels.black, pixels.white) == (0, 255)
    if were_bytes or classifier.reader["kind"] == "images":
        return [Feed("images", "bytes", "uint8", shape)]
    return [Feed("x", "array", "float32", shape)]


def described(classifier: Classifier) -> dict[str, Any]:
    """The contents of ``inputs.json``."""
    about: dict[str, Any] = {"inputs": [feed.described() for feed in feeds_of(classifier)]}
    about["files"] = dict(classifier.reader)
    if table := classifier.find_step(TableStep):
        about["files"] |= {"id": table.id_header(), "text_columns": table.text_headers()}
    if text := classifier.find_step(EncodeText):
        about["files"] |= {"most_signs": text.encoder().most_signs, "parts": MAX_WINDOWS}
    return about


def _codes(graph: Graph, texts: str, column: Input) -> Value:
    codes: Value = np.array(-1, np.int64)
    for pattern, code in category_patterns(column):
        is_match = graph.op("RegexFullMatch", texts, pattern=pattern)
        codes = graph.op("Where", is_match, np.array(code, np.int64), codes)
    return codes


def _as_items(feeds: list[Feed], arrays: tuple[Any, ...]) -> Items:
    pairs = list(zip(feeds, arrays, strict=True))
    columns = [x for feed, x in pairs if feed.column]
    tokens: Any = [x for feed, x in pairs if feed.kind == "tokens"] or None
    if columns:
        return Items("table", columns, beside=tokens)
    if tokens:
        return Items("text", tokens, beside=tokens)
    return Items("vectors" if arrays[0].ndim == 2 else "images", arrays[0])


def onnx_model(classifier: Classifier) -> bytes:
    """The file of a classifier that is ``in_float32``."""
    graph, feeds, scope = Graph(), feeds_of(classifier), jax.export.SymbolicScope()
    values: list[Value] = []
    specs = []
    for feed in feeds:
        value: Value = graph.input(feed.name, feed.dtype, feed.shape)
        dtype = feed.dtype
        if feed.column and feed.kind == "category":
            value, dtype = _codes(graph, feed.name, feed.column), "int64"
        shape = jax.export.symbolic_shape(",".join(map(str, feed.shape)), scope=scope)
        values.append(value)
        specs.append(jax.ShapeDtypeStruct(shape, dtype))
    if backbone := classifier.find_step(Backbone):
        backbone.encoder()  # Its weights must not be loaded inside a trace.
    # Tables are scaled in float64, since a timestamp's digits would not survive in less.
    with jax.enable_x64(), jax.numpy_rank_promotion("allow"):
        trace = jax.make_jaxpr(lambda *arrays: classifier.traced(_as_items(feeds, arrays)))
        (output,) = convert(graph, trace(*specs), values)
    return graph.model(output, OUTPUT, ("n", len(classifier.classes)))
