"""Folders as people lay them out."""

import pytest
from helpers import QUICK, letter, opened, results, save_image
from PIL import Image

from gsjax import UserError


@pytest.fixture
def laid_out(tmp_path):
    """Opens a folder that has two images in each of the given subfolders."""

    def call(*folders, **fields):
        for place, folder in enumerate(folders):
            for i in (0, 1):
                save_image(tmp_path / "p" / folder / f"{place}-{i}.png", letter(0, 2 * place + i))
        return opened(tmp_path / "p", **fields)

    return call


def test_a_train_among_vehicles_is_a_class(laid_out):
    assert laid_out("bus", "car", "ship", "train").classes == ("bus", "car", "ship", "train")


@pytest.mark.parametrize(
    "folders",
    [
        ("training/a", "training/b", "testing/a", "unlabeled_images"),
        ("set/Train/a", "set/Train/b", "set/Test/a", "set/Train/not labelled"),
        ("seg_train/a", "seg_train/b", "seg_test/a", "."),
        ("a/train", "b/train", "a/test", "b/test"),
    ],
)
def test_parts_are_no_classes(laid_out, folders):
    data = laid_out(*folders)
    assert data.classes == ("a", "b")
    assert sorted(data.y[data.y >= 0]) == [0, 0, 1, 1]
    assert data.y_test[:2].tolist() == [0, 0]


def test_a_dev_folder_is_scored_and_never_trained_on(laid_out, train):
    assert len(laid_out("train/a", "train/b", "dev/a", "dev/b").validation) == 4
    result = results(train("custom.py", data__path="p", holdout__folds=0, **QUICK))
    assert (result["labeled"], result["unlabeled"]) == (4, 0)
    assert result["val_error"] is not None


@pytest.mark.parametrize(
    ("folders", "words"),
    [
        (("a", "b", "val"), "val may be a class like a"),
        (("rose", "tulip", "test/roses", "test/tulip"), "test/roses.*nearest is 'rose'"),
    ],
)
def test_unclear_layouts_are_named(laid_out, folders, words):
    with pytest.raises(UserError, match=words):
        laid_out(*folders)


def test_a_labels_file_labels_a_flat_folder(laid_out, tmp_path):
    (tmp_path / "l.csv").write_text("id,label\n0-1.png,b\nmore\\1-0.png,a\n")
    assert laid_out(".", "more", data__labels=str(tmp_path / "l.csv")).y.tolist() == [-1, 1, 0, -1]


def test_no_class_vanishes_with_its_file_type(laid_out, tmp_path):
    for name in ("c/1.ppm", "d/1.HEIC"):
        (tmp_path / "p" / name).parent.mkdir(parents=True)
    Image.fromarray(letter(1)).save(tmp_path / "p/c/1.ppm")
    assert laid_out("a", "b").classes == ("a", "b", "c")
    (tmp_path / "p/d/1.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    with pytest.raises(UserError, match=r"class 'd' can be read.*1\.HEIC"):
        laid_out("a", "b")


def test_test_images_that_are_copies_are_counted(laid_out, train, tmp_path, capsys):
    laid_out("a", "b", "test/a")
    save_image(tmp_path / "p/test/a/copy.png", letter(0, 0))
    folder = train("custom.py", data__path="p", holdout__folds=0, **QUICK)
    assert "1 of the items scored are copies" in capsys.readouterr().out
    assert results(folder)["test_copies"] == 1
