"""Image files and arrays that are easy to misread."""

import struct

import numpy as np
import pytest
from helpers import QUICK, hide, letter, opened, quick, rows, save_image
from PIL import Image

from gsjax import UserError, predict


@pytest.fixture
def root(tmp_path):
    for kind in (0, 1):
        save_image(tmp_path / f"p/{kind}/plain.png", letter(kind, side=32))
    return tmp_path / "p"


def test_deep_images_share_one_scale_which_the_model_keeps(train, tmp_path):
    """The classes differ only in brightness, and some images have one bright pixel."""
    for i in range(24):
        pixels = (letter(0, i).astype(np.uint16) > 0) * np.uint16(1000 + 2000 * (i % 2) + i)
        pixels[15, 15] = 60_000 * (i % 3 == 0)
        save_image(tmp_path / "p" / (str(i % 2) if i < 12 else "") / f"{i}.png", pixels)
    data = opened(tmp_path / "p")
    greys = data.x[:, 4, 5, 0]
    assert np.ptp(greys[data.y == 1]) < 3
    assert greys[data.y == 1].min() > 2.5 * greys[data.y == 0].max() > 100

    train("custom.py", data__path="p", holdout__folds=0, **QUICK)
    predict.main(["--workdir=run", "--input=p/14.png", "--output=out.csv"])
    assert rows(tmp_path / "out.csv")[0] in rows(tmp_path / "run/predictions.csv")


def test_floats_a_little_above_one_stay_bright(root):
    Image.fromarray(letter(0, side=32) / np.float32(252)).save(root / "float.tif")
    assert opened(root).x[-1].max() > 250


def test_a_turned_jpeg_with_an_odd_tag_is_read(root):
    def entry(tag, kind, count, value):
        return struct.pack("<HHI4s", tag, kind, count, value)

    tags = entry(0x0112, 3, 1, b"\6") + entry(0x011A, 2, 3, b"72")  # A resolution as text.
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4)
    Image.fromarray(letter(0, side=32)).rotate(90).save(root / "z.jpg", exif=exif, quality=95)
    x = opened(root).x.astype(int)
    assert np.abs(x[2] - x[0]).mean() < 4


def test_a_jpeg_past_pillows_limit_is_read(root, monkeypatch):
    Image.fromarray(letter(0, side=32)).resize((1024, 1024)).save(root / "z.jpg")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100_000)
    assert len(opened(root).x) == 3


def test_channels_first_is_named():
    x = np.stack([letter(i % 2, i) for i in range(20)])[:, None]
    with pytest.raises(UserError, match=r"channels-first.*transpose\(0, 2, 3, 1\)"):
        quick().fit(x, hide(np.arange(20) % 2, 6))


def test_mirror_images_can_be_classes():
    y = np.arange(40) % 2
    x = np.random.default_rng(0).integers(128, size=(40, 16, 16, 3), dtype=np.uint8)
    x[:, :, :6] += 120
    x[y == 1] = x[y == 1, :, ::-1]
    model = quick(**{"model.name": "mlp"}).fit(x, hide(y, 10))
    assert model.settings_.recipe == "photos"
    assert model.predict_proba(x)[np.arange(40), y].min() > 0.9
