"""The edge where a config file becomes typed ``Settings``."""

import ast
import csv
import dataclasses
import difflib
import inspect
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
from gsjax.settings import Data, Layer, Settings

_HEAD = ("recipe", "variant", "budget")
_TEXT_LISTS = ("data.columns", "data.unlabeled", "prior.class_weight", "blend.learners")
_NETWORK_SECTIONS = (
    *("method", "model", "train", "optimizer", "augment", "loss", "completion", "triplet"),
    *("adaptive", "votes", "balance", "graph"),
)
_NOT_THE_NETWORKS = (
    *("model.backbone", "model.rounded"),
    *("train.log_every", "train.evaluations", "train.checkpoint_seconds"),
    *("graph.k", "graph.path"),
)
_USERS = ("file", "override")
_ADAPTER = TypeAdapter(Settings)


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
        if section:
            tree.setdefault(section, {})[field] = value
        else:
            tree[field] = value
    return tree


def to_json(settings: Settings) -> dict[str, Any]:
    """Every field, by section."""
    tree = dataclasses.asdict(dataclasses.replace(settings, layers=()))
    del tree["layers"]
    return tree


def from_json(tree: Mapping[str, Any]) -> Settings:
    """The settings that ``to_json`` gave. Fields that are newer have their neutral defaults."""
    return _checked(dict(_leaves(tree)))


def flatten(settings: Settings) -> Values:
    """Every field by its dotted name."""
    return dict(_leaves(to_json(settings)))


DEFAULTS = flatten(Settings())


class _Section(ConfigDict):
    """Notes which of its fields a config file sets, since a value may equal the recipe's."""

    def __setitem__(self, key: str, value: Any) -> None:
        super().__setitem__(key, value)
        self.__dict__.setdefault("_set", set()).add(key)


def _set_in(config: ConfigDict, prefix: str = "") -> Iterator[str]:
    yield from (prefix + name for name in config.__dict__.get("_set", ()))
    for name, section in config.items():
        if isinstance(section, ConfigDict):
            yield from _set_in(section, f"{name}.")


def _untouched(values: dict[str, Any]) -> ConfigDict:
    section = _Section()
    for name, value in values.items():
        ConfigDict.__setitem__(section, name, _untouched(value) if type(value) is dict else value)
    return section


def base_config(recipe: str, variant: str) -> ConfigDict:
    """The locked config that a config file starts from.

    Args:
        recipe: ``digits``, ``photos``, ``tables`` or ``embeddings``. With ``auto`` the fields are
            placeholders, which the recipe for the data fills in.
        variant: One of ``gsjax.recipes.VARIANTS``.
    """
    values = DEFAULTS | recipe_values(recipe, variant)
    if recipe == "auto":
        values = {name: placeholder(type(value)) for name, value in values.items()}
    return _untouched(_nested(values | {"recipe": recipe, "variant": variant})).lock()


def _find_config(path: Path) -> Path:
    if not path.is_file() and path.parent == Path("configs"):
        package = Path(__file__).parent
        for shipped in (package / "configs", package / "../../configs"):
            if (shipped / path.name).is_file():
                return shipped / path.name
    if not path.is_file():
        raise UserError(f"no config file {path}")
    return path


def read_config(spec: str, variant: str | None = None) -> Values:
    """What the config at ``PATH`` or ``PATH:VARIANT`` sets, by dotted name.

    A ``configs/NAME.py`` that is not on disk is the one that ships with the package. ``variant``
    takes the place of the name after the colon.
    """
    stem, has_colon, after_colon = spec.rpartition(".py:")
    path = _find_config(Path(f"{stem}.py" if has_colon else spec))
    if has_colon and variant is None:
        variant = after_colon
    try:
        get_config = runpy.run_path(str(path))["get_config"]
        if variant is not None and inspect.signature(get_config).parameters:
            config, variant = get_config(variant), None
        else:
            config = get_config()
    except (AttributeError, KeyError, NameError, SyntaxError, TypeError) as error:
        raise UserError(f"{path}: {type(error).__name__}: {error}") from error
    values = {name: value for name, value in _leaves(config.to_dict()) if value is not None}
    base = DEFAULTS | recipe_values(values["recipe"], values["variant"])
    wanted = {"recipe", "variant", *_set_in(config)}
    given = {k: v for k, v in values.items() if k in wanted or v != base.get(k)}
    return given if variant is None else given | {"variant": variant}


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


def parse_list(text: str) -> tuple[str, ...]:
    """Texts between commas. One that holds a comma stands in double quotes."""
    return tuple(next(csv.reader([text], skipinitialspace=True))) or ("",)


def _parse_value(name: str, text: str) -> Any:
    """The value of ``--config.NAME=TEXT``. Numbers stay text until they are checked."""
    if name in _TEXT_LISTS:
        return parse_list(text)
    if not isinstance(DEFAULTS.get(name), tuple):
        return text
    try:
        value = ast.literal_eval(text or "()")
    except (SyntaxError, ValueError) as error:
        raise UserError(f"{name} needs values such as (1,2,3), not {text!r}") from error
    return value if isinstance(value, list | tuple) else (value,)


def typed(values: Values) -> Values:
    """``values`` in their fields' types. It refuses those that are wrong whatever the recipe."""
    checked = flatten(_validated({k: v for k, v in values.items() if (k, v) != ("recipe", "auto")}))
    return {k: v if k == "recipe" else checked[k] for k, v in values.items()}


def data_section(given: Values) -> Data:
    """Where the data is. No recipe has a say in that, so it is known before the data is."""
    return _validated({k: v for k, v in given.items() if k.startswith("data.")}).data


def resolve(
    changes: Values, auto: Values | None = None, overrides: Values | None = None
) -> Settings:
    """Lays the recipe over the defaults, then what the data chose, then what the user gave.

    Args:
        changes: What a config file sets, by dotted name.
        auto: What was chosen from the data, ``recipe`` included.
        overrides: What flags or the estimator's parameters set.
    """
    users = [Layer("file", typed(changes)), Layer("override", typed(overrides or {}))]
    given, chosen = users[0].values | users[1].values, dict(auto or {})
    head = DEFAULTS | chosen | given
    fixed: Values = {}
    if head["model.backbone"] == "none":
        fixed["model.backbone"] = ""
    if head["recipe"] == "auto":
        fixed["recipe"] = chosen.get("recipe", "tables")
    has_backbone = fixed.get("model.backbone", head["model.backbone"])
    if has_backbone and (head | fixed)["recipe"] != "tables":  # Its text may need one.
        fixed["recipe"] = "embeddings"
    length = head[f"train.{head['budget']}_steps"]
    if length and "train.steps" not in given:
        fixed["train.steps"] = length
    if head["variant"] == "auto" and any(map(_is_the_networks, given)):
        fixed["blend.network"] = True
    if head["variant"] == "auto" and head["holdout.folds"] and "holdout.compare" not in given:
        fixed["holdout.compare"] = True
    recipe = recipe_values(*((head | fixed)[name] for name in _HEAD))
    layers = (Layer("recipe", recipe), Layer("data", chosen), *users, Layer("derived", fixed))
    return dataclasses.replace(_checked(_merged(layers)), layers=layers)


def _is_the_networks(name: str) -> bool:
    return name.partition(".")[0] in _NETWORK_SECTIONS and name not in _NOT_THE_NETWORKS


def _merged(layers: Sequence[Layer]) -> Values:
    return {name: value for layer in layers for name, value in layer.values.items()}


def replace(settings: Settings, changes: Values) -> Settings:
    """``settings`` with some fields changed."""
    return dataclasses.replace(_checked(flatten(settings) | changes), layers=settings.layers)


def origins(settings: Settings) -> dict[str, str]:
    """Where each value came from: ``default``, a layer's origin, or ``code`` that changed it."""
    resolved = DEFAULTS | _merged(settings.layers)
    found = {name: layer.origin for layer in settings.layers for name in layer.values}
    return {
        name: found.get(name, "default") if value == resolved[name] else "code"
        for name, value in flatten(settings).items()
    }


def asked(settings: Settings) -> Values:
    """What the user asked for, without anything that a recipe or the data chose."""
    given = _merged([layer for layer in settings.layers if layer.origin in _USERS])
    values = flatten(settings)
    return given | {k: values[k] for k, origin in origins(settings).items() if origin == "code"}


def _validated(values: Values) -> Settings:
    for name in sorted(values.keys() - DEFAULTS.keys()):
        close = difflib.get_close_matches(name, DEFAULTS, 1)
        raise UserError(f"no config field {name!r}" + "".join(f"; try {c!r}" for c in close))
    try:
        return _ADAPTER.validate_python(_nested(values))
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(map(str, first["loc"]))
        raise UserError(f"{name}={first['input']!r}: {first['msg']}") from error


def _checked(values: Values) -> Settings:
    s = _validated(values)
    if s.method != "supervised" and not s.train.unlabeled_batch:
        raise UserError(f"method {s.method!r} needs a train.unlabeled_batch above 0")
    if s.method == "graph_penalty" and not s.graph.samples:
        raise UserError("method 'graph_penalty' needs graph.samples above 0")
    if s.graph.path and not (s.graph.samples or s.votes.warm_start):
        raise UserError("graph.path has no effect unless graph.samples is above 0")
    if s.completion.solver == "gram" and s.completion.shrinkage < GRAM_SAFE_SHRINKAGE:
        raise UserError(
            f"the 'gram' solver needs a completion.shrinkage of {GRAM_SAFE_SHRINKAGE} or more; "
            "'svd' takes any"
        )
    if len(s.data.image_shape) not in (0, 3):
        raise UserError("data.image_shape needs a height, a width and channels")
    if s.holdout.folds == 1:
        raise UserError("holdout.folds must be 0, or at least 2")
    return s
