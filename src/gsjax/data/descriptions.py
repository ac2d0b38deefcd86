"""The words that stand for each class: its name, or the user's description of it."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from gsjax.data.formulas import from_cell
from gsjax.data.labels import class_key
from gsjax.data.names import tidy
from gsjax.errors import UserError


def match_descriptions(
    classes: Sequence[str], pairs: Iterable[tuple[object, str]], source: str
) -> tuple[str, ...]:
    """A description for each class, or an empty one, from pairs of a class and its description."""
    found = dict.fromkeys(map(class_key, classes), "")
    for name, description in pairs:
        key = class_key(tidy(name))
        if key not in found:
            raise UserError(f"{source} describes {name!r}, and no item has that label")
        found[key] = f"{found[key]} {description}".strip()
    return tuple(found.values())


def read_descriptions(path: str, classes: Sequence[str]) -> tuple[str, ...]:
    """``match_descriptions`` for a table with the columns ``label`` and ``description``."""
    from gsjax.data.tables.reading import read_table

    table = read_table(Path(path).expanduser(), ["label", "description"])
    names, texts = (table.column(name).text.to_pylist() for name in ("label", "description"))
    return match_descriptions(classes, zip(map(from_cell, names), texts, strict=True), path)


def class_phrases(classes: Sequence[str], descriptions: Sequence[str]) -> tuple[str, ...]:
    """Each class's description, or else its name as words."""
    names = [name.replace("_", " ") for name in classes]
    return tuple(text or name for text, name in zip(descriptions or names, names, strict=True))
