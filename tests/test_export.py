"""An exported model answers as gsjax does, in ONNX Runtime and through its own script."""

import csv
import dataclasses
import io
import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import encoders
import jax
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from helpers import auto, blobs, hide, letter, rows, snapshot
from PIL import Image

from gsjax import export, predict, settings
from gsjax.data.images import Decoder, decode_images
from gsjax.errors import UserError
from gsjax.exporting import primitives, script
from gsjax.features.backbone import Encode
from gsjax.features.pixels import Pixels
from gsjax.features.text import AppendText, EncodeText
from gsjax.learners.coverage import Groups
from gsjax.learners.linear import Linear
from gsjax.learners.network import Network
from gsjax.models import build_model
from gsjax.models.pretrained.hub import Source
from gsjax.models.pretrained.text_encoder import text_digest
from gsjax.training.classifier import Classifier, load_classifier


def answers(folder, **feeds):
    return onnxruntime.InferenceSession(folder / "model.onnx").run(["probabilities"], feeds)[0]


def own_answers(classifier, x):
    return classifier.probabilities(classifier.outputs(x).logits)


def by_script(folder, capsys, *files):
    capsys.readouterr()
    runpy.run_path(folder / "predict.py")["main"]([str(file) for file in files])
    return list(csv.DictReader(io.StringIO(capsys.readouterr().out)))


def assert_same_rows(made, expected):
    assert [row["label"] for row in made] == [row["label"] for row in expected]
    confidences = ([float(row["confidence"]) for row in some] for some in (made, expected))
    np.testing.assert_allclose(*confidences, atol=2e-3)


def with_head(steps, width, shape, kind):
    """A classifier of these steps and a random linear layer."""
    head = Linear(np.random.default_rng(0).normal(size=(width, 3)).astype("f"), np.zeros(3, "f"))
    return Classifier(steps, (head,), (1.0,), (0.5,), ("a", "b", "c"), shape, {"kind": kind})


def test_a_table_of_every_kind_of_column_runs_without_gsjax(train, tmp_path):
    rng, y = np.random.default_rng(0), np.arange(150) % 3
    table = {
        "id": [f"={number}" for number in range(150)],
        "price": [f"{1e3 * x:,.2f} €".translate({44: 46, 46: 44}) for x in np.exp(rng.normal(y))],
        "probabilities": [f"{x:.1f}%" * int(x > 15) for x in 20 + 9 * rng.normal(y)],
        "stamp": 1_700_000_000 + (40 * rng.normal(y)).astype(int),
        "joined": [f"{rng.integers(1, 29)}/{1 + 4 * k}/2024" for k in y],
        "waited": [f"{k + rng.integers(2)}:{rng.integers(10, 60)}" for k in y],
        "street": np.array(["Straße", "New  York", "", "M²"])[y + rng.integers(2, size=150)],
        "label": np.where(np.arange(150) < 45, np.array(["a", "b", "=c"])[y], ""),
    }
    pd.DataFrame(table).to_csv("table.csv", sep=";", index=False)
    train("custom.py", data__path="table.csv", blend__learners="mixture,class_means,linear,trees")
    export.main(["--workdir=run", "--output=model"])
    predict.main(["--workdir=run", "--input=table.csv", "--output=expected.csv"])

    alone = "import runpy, sys; sys.modules.update(gsjax=None, jax=None, pandas=None); "
    alone += "runpy.run_path('model/predict.py')['main'](['table.csv'])"
    printed = subprocess.check_output([sys.executable, "-c", alone], text=True)
    made, expected = list(csv.DictReader(io.StringIO(printed))), rows(tmp_path / "expected.csv")
    assert_same_rows(made, expected)
    assert [row["id"] for row in made] == [row["id"] for row in expected]
    assert json.loads(Path("model/classes.json").read_bytes()) == ["=c", "a", "b"]
    inputs = onnxruntime.InferenceSession("model/model.onnx").get_inputs()
    names = ["price", "probabilities_", "stamp", "joined", "waited", "street"]
    assert [one.name for one in inputs] == names

    pd.DataFrame(table).assign(stamp="1,700").to_csv("other.csv", index=False)
    with pytest.raises(ValueError, match="row 2, 'stamp'"):
        runpy.run_path("model/predict.py")["main"](["other.csv"])


def test_a_category_is_known_in_any_spelling_that_gsjax_knows(tmp_path):
    values = ["Straße", "New York", "007", "2.5", "yes", "", "café", "a.b", "(x)", "2024-01-31"]
    x = pd.DataFrame({"c": np.resize(values, 100)})
    model = auto(columns={"c": "category"}, overrides={"blend.learners": ("linear",)})
    export.export(model.fit(x, np.arange(100) % 10), tmp_path)
    spelled = [*values, "STRASSE", " new\u00a0 YORK. ", "7", "7.0", "+2,50", "TRUE", "1", "  "]
    spelled += ["CAFE\u0301", "axb", "（ｘ）", "2024-01-31 00:00:00", "70", "york"]
    expected = model.predict_proba(pd.DataFrame({"c": spelled}))
    np.testing.assert_allclose(answers(tmp_path, c=np.array(spelled, object)), expected, atol=1e-5)
    assert len(set(expected.argmax(1))) == 10


@pytest.mark.parametrize("learner", ["mixture", "class_means", "linear", "trees"])
def test_each_learner_takes_one_array_of_any_length(tmp_path, learner):
    x, y = blobs(spread=1.5)
    x = np.c_[np.exp(x[:, :2]), x[:, 2:], x[:, 3]]
    model = auto(overrides={"blend.learners": (learner,)}, class_weight={1: 3})
    export.export(model.fit(x, hide(y, 40)), tmp_path)
    for some in (x[:1], x):
        np.testing.assert_allclose(answers(tmp_path, x=some), model.predict_proba(some), atol=1e-4)


def test_a_bag_of_words_is_scaled_by_rows_and_projected(tmp_path, capsys):
    x = np.random.default_rng(0).poisson(0.03, (90, 600)).astype("f")
    overrides = {"blend.learners": ("linear",), "data.roots": True, "data.components": 20}
    model = auto(overrides=overrides).fit(x, hide(np.arange(90) % 3, 30))
    export.export(model, tmp_path)
    np.testing.assert_allclose(answers(tmp_path, x=x), model.predict_proba(x), atol=1e-4)
    np.save(tmp_path / "x.npy", x)
    labels = [int(row["label"]) for row in by_script(tmp_path, capsys, tmp_path / "x.npy")]
    assert labels == model.predict(x).tolist()


@pytest.mark.parametrize("name", ["fast_cnn", "small_resnet", "resnet", "paper_cnn", "lenet"])
def test_each_network_takes_bytes_and_keeps_its_calibration(tmp_path, name):
    dtype = "bfloat16" if name == "resnet" else "float32"
    model = settings.Model(name, width=16, dtype=dtype, mirrored=name == "small_resnet")
    module, rng = (
        build_model(dataclasses.replace(model, dtype="float32"), 3),
        np.random.default_rng(0),
    )
    x = (rng.random((9, 26, 25, 3)) ** np.arange(1, 10)[:, None, None, None] * 255).astype("u1")
    shapes = jax.eval_shape(module.init, jax.random.key(0), x / np.float32(255))
    params = jax.tree.map(
        lambda s: rng.normal(s.ndim == 1, np.prod(s.shape[:-1]) ** -0.5, s.shape).astype("f"),
        shapes["params"],
    )
    moments = jax.tree.map(
        lambda s: np.ones(s.shape, "f").cumsum(0) ** 2, shapes.get("batch_stats", {})
    )
    network = Network(module, {"params": params, "batch_stats": moments}, model)
    features, logits = network.outputs(x)
    classifier = dataclasses.replace(
        with_head((Pixels(0, 255),), 1, x.shape[1:], "array"),
        learners=(network,),
        temperature=float(logits.std()),
        groups=Groups(features[[0, 8]], np.array([0, -1])),
    )
    export.export(classifier, tmp_path)
    expected = own_answers(classifier, x)
    np.testing.assert_allclose(answers(tmp_path, images=x), expected, atol=1e-4)
    assert np.ptp(expected, axis=0).max() > 0.01


@pytest.mark.parametrize("family", ["dinov2", "siglip"])
def test_photos_go_with_their_encoder(tmp_path, capsys, family):
    folder, size = tmp_path / "encoder", {"dinov2": 28, "siglip": 32}[family]
    encoders.checkpoint(folder, gated=True) if family == "dinov2" else encoders.siglip_checkpoint(
        folder
    )
    source = Source.named(str(folder))
    step = Encode(source.name, source.digest, rounded=True, size=size)
    classifier = with_head((Pixels(0, 255), step), encoders.WIDTH, (20, 20, 3), "images")
    reader = {"kind": "images", "size": 20, "channels": 3, "levels": None, "crop": True}
    classifier = dataclasses.replace(classifier, reader=reader)
    export.export(classifier, tmp_path / "model")

    exif, paths = Image.Exif(), [tmp_path / name for name in ("a.jpg", "b.png")]
    exif[0x112] = 6
    Image.fromarray(letter(0, side=120)[:90]).save(paths[0], exif=exif)
    Image.fromarray(np.dstack([letter(1) // 2] * 4)).save(paths[1])
    pixels, _ = decode_images(paths, Decoder.of(reader))
    np.testing.assert_array_equal([script.read_image(path, reader) for path in paths], pixels)
    made = [float(row["confidence"]) for row in by_script(tmp_path / "model", capsys, *paths)]
    np.testing.assert_allclose(made, own_answers(classifier, pixels).max(1), atol=0.02)


@pytest.mark.parametrize("family", ["bert", "siglip"])
def test_texts_of_any_length_take_the_ids_of_the_tokenizer_beside_the_model(tmp_path, family):
    folder = tmp_path / "encoder"
    if family == "siglip":
        encoders.siglip_checkpoint(folder)
    else:
        prompts = {"prompts": {"q": "query "}, "default_prompt_name": "q"}
        encoders.bert_checkpoint(folder, **{"config_sentence_transformers.json": prompts})
    source, width = Source.named(str(folder)), encoders.WIDTH
    steps = EncodeText(source.name, text_digest(source)), AppendText(np.zeros(width), np.eye(width))
    classifier = with_head(steps, width, (), "text")
    export.export(classifier, tmp_path)
    tokenizer = script.load_tokenizer((tmp_path / "tokenizer.json").read_text())
    rng, files = (
        np.random.default_rng(0),
        json.loads((tmp_path / "inputs.json").read_text())["files"],
    )
    texts = [
        " ".join(rng.choice(encoders.WORDS[4:], n)) for n in (0, 1, 9, 10, 11, 35, 81, 150, 400)
    ]
    for some in (texts, texts[:1], texts[1:2]):
        found = answers(tmp_path, **script.tokenize(tokenizer, some, files))
        np.testing.assert_allclose(found, own_answers(classifier, some), atol=1e-4)


@pytest.mark.parametrize("beside", [False, True])
def test_a_table_with_text(train, tmp_path, capsys, beside):
    encoders.bert_checkpoint(tmp_path / "encoder", tame=True)
    texts, topics = encoders.sentences(90, strays=3)
    table = pd.DataFrame({"title": texts, "body": texts[::-1], "label": [*topics[:30], *[""] * 60]})
    table.loc[40, "title"] = table.loc[50, "title"] = table.loc[50, "body"] = ""
    table = table.assign(id=range(90), **{"size": np.arange(90) % 7 / 2} if beside else {})
    table.to_csv("table.csv", index=False)
    learners = "mixture,linear" + ",column_trees,text_mixture" * beside
    train(
        "custom.py",
        data__path="table.csv",
        model__backbone="encoder",
        model__rounded=False,
        blend__learners=learners,
    )
    export.main(["--workdir=run", "--output=model"])
    predict.main(["--workdir=run", "--input=table.csv", "--output=expected.csv"])
    assert_same_rows(
        by_script(tmp_path / "model", capsys, "table.csv"), rows(tmp_path / "expected.csv")
    )


def test_a_run_of_format_1(tmp_path, capsys):
    stored = Path(__file__).parent / "stored/format1"
    export.export(shutil.copytree(stored / "table_run", tmp_path / "run"), tmp_path)
    made = by_script(tmp_path, capsys, stored / "table.csv")
    assert_same_rows(made, rows(stored / "table_labels.csv"))


def test_a_model_that_disagrees_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setitem(primitives.RULES, "tanh", primitives.RULES["logistic"])
    classifier = load_classifier(Path(__file__).parent / "stored/format1/table_run")
    with pytest.raises(UserError, match="differ from gsjax's"):
        export.export(classifier, tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_it_replaces_its_own_files_and_none_of_the_users(tmp_path):
    classifier = with_head((), 4, (4,), "array")
    export.export(classifier, tmp_path)
    export.export(dataclasses.replace(classifier, temperature=3.0), tmp_path)
    (tmp_path / "predict.py").write_text("print('mine')")
    before = snapshot(tmp_path)
    with pytest.raises(UserError, match=r"predict\.py has changed"):
        export.export(classifier, tmp_path)
    assert snapshot(tmp_path) == before
