"""What a network's batches carry besides rows: neighbours, a first guess, and class shares."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from gsjax.data.items import Rows
from gsjax.engine.batches import Guess, TrainingSet
from gsjax.errors import UserError
from gsjax.learners.base import Problem
from gsjax.learners.graph import diluted
from gsjax.learners.warm_start import first_guess
from gsjax.processes import Arrays, once


def training_set(problem: Problem) -> TrainingSet:
    """What batches are drawn from."""
    guess, graph = once(lambda: _guidance(problem), _save_guidance, _load_guidance)
    data = dataclasses.replace(unguided(problem), graph=graph, guess=guess)
    shares = class_shares(problem, data.pool)
    return dataclasses.replace(data, prior=shares / shares.sum())


def unguided(problem: Problem) -> TrainingSet:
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
