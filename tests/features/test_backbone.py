import numpy as np
import pytest
from encoders import checkpoint, siglip_checkpoint
from helpers import preparation_of, prepared_file, results, rows, weights
from PIL import Image

from gsjax import predict, report
from gsjax.data import images
from gsjax.features.cache import cached
from gsjax.models.pretrained.image_encoder import ImageEncoder


def test_features_are_computed_once_even_if_a_run_is_cut_off(data_dir):
    keys, asked = np.array([b"d", b"a", b"d", b"c", b"b", b"e"]), []

    def encode(places):
        asked.extend(keys[places].tolist())
        if asked == [b"d", b"a", b"c", b"b"]:
            raise KeyboardInterrupt
        return keys[places].view(np.uint8)[:, None] * np.ones(2)

    with pytest.raises(KeyboardInterrupt):
        cached("e", keys, encode, 2)
    (data_dir / "features/e/damaged.npz").write_bytes(b"PK")
    assert cached("e", keys, encode, 2)[:, 0].tolist() == list(b"dadcbe")
    assert asked[4:] == [b"c", b"b", b"e"]
    assert cached("e", keys[::-1], None, 2)[:, 0].tolist() == list(b"ebcdad")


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
    assert "not those this model trained on" in refusal(predict.main, flags)


def test_without_a_network_the_other_ways_are_named(train, refusal, photos, monkeypatch):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr("huggingface_hub.list_repo_files", offline)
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


def test_photos_pass_the_limit_on_pixels_and_are_decoded_only_once(photos, tmp_path, monkeypatch):
    def features():
        dataset, settings = prepared_file(photos, model__backbone=str(tmp_path / "b"), **size)
        return preparation_of(dataset, settings).encoded.items.values

    checkpoint(tmp_path / "b")
    size = {"data__image_size": 28}
    monkeypatch.setattr(images, "MAX_BYTES", 8 * 28 * 28 * 3)
    monkeypatch.setattr("gsjax.features.backbone._IMAGES_PER_PIECE", 8)
    monkeypatch.setattr("gsjax.features.backbone.at_once", lambda count: count)
    first = features()
    with monkeypatch.context() as patch:
        patch.setattr(Image, "open", None)
        patch.setattr(ImageEncoder, "__call__", None)
        np.testing.assert_array_equal(features(), first)

    (photos / "blue/blue1.jpg").write_bytes((photos / "red/red0.jpg").read_bytes())
    np.testing.assert_array_equal(features(), first[[3, *range(1, 30)]])


def test_siglip_reads_photos_and_their_class_names(train, photos, tmp_path):
    siglip_checkpoint(tmp_path / "s")
    dataset, settings = prepared_file(photos, model__backbone=str(tmp_path / "s"))
    step = preparation_of(dataset, settings).encoded.steps[-1]
    assert step.size == 32
    assert step.of_phrases(["red", "blue"]).shape == (2, 16)
    run = train("custom.py", data__path=photos, model__backbone="s", blend__learners="linear,names")
    assert [row["label"] in row["id"] for row in rows(run / "predictions.csv")] == [True] * 24
