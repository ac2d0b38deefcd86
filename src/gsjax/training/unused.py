"""Refuses an override that nothing in the run can use, since its author expects an effect."""

from collections.abc import Iterator

from gsjax import config
from gsjax.data.dataset import Dataset
from gsjax.errors import UserError
from gsjax.learners.base import Own
from gsjax.settings import Settings
from gsjax.training.choosing import weighs_learners
from gsjax.training.holdout import fold_count

_ON_IMAGES = ("shift", "rotate", "zoom", "shear", "elastic", "nearest", "stroke", "color", "cutout")
_TARGETS = ("votes.bank", "votes.k", "votes.weight", "loss.threshold", "balance.")
_MODEL_FIELDS = {
    "width": ("fast_cnn", "small_resnet", "resnet"),
    "depth": ("mlp", "resnet"),
    "features": ("fast_cnn", "small_resnet", "resnet", "paper_cnn", "lenet", "mlp"),
    "activation": ("mlp",),
    "dtype": ("fast_cnn", "small_resnet", "resnet", "paper_cnn"),
}

Idle = tuple[tuple[str, ...], str]
"""Fields, or sections that end in a dot, and why the run does not use them."""


def _by_data(s: Settings, dataset: Dataset) -> Iterator[Idle]:
    kind = dataset.items.kind
    has_images = kind == "images" or bool(s.data.image_shape)
    if kind != "table":
        yield ("data.columns",), "the data is no table"
    if dataset.reader["kind"] == "array":
        yield ("data.label_column",), "the data is no table"
    if dataset.reader["kind"] != "images" and not (has_images and s.model.backbone):
        yield ("data.image_size",), "there are no image files and no backbone for images"
    if not (has_images and s.model.backbone):
        yield ("data.crop",), "there is no backbone for images"
    if not s.model.backbone:
        yield ("model.rounded", "data.class_names", "data.descriptions"), "there is no backbone"
    if not has_images or s.model.backbone:
        yield ("graph.images", "graph.scout", "model.mirrored"), "the network sees no images"
    if not has_images:
        yield (
            (*(f"augment.{name}" for name in (*_ON_IMAGES, "mild", "flip")),),
            "the data is no images",
        )
    elif s.model.backbone:
        fields = tuple(f"augment.{name}" for name in (*_ON_IMAGES, "mild"))
        yield fields, "a backbone sees each image once, and its mirror image with augment.flip"
    else:
        fields = ("augment.noise", "augment.dropout", "data.scaling", "data.components")
        yield (*fields, "data.noise_columns"), "it is for vectors, and the network sees images"
    if s.data.scaling == "none":
        yield ("data.components",), "data.scaling is none"
    if s.data.scaling in ("none", "columns"):
        yield ("data.roots",), f"data.scaling is {s.data.scaling}"


def _by_model(s: Settings, own: Own) -> Iterator[Idle]:
    if own.model:
        yield (
            tuple(f"model.{name}" for name in ("name", "mirrored", *_MODEL_FIELDS)),
            "the module is your own",
        )
    for field, networks in _MODEL_FIELDS.items():
        if s.model.name not in networks:
            yield (f"model.{field}",), f"the network is {s.model.name}"
    if s.optimizer.name == "sgd":
        yield ("optimizer.epsilon",), "the optimiser is sgd"


def _by_method(s: Settings, own: Own) -> Iterator[Idle]:
    if own.method:
        yield (
            ("method", "loss.", "completion.", "triplet.", "adaptive.", *_TARGETS),
            "the method is your own",
        )
        return
    reason = f"the method is {s.method}"
    if s.method != "gscnn":
        yield ("completion.", "triplet."), reason
    if s.method not in ("gscnn", "transduction"):
        yield ("balance.", "votes.", "prior.source", "prior.shares", "prior.smoothing"), reason
    if s.method not in ("gscnn", "transduction", "flexmatch"):
        yield ("loss.threshold",), reason
    if s.method != "freematch":
        yield ("adaptive.fairness",), reason
    if s.method not in ("freematch", "softmatch"):
        yield ("adaptive.momentum",), reason
    if s.method == "supervised":
        yield ("loss.unlabeled_weight", "loss.ramp", "graph."), reason
    if s.method not in ("transduction", "graph_penalty"):
        yield ("graph.samples",), reason
    if s.completion.solver != "logistic":
        yield ("completion.label_weight",), f"completion.solver is {s.completion.solver}"
    if s.completion.solver != "gram":
        fields = ("completion.iterations", "completion.every")
        yield fields, f"completion.solver is {s.completion.solver}"
    if "center" not in s.loss.name:
        yield ("loss.center_weight",), f"loss.name is {s.loss.name}"
    if not s.votes.bank:
        yield ("votes.k", "votes.weight"), "votes.bank is 0"
    if s.balance.name == "none":
        yield ("balance.strength", "balance.window"), "balance.name is none"


def _by_config(s: Settings, dataset: Dataset, own: Own) -> Iterator[Idle]:
    has_pixels = (dataset.items.kind == "images" or s.data.image_shape) and not s.model.backbone
    is_blend = weighs_learners(s, own, has_vectors=not has_pixels)
    if own.graph is not None or s.graph.path:
        yield ("graph.k",), "the graph is your own"
    if s.graph.images != "orientations" or own.graph is not None or s.graph.path:
        yield ("graph.scout",), "the graph is not one of orientations"
    if s.graph.scout > s.train.steps / 2:
        yield ("graph.scout",), "train.steps is less than twice as many"
    if s.prior.source != "knn":
        yield ("prior.k",), f"prior.source is {s.prior.source}"
    if not s.votes.warm_start:
        yield ("votes.guess", "votes.lasting", "votes.boost"), "votes.warm_start is 0"
    if is_blend:
        yield ("holdout.length",), "the learners are weighed without extra runs of the network"
    elif s.blend.learners != ("network",):
        yield ("blend.",), "only the network reads pixels, or runs a module or method of your own"
    if not fold_count(s.holdout):
        yield ("holdout.length",), "holdout.folds is 0"


def idle_fields(settings: Settings, dataset: Dataset, own: Own = Own()) -> dict[str, str]:
    """Why each field that the run does not read is idle."""
    idle = [
        *_by_data(settings, dataset),
        *_by_model(settings, own),
        *_by_method(settings, own),
        *_by_config(settings, dataset, own),
    ]
    reasons: dict[str, str] = {}
    for name in config.DEFAULTS:
        for fields, reason in idle:
            if name in fields or f"{name.partition('.')[0]}." in fields:
                reasons.setdefault(name, reason)
    return reasons


def unused_overrides(settings: Settings, dataset: Dataset, own: Own = Own()) -> dict[str, str]:
    """Why each idle override is idle. One that changes nothing, or switches off, is never idle."""
    values, origins = config.flatten(settings), config.origins(settings)
    before = dict(config.DEFAULTS)
    for layer in settings.layers:
        if layer.origin != "override":
            before |= {k: v for k, v in layer.values.items() if layer.origin != "derived"}
    changed = [
        name
        for name, value in values.items()
        if origins[name] == "override" and value and value not in (before[name], "none")
    ]
    idle = idle_fields(settings, dataset, own)
    return {name: idle[name] for name in changed if name in idle}


def check_overrides(settings: Settings, dataset: Dataset, own: Own = Own()) -> None:
    """Refuses the first idle override."""
    for name, reason in unused_overrides(settings, dataset, own).items():
        raise UserError(f"{name} has no effect in this run, since {reason}; leave it out")
