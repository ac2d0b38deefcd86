import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from gsjax import settings
from gsjax.models import BatchNorm, build_model
from gsjax.models.convolution import Conv3x3, winograd
from gsjax.models.layers import max_pool, patches

X = jnp.array(np.random.default_rng(0).normal(size=(6, 7, 6, 4)))


def assert_same_with_gradients(ours, theirs):
    np.testing.assert_allclose(ours(X), theirs(X), atol=1e-4)
    gradients = [jax.grad(lambda x, f=f: jnp.sin(f(x)).sum())(X) for f in (ours, theirs)]
    np.testing.assert_allclose(*gradients, atol=1e-3)


def test_pooling_is_flaxs():
    assert_same_with_gradients(max_pool, lambda x: nn.max_pool(x, (2, 2), (2, 2)))


def test_dense_on_patches_is_a_convolution():
    kernel = jnp.array(np.random.default_rng(1).normal(size=(3, 3, 4, 2)))
    conv = nn.Conv(2, (3, 3), padding="VALID", use_bias=False).bind({"params": {"kernel": kernel}})
    assert_same_with_gradients(lambda x: patches(x, 3) @ kernel.reshape(-1, 2), conv)


@pytest.mark.parametrize("sides", [(1, 1), (4, 4), (7, 6), (3, 13)])
def test_winograd_and_its_gradients_are_those_of_a_convolution(sides, strict):
    rng = np.random.default_rng(2)
    x, kernel = (jnp.array(rng.normal(size=shape)) for shape in ((2, *sides, 3), (3, 3, 3, 5)))

    def direct(x, kernel):
        return nn.Conv(5, (3, 3), use_bias=False).apply({"params": {"kernel": kernel}}, x)

    def with_gradients(function):
        y, backward = jax.vjp(function, x, kernel)
        return y, *backward(jnp.cos(jnp.arange(y.size)).reshape(y.shape))

    compiled = jax.jit(with_gradients, static_argnums=0)
    for ours, theirs in zip(compiled(winograd), compiled(direct), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=3e-5 * np.abs(theirs).max())


def test_a_convolution_of_few_channels_is_flaxs():
    variables = {
        "params": {"kernel": jnp.array(np.random.default_rng(1).normal(size=(3, 3, 4, 5)))}
    }
    ours, theirs = Conv3x3(5).bind(variables), nn.Conv(5, (3, 3), use_bias=False).bind(variables)
    assert_same_with_gradients(ours, theirs)


@pytest.mark.parametrize("channels", [1, 8, 32])
@pytest.mark.parametrize(("backend", "direct"), [("cpu", False), ("gpu", True)])
def test_a_gpu_keeps_its_own_convolution(backend, direct, channels, monkeypatch):
    x, layer = jnp.ones((1, 8, 8, channels)), Conv3x3(32)
    variables = jax.eval_shape(layer.init, jax.random.key(0), x)
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    assert ("conv_general_dilated" in str(jax.make_jaxpr(layer.apply)(variables, x))) == direct


def test_pooled_batch_norm_is_flaxs_on_the_unmasked_rows():
    params = {"params": {"scale": jnp.array([1.0, -2, 0.5, -0.1]), "bias": jnp.arange(4.0)}}

    def ours(x):
        return BatchNorm(None).apply(params, x, True, jnp.arange(6) < 4, True, mutable=True)[0][:4]

    def theirs(x):
        return nn.max_pool(
            nn.BatchNorm(False).apply(params, x[:4], mutable=True)[0], (2, 2), (2, 2)
        )

    assert_same_with_gradients(ours, theirs)


def test_one_training_batch_gives_usable_statistics():
    layer = BatchNorm(None)
    variables = layer.init(jax.random.key(0), X, False, None)
    trained, stats = layer.apply(variables, X + 5, True, None, mutable=["batch_stats"])
    np.testing.assert_allclose(
        layer.apply(variables | stats, X + 5, False, None), trained, atol=1e-3
    )


@pytest.mark.parametrize(
    "name", ["fast_cnn", "paper_cnn", "lenet", "small_resnet", "resnet", "mlp"]
)
@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 9, 2), (28, 28, 1), (33, 47, 3)])
def test_networks_take_any_image(name, shape):
    model = build_model(settings.Model(name, features=12), 5)
    (features, logits), _ = jax.eval_shape(
        model.init_with_output, jax.random.key(0), jnp.ones((2, *shape))
    )
    assert (features.shape, logits.shape) == ((2, 12), (2, 5))
