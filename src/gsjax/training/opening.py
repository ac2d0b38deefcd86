"""Opens the data that a config names, and resolves the config for that data."""

import numpy as np

from gsjax import config
from gsjax.data import images
from gsjax.data.dataset import Dataset
from gsjax.data.folders import Listing, load_folder
from gsjax.data.items import Items, check_layout, take
from gsjax.data.sources import open_source
from gsjax.errors import UserError
from gsjax.features.backbone import DEFAULT_SIDE
from gsjax.features.table import Columns, parse_declarations
from gsjax.recipes import Values
from gsjax.settings import Data, Settings

DEFAULT_BACKBONE = "facebook/dinov2-small"
_SAMPLE = 200
_SCRATCH_SIDE = 32


def choose_values(
    items: Items, given: Values, *, may_download: bool, count: int = 0, side: int = 0
) -> Values:
    """What the data chooses, if the config leaves the recipe to it.

    Images on a plain ground and without colour are taken for characters. Nothing is mirrored,
    since that may change a class.

    Args:
        items: The items, or a sample of them.
        given: What the user has set.
        may_download: Whether photos get the default backbone, though none was named.
        count: The number of all items, if ``items`` is a sample.
        side: The images' own side, if ``items`` are reduced.
    """
    if given.get("recipe") != "auto":
        return {}
    shape = config.data_section(given).image_shape or items.shape
    if items.kind == "table" or len(shape) == 1:
        return {"recipe": "tables"}
    if np.prod(shape) != np.prod(items.shape):
        raise UserError(f"rows of shape {items.shape} do not fit data.image_shape")
    is_characters = _is_characters(items, shape)
    if "model.backbone" in given:
        if given["model.backbone"] not in ("", "none"):
            return {}
    elif may_download and not is_characters and _suits_backbone(given, side or shape[0], shape[2]):
        return {"model.backbone": DEFAULT_BACKBONE}
    values: Values = {
        "recipe": "digits" if is_characters else "photos",
        "data.copies": "merge",
        "augment.flip": False,
        # A small pool is learnt in fewer steps.
        "train.steps": int(np.clip((count or len(items)) // 250 * 500, 500, 8000)),
    }
    if min(shape[:2]) < 20:
        values["augment.stroke"] = 0.0
    return values


def _suits_backbone(given: Values, side: int, channels: int) -> bool:
    wants_own_network = given["variant"].startswith("paper_") or "model.name" in given
    return side >= _SCRATCH_SIDE and channels in (1, 3) and not wants_own_network


def _is_characters(items: Items, shape: tuple[int, ...]) -> bool:
    rows = np.unique(np.linspace(0, len(items) - 1, _SAMPLE).astype(int))
    sample = take(items.values, rows).astype(np.float32).reshape(len(rows), *shape)
    sample = (sample - sample.min()) / (np.ptp(sample) or 1)
    grey = sample.mean(3).reshape(len(rows), -1)
    low, high = grey.min(1, keepdims=True), grey.max(1, keepdims=True)
    ground = np.maximum((grey - low < 0.1).mean(1), (high - grey < 0.1).mean(1)).mean()
    return bool(ground > 0.45 and np.ptp(sample, axis=3).mean() < 0.02)


def open_data(changes: Values, overrides: Values | None = None) -> tuple[Dataset, Settings]:
    """The data that a config file's ``changes`` and any ``overrides`` name, and their settings."""
    given = changes | (overrides or {})
    data = config.data_section(given)
    source = open_source(data)
    if isinstance(source, Listing):
        dataset, settings = _open_images(source, changes, overrides)
    else:
        if not data.image_shape:
            check_layout(source.items)
        chosen = choose_values(source.items, given, may_download=True)
        dataset, settings = source, config.resolve(changes, chosen, overrides)
    if data.labels:
        from gsjax.data.labels_file import add_labels

        dataset = add_labels(dataset, _ids(dataset, data), data)
    return dataset, settings


def _open_images(
    listing: Listing, changes: Values, overrides: Values | None
) -> tuple[Dataset, Settings]:
    """A few small copies choose the recipe, and the recipe the size at which all are decoded."""
    paths = listing.paths
    some = paths[:: len(paths) // _SAMPLE + 1]
    levels = images.find_levels(some)
    pixels, _, sides = images.decode_images(some, _SCRATCH_SIDE, 3, levels, quiet=True)
    if not len(pixels):
        raise UserError(f"the images under {listing.root} cannot be read, {paths[0].name} for one")
    side, given = int(np.median(sides)), changes | (overrides or {})
    sample = Items("images", pixels)
    chosen = choose_values(sample, given, may_download=True, count=len(paths), side=side)
    settings = config.resolve(changes, chosen, overrides)
    size = settings.data.image_size
    size = size or min(side, DEFAULT_SIDE if settings.model.backbone else _SCRATCH_SIDE)
    is_grey = settings.recipe == "digits" and np.ptp(pixels, axis=3).max() < 16
    channels = 1 if is_grey else 3
    images.check_size(len(paths), size, channels)
    return load_folder(listing, size, channels, images.find_levels(paths)), settings


def _ids(dataset: Dataset, data: Data) -> np.ndarray:
    """The ids that ``predictions.csv`` will have."""
    items, ids = dataset.items, dataset.items.ids
    if items.kind == "table":
        declared, labeled = parse_declarations(data.columns), np.flatnonzero(dataset.y >= 0)
        ids = Columns.of_table(items.values, declared, labeled).ids(items.values)
    return np.arange(len(items)) if ids is None else ids
