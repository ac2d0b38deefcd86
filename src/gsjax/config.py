"""The edge where a config file becomes typed ``Settings``."""

import ast
import dataclasses
import difflib
import runpy
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder
from pydantic import TypeAdapter, ValidationError

from gsjax.errors import UserError
from gsjax.ops.linalg import GRAM_SAFE_SHRINKAGE
from gsjax.recipes import Values, recipe_values
from gsjax.settings import Settings

_HEAD = ("recipe", "variant", "budget")


def _leaves(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _nested(values: Values) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for name, value in values.items():
        section, _, field = name.rpartition(".")
        (tree.setdefault(section, {}) if section else tree)[field] = value
    return tree


def flatten(settings: Settings) -> Values:
    """Every field by its dotted name."""
    return dict(_leaves(dataclasses.asdict(settings)))


_DEFAULTS = flatten(Settings())


def base_config(recipe: str, variant: str) -> ConfigDict:
    """The locked config that a config file starts from.

    Args:
        recipe: ``digits``, ``photos``, ``tables`` or ``embeddings``. With ``auto`` the fields are
            placeholders, which the recipe for the data fills in.
        variant: One of ``gsjax.recipes.VARIANTS``.
    """
    values = _DEFAULTS | recipe_values(recipe, variant)
    if recipe == "auto":
        values = {name: placeholder(type(value)) for name, value in values.items()}
    return ConfigDict(_nested(values | {"recipe": recipe, "variant": variant})).lock()


def read_config(spec: str) -> Values:
    """What the config at ``PATH`` or ``PATH:VARIANT`` changes in its recipe, by dotted name.

    A ``configs/NAME.py`` that is not on disk is the one that ships with the package.
    """
    stem, found, variant = spec.rpartition(".py:")
    path = Path(f"{stem}.py" if found else spec)
    if not path.is_file() and path.parent == Path("configs"):
        package = Path(__file__).parent
        shipped = (
            package / "configs" if (package / "configs").is_dir() else package / "../../configs"
        )
        path = shipped / path.name if (shipped / path.name).is_file() else path
    if not path.is_file():
        raise UserError(f"no config file {path}")
    try:
        config = runpy.run_path(str(path))["get_config"](*([variant] if found else []))
    except (AttributeError, KeyError, NameError, SyntaxError, TypeError) as error:
        raise UserError(f"{path}: {type(error).__name__}: {error}") from error
    values = {name: value for name, value in _leaves(config.to_dict()) if value is not None}
    base = _DEFAULTS | recipe_values(values["recipe"], values["variant"])
    auto = values["recipe"] == "auto"
    return {k: v for k, v in values.items() if auto or k in _HEAD or v != base.get(k)}


def parse_overrides(arguments: Sequence[str]) -> Values:
    """The values of ``--config.FIELD=VALUE`` or ``--config.FIELD VALUE`` arguments."""
    values, rest = {}, list(arguments)
    while rest:
        flag, given, text = rest.pop(0).partition("=")
        if not flag.startswith("--config."):
            raise UserError(
                f"unknown argument {flag}; config fields are set as --config.FIELD=VALUE"
            )
        if not given:
            text = rest.pop(0) if rest and not rest[0].startswith("--") else "true"
        name = flag.removeprefix("--config.")
        values[name] = _parse_value(name, text)
    return values


def _parse_value(name: str, text: str) -> Any:
    """The value of ``--config.NAME=TEXT``. Numbers stay text until they are checked."""
    if not isinstance(_DEFAULTS.get(name), tuple):
        return text
    try:
        value = ast.literal_eval(text or "()")
    except (SyntaxError, ValueError) as error:
        raise UserError(f"{name} needs values such as (1,2,3), not {text!r}") from error
    return value if isinstance(value, list | tuple) else (value,)


def resolve(changes: Values, auto: Values | None = None) -> Settings:
    """Lays ``changes`` over their recipe, and checks the result.

    Args:
        changes: Values by dotted name.
        auto: What was chosen from the data, ``recipe`` included. It yields to ``changes``.
    """
    values = {k: v for k, v in changes.items() if (k, v) != ("recipe", "auto")}
    if auto is None and changes.get("recipe") == "auto":
        auto = {"recipe": "tables"}  # A stand-in until the data has been seen.
    values = {k: _DEFAULTS[k] for k in _HEAD} | (auto or {}) | values
    if values.get("model.backbone") == "none":
        values["model.backbone"] = ""
    if values.get("model.backbone"):
        values["recipe"] = "embeddings"
    settings = _checked(recipe_values(*(values[k] for k in _HEAD)) | values)
    steps = settings.train.gpu_steps if settings.budget == "gpu" else settings.train.cpu_steps
    if steps and "train.steps" not in changes:
        return replace(settings, {"train.steps": steps})
    return settings


def replace(settings: Settings, changes: Values) -> Settings:
    """``settings`` with some fields changed."""
    return _checked(flatten(settings) | changes)


def from_json(tree: Mapping[str, Any]) -> Settings:
    """The settings that ``dataclasses.asdict`` gave."""
    return _checked(dict(_leaves(tree)))


_ADAPTER = TypeAdapter(Settings)


def _checked(values: Values) -> Settings:
    for name in values.keys() - _DEFAULTS.keys():
        close = difflib.get_close_matches(name, _DEFAULTS, 1)
        raise UserError(f"no config field {name!r}" + "".join(f"; try {c!r}" for c in close))
    try:
        s = _ADAPTER.validate_python(_nested(values))
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(map(str, first["loc"]))
        raise UserError(f"{name}={first['input']!r}: {first['msg']}") from error
    rules = {
        f"method {s.method!r} needs a train.unlabeled_batch above 0": s.method == "supervised"
        or s.train.unlabeled_batch,
        "method 'graph_penalty' needs graph.samples above 0": s.method != "graph_penalty"
        or s.graph.samples,
        "graph.path has no effect unless graph.samples is above 0": not s.graph.path
        or s.graph.samples
        or s.votes.warm_start,
        f"the 'gram' solver needs a completion.shrinkage of {GRAM_SAFE_SHRINKAGE} or more; "
        "'svd' takes any": (
            s.completion.solver != "gram" or s.completion.shrinkage >= GRAM_SAFE_SHRINKAGE
        ),
        "data.image_shape needs a height, a width and channels": len(s.data.image_shape) in (0, 3),
        "holdout.folds must be 0, or at least 2": s.holdout.folds != 1,
    }
    for message, holds in rules.items():
        if not holds:
            raise UserError(message)
    return s
