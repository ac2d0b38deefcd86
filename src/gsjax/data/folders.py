"""Reads a folder of images or texts, labelled by subfolders or by a table of file names."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from gsjax import settings
from gsjax.data import images, texts
from gsjax.data.dataset import Dataset
from gsjax.data.items import Items, Kind
from gsjax.data.labels import name_classes
from gsjax.data.layout import Place, place_files
from gsjax.data.paths import find_files, is_hidden, table_suffix
from gsjax.errors import UserError, say

_STRAY = 10  # Beside more than this many texts for each, images are not the data.


@dataclasses.dataclass(frozen=True)
class Listing:
    """A folder's files, and the place of each, before any is read."""

    root: Path
    paths: list[Path]
    places: list[Place]

    @property
    def holds_texts(self) -> bool:
        """Whether the files are texts, and not images."""
        return texts.is_text(self.paths[0])


def _find_items(root: Path) -> list[Path]:
    """A folder's images, unless they are strays among its texts."""
    files = find_files(root)
    pictures, documents = list(filter(images.is_picture, files)), list(filter(texts.is_text, files))
    if not pictures and not documents:
        raise UserError(
            f"{root} holds no image files, no .txt files, no Parquet files and no x_train.npy"
        )
    return documents if len(documents) > _STRAY * len(pictures) else pictures


def list_folder(root: Path, data: settings.Data, table: Path | None = None) -> Listing:
    """Finds the items and their labels. ``table`` is a list of file names, if one was given."""
    paths = _find_items(root)
    tables = [path for path in sorted(set(root.iterdir()) - set(paths)) if table_suffix(path)]
    folders = [path.relative_to(root).parts[:-1] for path in paths]
    try:
        places, unclear = place_files(root, folders), None
    except UserError as error:  # If a table labels the images, their folders need not.
        places, unclear = [Place("train", "")] * len(paths), error
    has_classes = len({place.name for place in places if place.part == "train"} - {""}) > 1

    if not table and not data.labels and tables:
        from gsjax.data.file_lists import find_list

        table = find_list(root, tables, data.label_column, has_classes or bool(unclear))
    if table:
        from gsjax.data.file_lists import read_list

        names = read_list(table, data, root, paths)
    elif unclear:
        raise unclear
    elif data.labels and not has_classes:
        names = {}
    else:
        _name_empty_folders(root, paths, places)
        return Listing(root, paths, places)
    places = [
        Place("train", names.get(path, "")) if place.part == "train" else place
        for path, place in zip(paths, places, strict=True)
    ]
    return Listing(root, paths, places)


def _name_empty_folders(root: Path, paths: list[Path], places: list[Place]) -> None:
    """Tells of folders that stand where a class would, so that none vanishes unseen."""
    used = {
        folder for parent in {path.parent for path in paths} for folder in (parent, *parent.parents)
    }
    labeled = {(path.parent, place.name) for path, place in zip(paths, places, strict=True)}
    homes = {
        folder.parent
        for parent, name in labeled
        for folder in (parent, *parent.parents)
        if name and folder.name == name and folder.parent.is_relative_to(root)
    }
    for folder in sorted(folder for home in homes for folder in home.iterdir()):
        if folder.is_dir() and folder not in used and not is_hidden(folder.name):
            kind = texts.SUFFIX if texts.is_text(paths[0]) else "image"
            say(f"Left out the folder {folder}: it holds no {kind} files.")


def load_folder(listing: Listing, decoder: images.Decoder | None, lazily: bool = False) -> Dataset:
    """Reads the listed texts, or with a ``decoder`` the images, perhaps as ``ImageFiles``."""
    # With the test items last, both parts are views of one array.
    order = np.argsort([place.part == "test" for place in listing.places], kind="stable")
    paths = [listing.paths[i] for i in order]
    kind: Kind = "images"
    values: Any
    if decoder is None:
        kind, values, kept = "text", texts.read_texts(paths), np.arange(len(paths))
    elif lazily:
        values, kept = images.survey_images(listing.root, paths, decoder)
    else:
        values, kept = images.decode_images(paths, decoder)
    places = [listing.places[i] for i in order[kept]]
    count = sum(place.part != "test" for place in places)
    if not count:
        raise UserError(f"{listing.root} has no training image that can be read")
    lost = {place for place in listing.places if place.part == "train"} - set(places)
    for path, place in zip(listing.paths, listing.places, strict=True):
        if place in lost:
            which = f"of the class {place.name!r}" if place.name else "without a label"
            raise UserError(
                f"no image {which} can be read, {path} for one; save them as JPEG or PNG"
            )

    labels = name_classes([place.name for place in places])
    ids = np.array([listing.paths[i].relative_to(listing.root).as_posix() for i in order[kept]])
    validation = np.flatnonzero([place.part == "validation" for place in places])
    has_test = count < len(places)
    return Dataset(
        Items(kind, values[:count], ids[:count]),
        labels.y[:count],
        labels.names,
        test=Items(kind, values[count:]) if has_test else None,
        y_test=labels.y[count:] if has_test else None,
        validation=validation if len(validation) else None,
        reader=decoder.reader() if decoder else {"kind": "text"},
    )
