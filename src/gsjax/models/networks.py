"""The networks that train from scratch.

A convolutional one marks a late feature map with ``perturb``, which is what Grad-CAM reads.
"""

from functools import partial
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from gsjax import settings
from gsjax.models.convolution import Conv3x3
from gsjax.models.layers import BatchNorm, max_pool, pad_to_even, patches, space_to_depth

_Conv = partial(nn.Conv, use_bias=False, kernel_init=nn.initializers.he_uniform())
_Dense = partial(nn.Dense, kernel_init=nn.initializers.lecun_uniform())


def _flat(x: Array) -> Array:
    return x.reshape(x.shape[0], -1)


def _mark(module: nn.Module, x: Array) -> Array:
    module.sow("intermediates", "map", x)
    return module.perturb("map", x)


class FastCNN(nn.Module):
    """Four convolutions, laid out for error per second on small images.

    The first one works on 2×2 blocks of pixels, and pooling comes before normalisation, so that
    little time goes into passes over large feature maps.
    """

    num_classes: int
    width: int = 32
    features: int = 64
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(
        self, x: Array, train: bool = False, mask: Array | None = None
    ) -> tuple[Array, Array]:
        """Maps ``(n, h, w, c)`` images to features and logits."""
        conv = partial(Conv3x3, dtype=self.dtype)
        side = min(x.shape[1:3])

        def finish(x: Array) -> Array:
            return nn.relu(BatchNorm()(x, train, mask))

        x = conv(self.width)(space_to_depth(x) if side >= 24 else x)
        x = finish(max_pool(x) if side >= 12 else x)
        x = _mark(self, finish(conv(2 * self.width)(x)))
        x = conv(2 * self.width)(x)
        x = finish(max_pool(pad_to_even(x, -jnp.inf)))
        x = finish(_Dense(3 * self.width, use_bias=False, dtype=self.dtype)(patches(x, 3)))
        features = finish(_Dense(self.features, use_bias=False)(_flat(x).astype(jnp.float32)))
        return features, _Dense(self.num_classes)(features)


class PaperCNN(nn.Module):
    """GSCNN's network: convolutions of 64, 128 and 128 filters, and one dense layer."""

    num_classes: int
    features: int = 128
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(
        self, x: Array, train: bool = False, mask: Array | None = None
    ) -> tuple[Array, Array]:
        """Maps ``(n, h, w, c)`` images to features and logits."""
        init = nn.initializers.normal(0.001)
        for layer, filters in enumerate((64, 128, 128)):
            x = Conv3x3(filters, self.dtype, init)(x)
            x = nn.relu(BatchNorm()(x, train, mask, pool=True))
            x = _mark(self, x) if layer == 1 else x
        x = nn.Dense(self.features, use_bias=False, kernel_init=init)(_flat(x).astype(jnp.float32))
        features = nn.relu(BatchNorm()(x, train, mask))
        return features, nn.Dense(self.num_classes, kernel_init=init)(features)


class LeNet(nn.Module):
    """A small tanh network of the kind used in 2008, for CNN, TCNN and ManTCNN as published."""

    num_classes: int
    features: int = 200

    @nn.compact
    def __call__(
        self, x: Array, train: bool = False, mask: Array | None = None
    ) -> tuple[Array, Array]:
        """Maps ``(n, h, w, c)`` images to features and logits."""
        x = jnp.tanh(max_pool(nn.Conv(16, (5, 5))(x)))
        x = _mark(self, jnp.tanh(max_pool(nn.Conv(32, (5, 5))(x))))
        features = jnp.tanh(_Dense(self.features)(_flat(x)))
        return features, _Dense(self.num_classes)(features)


class SmallResNet(nn.Module):
    """Seven convolutions, laid out for error per second on small photographs.

    Nearly all of the work is on maps of 8×8 and 4×4, where ``Conv3x3`` saves most.
    """

    num_classes: int
    width: int = 32
    features: int = 64
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(
        self, x: Array, train: bool = False, mask: Array | None = None
    ) -> tuple[Array, Array]:
        """Maps ``(n, h, w, c)`` images to features and logits."""
        conv = partial(Conv3x3, dtype=self.dtype)

        def finish(x: Array) -> Array:
            return nn.relu(BatchNorm()(x, train, mask))

        x = finish(conv(self.width)(space_to_depth(x) if min(x.shape[1:3]) >= 24 else x))
        for filters in (3 * self.width, 6 * self.width):
            x = finish(max_pool(conv(filters)(x)))
            x += finish(conv(filters)(finish(conv(filters)(x))))
        x = _mark(self, x).mean((1, 2), jnp.float32)
        features = finish(_Dense(self.features, use_bias=False)(x))
        return features, _Dense(self.num_classes)(features)


class ResNet(nn.Module):
    """A wide residual network with pre-activation; ``width=32, depth=4`` is WRN-28-2."""

    num_classes: int
    width: int = 32
    depth: int = 1
    features: int = 64
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(
        self, x: Array, train: bool = False, mask: Array | None = None
    ) -> tuple[Array, Array]:
        """Maps ``(n, h, w, c)`` images to features and logits."""
        conv = partial(_Conv, dtype=self.dtype)

        def activate(x: Array) -> Array:
            return nn.leaky_relu(BatchNorm()(x, train, mask), 0.1)

        x = conv(16, (3, 3))(x - 0.5)
        for stage in range(3):
            filters = self.width << stage
            for block in range(self.depth):
                stride = 2 if stage and not block else 1
                y = activate(x)
                shortcut = x if block else conv(filters, (1, 1), stride)(y)
                x = shortcut + conv(filters, (3, 3))(activate(conv(filters, (3, 3), stride)(y)))
        x = _mark(self, activate(x)).mean((1, 2), jnp.float32)
        features = activate(_Dense(self.features, use_bias=False)(x))
        return features, _Dense(self.num_classes)(features)


class MLP(nn.Module):
    """Dense layers on flattened inputs. With ``depth=0`` it is linear."""

    num_classes: int
    features: int = 64
    depth: int = 1
    activation: str = "relu"

    @nn.compact
    def __call__(
        self, x: Array, train: bool = False, mask: Array | None = None
    ) -> tuple[Array, Array]:
        """Maps ``(n, ...)`` inputs to features and logits."""
        x = _flat(x)
        for _ in range(self.depth):
            if self.activation == "tanh":
                x = jnp.tanh(_Dense(self.features)(x))
            else:
                x = nn.relu(BatchNorm()(_Dense(self.features, use_bias=False)(x), train, mask))
        return x, _Dense(self.num_classes)(x)


def build_model(model: settings.Model, num_classes: int) -> nn.Module:
    """The network that a config's ``model`` section names."""
    dtype = jnp.dtype(model.dtype)
    return {
        "fast_cnn": FastCNN(num_classes, model.width, model.features, dtype),
        "paper_cnn": PaperCNN(num_classes, model.features, dtype),
        "lenet": LeNet(num_classes, model.features),
        "small_resnet": SmallResNet(num_classes, model.width, model.features, dtype),
        "resnet": ResNet(num_classes, model.width, model.depth, model.features, dtype),
        "mlp": MLP(num_classes, model.features, model.depth, model.activation),
        "linear": MLP(num_classes, depth=0),
    }[model.name]
