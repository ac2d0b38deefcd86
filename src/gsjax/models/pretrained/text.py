"""The text transformer of BERT (Devlin et al., 2019), its relatives, and SigLIP."""

from typing import Literal, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from gsjax.models.pretrained.transformer import Block, Design, Frozen

Pooling = Literal["mean", "first", "last"]

_UNSEEN = -1e9  # The score of a token of another text.
_FARTHEST = 128  # MPNet's buckets of distance end here.


class Packed(NamedTuple):
    """``(n, t)`` rows of tokens, each row with several texts end to end, so that little is padding.

    Attributes:
        tokens: Their ids.
        positions: Their places in their own texts.
        slots: The number of each one's text within its row; -1 for padding.
    """

    tokens: Array | np.ndarray
    positions: Array | np.ndarray
    slots: Array | np.ndarray


def _distance_buckets(length: int, buckets: int) -> Array:
    """``(t, t)`` buckets, as in T5: half for each direction, and wider ones for far tokens."""
    offsets, half = np.arange(-_FARTHEST, _FARTHEST + 1), buckets // 2
    distances, exact = np.abs(offsets), half // 2
    growth = np.log2(np.maximum(distances, exact) / exact) / np.log2(_FARTHEST / exact)
    far = np.minimum(exact + (growth * (half - exact)).astype(int), half - 1)
    by_offset = np.where(distances < exact, distances, far) + half * (offsets > 0)
    apart = jnp.arange(length)[None] - jnp.arange(length)[:, None]
    return jnp.asarray(by_offset)[apart.clip(-_FARTHEST, _FARTHEST) + _FARTHEST]


class TextTower(Frozen):
    """Encodes each of the texts in a row as if it were alone.

    Attributes:
        design: The blocks'.
        pooling: Which of a text's tokens make its vector.
    """

    design: Design
    pooling: Pooling

    @nn.compact
    def __call__(self, packed: Packed, count: int) -> Array:
        """``(n, count, d)`` features of the first ``count`` texts of each row."""
        tokens, positions, slots = map(jnp.asarray, packed)
        x = self.weights("words")[tokens] + self.weights("positions")[positions]
        if self.has("first_norm"):
            x = self.norm("first_norm", x, self.design.epsilon)
        bias = jnp.where(slots[:, None, :, None] == slots[:, None, None, :], 0, _UNSEEN)
        if self.has("distances"):
            table = self.weights("distances")
            bias += table[_distance_buckets(x.shape[1], len(table))].transpose(2, 0, 1)[None]
        for layer in range(self.design.layers):
            x = Block(self.design, name=f"block{layer}")(x, bias)
        if self.has("final_norm"):
            x = self.norm("final_norm", x, self.design.epsilon)

        members = slots[:, None, :] == jnp.arange(count)[None, :, None]
        if self.pooling == "first":
            members &= positions[:, None, :] == 0
        elif self.pooling == "last":
            members &= positions[:, None, :] == members.sum(2, keepdims=True) - 1
        pooled = (members / members.sum(2, x.dtype, keepdims=True).clip(min=1)) @ x
        return self.dense("head", pooled) if self.has("head") else pooled
