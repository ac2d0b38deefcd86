"""Turns a model's fitted parts into arrays and JSON, and back. Nothing is ever pickled."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Self

import numpy as np

from gsjax.errors import UserError


class Stored:
    """A dataclass whose fields are arrays or JSON values. One with other fields overrides these.

    Attributes:
        name: What files call the class, so that it can be renamed or moved.
    """

    name: ClassVar[str]

    def save(self) -> dict[str, Any]:
        """Arrays and JSON values, by name."""
        assert dataclasses.is_dataclass(self)
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    @classmethod
    def load(cls, saved: dict[str, Any]) -> Self:
        """The part that ``save`` was called on."""
        return cls(**saved)


def save_part(part: Stored, prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    """A part's JSON. Its arrays are added to ``arrays``, under names that start with ``prefix``."""
    plain = {"type": part.name}
    for name, value in part.save().items():
        if isinstance(value, np.ndarray):
            arrays[prefix + name] = value
        else:
            plain[name] = value
    return plain


def saved_fields(
    plain: Mapping[str, Any], prefix: str, arrays: Mapping[str, np.ndarray]
) -> dict[str, Any]:
    """What ``save`` returned, given what ``save_part`` made of it."""
    own = {name.removeprefix(prefix): x for name, x in arrays.items() if name.startswith(prefix)}
    return {name: value for name, value in plain.items() if name != "type"} | own


def find_type[Part: Stored](name: str, types: Iterable[type[Part]]) -> type[Part]:
    """The class that a file names."""
    for known in types:
        if known.name == name:
            return known
    raise UserError(f"this model has a part of the type {name!r}, which needs a newer gsjax")
