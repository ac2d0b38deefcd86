"""A trained model, with all that it needs to label new inputs."""

import dataclasses
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from scipy.special import softmax

from gsjax.data.arrays import read_numpy
from gsjax.data.items import Items, Rows, dense
from gsjax.data.texts import as_texts
from gsjax.errors import UserError
from gsjax.features import ENCODERS, TRANSFORMS
from gsjax.features.base import Step, find_step, stream
from gsjax.files import FORMAT, check_format, read_json
from gsjax.learners import LEARNERS
from gsjax.learners.base import Learner
from gsjax.learners.coverage import Groups
from gsjax.learners.network import Network
from gsjax.models.inference import Outputs
from gsjax.outputs import write_json, writing
from gsjax.stored import find_type, save_part, saved_fields
from gsjax.training import format1, format1_tables


@dataclasses.dataclass(frozen=True, eq=False)
class Classifier:
    """Inputs pass through the steps, then the learners, whose logits are weighed and added.

    Attributes:
        steps: What was fitted to turn items into features.
        learners: What was fitted to turn features into probabilities.
        weights: The learners' shares of the answer.
        scales: What calibrates each learner's logits.
        classes: The class names.
        input_shape: The shape of one input.
        reader: How files become inputs; see ``Dataset.reader``.
        bias: What is added to the logits, for the classes' shares and weights.
        temperature: Divides the logits.
        calibrated: Whether the confidence was fitted to held-out labels.
        groups: Groups of items that no label is near, which get little confidence.
        promises: Pairs of a confidence and the precision of the answers that have that much.
    """

    steps: tuple[Step, ...]
    learners: tuple[Learner, ...]
    weights: tuple[float, ...]
    scales: tuple[float, ...]
    classes: tuple[str, ...]
    input_shape: tuple[int, ...]
    reader: dict[str, Any]
    bias: list[float] | None = None
    temperature: float = 1.0
    calibrated: bool = False
    groups: Groups | None = None
    promises: list[list[float]] = dataclasses.field(default_factory=list)

    @property
    def network(self) -> nn.Module | None:
        """The Flax module, if a network is among the learners."""
        return self._network.module if self._network else None

    @property
    def variables(self) -> dict[str, Any] | None:
        """Its weights and statistics."""
        return self._network.variables if self._network else None

    @property
    def _network(self) -> Network | None:
        return next((learner for learner in self.learners if isinstance(learner, Network)), None)

    def shares_of_answer(self) -> dict[str, float]:
        """Each learner's weight, by its name."""
        return {one.name: weight for one, weight in zip(self.learners, self.weights, strict=True)}

    def find_step[SomeStep: Step](self, kind: type[SomeStep]) -> SomeStep | None:
        """The step of this type, if there is one."""
        return find_step(self.steps, kind)

    def describe(self) -> list[str]:
        """What the steps decided, in sentences."""
        return [line for step in self.steps for line in step.describe()]

    def outputs(self, x: Any) -> Outputs:
        """Features and logits for inputs like the training data: an array, a frame or texts."""
        items = x if isinstance(x, Items) else self._as_items(x)
        return Outputs.join([outputs for _, outputs in self.stream([items])])

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """``(n, c)`` class probabilities for the logits of ``outputs``."""
        return softmax(logits.astype(np.float64) / self.temperature, 1)

    def threshold(self, precision: float) -> float:
        """The confidence from which answers are right this often; infinite if none can be."""
        if not 0 < precision < 1:
            raise UserError(f"a precision lies between 0 and 1, such as 0.95, not {precision}")
        return min((least for least, kept in self.promises if kept >= precision), default=np.inf)

    def stream(self, pieces: Iterable[Items]) -> Iterator[tuple[Items, Outputs]]:
        """For the pieces of one source, pieces of features with their outputs."""
        for features in stream(self.steps, map(self._checked, pieces)):
            yield features, self._learnt(features.values)

    def outputs_after(self, done: int, items: Items) -> Outputs:
        """``outputs`` for items that have already passed the first ``done`` steps."""
        pieces = stream(self.steps[done:], [items])
        return Outputs.join([self._learnt(features.values) for features in pieces])

    def _as_items(self, x: Any) -> Items:
        if self.reader["kind"] == "table":
            from gsjax.data.tables.table import from_frame

            return Items("table", from_frame(x, "x"))
        if self.reader["kind"] == "text":
            return Items("text", as_texts(x))
        return Items("vectors" if len(self.input_shape) == 1 else "images", x)

    def _checked(self, items: Items) -> Items:
        if items.kind != "table" and items.shape != self.input_shape:
            raise UserError(f"the model takes rows of shape {self.input_shape}, not {items.shape}")
        return items

    def _learnt(self, x: Rows) -> Outputs:
        """The network's features, or without one its inputs, and the learners' joint logits."""
        features, logits = None, []
        for learner in self.learners:
            if isinstance(learner, Network):
                features, own = learner.outputs(x)
            else:
                own = learner.logits(x)
            logits.append(own)
        features = np.asarray(dense(x), np.float32) if features is None else features
        return Outputs(features, self._joined(x, features, logits))

    def traced(self, items: Items) -> jax.Array:
        """``(n, c)`` probabilities in JAX, for items as the first step's ``traced`` takes them."""
        for step in self.steps:
            items = step.traced(items)
        features, logits = None, []
        for learner in self.learners:
            if isinstance(learner, Network):
                features, own = learner.traced_outputs(items.values)
            else:
                own = learner.traced(items.values)
            logits.append(own)
        return jax.nn.softmax(self._joined(items.values, features, logits) / self.temperature)

    def _joined(self, x: Rows, features: Any, logits: list[Any]) -> Any:
        """The learners' logits as one, in NumPy or JAX."""
        total: Any = np.array(self.bias or 0, np.float32)
        for own, weight, scale in zip(logits, self.weights, self.scales, strict=True):
            total = total + weight * scale * own
        if self.groups:
            points = x if x.ndim == 2 else features
            total = self.temperature * self.groups.tempered(total / self.temperature, points)
        return total.astype(np.float32)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds what the files do, and a user's own module."""
        about, arrays = _save(self)
        is_own = self._network and self._network.model is None
        return {"about": about, "arrays": arrays, "module": self.network if is_own else None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Opens a pickle of any released format."""
        if "about" not in state:
            state = format1.pickled_classifier(state)
        check_format(state["about"], "this pickle")
        self.__dict__.update(_load(state["about"], state["arrays"], state["module"]).__dict__)


def _prefix(learner: str) -> str:
    """What the names of a learner's arrays start with. A network's start with ``variables/``."""
    return "" if learner == Network.name else f"learners/{learner}/"


def _save(classifier: Classifier) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    arrays: dict[str, np.ndarray] = {}
    about = {
        "format": FORMAT,
        "classes": classifier.classes,
        "input_shape": classifier.input_shape,
        "reader": classifier.reader,
        "steps": [save_part(s, f"steps/{i}/", arrays) for i, s in enumerate(classifier.steps)],
        "learners": [save_part(one, _prefix(one.name), arrays) for one in classifier.learners],
        "weights": classifier.weights,
        "scales": classifier.scales,
        "bias": classifier.bias,
        "temperature": classifier.temperature,
        "calibrated": classifier.calibrated,
        "promises": classifier.promises,
    }
    if classifier.groups:
        arrays |= {f"groups/{name}": x for name, x in classifier.groups._asdict().items()}
    return about, arrays


def _load(about: dict[str, Any], arrays: dict[str, np.ndarray], module: Any) -> Classifier:
    if about["format"] == 1:
        about, arrays = format1.saved_model(about, arrays)
    step_types: list[type[Step]] = [*ENCODERS, *TRANSFORMS, format1_tables.Columns]
    steps, learners = [], []
    for place, plain in enumerate(about["steps"]):
        saved = saved_fields(plain, f"steps/{place}/", arrays)
        steps.append(find_type(plain["type"], step_types).load(saved))
    for plain in about["learners"]:
        saved = saved_fields(plain, _prefix(plain["type"]), arrays)
        if plain["type"] == Network.name:
            saved |= {"module": module, "num_classes": len(about["classes"])}
        learners.append(find_type(plain["type"], LEARNERS).load(saved))
    groups = saved_fields({}, "groups/", arrays)
    return Classifier(
        tuple(steps),
        tuple(learners),
        tuple(about["weights"]),
        tuple(about["scales"]),
        tuple(about["classes"]),
        tuple(about["input_shape"]),
        about["reader"],
        about["bias"],
        about["temperature"],
        about["calibrated"],
        Groups(**groups) if groups else None,
        about.get("promises", []),
    )


def save_classifier(classifier: Classifier, folder: Path) -> None:
    """Writes ``model.npz`` and ``model.json``."""
    about, arrays = _save(classifier)
    with writing(folder / "model.npz") as partial:
        np.savez(partial, allow_pickle=False, **arrays)
    write_json(folder / "model.json", about)


def load_classifier(folder: str | Path, network: nn.Module | None = None) -> Classifier:
    """Opens the model of a finished run. Pass ``network`` if it was your own Flax module."""
    folder = Path(folder)
    if not (folder / "model.json").is_file():
        raise UserError(f"{folder} holds no model; it is not the folder of a finished run")
    try:
        about, arrays = read_json(folder / "model.json"), read_numpy(folder / "model.npz")
    except (UserError, FileNotFoundError) as error:
        raise UserError(
            f"the model in {folder} is damaged ({error}); run the training command again, which "
            "rebuilds it"
        ) from error
    return _load(check_format(about, folder), arrays, network)
