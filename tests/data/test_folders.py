"""Image folders and array files."""

import numpy as np
import pytest
from helpers import QUICK, as_dataset, blobs, hide, letter, opened, results, rows, save_image
from PIL import Image

from gsjax import UserError, config, predict, report
from gsjax.data import images
from gsjax.training.opening import choose_values


@pytest.fixture
def folder(tmp_path):
    root = tmp_path / "pictures"
    for i in range(40):
        name = ("across", "down")[i % 2]
        place = name if i < 6 else f"test/{name}" if i < 12 else "Unlabelled/deeper"
        save_image(root / place / f"{i}.PNG", letter(i % 2, i, 16 + 4 * (i % 5 == 0)))
    for stray in (".DS_Store", "across/._0.png", "down/Thumbs.db", "notes.txt", "down/broken.jpg"):
        (root / stray).write_bytes(b"\0stray")
    return root


def test_every_kind_of_file_decodes_to_the_same_picture(tmp_path):
    pixels = letter(0, side=32)
    plain, exif = Image.fromarray(pixels), Image.Exif()
    exif[0x0112] = 6
    clear = Image.merge("LA", (Image.new("L", plain.size, 255), plain))
    plain.convert("RGB").save(tmp_path / "a.JPG", quality=95)
    plain.convert("CMYK").save(tmp_path / "cmyk.jpeg", quality=95)
    plain.rotate(90).save(tmp_path / "turned.jpg", exif=exif, quality=95)
    plain.save(tmp_path / "a.webp", lossless=True)
    plain.convert("RGB").quantize().save(tmp_path / "palette.png")
    plain.resize((96, 64), Image.Resampling.NEAREST).save(tmp_path / "wide.bmp")
    clear.save(tmp_path / "alpha.png")
    Image.fromarray(pixels.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    Image.fromarray(pixels.astype(np.uint16) * 257).save(tmp_path / "deep.tiff")
    Image.fromarray(pixels.astype(np.float32) / 255).save(tmp_path / "float.tif")
    paths = sorted(tmp_path.iterdir())
    decoder = images.Decoder(32, 1, images.find_levels(tmp_path, paths))
    decoded, _ = images.decode_images(paths, decoder)
    assert len(decoded) == 10
    assert np.abs(decoded[..., 0].astype(int) - pixels).mean((1, 2)).max() < 4


def test_folder_trains_predicts_and_reports(train, folder, tmp_path, capsys):
    run = train("custom.py", data__path=folder, train__steps=50, model__width=4, holdout__folds=2)
    said = capsys.readouterr().err
    assert "Recipe: digits" in said
    assert "down/broken.jpg: not a JPEG" in said
    assert results(run)["test_error"] == 0
    made = rows(run / "predictions.csv")
    assert made[0] | {"confidence": 0} == {
        "id": "Unlabelled/deeper/12.PNG",
        "label": "across",
        "confidence": 0,
    }

    predict.main(["--workdir=run", f"--input={folder}", "--output=all.csv"])
    assert [row for row in rows(tmp_path / "all.csv") if "deeper" in row["id"]] == made
    report.main(["--workdir=run"])
    assert "Where the model looks" in (run / "report.html").read_text("utf-8")


def test_table_of_file_names(tmp_path):
    for i in range(4):
        save_image(tmp_path / "images" / f"{i}.png", letter(i % 2))
    (tmp_path / "labels.csv").write_text(
        "My labels\nLabel;File\na;0.PNG\nb;images\\1.png\n;2.png\n"
    )
    (tmp_path / "out.csv").write_text("id,label,confidence\nimages/2.png,a,0.5\n")
    for path in (tmp_path, tmp_path / "labels.csv"):
        assert opened(path).y.tolist() == [0, 1, -1, -1]
    (tmp_path / "labels.csv").write_text("file,label\n0.png,a\n9.png,b\n")
    with pytest.raises(UserError, match=r"row 3: '9\.png' matches 0"):
        opened(tmp_path)


def test_ambiguous_and_oversized_folders(folder, monkeypatch):
    monkeypatch.setattr(images, "MAX_BYTES", 1000)
    with pytest.raises(UserError, match="limit"):
        opened(folder)
    (folder / "labels.csv").write_text("file,label\n0.PNG,a\n")
    with pytest.raises(UserError, match=r"both labels\.csv and its subfolders"):
        opened(folder)


def test_recipe_follows_the_data_and_never_mirrors():
    letters = np.stack([letter(i % 2, i) for i in range(9)])[..., None]
    photos = np.random.default_rng(0).random((9, 16, 16, 3))
    chosen = [
        choose_values(as_dataset(x, np.zeros(len(x), int)), {"recipe": "auto"}, may_download=False)
        for x in (letters, 255 - letters, photos, np.eye(3))
    ]
    assert [values["recipe"] for values in chosen] == ["digits", "digits", "photos", "tables"]
    assert not any(config.resolve({}, values).augment.flip for values in chosen)


def test_npy_files_are_memory_mapped_and_predict_checks_its_input(train, refusal, tmp_path):
    x, y = np.stack([letter(i % 2, i) for i in range(30)]), np.arange(30) % 2
    np.save("x_train.npy", x)
    np.save("y_train.npy", hide(y, 4))
    assert isinstance(opened("x_train.npy").x, np.memmap)
    train("custom.py", data__path=".", holdout__folds=0, **QUICK)
    flags = ["--workdir=run", "--input=new.npy", "--output=out.csv"]
    np.save("new.npy", x.astype(float))
    predict.main(flags)
    assert [int(row["label"]) for row in rows(tmp_path / "out.csv")] == y.tolist()
    for bad, words in (
        (x / 255, "ran from 0 to 255"),
        (x[:, 1:], "rows of shape"),
        (x * np.nan, "row 0"),
    ):
        np.save("new.npy", bad)
        assert words in refusal(predict.main, flags)


def test_bad_arrays_are_named(tmp_path):
    x, y = blobs()
    for arrays, words in (
        ({"x_train": x}, "needs x_train and y_train"),
        ({"X": x, "y": y[1:]}, r"shape \(119,\)"),
        ({"X": x, "y": y / 3}, "continuous"),
        ({"X": np.where(np.arange(120)[:, None] == 7, np.inf, x), "y": y}, "row 7"),
    ):
        np.savez(tmp_path / "d.npz", **arrays)
        with pytest.raises(UserError, match=words):
            opened(tmp_path / "d.npz")
