"""TFDS's real builders, on tiny source files and with no network."""

import struct

import numpy as np
import pytest
from scipy.io import savemat

from gsjax import UserError
from gsjax.data import download, named

RNG = np.random.default_rng(0)
LABELS = np.array([3, 0, 4, 1], np.uint8)


@pytest.fixture
def prepare(data_dir, monkeypatch):
    """Prepares a set with a function of the URL in place of the downloader."""
    tfds = pytest.importorskip("tensorflow_datasets")
    pytest.importorskip("tensorflow")

    def run(name, source):
        def fetch(self, urls):
            if isinstance(urls, dict):
                return {key: fetch(self, url) for key, url in urls.items()}
            return tfds.core.Path(source(str(getattr(urls, "url", urls)).rpartition("/")[2]))

        for method in ("download", "download_and_extract"):
            monkeypatch.setattr(tfds.download.DownloadManager, method, fetch)
        download.prepare(name, data_dir / f"{name}.npz")
        return named.load_named(name)

    return run


def assert_holds(x, y, classes, images, copies=1):
    """TFDS reorders examples, so they are matched by label."""
    found = np.array(classes, int)[y]
    assert sorted(found) == sorted([*LABELS] * copies)
    for label, image in zip(LABELS, images, strict=True):
        np.testing.assert_array_equal(x[found == label][0], image)


def test_mnist(prepare, tmp_path, monkeypatch):
    from tensorflow_datasets.image_classification import mnist

    images = RNG.integers(256, size=(4, 28, 28, 1), dtype=np.uint8)
    monkeypatch.setattr(mnist, "_TRAIN_EXAMPLES", 4)
    monkeypatch.setattr(mnist, "_TEST_EXAMPLES", 4)
    (tmp_path / "images").write_bytes(bytes(16) + images.tobytes())
    (tmp_path / "labels").write_bytes(bytes(8) + LABELS.tobytes())
    data = prepare("mnist", lambda name: tmp_path / name.split("-")[1])
    assert_holds(data.x, data.y, data.classes, images)
    assert_holds(data.x_test, data.y_test, data.classes, images)


def test_cifar10(prepare, tmp_path):
    images, folder = (
        RNG.integers(256, size=(4, 32, 32, 3), dtype=np.uint8),
        tmp_path / "cifar-10-batches-bin",
    )
    folder.mkdir()
    (folder / "batches.meta.txt").write_text("\n".join("abcdefghij"))
    records = np.hstack([LABELS[:, None], images.transpose(0, 3, 1, 2).reshape(4, -1)])
    for name in ("test_batch", *(f"data_batch_{i}" for i in range(1, 6))):
        (folder / f"{name}.bin").write_bytes(records.tobytes())
    data = prepare("cifar10", lambda _: tmp_path)
    assert_holds(data.x, data.y, data.classes, images, 5)


def test_svhn_includes_extra(prepare, tmp_path):
    images = RNG.integers(256, size=(4, 32, 32, 3), dtype=np.uint8)
    savemat(
        tmp_path / "s.mat",
        {"X": images.transpose(1, 2, 3, 0), "y": np.where(LABELS, LABELS, 10)[:, None]},
    )
    data = prepare("svhn_cropped", lambda _: tmp_path / "s.mat")
    assert_holds(data.x, data.y, data.classes, images, 2)


def test_smallnorb_becomes_small_stereo_pairs(prepare, tmp_path):
    images = RNG.integers(256, size=(4, 32, 32, 2), dtype=np.uint8)
    large = images.transpose(0, 3, 1, 2).repeat(3, 2).repeat(3, 3)
    for name, array in (
        ("dat", large),
        ("cat", LABELS.astype("<i4")),
        ("info", np.zeros((4, 4), "<i4")),
    ):
        sizes = [*array.shape, 1, 1][: max(3, array.ndim)]
        header = struct.pack(
            f"<{2 + len(sizes)}i", 0x1E3D4C55 - (name != "dat"), array.ndim, *sizes
        )
        (tmp_path / name).write_bytes(header + array.tobytes())
    data = prepare("smallnorb", lambda name: tmp_path / name.split("-")[-1].split(".")[0])
    assert_holds(data.x, data.y, data.classes, images)


def test_failed_download_leaves_no_cache(prepare, data_dir):
    def offline(name):
        raise ConnectionError(name)

    with pytest.raises(ConnectionError):
        prepare("mnist", offline)
    assert [path for path in data_dir.iterdir() if path.suffix != ".lock"] == []


def test_failure_says_where_to_put_the_file(data_dir):
    with pytest.raises(UserError, match=f"in {data_dir}/no_such_set.npz"):
        named.load_named("no_such_set")
