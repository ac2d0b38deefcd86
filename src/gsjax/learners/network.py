"""The papers' learner: a network, trained by a method."""

import contextlib
import dataclasses
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import flax.linen as nn
import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from pydantic import TypeAdapter
from threadpoolctl import threadpool_limits

from gsjax import config, settings
from gsjax.data.items import Rows
from gsjax.engine import loop
from gsjax.engine.step import Trainer, TrainState
from gsjax.errors import UserError, say
from gsjax.learners.base import Learner, Problem, Trial
from gsjax.learners.guidance import training_set, unguided
from gsjax.learners.propagation import graph_trial
from gsjax.models import build_model
from gsjax.models.inference import Outputs, answer, infer
from gsjax.processes import in_parts

_PROMISE = 0.45  # On digit sets, the network has about 0.7 times the errors of its graph.


@dataclasses.dataclass(frozen=True, eq=False)
class Network(Learner):
    """A trained network.

    Attributes:
        module: The Flax module.
        variables: Its weights and statistics.
        model: The config section that describes it, or ``None`` for a user's own module.
    """

    name = "network"
    title = "the network"

    module: nn.Module
    variables: dict[str, Any]
    model: settings.Model | None

    @classmethod
    def fit(cls, problem: Problem) -> Self:
        """Trains by the config's method, or the user's own."""
        trainer = trainer_for(problem)
        if _scouts(problem):
            problem = cls._with_learned_graph(problem)
        has_graph = problem.settings.votes.warm_start or problem.settings.graph.samples
        with compiling(problem) if has_graph else contextlib.nullcontext():
            data = training_set(problem)
        if data.guess and data.guess.lasting and problem.labels.min() >= 0:
            say("This data has no manifold, so class means label it and the network learns those.")
        state = loop.initial_state(trainer, data, problem.settings)
        if problem.start is not None:
            state = _started_from(state, problem.start, problem.settings.train.init_from)
        # After each of completion's small decompositions, further threads would spin idly.
        with threadpool_limits(1, "blas"):
            state = problem.train(trainer, state, data, problem.settings)
        return cls(
            trainer.model, state.variables, None if problem.own.model else problem.settings.model
        )

    @classmethod
    def _with_learned_graph(cls, problem: Problem) -> Problem:
        """Trains a first network briefly, and adds its features to what the graph compares."""
        s, geometry = problem.settings, problem.geometry
        short = config.replace(s, {"train.steps": s.graph.scout, "graph.scout": 0})
        scout = cls.fit(dataclasses.replace(problem, settings=short, train=problem.train_scout))

        def features(rows: np.ndarray) -> np.ndarray:
            return infer(scout.module, scout.variables, problem.items.values, rows).features

        learned = geometry.with_features(in_parts(features, geometry.rows))
        return dataclasses.replace(problem, geometry=learned)

    @classmethod
    def trial(cls, problem: Problem, fold_of: np.ndarray) -> Trial:
        """The graph stands in: the network gains where the graph does, and takes far longer."""
        return graph_trial(problem, fold_of)._replace(promise=_PROMISE)

    def outputs(self, x: Rows) -> Outputs:
        """Features and logits."""
        return infer(self.module, self.variables, x, mirrored=self._mirrors(x))

    def traced_outputs(self, x: Any) -> Any:
        """The same in JAX."""
        return answer(self.module, self._mirrors(x), self.variables, x)

    def _mirrors(self, x: Rows) -> bool:
        return bool(self.model and self.model.mirrored and len(x.shape) == 4)

    def logits(self, x: Rows) -> np.ndarray:
        """The last layer's outputs. Unlike other learners', they include the class shares."""
        return self.outputs(x).logits

    def save(self) -> dict[str, Any]:
        """The variables, and the config section. A user's own module is code, and is not saved."""
        arrays = flatten_dict({"variables": self.variables}, sep="/")
        model = None if self.model is None else dataclasses.asdict(self.model)
        return {"model": model} | {name: np.asarray(array) for name, array in arrays.items()}

    @classmethod
    def load(cls, saved: dict[str, Any]) -> Self:
        """Needs ``num_classes`` too, and takes a user's own ``module``."""
        model = saved["model"] and TypeAdapter(settings.Model).validate_python(saved["model"])
        if not (model or saved["module"]):
            raise UserError(
                "this model was trained with its own Flax module; pass it to load_classifier"
            )
        module = saved["module"] or build_model(model, saved["num_classes"])
        return cls(module, {"batch_stats": {}} | unflatten_dict(saved, sep="/")["variables"], model)


def _scouts(problem: Problem) -> bool:
    """Whether the config asks for a first network, and the run is long enough to pay for it."""
    s, geometry = problem.settings, problem.geometry
    uses_graph = bool(s.votes.warm_start or s.graph.samples) and not geometry.is_given
    return uses_graph and geometry.is_of_shapes and 0 < s.graph.scout <= s.train.steps / 2


@contextlib.contextmanager
def compiling(problem: Problem) -> Iterator[None]:
    """Compiles the step of ``problem`` in another thread, while the block does other work."""
    if jax.process_count() > 1:  # They must make their calls in one order.
        yield
        return
    with ThreadPoolExecutor(1) as pool:
        arguments = trainer_for(problem), unguided(problem), problem.settings
        compiled = pool.submit(loop.compile_ahead, *arguments)
        yield
    compiled.result()


def trainer_for(problem: Problem) -> Trainer:
    """The network, the method and the optimiser."""
    s, own = problem.settings, problem.own
    if not own.model and problem.items.kind != "images" and s.model.name not in ("mlp", "linear"):
        raise UserError(
            f"model {s.model.name!r} needs images, and this data is vectors; "
            "use an NN variant, or set data.image_shape"
        )
    return loop.build_trainer(s, problem.num_classes, own.model, own.method)


def _started_from(state: TrainState, variables: dict[str, Any], source: str) -> TrainState:
    if jax.tree.map(np.shape, variables) != jax.tree.map(np.shape, state.variables):
        raise UserError(
            f"the network in {source} has other layers, inputs or classes than this one"
        )
    params = variables["params"]
    return state._replace(params=params, averaged=params, batch_stats=variables["batch_stats"])
