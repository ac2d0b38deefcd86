"""Replaces images by the features of a frozen, pretrained encoder."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Self

import numpy as np

from gsjax.data.image_files import image_keys
from gsjax.data.items import Items, take
from gsjax.errors import UserError
from gsjax.features.base import Seen, Step
from gsjax.features.cache import cached
from gsjax.hardware import at_once, multiplies_bfloat16
from gsjax.models.pretrained.families import FOR_TEXT
from gsjax.models.pretrained.hub import Source
from gsjax.models.pretrained.image_encoder import ImageEncoder, own_crop, own_side
from gsjax.models.pretrained.text_encoder import TextEncoder

_IMAGES_PER_PIECE = 128

load_image_encoder = functools.lru_cache(maxsize=1)(ImageEncoder)


@dataclasses.dataclass(frozen=True)
class Backbone(Step):
    """A step that runs a pretrained model. It names the weights, and holds no copy of them.

    Attributes:
        backbone: The hub name, or the absolute path of a folder.
        digest: Identifies the model, so that a head is never put on another.
        rounded: Whether it multiplies in bfloat16, on hardware where that is faster.
    """

    backbone: str
    digest: str
    rounded: bool = False

    @property
    def source(self) -> Source:
        """The model's files."""
        return Source.named(self.backbone)

    @property
    def rounds(self) -> bool:
        """Whether it multiplies in bfloat16 on this machine."""
        return self.rounded and multiplies_bfloat16()

    def check(self, digest: str) -> None:
        """Refuses files with another digest."""
        if digest != self.digest:
            raise UserError(f"the weights of {self.backbone} are not those this model trained on")

    def encoder(self) -> ImageEncoder | TextEncoder:
        """The backbone that the model was trained on."""
        raise NotImplementedError

    def of_phrases(self, phrases: Sequence[str]) -> np.ndarray | None:
        """Features of class names among those of the items, if the model reads text."""
        raise NotImplementedError


@dataclasses.dataclass(frozen=True, kw_only=True)
class Encode(Backbone):
    """Encodes images; see ``ImageEncoder`` for ``size`` and ``crop``."""

    name = "backbone"

    size: int
    crop: float = 0.0

    @classmethod
    def fit(cls, seen: Seen) -> Self | None:
        """Takes images, if the config names a backbone."""
        model, data = seen.settings.model, seen.settings.data
        if not model.backbone or seen.items.kind != "images":
            return None
        source = Source.named(model.backbone)
        size, crop = data.image_size or own_side(source), own_crop(source) if data.crop else 0.0
        return cls(source.name, source.digest, model.rounded, size=size, crop=crop)

    def encoder(self) -> ImageEncoder:
        """The backbone that the model was trained on."""
        self.check(self.source.digest)
        return load_image_encoder(self.source, self.size, self.crop, self.rounds)

    def __call__(self, items: Items) -> Items:
        """``(n, d)`` features."""
        return items.as_vectors(self.encoder()(np.asarray(items.values)))

    def traced(self, items: Items) -> Items:
        """The same."""
        return items.as_vectors(self.encoder().traced(items.values))

    def for_training(self, items: Items, mirrored: bool = False) -> Items:
        """The same features, or those of the mirror images, through the cache."""

        def encode(rows: np.ndarray) -> np.ndarray:
            images = take(items.values, rows)
            return self.encoder()(images[:, :, ::-1] if mirrored else images)

        ways = {f"crop{self.crop:g}": self.crop, "rounded": self.rounds, "mirrored": mirrored}
        name = "-".join([self.digest[:16], str(self.size), *filter(ways.get, ways)])
        features = cached(name, image_keys(items.values), encode, at_once(_IMAGES_PER_PIECE))
        return items.as_vectors(features)

    def of_phrases(self, phrases: Sequence[str]) -> np.ndarray | None:
        """SigLIP was trained on captions."""
        if self.source.json("config.json")["model_type"] not in FOR_TEXT:
            return None
        return TextEncoder(self.source, self.rounds)([f"a photo of {one}." for one in phrases])
