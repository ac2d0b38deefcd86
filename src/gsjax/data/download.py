"""Prepares a TFDS image data set as an ``.npz`` file. ``load_named`` runs this as a process."""

import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from PIL import Image

from gsjax.files import replacing

_NORB_SIDE = 32


def _example(name: str, record: dict[str, Any]) -> tuple[np.ndarray, int]:
    if name == "smallnorb":
        views = (Image.fromarray(record[key][..., 0]) for key in ("image", "image2"))
        small = [view.resize((_NORB_SIDE, _NORB_SIDE), Image.Resampling.BOX) for view in views]
        return np.stack([np.asarray(view) for view in small], -1), record["label_category"]
    return record["image"], record["label"]


def prepare(name: str, path: Path, **download: Any) -> None:
    """Writes the data set to ``path``; ``download`` goes to ``tfds.download.DownloadConfig``."""
    import tensorflow_datasets as tfds

    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")), tempfile.TemporaryDirectory(dir=path.parent) as work:
        if path.exists():  # Another process was quicker.
            return
        builder = tfds.builder(name, data_dir=work, file_format="array_record", try_gcs=False)
        config = tfds.download.DownloadConfig(try_download_gcs=False, **download)
        builder.download_and_prepare(download_config=config)
        sources = builder.as_data_source()
        test = "test" if "test" in sources else "validation"
        arrays: dict[str, Any] = {}
        for part, splits in (("train", ("train", "extra", "unlabelled")), ("test", (test,))):
            rows = [_example(name, r) for split in splits for r in sources.get(split, ())]
            if len({image.shape for image, _ in rows}) > 1:
                raise ValueError("its images differ in size; save them as a folder for data.path")
            if rows:
                arrays[f"x_{part}"], arrays[f"y_{part}"] = map(np.array, zip(*rows, strict=True))
        with replacing(path) as partial:
            np.savez(partial, **arrays)


if __name__ == "__main__":
    try:
        prepare(sys.argv[1], Path(sys.argv[2]))
    except Exception as error:
        print(f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:200]}")
        sys.exit(1)
