"""The transformer encoder (Vaswani et al., 2017) that all pretrained families share."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "gelu": functools.partial(nn.gelu, approximate=False),
    "gelu_new": nn.gelu,
    "gelu_pytorch_tanh": nn.gelu,
    "relu": nn.relu,
}


@dataclasses.dataclass(frozen=True)
class Design:
    """What a transformer's weights leave open.

    Attributes:
        layers: The number of blocks.
        heads: The attention heads in each.
        epsilon: That of the layer normalisations.
        activation: A key of ``ACTIVATIONS``.
        norm_first: Whether a block normalises the inputs of its two parts, or else their sums.
    """

    layers: int
    heads: int
    epsilon: float
    activation: str
    norm_first: bool


class Frozen(nn.Module):
    """A module whose weights are always loaded, so that they alone give its sizes."""

    def weights(self, name: str) -> Any:
        """One of this module's arrays, or a layer's."""
        return self.get_variable("params", name)

    def has(self, name: str) -> bool:
        """Whether this family has the array or layer ``name``."""
        return self.has_variable("params", name)

    def dense(self, name: str, x: Array) -> Array:
        """An affine layer. It multiplies in its kernel's type, and sums in float32."""
        layer = self.weights(name)
        rows = x.reshape(-1, x.shape[-1]).astype(layer["kernel"].dtype)
        y = jnp.dot(rows, layer["kernel"], preferred_element_type=jnp.float32)
        return (y + layer["bias"][None]).reshape(*x.shape[:-1], -1)

    def norm(self, name: str, x: Array, epsilon: float) -> Array:
        """A layer normalisation."""
        return nn.LayerNorm(epsilon, name=name)(x)


class Block(Frozen):
    """Attention and a feed-forward network, each around a residual connection."""

    design: Design

    @nn.compact
    def __call__(self, x: Array, bias: Array | None = None, wanted: int | None = None) -> Array:
        """Maps ``(n, t, d)`` tokens, or only the first ``wanted``; ``bias`` is added to scores."""
        epsilon = self.design.epsilon
        if self.design.norm_first:
            y = self.norm("attention_norm", x, epsilon)
            x = x[:, :wanted] + self.attend(y[:, :wanted], y, bias)
            return x + self.feed_forward(self.norm("feed_norm", x, epsilon))
        x = x[:, :wanted] + self.attend(x[:, :wanted], x, bias)
        x = self.norm("attention_norm", x, epsilon)
        return self.norm("feed_norm", x + self.feed_forward(x), epsilon)

    @nn.nowrap
    def attend(self, asking: Array, tokens: Array, bias: Array | None) -> Array:
        """Multi-head attention of some tokens to others."""

        def heads(name: str, x: Array) -> Array:
            return self.dense(name, x).reshape(*x.shape[:2], self.design.heads, -1).swapaxes(1, 2)

        q, k, v = heads("query", asking), heads("key", tokens), heads("value", tokens)
        scores = jnp.einsum("nhqd,nhkd->nhqk", q * q.shape[-1] ** -0.5, k)
        if bias is not None:
            scores += bias
        # Dividing after the product touches far fewer numbers than a softmax would.
        weights = jnp.exp(scores - jax.lax.stop_gradient(scores.max(3, keepdims=True)))
        mixed = jnp.einsum("nhqk,nhkd->nhqd", weights, v) / weights.sum(3, keepdims=True)
        return self.dense("output", mixed.swapaxes(1, 2).reshape(asking.shape))

    @nn.nowrap
    def feed_forward(self, x: Array) -> Array:
        """Two dense layers."""
        hidden = self.dense("up", x)
        if hidden.shape[-1] > len(self.weights("down")["kernel"]):  # SwiGLU: half are gates.
            gate, value = jnp.split(hidden, 2, -1)
            return self.dense("down", nn.silu(gate) * value)
        return self.dense("down", ACTIVATIONS[self.design.activation](hidden))


class AttentionPool(Block):
    """SigLIP's last block, in which one learned token asks all others."""

    @nn.compact
    def __call__(self, x: Array, bias: Array | None = None, wanted: int | None = None) -> Array:
        """Maps ``(n, t, d)`` tokens to ``(n, 1, d)``."""
        probe = jnp.broadcast_to(self.weights("probe"), (x.shape[0], 1, x.shape[2]))
        x = self.attend(probe, x, None)
        return x + self.feed_forward(self.norm("feed_norm", x, self.design.epsilon))
