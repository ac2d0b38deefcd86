"""Reads a published model's weights into the layout of our towers."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from flax.traverse_util import unflatten_dict

from gsjax.errors import UserError
from gsjax.files import read_json
from gsjax.models.pretrained.families import Families, Family
from gsjax.models.pretrained.hub import WEIGHTS, Source

_SYNONYMS = {"gamma": "weight", "beta": "bias", "weights_in": "fc1", "weights_out": "fc2"}
_WORTH_ROUNDING = 1 << 16  # Smaller kernels gain nothing from bfloat16.

Arrays = dict[str, np.ndarray]


def find_family(source: Source, families: Families, inputs: str) -> Family:
    """The description of a model that must be one of the ``families`` for some ``inputs``."""
    config = read_json(source.path("config.json"))
    kind = config.get("model_type")
    if kind not in families:
        raise UserError(
            f"the backbone {source.name} is a {kind} model; for {inputs}, gsjax runs "
            f"{', '.join(families)}"
        )
    try:
        return families[kind](config)
    except UserError as error:
        raise UserError(f"cannot run the backbone {source.name}: {error}") from error
    except KeyError as error:
        raise UserError(f"the config.json of the backbone {source.name} lacks {error}") from error


def load_variables(source: Source, family: Family, rounded: bool) -> dict[str, Any]:
    """A tower's Flax variables, on the host. Large kernels may be ``rounded`` to bfloat16."""
    from safetensors import SafetensorError

    try:
        arrays = _read(source, family)
    except SafetensorError as error:
        raise UserError(f"the backbone {source.name} is damaged: {error}") from error
    _simplify(arrays)
    if family.skipped_positions:
        arrays["positions"] = arrays["positions"][family.skipped_positions :]
    for name in [name for name in arrays if name.endswith("/kernel")]:
        kernel = arrays[name].reshape(len(arrays[name]), -1).T
        is_rounded = rounded and kernel.size >= _WORTH_ROUNDING
        arrays[name] = kernel.astype(jnp.bfloat16) if is_rounded else kernel
    return {"params": unflatten_dict(arrays, "/")}


def _read(source: Source, family: Family) -> Arrays:
    from safetensors import safe_open

    # A model that was saved with a task's head has its own name before every weight's.
    prefix = f"{family.config.get('model_type', '').rpartition('-')[2]}."
    arrays = {}
    with safe_open(source.path(WEIGHTS), "np") as file:
        stored = {}
        for key in file.keys():  # noqa: SIM118 (It is no dict.)
            words = key.removeprefix(prefix).split(".")
            stored[".".join(_SYNONYMS.get(word, word) for word in words)] = key

        def read(name: str) -> np.ndarray:
            return file.get_tensor(stored[name]).astype(np.float32, copy=False)

        for ours, name in family.names.items():
            if name in stored:
                arrays[ours] = read(name)
            elif {f"{name}.weight", f"{name}.bias"} <= stored.keys():
                leaf = "scale" if ours.endswith("norm") else "kernel"
                arrays[f"{ours}/{leaf}"] = read(f"{name}.weight")
                arrays[f"{ours}/bias"] = read(f"{name}.bias")
            else:
                raise UserError(f"the {WEIGHTS} of the backbone {source.name} lacks {name}")
    return arrays


def _simplify(arrays: Arrays) -> None:
    """Folds what only some families have into the layers that all have."""
    if "kinds" in arrays:  # Every token is of the first sentence.
        arrays["positions"] = arrays["positions"] + arrays.pop("kinds")[0]
    for name in list(arrays):
        layer, _, leaf = name.rpartition("/")
        if leaf == "gain":
            gain = arrays.pop(name)
            arrays[f"{layer}/kernel"] = arrays[f"{layer}/kernel"] * gain[:, None]
            arrays[f"{layer}/bias"] = arrays[f"{layer}/bias"] * gain
        elif layer == "pool/joined":
            parts = np.split(arrays.pop(name), 3)
            for part, array in zip(("query", "key", "value"), parts, strict=True):
                arrays[f"pool/{part}/{leaf}"] = array
