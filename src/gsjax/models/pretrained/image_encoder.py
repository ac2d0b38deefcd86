"""A vision tower with its own preparation of images."""

from typing import cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gsjax.errors import UserError
from gsjax.hardware import at_once
from gsjax.models.inference import OnDevices, as_inputs, in_batches
from gsjax.models.pretrained.families import FOR_IMAGES
from gsjax.models.pretrained.hub import Source
from gsjax.models.pretrained.vision import VisionTower
from gsjax.models.pretrained.weights import find_family, load_variables

_USUAL_SIDE = 224
_TOKENS_PER_CALL = 550
_IMAGENET = {"image_mean": (0.485, 0.456, 0.406), "image_std": (0.229, 0.224, 0.225)}
_PREPARATION = "preprocessor_config.json"


def own_side(source: Source) -> int:
    """The side at which a model is meant to see images."""
    find_family(source, FOR_IMAGES, "images")
    asked = source.json(_PREPARATION)
    size = asked.get("crop_size" if asked.get("do_center_crop") else "size", _USUAL_SIDE)
    return size if isinstance(size, int) else max(size.values())


def own_crop(source: Source) -> float:
    """The share of the shorter side that a model's own centre crop keeps; 0 if it has none."""
    asked = source.json(_PREPARATION)
    if not asked.get("do_center_crop"):
        return 0.0
    size = asked["size"]
    return min(1.0, own_side(source) / (size if isinstance(size, int) else max(size.values())))


class ImageEncoder:
    """Maps images of any one size to feature vectors.

    Attributes:
        model: The tower.
        variables: Its weights.
    """

    def __init__(self, source: Source, size: int, crop: float, rounded: bool) -> None:
        """Loads the weights.

        Args:
            source: The model's files.
            size: The side at which the tower sees images.
            crop: The share of the shorter side to keep. With 0 an image is squeezed whole.
            rounded: Whether to multiply in bfloat16.
        """
        family = find_family(source, FOR_IMAGES, "images")
        patch = family.config["patch_size"]
        if size < patch:
            raise UserError(f"data.image_size must be at least {patch} for {source.name}")
        self._size, self._crop = size, crop
        self._batch = at_once(max(1, _TOKENS_PER_CALL // (size // patch) ** 2))
        # DINOv2 runs with its weights and config.json alone.
        is_dinov2 = family.config.get("model_type") == "dinov2"
        levels = _IMAGENET if is_dinov2 else dict.fromkeys(_IMAGENET, (0.5,) * 3)
        if crop or not is_dinov2:
            levels = levels | source.json(_PREPARATION)
        mean, deviation = (tuple(levels[name]) for name in _IMAGENET)
        self.model = VisionTower(family.design, patch, mean, deviation)
        forward = jax.jit(lambda variables, x: (self.model.apply(variables, self.prepare(x)),))
        self._forward = OnDevices(forward, load_variables(source, family, rounded))
        self.variables = self._forward.variables

    def prepare(self, images: Array) -> Array:
        """The tower's input for ``(n, h, w, 1 or 3)`` images."""
        n, h, w, channels = images.shape
        size, rows, columns = self._size, self._size, self._size
        if self._crop:
            shorter = round(size / self._crop)
            rows, columns = shorter * h // min(h, w), shorter * w // min(h, w)
        x = jax.image.resize(as_inputs(images), (n, rows, columns, channels), "cubic")
        top, left = (rows - size) // 2, (columns - size) // 2
        x = jnp.clip(x[:, top : top + size, left : left + size], 0, 1)
        return jnp.broadcast_to(x, (n, size, size, 3))

    def traced(self, images: Array) -> Array:
        """``(n, d)`` features in JAX."""
        return cast(Array, self.model.apply(self.variables, self.prepare(images)))

    def __call__(self, images: np.ndarray) -> np.ndarray:
        """``(n, d)`` features."""
        if images.shape[3] not in (1, 3):
            raise UserError(f"a backbone needs grey or RGB images, not rows of {images.shape[1:]}")
        return in_batches(self._forward, images, self._batch)[0]
