"""Opens whatever a config names, and chooses the recipe if the config leaves that to the data."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from gsjax import config
from gsjax.data import images
from gsjax.data.arrays import load_arrays, load_mat, read_parts
from gsjax.data.dataset import Dataset, Rows, as_rows, blocks, take
from gsjax.data.named import load_named
from gsjax.errors import UserError
from gsjax.files import TABLE_SUFFIXES
from gsjax.recipes import Values
from gsjax.settings import Settings

DEFAULT_BACKBONE = "facebook/dinov2-small"
_SAMPLE = 200


def choose_recipe(x: Rows, image_shape: tuple[int, ...] = ()) -> Values:
    """Config values for inputs such as ``x``.

    Images on a plain ground and without colour are taken for characters. Nothing is mirrored,
    since that may change a class.
    """
    if x.ndim == 2 and not image_shape:
        return {"recipe": "tables"}
    rows = np.unique(np.linspace(0, x.shape[0] - 1, _SAMPLE).astype(int))
    sample = take(x, rows).astype(np.float32).reshape(len(rows), *(image_shape or x.shape[1:]))
    sample = (sample - sample.min()) / (np.ptp(sample) or 1)
    grey = sample.mean(3).reshape(len(rows), -1)
    low, high = grey.min(1, keepdims=True), grey.max(1, keepdims=True)
    ground = np.maximum((grey - low < 0.1).mean(1), (high - grey < 0.1).mean(1)).mean()
    characters = ground > 0.45 and np.ptp(sample, axis=3).mean() < 0.02
    values: Values = {"recipe": "digits" if characters else "photos", "augment.flip": False}
    if min(sample.shape[1:3]) < 20:
        values["augment.stroke"] = 0.0
    # A small pool is learnt in fewer steps.
    return values | {"train.steps": int(np.clip(x.shape[0] // 250 * 500, 500, 8000))}


def open_data(changes: Values) -> tuple[Dataset, Settings]:
    """The data that a config's ``changes`` name, and the config resolved for it."""
    auto = changes.get("recipe") == "auto"
    settings = config.resolve(changes)
    data = settings.data
    if not (data.path or data.name):
        raise UserError("no data given; add --config.data.path=YOUR_FOLDER_OR_FILE")
    source = _open(Path(data.path).expanduser(), data.label_column) if data.path else None
    source = load_named(data.name) if source is None else source

    def resolved(x: Rows, side: int) -> Settings:
        if not auto:
            return settings
        values = choose_recipe(x, data.image_shape)
        wanted = values["recipe"] == "photos" and side >= 32 and x.shape[-1] in (1, 3)
        wanted &= not settings.variant.startswith("paper_") and "model.name" not in changes
        if changes.get("model.backbone", wanted) not in (False, "", "none"):
            values = {"model.backbone": DEFAULT_BACKBONE}
        return config.resolve(changes, values)

    if isinstance(source, Dataset):
        if data.image_shape and np.prod(data.image_shape) != np.prod(source.x.shape[1:]):
            raise UserError(f"rows of shape {source.x.shape[1:]} do not fit data.image_shape")
        return source, resolved(source.x, source.x.shape[1])

    from gsjax.data.folders import load_folder

    paths = source.paths
    pixels, _, sides = images.decode_images(paths[:: len(paths) // _SAMPLE + 1], 32, 3, quiet=True)
    if not len(pixels):
        raise UserError(f"the images under {source.root} cannot be read, {paths[0].name} for one")
    side = int(np.median(sides))
    like_all = pixels[np.arange(min(len(paths), 4000)) % len(pixels)]
    settings = resolved(like_all, side)
    size = data.image_size or min(side, 224 if settings.model.backbone else 32)
    grey = settings.recipe == "digits" and np.ptp(pixels, axis=3).max() < 16
    return load_folder(source, size, 1 if grey else 3), settings


def _open(path: Path, column: str) -> Any:
    """A ``Dataset``, or the ``Listing`` of an image folder."""
    suffix = path.suffix.lower()
    if not path.exists():
        raise UserError(f"data.path {path} does not exist")
    if path.is_dir():
        if any(file.name.lower() in ("x.npy", "x_train.npy") for file in path.iterdir()):
            return load_arrays(path)
        from gsjax.data.folders import list_folder

        return list_folder(path, column)
    if suffix in (".npz", ".npy"):
        return load_arrays(path)
    if suffix == ".mat":
        return load_mat(path)
    if suffix not in TABLE_SUFFIXES:
        kinds = ", ".join((*TABLE_SUFFIXES, ".npz", ".npy"))
        raise UserError(f"{path} is neither a folder nor one of {kinds}")
    from gsjax.data import folders, sheets, tables

    for name, cells in next(sheets.read_chunks(path, [column]), {}).items():
        is_picture = sheets.as_text(cells.head(20)).str.lower().str.endswith(images.SUFFIXES)
        if name != column and is_picture.all() and _lists_only_files(path, column):
            return folders.list_folder(path.parent, column, path)
    return tables.load_table(path, column)


def _lists_only_files(path: Path, column: str) -> bool:
    """Whether a table that names image files has no numbers to learn from in their place."""
    from gsjax.data import columns, sheets

    frame = next(sheets.read_chunks(path, [column]))
    frame = frame.loc[:, [sheets.fold(name) != sheets.fold(column) for name in frame.columns]]
    try:
        return not any("fill" in spec for spec in columns.plan_columns(frame, path)["columns"])
    except UserError:
        return True


def stream_inputs(path: Path, reader: dict[str, Any]) -> Iterator[tuple[np.ndarray, Rows]]:
    """The names and inputs of new items, piece by piece, read as the training data was."""
    suffix = path.suffix.lower()
    if not path.exists():
        raise UserError(f"{path} does not exist")
    if reader["kind"] == "table":
        if suffix not in TABLE_SUFFIXES:
            raise UserError(
                f"this model reads tables ({', '.join(TABLE_SUFFIXES)}), and {path} is none"
            )
        from gsjax.data.tables import stream_table

        yield from stream_table(path, reader)
    elif suffix in (".npz", ".npy"):
        arrays = read_parts(path)
        x = (
            next(iter(arrays.values()))
            if len(arrays) == 1
            else arrays.get("x_test", arrays.get("x"))
        )
        if x is None or not x.ndim:
            raise UserError(f"{path} needs one array of rows, or one called x or x_test")
        start = 0
        for block in blocks(x):
            yield np.arange(start, start + len(block)), as_rows(block, str(path), start)
            start += len(block)
    elif reader["kind"] == "images" and suffix not in TABLE_SUFFIXES:
        root = path if path.is_dir() else path.parent
        paths = images.find_images(path) if path.is_dir() else [path]
        for start in range(0, len(paths), 256):
            some = paths[start : start + 256]
            pixels, kept, _ = images.decode_images(some, reader["size"], reader["channels"])
            yield np.array([some[i].relative_to(root).as_posix() for i in kept]), pixels
    else:
        kind = "image files" if reader["kind"] == "images" else ".npy or .npz arrays"
        raise UserError(f"this model reads {kind}, and {path} is not that")
