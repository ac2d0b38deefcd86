"""Opens the data that a config names, and resolves the config for that data."""

import dataclasses

import numpy as np

from gsjax import config
from gsjax.data import images
from gsjax.data.dataset import Dataset
from gsjax.data.descriptions import read_descriptions
from gsjax.data.folders import Listing, load_folder
from gsjax.data.items import Items, check_layout, take
from gsjax.data.sources import open_source
from gsjax.errors import UserError
from gsjax.features.language import default_backbone
from gsjax.features.table import Columns
from gsjax.models.pretrained.hub import DINOV2, Source
from gsjax.models.pretrained.image_encoder import own_crop, own_side
from gsjax.recipes import Values
from gsjax.settings import Data, Settings

_SAMPLE = 200
_SCRATCH_SIDE = 32


def choose_values(
    dataset: Dataset, given: Values, *, may_download: bool, count: int = 0, side: int = 0
) -> Values:
    """What the data chooses, if the config leaves the recipe to it.

    Images on a plain ground and without colour are taken for characters. Nothing is mirrored,
    since that may change a class.

    Args:
        dataset: The data, or a sample of it.
        given: What the user has set.
        may_download: Whether photos and text get a default backbone, though none was named.
        count: The number of all items, if ``dataset`` is a sample.
        side: The images' own side, if they are reduced.
    """
    if given.get("recipe") != "auto":
        return {}
    items = dataset.items
    if items.kind in ("table", "text"):
        return _for_text(dataset, given, may_download)
    shape = config.data_section(given).image_shape or items.shape
    if len(shape) == 1:
        return {"recipe": "tables"}
    if np.prod(shape) != np.prod(items.shape):
        raise UserError(f"rows of shape {items.shape} do not fit data.image_shape")
    is_characters = _is_characters(items, shape)
    if "model.backbone" in given:
        if given["model.backbone"] not in ("", "none"):
            return {"recipe": "embeddings"}
    elif may_download and not is_characters and _suits_backbone(given, side or shape[0], shape[2]):
        return {"recipe": "embeddings", "model.backbone": DINOV2}
    most_steps = 4000 if is_characters else 8000
    values: Values = {
        "recipe": "digits" if is_characters else "photos",
        "data.copies": "merge",
        "augment.flip": False,
        # A small pool is learnt in fewer steps.
        "train.steps": int(np.clip((count or len(items)) // 250 * 500, 500, most_steps)),
    }
    if is_characters:  # Their graph need not hold more images than the run can draw.
        values["data.sample"] = True
    if min(shape[:2]) < 20:
        values["augment.stroke"] = 0.0
    return values


def _for_text(dataset: Dataset, given: Values, may_download: bool) -> Values:
    """The values for texts, or for a table that may hold some."""
    texts, recipe = dataset.items.values, "embeddings"
    if dataset.items.kind == "table":
        columns = _columns(dataset, config.data_section(given))
        texts = columns.texts(dataset.items.values)
        if texts is None or columns.headers() != columns.text_headers():
            recipe = "tables"
    if texts is None or not may_download or "model.backbone" in given:
        return {"recipe": recipe}
    return {"recipe": recipe, "model.backbone": default_backbone(texts)}


def _columns(dataset: Dataset, data: Data) -> Columns:
    return Columns.of_table(dataset.items.values, data.columns, np.flatnonzero(dataset.y >= 0))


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


def open_data(
    changes: Values, overrides: Values | None = None, *, annotate: bool = True
) -> tuple[Dataset, Settings]:
    """The data that a config file's ``changes`` and any ``overrides`` name, and their settings.

    Without ``annotate``, the files of labels and of descriptions are left unread.
    """
    given = changes | (overrides or {})
    data = config.data_section(given)
    source = open_source(data)
    if not annotate:
        data = dataclasses.replace(data, labels="", descriptions="")
    if isinstance(source, Listing) and not source.holds_texts:
        dataset, settings = _open_images(source, changes, overrides)
        dataset = annotated(dataset, data)
    else:
        dataset = load_folder(source, None) if isinstance(source, Listing) else source
        if not data.image_shape:
            check_layout(dataset.items)
        dataset = annotated(dataset, data)
        chosen = choose_values(dataset, given, may_download=True)
        settings = config.resolve(changes, chosen, overrides)
    return dataset, settings


def annotated(dataset: Dataset, data: Data) -> Dataset:
    """``dataset`` with what the files of labels and of descriptions say."""
    if data.labels:
        from gsjax.data.labels_file import add_labels

        dataset = add_labels(dataset, item_ids(dataset, data), data)
    if data.descriptions:
        descriptions = read_descriptions(data.descriptions, dataset.classes)
        dataset = dataclasses.replace(dataset, descriptions=descriptions)
    return dataset


def _open_images(
    listing: Listing, changes: Values, overrides: Values | None
) -> tuple[Dataset, Settings]:
    """A few small copies choose the recipe, and the recipe how all are decoded."""
    root, paths = listing.root, listing.paths
    pixels, sides = images.thumbnails(root, paths[:: len(paths) // _SAMPLE + 1], _SCRATCH_SIDE)
    if not len(pixels):
        raise UserError(f"the images under {root} cannot be read, {paths[0].name} for one")
    side, given = int(np.median(sides)), changes | (overrides or {})
    sample = Dataset(Items("images", pixels), np.full(len(pixels), -1), ())
    chosen = choose_values(sample, given, may_download=True, count=len(paths), side=side)
    settings = config.resolve(changes, chosen, overrides)

    wanted, crop = _SCRATCH_SIDE, 0.0
    if settings.model.backbone:
        source = Source.named(settings.model.backbone)
        wanted, crop = own_side(source), own_crop(source) if settings.data.crop else 0.0
    size = round((settings.data.image_size or wanted) / (crop or 1))
    if not settings.data.image_size:
        size = min(side, size)
    is_grey = settings.recipe == "digits" and np.ptp(pixels, axis=3).max() < 16
    decoder = images.Decoder(size, 1 if is_grey else 3, images.find_levels(root, paths), bool(crop))
    return load_folder(listing, decoder, lazily=bool(settings.model.backbone)), settings


def item_ids(dataset: Dataset, data: Data) -> np.ndarray:
    """The ids that ``predictions.csv`` will have."""
    items = dataset.items
    ids = _columns(dataset, data).ids(items.values) if items.kind == "table" else items.ids
    return np.arange(len(items)) if ids is None else ids
