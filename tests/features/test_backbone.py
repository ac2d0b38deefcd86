import numpy as np
import pytest
from encoders import checkpoint
from helpers import results, rows, weights
from PIL import Image

from gsjax import predict, report
from gsjax.features.backbone import Backbone, load_backbone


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


def test_mirroring_reaches_a_head_on_a_backbone(train, photos, tmp_path):
    checkpoint(tmp_path / "b")
    fields = {"data__path": photos, "model__backbone": "b", "data__image_size": 28}
    fields |= {"train__steps": 100, "holdout__folds": 0}
    plain = weights(train("custom.py:mantcnn", "plain", **fields))
    mirrored = weights(train("custom.py:mantcnn", "mirrored", augment__flip=True, **fields))
    assert max(np.abs(plain[name] - mirrored[name]).max() for name in plain) > 1e-3
