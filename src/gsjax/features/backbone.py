"""A frozen pretrained encoder in front of the trainer, with a cache of its features."""

import dataclasses
import functools
import hashlib
from pathlib import Path
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from tqdm import tqdm

from gsjax.data.arrays import read_numpy
from gsjax.data.items import Items
from gsjax.errors import UserError
from gsjax.features.base import Seen, Step
from gsjax.files import data_dir, replacing
from gsjax.hardware import at_once
from gsjax.models.dinov2 import load_dinov2, locate
from gsjax.models.inference import as_inputs, in_batches

_ROWS_PER_FILE = 2048
_TOKENS_PER_CALL = 1100
DEFAULT_SIDE = 224


class Backbone:
    """Maps images of any one size to feature vectors.

    Attributes:
        name: The hub name, or the absolute path of a local folder.
        size: The side at which the encoder sees images.
        digest: Identifies the weights, so that a head is never put on others.
    """

    def __init__(self, name: str, size: int) -> None:
        """Loads the weights; see ``gsjax.models.dinov2.locate``."""
        folder = locate(name)
        self.name = str(folder.resolve()) if Path(name).expanduser().is_dir() else name
        self.size = size
        self.model, self.variables = load_dinov2(folder)
        if size < self.model.patch:
            raise UserError(f"data.image_size must be at least {self.model.patch} for {name}")
        with (folder / "model.safetensors").open("rb") as file:
            self.digest = hashlib.file_digest(file, "sha256").hexdigest()
        self._forward = jax.jit(lambda v, x: (self.model.apply(v, self.prepare(x)),))

    def prepare(self, images: Array) -> Array:
        """The encoder's input for ``(n, h, w, 1 or 3)`` images."""
        x = jax.image.resize(
            as_inputs(images), (len(images), self.size, self.size, images.shape[3]), "cubic"
        )
        return jnp.broadcast_to(jnp.clip(x, 0, 1), (*x.shape[:3], 3))

    def __call__(self, images: np.ndarray) -> np.ndarray:
        """``(n, width)`` features."""
        if images.shape[3] not in (1, 3):
            raise UserError(f"a backbone needs grey or RGB images, not rows of {images.shape[1:]}")
        size = max(1, _TOKENS_PER_CALL // (self.size // self.model.patch) ** 2)
        forward = functools.partial(self._forward, self.variables)
        return in_batches(forward, images, at_once(size))[0]

    def cached(self, images: np.ndarray) -> np.ndarray:
        """The same features, computed only for images that no earlier run has seen.

        They are stored by the images' content, so moving or labelling files costs nothing.
        """
        folder = data_dir() / "features" / f"{self.digest[:16]}-{self.size}"
        folder.mkdir(parents=True, exist_ok=True)
        shape = repr(images.shape[1:]).encode()
        keys = np.array([hashlib.sha256(shape + x.tobytes()).hexdigest()[:24] for x in images], "S")
        known: dict[bytes, np.ndarray] = {}
        for path in sorted(folder.glob("[!.]*.npz")):
            try:
                stored = read_numpy(path)
            except UserError:  # A damaged cache file only costs its recomputation.
                continue
            wanted = np.isin(stored["keys"], keys)
            known.update(zip(stored["keys"][wanted], stored["features"][wanted], strict=True))
        missing = np.array([i for i, key in enumerate(keys) if key not in known], int)
        with tqdm(
            total=len(missing), desc="Features", unit="image", disable=not len(missing)
        ) as bar:
            for start in range(0, len(missing), _ROWS_PER_FILE):
                rows, parts = missing[start : start + _ROWS_PER_FILE], []
                for some in np.split(rows, range(272, len(rows), 272)):
                    parts.append(self(images[some]))
                    bar.update(len(some))
                features = np.concatenate(parts)
                known.update(zip(keys[rows], features, strict=True))
                with replacing(folder / f"{keys[rows[0]].decode()}.npz") as partial:
                    np.savez(partial, keys=keys[rows], features=features)
        return np.stack([known[key] for key in keys])


@functools.lru_cache(maxsize=1)
def load_backbone(name: str, size: int) -> Backbone:
    """A ``Backbone``, loaded once however often it is asked for."""
    return Backbone(name, size)


@dataclasses.dataclass(frozen=True)
class Encode(Step):
    """Replaces images by a backbone's features. It names the weights, and holds no copy of them."""

    name = "backbone"

    backbone: str
    size: int
    digest: str

    @classmethod
    def fit(cls, seen: Seen) -> Self | None:
        """Takes images, if the config names a backbone."""
        if not seen.settings.model.backbone:
            return None
        if seen.items.kind != "images":
            raise UserError("model.backbone needs images, and this data is vectors")
        size = seen.settings.data.image_size or DEFAULT_SIDE
        backbone = load_backbone(seen.settings.model.backbone, size)
        return cls(backbone.name, size, backbone.digest)

    def encoder(self) -> Backbone:
        """The backbone that the model was trained on."""
        backbone = load_backbone(self.backbone, self.size)
        if backbone.digest != self.digest:
            raise UserError(f"the weights of {backbone.name} are not those this model trained on")
        return backbone

    def __call__(self, items: Items) -> Items:
        """``(n, width)`` features."""
        return items.as_vectors(self.encoder()(items.values))

    def for_training(self, items: Items) -> Items:
        """The same features, through the cache."""
        return items.as_vectors(self.encoder().cached(items.values))
