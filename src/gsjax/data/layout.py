"""What the names of subfolders mean: which are classes, and which are parts of a data set."""

import collections
import difflib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gsjax.data.labels import class_key
from gsjax.data.names import fold
from gsjax.errors import UserError

Folders = tuple[str, ...]
"""The folders between the root and a file."""

_FILLER = r"(?:images?|imgs?|photos?|pictures?|pics|files|data(?:set)?|set|split|\d+)"
_PART_NAMES = {
    "train": r"train(?:ing)?|label+ed",
    "test": r"test(?:ing)?|hold_?out",
    "validation": r"val(?:id(?:ation)?)?|dev|eval(?:uation)?",
    "unlabeled": r"(?:un|non?|not)_?label+(?:ed|s)?|to_?label|unannotated|unsorted",
}
_HOW = "To make it a class, put all class folders in one folder called train"


class Place(NamedTuple):
    """Where a file belongs."""

    part: str  # train, test or validation
    name: str  # Its class; empty if it has none.


_UNLABELED = Place("train", "")


def _part(folder: str, nested: bool = False) -> str:
    """The part of a data set that a folder's name stands for, if any.

    A name such as ``seg_train`` counts only for a ``nested`` folder, which holds folders.
    """
    name = re.sub(r"[\W_]+", "_", fold(folder)).strip("_")
    prefix = r"(?:\w+_)?" if nested else rf"(?:{_FILLER}_)?"
    for part, words in _PART_NAMES.items():
        if re.fullmatch(rf"{prefix}(?:{words})(?:_?{_FILLER})*", name):
            return part
    return "unlabeled" if re.search("unlabel+ed", name) else ""


def place_files(root: Path, files: Sequence[Folders]) -> list[Place]:
    """The part and the class of each file, given the folders that it lies in."""
    folders = {path: path for path in files}  # From each path as it is, to what is left of it.
    while _is_wrapped(list(folders.values())):
        root = root / next(path[0] for path in folders.values() if path)
        folders = {path: rest[1:] for path, rest in folders.items()}
    if _has_parts_inside_classes(list(folders.values())):
        folders = {path: _part_first(rest) for path, rest in folders.items()}

    inside: dict[str, set[str]] = collections.defaultdict(set)
    for rest in filter(None, folders.values()):
        inside[rest[0]].update(rest[1:2])
    parts = _top_parts(root, inside)
    groups: dict[str, dict[Folders, Folders]] = collections.defaultdict(dict)
    for path, rest in folders.items():
        if rest and parts[rest[0]]:
            groups[parts[rest[0]]][path] = rest[1:]
        else:
            groups["train"][path] = rest

    places = dict.fromkeys(groups.pop("unlabeled", {}), _UNLABELED)
    places |= _in_classes("train", groups.pop("train", {}), set())
    classes = {class_key(place.name): place.name for place in places.values() if place.name}
    for part, group in groups.items():
        scored = _in_classes(part, group, set(classes))
        _check_classes(root, scored, classes)
        places |= scored
    return [places[path] for path in files]


def _is_wrapped(paths: list[Folders]) -> bool:
    """Whether all folders lie in one, such as an archive leaves, which says nothing."""
    tops = {path[0] for path in paths if path}
    inner = {path[1] for path in paths if len(path) > 1}
    return len(tops) == 1 and bool(inner) and not _part(min(tops), nested=True)


def _has_parts_inside_classes(paths: list[Folders]) -> bool:
    """Whether the layout is ``rose/train``, ``rose/test``, ``tulip/train`` and so on."""
    divided = {path[0] for path in paths if len(path) > 1 and _part(path[1]) == "test"}
    return sum(not _part(top, nested=True) for top in divided) > 1


def _part_first(path: Folders) -> Folders:
    if len(path) > 1 and _part(path[1]):
        return path[1], path[0]
    return path


def _top_parts(root: Path, inside: dict[str, set[str]]) -> dict[str, str]:
    """The part that each top folder is, or an empty name for a class, given its subfolders."""
    parts = {top: _part(top, nested=bool(below)) for top, below in inside.items()}
    classes = sorted(top for top, part in parts.items() if not part)
    for top, part in parts.items():
        if not classes or part in ("", "unlabeled"):
            continue
        if not inside[top] and fold(top) == "train":
            parts[top] = ""  # The vehicle.
        elif not inside[top]:
            raise UserError(
                f"{root / top} may be a class like {classes[0]}, or a part of the data. If its "
                f"images have no labels, call it unlabeled. {_HOW}"
            )
        elif part == "train" and not set(map(fold, classes)) & set(map(fold, inside[top])):
            raise UserError(
                f"{root / top} holds folders that look like the classes, but {root / classes[0]} "
                f"lies beside it. If that has no labels, call it unlabeled. {_HOW}"
            )
    return parts


def _in_classes(part: str, files: dict[Folders, Folders], known: set[str]) -> dict[Folders, Place]:
    """Places for one part's files, given the folders below the part's own."""
    labeled = {path: rest for path, rest in files.items() if rest and _part(rest[0]) != "unlabeled"}
    tops = {rest[0] for rest in labeled.values()}
    inner = {rest[1] for rest in labeled.values() if len(rest) > 1}
    if len(tops) == 1 and len(inner) > 1 and class_key(*tops) not in known:  # As in train/images/.
        return _in_classes(part, {path: labeled.get(path, ())[1:] for path in files}, known)
    places = {path: Place(part, rest[0]) for path, rest in labeled.items()}
    return dict.fromkeys(files, _UNLABELED) | places


def _check_classes(root: Path, scored: dict[Folders, Place], classes: dict[str, str]) -> None:
    """Refuses a class that only a test or validation set has, since no model could get it right."""
    for path, place in scored.items():
        if place.name and classes and class_key(place.name) not in classes:
            nearest = difflib.get_close_matches(place.name, classes.values(), 1, 0)[0]
            raise UserError(
                f"{'/'.join(path)} under {root} is a class that training does not have; the "
                f"nearest is {nearest!r}. Give the two one name, or label some {place.name!r}"
            )
