"""The papers' learner: a network, trained by a method."""

import contextlib
import dataclasses
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Self

import flax.linen as nn
import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from pydantic import TypeAdapter
from scipy import sparse
from threadpoolctl import threadpool_limits

from gsjax import settings
from gsjax.data.items import Rows
from gsjax.engine import loop
from gsjax.engine.batches import Guess, TrainingSet
from gsjax.engine.step import Trainer, TrainState
from gsjax.errors import UserError, say
from gsjax.learners.base import Learner, Problem, Trial
from gsjax.learners.graph import diluted
from gsjax.learners.propagation import graph_trial
from gsjax.learners.warm_start import first_guess
from gsjax.models import build_model
from gsjax.models.inference import Outputs, infer
from gsjax.processes import Arrays, once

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
        with _compiling(trainer, problem):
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
    def trial(cls, problem: Problem, fold_of: np.ndarray) -> Trial:
        """The graph stands in: the network gains where the graph does, and takes far longer."""
        return graph_trial(problem, fold_of)._replace(promise=_PROMISE)

    def outputs(self, x: Rows) -> Outputs:
        """Features and logits."""
        return infer(self.module, self.variables, x)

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


@contextlib.contextmanager
def _compiling(trainer: Trainer, problem: Problem) -> Iterator[None]:
    """Compiles the step in another thread, while the block builds the graph."""
    if jax.process_count() > 1:  # They exchange the graph, and must make their calls in one order.
        yield
        return
    with ThreadPoolExecutor(1) as pool:
        compiled = pool.submit(loop.compile_ahead, trainer, _unguided(problem), problem.settings)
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


def training_set(problem: Problem) -> TrainingSet:
    """What batches are drawn from."""
    guess, graph = once(lambda: _guidance(problem), _save_guidance, _load_guidance)
    data = dataclasses.replace(_unguided(problem), graph=graph, guess=guess)
    shares = class_shares(problem, data.pool)
    return dataclasses.replace(data, prior=shares / shares.sum())


def _unguided(problem: Problem) -> TrainingSet:
    """The training set with even shares and no guess, in which each row is its own neighbour."""
    pool = np.concatenate([problem.unlabeled, problem.labeled[problem.labels < 0]])
    if len(pool) < len(problem.labels):  # With little else, the labelled inputs serve as well.
        pool = np.union1d(pool, problem.labeled)
    return TrainingSet(
        problem.items.values,
        problem.labeled,
        problem.labels,
        pool,
        np.full(problem.num_classes, 1 / problem.num_classes),
        graph=sparse.identity(len(problem.items), format="csr"),
        mirrored=problem.mirrored,
    )


class _Guidance(NamedTuple):
    """The first guess and the graph, if the config has a use for them."""

    guess: Guess | None
    graph: Any


def _guidance(problem: Problem) -> _Guidance:
    guess = first_guess(problem) if problem.settings.votes.warm_start else None
    graph = problem.geometry.weights if problem.settings.graph.samples else None
    if graph is not None and guess and guess.trust < 1:
        graph = diluted(graph, guess.trust)
    return _Guidance(guess, graph)


def _save_guidance(guidance: _Guidance) -> Arrays:
    guess, graph = guidance
    arrays = guess._asdict() if guess else {}
    if graph is not None:
        arrays |= {"data": graph.data, "indices": graph.indices, "indptr": graph.indptr}
    return arrays


def _load_guidance(arrays: Arrays) -> _Guidance:
    guess = graph = None
    if "probabilities" in arrays:
        guess = Guess(arrays["probabilities"], bool(arrays["lasting"]), float(arrays["trust"]))
    if "data" in arrays:
        parts = arrays["data"], arrays["indices"], arrays["indptr"]
        graph = sparse.csr_matrix(parts, (len(arrays["indptr"]) - 1,) * 2)
    return _Guidance(guess, graph)


def class_shares(problem: Problem, pool: np.ndarray) -> np.ndarray:
    """``(c,)`` numbers in proportion to the shares that the config's ``prior`` gives a pool."""
    prior, classes = problem.settings.prior, problem.num_classes
    if prior.shares:
        if len(prior.shares) != classes:
            raise UserError(f"prior.shares needs one value for each of {classes} classes")
        return np.array(prior.shares)
    if problem.shares is not None:
        return problem.shares
    if prior.source == "pool":
        return problem.expected_shares
    labeled, labels = problem.known
    counted = labels
    if prior.source == "knn":
        counted = _labels_of_neighbors(problem.geometry.points, labeled, labels, pool, prior.k)
    shares = np.bincount(counted, minlength=classes) * len(labels) / len(counted)
    return np.where(shares > 0, shares + prior.smoothing, 0)


def _labels_of_neighbors(
    points: Rows, labeled: np.ndarray, labels: np.ndarray, pool: np.ndarray, k: int
) -> np.ndarray:
    """For p_knn, each labelled row passes its label on to the nearest rows of the pool.

    A class that has more labels than its due reaches the same rows again, and they count once.
    """
    from sklearn.neighbors import NearestNeighbors

    search = NearestNeighbors(n_neighbors=min(k, len(pool))).fit(points[pool])
    near = search.kneighbors(points[labeled], return_distance=False)
    pairs = np.stack(np.broadcast_arrays(labels[:, None], near)).reshape(2, -1)
    return np.unique(pairs, axis=1)[0]


def _started_from(state: TrainState, variables: dict[str, Any], source: str) -> TrainState:
    if jax.tree.map(np.shape, variables) != jax.tree.map(np.shape, state.variables):
        raise UserError(
            f"the network in {source} has other layers, inputs or classes than this one"
        )
    params = variables["params"]
    return state._replace(params=params, averaged=params, batch_stats=variables["batch_stats"])
