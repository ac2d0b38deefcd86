"""Replaces texts by a pretrained encoder's features, and puts those beside a table's columns."""

import dataclasses
import functools
import hashlib
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from gsjax.data.items import Items
from gsjax.errors import UserError
from gsjax.features.backbone import Backbone
from gsjax.features.base import Seen, Step
from gsjax.features.cache import cached
from gsjax.features.scaling import LENGTH, strongest_axes, with_length
from gsjax.hardware import at_once
from gsjax.models.pretrained.hub import ENGLISH, Source
from gsjax.models.pretrained.text_encoder import TextEncoder, text_digest

NEEDS_BACKBONE = (
    "text needs a pretrained encoder: name one with --config.model.backbone, or as the "
    f"estimator's backbone=, such as {ENGLISH!r}"
)
_TEXTS_PER_PIECE = 2048
_COMPONENTS_BESIDE_COLUMNS = 128

load_text_encoder = functools.lru_cache(maxsize=1)(TextEncoder)


def _texts(items: Items) -> Any:
    return items.values if items.kind == "text" else items.beside


@dataclasses.dataclass(frozen=True)
class EncodeText(Backbone):
    """Gives texts' features as ``Items.beside``. An empty text gets zeros."""

    name = "text_backbone"

    @classmethod
    def fit(cls, seen: Seen) -> Self | None:
        """Takes texts, and the rows of a table that has some."""
        model, has_text = seen.settings.model, _texts(seen.items) is not None
        if has_text and not model.backbone:
            raise UserError(NEEDS_BACKBONE)
        if model.backbone and not has_text and seen.items.kind != "images":
            raise UserError("model.backbone needs images or text, and this data has neither")
        if not has_text:
            return None
        source = Source.named(model.backbone)
        return cls(source.name, text_digest(source), model.rounded)

    def encoder(self) -> TextEncoder:
        """The backbone that the model was trained on."""
        self.check(text_digest(self.source))
        return load_text_encoder(self.source, self.rounds)

    def _encode(self, texts: np.ndarray) -> np.ndarray:
        distinct, places = np.unique(texts, return_inverse=True)
        features = self.encoder()(distinct.tolist())
        features[distinct == ""] = 0
        return features[places]

    def _cached(self, texts: np.ndarray) -> np.ndarray:
        digests = (hashlib.sha256(text.encode(errors="replace")).hexdigest() for text in texts)
        name = f"{self.digest[:16]}-text" + ("-rounded" if self.rounds else "")
        keys, size = np.fromiter(digests, "S24"), at_once(_TEXTS_PER_PIECE)
        return cached(name, keys, lambda rows: self._encode(texts[rows]), size)

    def entries_each(self, items: Items) -> int:
        """Tokens and features take about this much."""
        return items.entries + _TEXTS_PER_PIECE

    def __call__(self, items: Items) -> Items:
        """Vectors of any other columns, with the features beside them."""
        return _with_features(items, self._encode(_texts(items)))

    def traced(self, items: Items) -> Items:
        """The same, for texts that are given as their token ids and a mask."""
        return _with_features(items, self.encoder().traced(*_texts(items)))

    def for_training(self, items: Items) -> Items:
        """The same, through the cache."""
        return _with_features(items, self._cached(_texts(items)))

    def of_phrases(self, phrases: Sequence[str]) -> np.ndarray:
        """They are texts like any other."""
        return self._cached(np.array(phrases, object))


def _with_features(items: Items, features: Any) -> Items:
    if items.kind == "text":
        return Items("vectors", features[:, :0], items.ids, beside=features)
    return dataclasses.replace(items, beside=features)


@dataclasses.dataclass(frozen=True, eq=False)
class AppendText(Step):
    """Makes the texts' features the last columns. Together they weigh as much as all others do.

    Attributes:
        center: ``(d,)``, the features' mean. A missing text is put there.
        axes: ``(d, m)`` principal components.
    """

    name = "append_text"

    center: np.ndarray
    axes: np.ndarray

    @classmethod
    def fit(cls, seen: Seen) -> Self | None:
        """Takes items that have text."""
        if seen.items.beside is None:
            return None
        x = seen.sample().beside
        assert x is not None
        if not x.any():
            raise UserError("every text is empty")
        x = x[x.any(1)]
        count = seen.settings.data.components or x.shape[1]
        if seen.items.shape[0]:
            count = _COMPONENTS_BESIDE_COLUMNS
        return cls(x.mean(0), strongest_axes(x - x.mean(0), count))

    def project(self, features: np.ndarray) -> np.ndarray:
        """``(n, m)`` rows of one length, or of zeros for a missing text."""
        centred = features.any(1, keepdims=True) * (features - self.center[None])
        return with_length(centred @ self.axes, LENGTH)

    def __call__(self, items: Items) -> Items:
        """Plain vectors."""
        assert items.beside is not None
        x = self.project(items.beside)
        if items.shape[0]:
            x = x.__array_namespace__().concat([items.values, x], axis=1) / np.sqrt(2)
        return Items("vectors", x.astype(np.float32, copy=False), items.ids)
