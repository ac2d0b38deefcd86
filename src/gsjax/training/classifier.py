"""A trained model, with all that it needs to label new inputs."""

import dataclasses
from pathlib import Path
from typing import Any

import flax.linen as nn
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from pydantic import TypeAdapter
from scipy.special import softmax

from gsjax import settings
from gsjax.data.arrays import read_numpy
from gsjax.data.dataset import Rows
from gsjax.data.scaling import Scaler
from gsjax.engine.inference import Outputs, infer
from gsjax.errors import UserError
from gsjax.files import FORMAT, check_format, read_json, replacing, write_json
from gsjax.models import build_model
from gsjax.training.backbone import Backbone, load_backbone


@dataclasses.dataclass(frozen=True)
class Classifier:
    """Inputs pass through ``scaler``, then any backbone and ``feature_scaler``, then the network.

    Attributes:
        network: The Flax module.
        variables: Its weights and statistics.
        model: The config section that describes it, or ``None`` for a user's own module.
        classes: The class names.
        input_shape: The shape of one input.
        reader: How files become inputs; see ``Dataset.reader``.
        scaler: Fitted to the training inputs.
        backbone: ``Backbone.describe()``, or ``None``.
        feature_scaler: Fitted to the backbone's features.
        temperature: Divides the logits.
        calibrated: Whether the temperature was fitted to held-out labels.
    """

    network: nn.Module
    variables: dict[str, Any]
    model: settings.Model | None
    classes: tuple[str, ...]
    input_shape: tuple[int, ...]
    reader: dict[str, Any]
    scaler: Scaler
    backbone: dict[str, Any] | None = None
    feature_scaler: Scaler = Scaler()
    temperature: float = 1.0
    calibrated: bool = False

    def encoder(self) -> Backbone | None:
        """The backbone that this model was trained on."""
        if self.backbone is None:
            return None
        backbone = load_backbone(self.backbone["name"], self.backbone["size"])
        if backbone.digest != self.backbone["digest"]:
            raise UserError(f"the weights of {backbone.name} are not those this model trained on")
        return backbone

    def outputs(self, x: Rows) -> Outputs:
        """Features and logits for inputs like the training data."""
        if x.shape[1:] != self.input_shape:
            raise UserError(f"the model takes rows of shape {self.input_shape}, not {x.shape[1:]}")
        x = self.scaler(x)
        if encoder := self.encoder():
            x = self.feature_scaler(encoder(x))
        return infer(self.network, self.variables, x)

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """``(n, c)`` class probabilities for the logits of ``outputs``."""
        return softmax(logits.astype(np.float64) / self.temperature, 1)


_PLAIN = ("classes", "input_shape", "reader", "backbone", "temperature", "calibrated")
_SCALERS = ("scaler", "feature_scaler")


def save_classifier(classifier: Classifier, folder: Path) -> None:
    """Writes ``model.npz`` and ``model.json``."""
    tree = {name: getattr(classifier, name)._asdict() for name in _SCALERS}
    arrays = flatten_dict(tree | {"variables": classifier.variables}, sep="/")
    with replacing(folder / "model.npz") as partial:
        np.savez(partial, **{name: a for name, a in arrays.items() if a is not None})
    model = classifier.model and dataclasses.asdict(classifier.model)
    plain = {name: getattr(classifier, name) for name in _PLAIN}
    write_json(folder / "model.json", {"format": FORMAT, "model": model} | plain)


def load_classifier(folder: str | Path, network: nn.Module | None = None) -> Classifier:
    """Opens the model of a finished run. Pass ``network`` if it was your own Flax module."""
    folder = Path(folder)
    if not (folder / "model.json").is_file():
        raise UserError(f"{folder} holds no model; it is not the folder of a finished run")
    stored = check_format(read_json(folder / "model.json"), folder)
    model = stored["model"] and TypeAdapter(settings.Model).validate_python(stored["model"])
    if not (model or network):
        raise UserError(
            f"{folder} was trained with its own Flax module; pass it to load_classifier"
        )
    tree = unflatten_dict(read_numpy(folder / "model.npz"), sep="/")
    fields = {name: stored[name] for name in _PLAIN}
    fields |= {name: tuple(stored[name]) for name in ("classes", "input_shape")}
    fields |= {name: Scaler(**tree.get(name, {})) for name in _SCALERS}
    network = network or build_model(model, len(stored["classes"]))
    return Classifier(network, {"batch_stats": {}} | tree["variables"], model, **fields)
