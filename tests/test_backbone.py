"""DINOv2, on a tiny random checkpoint in the published layout."""

import json

import numpy as np
import pytest
from helpers import results, rows
from PIL import Image
from safetensors.numpy import save_file
from scipy.special import erf, expit, softmax

from gsjax import predict, report
from gsjax.models.dinov2 import _cubic_weights, load_dinov2
from gsjax.training.backbone import Backbone, load_backbone

WIDTH, HIDDEN, PATCH, GRID, HEADS = 16, 24, 14, 3, 2


def checkpoint(folder, gated=False, seed=0):
    rng = np.random.default_rng(seed)
    shapes = {
        "embeddings.patch_embeddings.projection": (WIDTH, 3, PATCH, PATCH),
        "layernorm": (WIDTH,),
    }
    tensors = {
        "embeddings.cls_token": (1, 1, WIDTH),
        "embeddings.position_embeddings": (1, GRID**2 + 1, WIDTH),
    }
    mlp = ("weights_in", "weights_out") if gated else ("fc1", "fc2")
    for at in ("encoder.layer.0.", "encoder.layer.1."):
        for name in ("attention.query", "attention.key", "attention.value", "output.dense"):
            shapes[f"{at}attention.{name}"] = (WIDTH, WIDTH)
        shapes |= {
            f"{at}mlp.{mlp[0]}": (HIDDEN * (1 + gated), WIDTH),
            f"{at}mlp.{mlp[1]}": (WIDTH, HIDDEN),
        }
        shapes |= {f"{at}norm{i}": (WIDTH,) for i in (1, 2)}
        tensors |= {f"{at}layer_scale{i}.lambda1": (WIDTH,) for i in (1, 2)}
    for name, shape in shapes.items():
        tensors |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    tensors = {
        k: (rng.normal(size=s) / np.sqrt(np.prod(s[1:]))).astype("f") for k, s in tensors.items()
    }
    folder.mkdir(exist_ok=True)
    save_file(tensors, folder / "model.safetensors")
    sizes = {
        "hidden_size": WIDTH,
        "patch_size": PATCH,
        "image_size": PATCH * GRID,
        "num_hidden_layers": 2,
    }
    about = {"model_type": "dinov2", "num_attention_heads": HEADS, "layer_norm_eps": 1e-6}
    (folder / "config.json").write_text(json.dumps(sizes | about))
    return tensors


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
    model, variables = load_dinov2(tmp_path)
    np.testing.assert_allclose(
        model.apply(variables, image[None])[0], reference(tensors, image), atol=1e-4
    )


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


def test_features_are_computed_once_whatever_the_order(tmp_path, data_dir, monkeypatch):
    checkpoint(tmp_path / "b")
    backbone = Backbone(str(tmp_path / "b"), 28)
    images = np.random.default_rng(0).integers(256, size=(5, 9, 9, 1), dtype=np.uint8)
    expected = backbone(images)
    backbone.cached(images[:3])
    np.testing.assert_allclose(backbone.cached(images), expected, atol=1e-5)
    monkeypatch.setattr(Backbone, "__call__", None)
    np.testing.assert_allclose(backbone.cached(images[::-1]), expected[::-1], atol=1e-5)


@pytest.fixture
def photos(tmp_path):
    rng = np.random.default_rng(0)
    for i in range(30):
        name = ("red", "blue")[i % 2]
        path = tmp_path / "photos" / (name if i < 6 else "unlabeled") / f"{name}{i}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        tint = [0.3, 0.3, 1] if i % 2 else [1, 0.3, 0.3]
        Image.fromarray((rng.integers(128, 256, (40, 50, 3)) * tint).astype(np.uint8)).save(path)
    return tmp_path / "photos"


def test_photos_train_predict_and_report_on_a_backbone(train, refusal, photos, tmp_path):
    checkpoint(tmp_path / "b")
    run = train(
        "custom.py", data__path=photos, model__backbone="b", data__image_size=28, train__steps=100
    )
    assert results(run)["pretrained"] == str(tmp_path / "b")
    flags = ["--workdir=run", "--input=photos/unlabeled", "--output=out.csv"]
    predict.main(flags)
    assert [row["label"] in row["id"] for row in rows(tmp_path / "out.csv")] == [True] * 24
    report.main(["--workdir=run"])
    assert "Where the model looks" in (run / "report.html").read_text("utf-8")

    checkpoint(tmp_path / "b", seed=1)
    load_backbone.cache_clear()
    assert "not those this model trained on" in refusal(predict.main, flags)


def test_without_a_network_the_other_ways_are_named(train, refusal, photos, monkeypatch):
    def offline(*_):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    message = refusal(train, "custom.py", data__path=photos)
    assert "a local folder" in message
    assert "--config.model.backbone=none" in message
    run = train(
        "custom.py",
        data__path=photos,
        model__backbone="none",
        train__steps=2,
        model__width=4,
        holdout__folds=0,
    )
    assert results(run)["pretrained"] is None
