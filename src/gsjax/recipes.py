"""The values behind each variant, for each kind of data.

Our recipes are tuned on validation slices and freshly drawn splits. The ``paper_`` variants hold
what the papers state, and ``docs/papers.md`` lists what they had to leave to us.
"""

from typing import Any

from gsjax.errors import UserError

Values = dict[str, Any]

_COMMON: Values = {
    "optimizer.schedule": "cosine",
    "loss.ramp": 0.1,
    "balance.name": "soft",
    "prior.smoothing": 5.0,
    "completion.normalize": True,
    "completion.iterations": 4,
    "triplet.weight": 1.0,
}

_IMAGES: Values = _COMMON | {
    "optimizer.learning_rate": 6e-3,
    "optimizer.weight_decay": 0.05,
    "optimizer.averaging": 0.01,
    "loss.threshold": 0.6,
    "votes.bank": 4096,
    "votes.weight": 1.0,
    "holdout.length": 0.2,
}

_VECTORS: Values = _COMMON | {
    "data.copies": "merge",
    "data.sample": True,
    "data.class_names": True,
    "model.rounded": True,
    "model.name": "mlp",
    "model.activation": "tanh",
    "train.steps": 500,
    "train.evaluations": 5,
    "optimizer.learning_rate": 1e-2,
    "optimizer.weight_decay": 0.01,
    "loss.ramp": 0.2,
    "augment.noise": 0.15,
    "graph.samples": 2,
}

_KINDS: dict[str, Values] = {
    "digits": _IMAGES
    | {
        "train.steps": 5000,
        "train.labeled_batch": 16,
        "train.unlabeled_batch": 112,
        "optimizer.name": "muon",
        "optimizer.learning_rate": 0.012,
        "completion.every": 4,
        "augment.shift": 0.1,
        "augment.rotate": 10.0,
        "augment.zoom": 0.25,
        "augment.shear": 0.35,
        "augment.elastic": 0.07,
        "augment.stroke": 1.0,
        "augment.cutout": 0.3,
        "augment.mild": 0.3,
    },
    "photos": _IMAGES
    | {
        "model.name": "small_resnet",
        "train.steps": 20_000,
        "train.labeled_batch": 40,
        "train.unlabeled_batch": 88,
        "optimizer.name": "muon",
        "optimizer.learning_rate": 1e-2,
        "optimizer.weight_decay": 0.1,
        "loss.threshold": 0.7,
        "votes.weight": 0.7,
        "augment.shift": 0.125,
        "augment.rotate": 10.0,
        "augment.zoom": 0.2,
        "augment.flip": True,
        "augment.nearest": True,
        "augment.color": 0.5,
        "augment.cutout": 0.4,
        "augment.mild": 0.35,
    },
    "tables": _VECTORS
    | {
        "data.noise_columns": "drop",
        "data.scaling": "auto",
        "data.ranks": True,
        "data.components": 512,
        "votes.warm_start": 0.5,
        "votes.guess": "tested",
        "prior.source": "pool",
    },
    "embeddings": _VECTORS
    | {
        "data.crop": True,
        "data.scaling": "rows",
        "data.components": 64,
        "model.activation": "relu",
        "augment.noise": 0.4,
        "votes.warm_start": 0.5,
        "votes.guess": "means",
    },
}

# Our methods start from labels that are spread over the graph of shapes. In the middle of the run,
# a row on which that guess and the network disagree falls below the threshold, and is left out.
_FROM_SHAPES: Values = {
    "graph.images": "orientations",
    "graph.scout": 700,
    "votes.warm_start": 1.0,
    "votes.boost": 4.0,
    "loss.threshold": 0.75,
}

_GPU: dict[str, Values] = {
    "digits": {"model.width": 64, "train.steps": 30_000},
    "photos": {"model.name": "resnet", "model.depth": 4, "train.steps": 60_000},
}
_GPU_BATCH: Values = {
    "model.dtype": "bfloat16",
    "train.labeled_batch": 64,
    "train.unlabeled_batch": 448,
    "completion.every": 16,  # On an H100, one solve takes as long as four steps on digits.
}

_ALONE: Values = {
    "graph.samples": 0,
    "votes.bank": 0,
    "votes.warm_start": 0.0,
    "balance.name": "none",
}
LABELS_ONLY: Values = _ALONE | {
    "method": "supervised",
    "train.labeled_batch": 128,
    "train.unlabeled_batch": 0,
}

_OURS: dict[str, Values] = {
    "gscnn": {"method": "gscnn", "graph.samples": 0},
    "mantcnn": {"method": "transduction"},
    "mantnn": {"method": "transduction", "model.name": "mlp"},
    "fixmatch": _ALONE | {"method": "transduction", "loss.threshold": 0.95},
    "mean_teacher": _ALONE
    | {"method": "mean_teacher", "loss.unlabeled_weight": 30.0, "loss.ramp": 0.3},
    "flexmatch": _ALONE | {"method": "flexmatch", "loss.threshold": 0.95},
    "freematch": _ALONE | {"method": "freematch", "adaptive.momentum": 0.99},
    "softmatch": _ALONE | {"method": "softmatch", "adaptive.momentum": 0.99},
    "supervised": LABELS_ONLY,
}

# The network's own values, and where there are vectors the other learners beside it.
_OURS["auto"] = _OURS["mantcnn"]
_BLEND: Values = {"blend.learners": ("all",), "prior.source": "pool", "votes.guess": "near"}

_ON_PIXELS: Values = {"model.features": 256, "model.depth": 2}
_PAIRINGS: dict[tuple[str, str], Values] = {
    ("tables", "auto"): _BLEND,
    ("embeddings", "auto"): _BLEND | {"data.components": 128},
    ("digits", "fixmatch"): {"loss.threshold": 0.8, "loss.unlabeled_weight": 2.0},
    ("digits", "flexmatch"): {"loss.unlabeled_weight": 2.0},
    ("digits", "freematch"): {"loss.unlabeled_weight": 2.0},
    ("digits", "softmatch"): {"loss.unlabeled_weight": 2.0},
    ("digits", "auto"): _FROM_SHAPES,
    ("digits", "gscnn"): _FROM_SHAPES | {"triplet.weight": 0.1},
    ("digits", "mantcnn"): _FROM_SHAPES,
    ("digits", "mantnn"): _FROM_SHAPES | _ON_PIXELS,
    ("photos", "gscnn"): {"completion.temperature": 0.05, "triplet.weight": 0.3},
    ("photos", "mantnn"): _ON_PIXELS,
}

_PAPER_GSCNN: Values = {
    "method": "gscnn",
    "model.name": "paper_cnn",
    "model.features": 128,
    "train.steps": 1000,
    "optimizer.schedule": "cosine",
    "optimizer.epsilon": 1e-3,
    "triplet.margin": 50.0,
    "loss.unlabeled_weight": 0.0,
}
_PAPER_NN: Values = {
    "method": "supervised",
    "model.name": "mlp",
    "model.features": 200,
    "model.activation": "tanh",
    "train.steps": 10_000,
    "train.unlabeled_batch": 0,
    "optimizer.name": "sgd",
    "optimizer.momentum": 0.0,
    "optimizer.learning_rate": 0.05,
    "loss.name": "hinge",
}
_TRANSDUCTIVE: Values = {
    "method": "transduction",
    "train.unlabeled_batch": 32,
    "loss.ramp": 0.2,
    "balance.name": "ignore",
    "balance.accepted_only": True,
    "prior.source": "knn",
}
_MANIFOLD: Values = _TRANSDUCTIVE | {"graph.samples": 1}
_LENET: Values = {"model.name": "lenet", "optimizer.learning_rate": 0.02, "train.steps": 4000}

_PAPERS: dict[str, Values] = {
    "paper_gscnn": _PAPER_GSCNN,
    "paper_gscnn_noreg": _PAPER_GSCNN | {"triplet.weight": 0.0, "loss.unlabeled_weight": 1.0},
    "paper_nn": _PAPER_NN,
    "paper_tnn": _PAPER_NN | _TRANSDUCTIVE,
    "paper_mantnn": _PAPER_NN | _MANIFOLD,
    "paper_cnn": _PAPER_NN | _LENET,
    "paper_tcnn": _PAPER_NN | _TRANSDUCTIVE | _LENET,
    "paper_mantcnn": _PAPER_NN | _MANIFOLD | _LENET,
}

VARIANTS = (*_OURS, *_PAPERS)


def recipe_values(recipe: str, variant: str, budget: str = "cpu") -> Values:
    """The fields that a variant sets for a kind of data, by dotted name; none for ``auto``."""
    if variant not in VARIANTS:
        raise UserError(f"unknown variant {variant!r}; choose from {', '.join(VARIANTS)}")
    if recipe == "auto":
        return {}
    if recipe not in _KINDS:
        raise UserError(f"unknown recipe {recipe!r}; choose from auto, {', '.join(_KINDS)}")
    if variant in _PAPERS:
        return dict(_PAPERS[variant])
    larger = _GPU[recipe] | _GPU_BATCH if budget == "gpu" and recipe in _GPU else {}
    return _KINDS[recipe] | larger | _OURS[variant] | _PAIRINGS.get((recipe, variant), {})
