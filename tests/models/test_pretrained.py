import numpy as np
import pytest
from encoders import (
    GRID,
    HEADS,
    POSITIONS,
    WIDTH,
    WORDS,
    bert_checkpoint,
    checkpoint,
    sentences,
    siglip_checkpoint,
)
from PIL import Image
from scipy.special import erf, expit, softmax

from gsjax.errors import UserError
from gsjax.models.pretrained import hub, text_encoder
from gsjax.models.pretrained.hub import Source
from gsjax.models.pretrained.image_encoder import ImageEncoder
from gsjax.models.pretrained.packing import plan_calls
from gsjax.models.pretrained.text_encoder import TextEncoder, text_digest
from gsjax.models.pretrained.vision import _cubic_weights


class Layers:
    """Published layers by name, on ``(tokens, width)`` in float64."""

    def __init__(self, weights, epsilon=1e-6):
        self.w, self.epsilon = weights, epsilon

    def linear(self, name, x):
        return x @ self.w[f"{name}.weight"].T + self.w[f"{name}.bias"]

    def norm(self, name, x):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + self.epsilon)
        return x * self.w[f"{name}.weight"] + self.w[f"{name}.bias"]


def attention(parts):
    heads = zip(*(np.split(part, HEADS, 1) for part in parts), strict=True)
    return np.hstack([softmax(q @ k.T / np.sqrt(WIDTH / HEADS), 1) @ v for q, k, v in heads])


def gelu(x):
    return x * (1 + erf(x / np.sqrt(2))) / 2


def unit(x):
    return x / np.linalg.norm(x)


def reference(w, image):
    """DINOv2 on one image of its own size."""
    linear, norm = Layers(w).linear, Layers(w).norm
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
        y = attention(parts)
        x = x + linear(f"{at}attention.output.dense", y) * w[f"{at}layer_scale1.lambda1"]
        if f"{at}mlp.fc1.weight" in w:
            y = linear(f"{at}mlp.fc1", norm(f"{at}norm2", x))
            y = linear(f"{at}mlp.fc2", gelu(y))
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


def test_a_crop_is_that_of_the_models_own_preprocessing(tmp_path):
    tensors = checkpoint(tmp_path)
    small = np.random.default_rng(0).integers(50, 200, (6, 9, 3), dtype=np.uint8)
    image = Image.fromarray(small).resize((144, 96), Image.Resampling.BICUBIC)
    cropped = image.resize((72, 48), Image.Resampling.BICUBIC).crop((15, 3, 57, 45))
    ours = ImageEncoder(Source(str(tmp_path)), 42, 42 / 48, False)(np.asarray(image)[None])
    np.testing.assert_allclose(ours[0], reference(tensors, np.asarray(cropped) / 255), atol=0.02)


def bert(w, words):
    """The states of one text's tokens."""
    ids = [WORDS.index(word) for word in ["[CLS]", *words, "[SEP]"]]
    linear, norm = Layers(w).linear, Layers(w, 1e-12).norm
    x = w["embeddings.word_embeddings.weight"][ids].astype(float)
    x += w["embeddings.position_embeddings.weight"][: len(ids)]
    x = norm("embeddings.LayerNorm", x + w["embeddings.token_type_embeddings.weight"][0])
    for at in ("encoder.layer.0.", "encoder.layer.1."):
        y = attention(linear(f"{at}attention.self.{n}", x) for n in ("query", "key", "value"))
        x = norm(f"{at}attention.output.LayerNorm", x + linear(f"{at}attention.output.dense", y))
        y = linear(f"{at}output.dense", gelu(linear(f"{at}intermediate.dense", x)))
        x = norm(f"{at}output.LayerNorm", x + y)
    return x


def test_texts_that_share_a_row_are_encoded_as_if_alone(tmp_path):
    tensors = bert_checkpoint(tmp_path)
    texts = [text.split()[: i % 7] for i, text in enumerate(sentences(400)[0])]
    ours = TextEncoder(Source(str(tmp_path)), False)([" ".join(words) for words in texts])
    np.testing.assert_allclose(ours, [unit(bert(tensors, t).mean(0)) for t in texts], atol=1e-4)


POOLED = [{"type": "sentence_transformers.models.Pooling", "path": "1_Pooling"}]


def test_a_models_own_pooling_and_prefix_are_used(tmp_path):
    files = {
        "modules.json": POOLED,
        "1_Pooling/config.json": {"pooling_mode_cls_token": True, "pooling_mode_max_tokens": False},
        "config_sentence_transformers.json": {
            "prompts": {"q": "query "},
            "default_prompt_name": "q",
        },
    }
    tensors = bert_checkpoint(tmp_path, **files)
    ours = TextEncoder(Source(str(tmp_path)), False)(["my pear"])
    np.testing.assert_allclose(ours[0], unit(bert(tensors, ["query", "my", "pear"])[0]), atol=1e-4)


def test_a_long_text_is_the_mean_of_its_windows(tmp_path):
    tensors, room = bert_checkpoint(tmp_path), POSITIONS - 2
    halves = [["pear"] * room, ["drum"] * room]
    encoder = TextEncoder(Source(str(tmp_path)), False)
    expected = unit(sum(bert(tensors, half).mean(0) for half in halves))
    np.testing.assert_allclose(encoder([" ".join(halves[0] + halves[1])])[0], expected, atol=1e-4)
    (parts,) = encoder.windows(["pear " * 100_000 + "drum"])
    assert len(parts) == 8
    assert WORDS[parts[-1][-2]] == "drum"


def test_siglips_towers_match_the_reference(tmp_path):
    w = siglip_checkpoint(tmp_path)
    linear, norm = Layers(w).linear, Layers(w).norm

    def feed(at, x):
        x = linear(f"{at}mlp.fc1", x)
        return linear(f"{at}mlp.fc2", x * (1 + np.tanh(0.7978846 * (x + 0.044715 * x**3))) / 2)

    def tower(name, x, last):
        at, x = f"{name}.encoder.layers.0.", x + w[f"{name}.embeddings.position_embedding.weight"]
        y = attention(linear(f"{at}self_attn.{n}_proj", norm(f"{at}layer_norm1", x)) for n in "qkv")
        x = x + linear(f"{at}self_attn.out_proj", y)
        return norm(f"{name}.{last}", x + feed(at, norm(f"{at}layer_norm2", x)))

    ids = [WORDS.index(word) for word in ["[CLS]", "my", "band", *["[SEP]"] * (POSITIONS - 3)]]
    x = tower(
        "text_model", w["text_model.embeddings.token_embedding.weight"][ids], "final_layer_norm"
    )
    ours = TextEncoder(Source(str(tmp_path)), False)(["my band"])[0]
    np.testing.assert_allclose(ours, unit(linear("text_model.head", x)[-1]), atol=1e-4)

    image, stem = (
        np.random.default_rng(0).random((32, 32, 3)),
        "vision_model.embeddings.patch_embedding",
    )
    tiles = [tile for band in np.split(2 * image - 1, 2) for tile in np.split(band, 2, 1)]
    x = np.einsum("ochw,thwc->to", w[f"{stem}.weight"], tiles) + w[f"{stem}.bias"]
    x, at = tower("vision_model", x, "post_layernorm"), "vision_model.head."
    kernels, biases = (np.split(w[f"{at}attention.in_proj_{n}"], 3) for n in ("weight", "bias"))
    inputs = zip((w[f"{at}probe"][0], x, x), kernels, biases, strict=True)
    x = linear(f"{at}attention.out_proj", attention(y @ k.T + b for y, k, b in inputs))
    ours = ImageEncoder(Source(str(tmp_path)), 32, 0, False)(image[None])
    np.testing.assert_allclose(ours, x + feed(at, norm(f"{at}layernorm", x)), atol=1e-4)


def test_rounded_products_change_features_a_little(tmp_path, monkeypatch):
    monkeypatch.setattr("gsjax.models.pretrained.weights._WORTH_ROUNDING", 1)
    bert_checkpoint(tmp_path)
    a, b = (TextEncoder(Source(str(tmp_path)), rounded)(["my pear"]) for rounded in (False, True))
    assert 1e-5 < np.abs(a - b).max() < 0.02


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"config.json": {"model_type": "gpt2"}}, "is a gpt2 model"),
        ({"modules.json": [{"type": "sentence_transformers.models.Dense"}]}, "a Dense module"),
        ({"modules.json": POOLED, "1_Pooling/config.json": {"pooling_mode": "max"}}, "by max"),
    ],
)
def test_an_unsupported_model_is_refused_by_name(tmp_path, files, named):
    bert_checkpoint(tmp_path, **files)
    with pytest.raises(UserError, match=f"{tmp_path.name}.*{named}"):
        text_digest(Source(str(tmp_path)))


def test_a_default_is_fetched_at_its_revision_and_then_works_offline(
    tmp_path, data_dir, monkeypatch
):
    def download(name, file, revision):
        fetched[file] = revision
        return str(tmp_path / file)

    def cache(name, file, revision):
        return str(tmp_path / file) if file in fetched else None

    bert_checkpoint(tmp_path)
    fetched, listed = {}, ["config.json", "tokenizer.json", "model.safetensors"]
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", cache)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    monkeypatch.setattr("huggingface_hub.list_repo_files", lambda *_, **__: listed)
    digest = text_digest(Source(hub.ENGLISH))
    assert fetched == dict.fromkeys(listed, hub.REVISIONS[hub.ENGLISH])
    monkeypatch.setattr("huggingface_hub.hf_hub_download", None)
    monkeypatch.setattr("huggingface_hub.list_repo_files", None)
    assert text_digest(Source(hub.ENGLISH)) == digest


@pytest.mark.parametrize(("mean", "spread"), [(12, 5), (52, 14)])
def test_rows_hold_each_text_once_and_little_padding(mean, spread):
    lengths = np.random.default_rng(0).normal(mean, spread, 2000).clip(1).astype(int)
    rows = [(row, shape[1]) for some, shape in plan_calls(lengths) for row in some]
    assert sorted(place for row, _ in rows for place in row) == list(range(2000))
    assert all(lengths[row].sum() <= width for row, width in rows)
    assert lengths.sum() > 0.94 * sum(width for _, width in rows)


def test_a_copy_of_the_english_model_keeps_its_prefix_under_any_name(tmp_path, monkeypatch):
    bert_checkpoint(tmp_path / "mine")
    source = Source.named(str(tmp_path / "mine"))
    assert text_encoder.habits_of(source).prefix == ""
    monkeypatch.setattr(text_encoder, "ENGLISH_DIGEST", source.digest)
    assert text_encoder.habits_of(source).prefix == "query: "
