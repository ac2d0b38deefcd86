import numpy as np
import pytest
from encoders import GRID, HEADS, WIDTH, checkpoint
from scipy.special import erf, expit, softmax

from gsjax.models.pretrained.hub import Source
from gsjax.models.pretrained.image_encoder import ImageEncoder
from gsjax.models.pretrained.vision import _cubic_weights


def reference(w, image):
    """The paper's encoder on one image of its own size, token by token in float64."""

    def linear(name, x):
        return x @ w[f"{name}.weight"].T + w[f"{name}.bias"]

    def norm(name, x):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-6)
        return x * w[f"{name}.weight"] + w[f"{name}.bias"]

    image, stem = (
        (image - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225],
        "embeddings.patch_embeddings.projection",
    )
    tiles = [tile for band in np.split(image, GRID) for tile in np.split(band, GRID, 1)]
    tokens = [
        np.einsum("ochw,hwc", w[f"{stem}.weight"], tile) + w[f"{stem}.bias"] for tile in tiles
    ]
    x = np.vstack([w["embeddings.cls_token"][0], *tokens]) + w["embeddings.position_embeddings"][0]
    for at in ("encoder.layer.0.", "encoder.layer.1."):
        parts = (
            linear(f"{at}attention.attention.{n}", norm(f"{at}norm1", x))
            for n in ("query", "key", "value")
        )
        heads = zip(*(np.split(part, HEADS, 1) for part in parts), strict=True)
        y = np.hstack([softmax(q @ k.T / np.sqrt(WIDTH / HEADS), 1) @ v for q, k, v in heads])
        x = x + linear(f"{at}attention.output.dense", y) * w[f"{at}layer_scale1.lambda1"]
        if f"{at}mlp.fc1.weight" in w:
            y = linear(f"{at}mlp.fc1", norm(f"{at}norm2", x))
            y = linear(f"{at}mlp.fc2", y * (1 + erf(y / np.sqrt(2))) / 2)
        else:
            a, b = np.split(linear(f"{at}mlp.weights_in", norm(f"{at}norm2", x)), 2, 1)
            y = linear(f"{at}mlp.weights_out", a * expit(a) * b)
        x = x + y * w[f"{at}layer_scale2.lambda1"]
    return norm("layernorm", x)[0]


@pytest.mark.parametrize("gated", [False, True])
def test_features_match_the_reference(tmp_path, gated):
    tensors, image = checkpoint(tmp_path, gated), np.random.default_rng(1).random((42, 42, 3))
    encoder = ImageEncoder(Source(str(tmp_path)), 42, 0, rounded=False)
    np.testing.assert_allclose(encoder(image[None])[0], reference(tensors, image), atol=1e-4)


def test_positions_are_resized_as_pytorch_does():
    # torch.nn.functional.interpolate([1, 0, 0, 3], mode="bicubic") to six places, and to three.
    np.testing.assert_allclose(
        _cubic_weights(6, 4) @ [1, 0, 0, 3],
        [1.086806, 0.5, -0.138889, -0.277778, 1.5, 3.260417],
        atol=1e-5,
    )
    np.testing.assert_allclose(
        _cubic_weights(3, 4) @ [1, 0, 0, 3], [0.856482, -0.375, 2.569445], atol=1e-5
    )
