"""The vision transformer of DINOv2 (Oquab et al., 2023) and SigLIP (Zhai et al., 2023)."""

import math

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from gsjax.models.pretrained.transformer import AttentionPool, Block, Design, Frozen


def _cubic_weights(new: int, old: int) -> np.ndarray:
    """``(new, old)`` weights of the bicubic resizing that the position embeddings were made for.

    Its kernel has a = -0.75 and no antialiasing, which ``jax.image.resize`` does not offer.
    """
    centres = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    taps = np.floor(centres) + np.arange(-1, 3)
    t = np.abs(taps - centres)
    kernel = np.where(t <= 1, (1.25 * t - 2.25) * t * t + 1, -0.75 * (((t - 5) * t + 8) * t - 4))
    return np.einsum("nt,nto->no", kernel, np.eye(old)[taps.clip(0, old - 1).astype(int)])


def _resized(positions: Array, h: int, w: int) -> Array:
    """The ``(g², d)`` embeddings of a square grid, as ``(h·w, d)``."""
    side = math.isqrt(len(positions))
    if side == h == w:
        return positions
    rows, columns = (_cubic_weights(new, side).astype(np.float32) for new in (h, w))
    grid = positions.reshape(side, side, -1)
    return jnp.einsum("ia,jb,abc->ijc", rows, columns, grid).reshape(h * w, -1)


class VisionTower(Frozen):
    """Pools by a class token if its weights have one, and else by attention.

    Attributes:
        design: The blocks'.
        patch: The side of a patch, in pixels.
        mean: What is subtracted from each channel.
        deviation: What each is then divided by.
    """

    design: Design
    patch: int
    mean: tuple[float, ...]
    deviation: tuple[float, ...]

    @nn.compact
    def __call__(self, images: Array) -> Array:
        """Maps ``(n, h, w, 3)`` images from 0 to 1 to ``(n, d)`` features."""
        n, p, epsilon = images.shape[0], self.patch, self.design.epsilon
        h, w = images.shape[1] // p, images.shape[2] // p
        mean, deviation = np.array([self.mean, self.deviation], np.float32).reshape(2, 1, 1, 1, 3)
        x = ((images - mean) / deviation)[:, : h * p, : w * p].reshape(n, h, p, w, p, 3)
        x = self.dense("patches", x.transpose(0, 1, 3, 5, 2, 4).reshape(n, h * w, -1))
        positions = self.weights("positions").reshape(-1, x.shape[2])

        has_token = self.has("class_token")
        x += _resized(positions[int(has_token) :], h, w)[None]
        if has_token:
            token = self.weights("class_token") + positions[None, :1]
            x = jnp.concatenate([jnp.broadcast_to(token, (n, 1, x.shape[2])), x], 1)
        for layer in range(self.design.layers - 1):
            x = Block(self.design, name=f"block{layer}")(x)

        last = Block(self.design, name=f"block{self.design.layers - 1}")
        self.sow("intermediates", "map", x[:, -h * w :].reshape(n, h, w, -1))
        x = self.perturb("map", x)
        if has_token:
            return self.norm("final_norm", last(x, wanted=1), epsilon)[:, 0]
        x = self.norm("final_norm", last(x), epsilon)
        return AttentionPool(self.design, name="pool")(x)[:, 0]
