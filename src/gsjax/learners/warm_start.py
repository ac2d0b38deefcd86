"""Chooses the first guess at every row's class, which votes on a network's targets.

Where rows lie on thin manifolds, labels spread over the neighbour graph. Where even the nearest
neighbours are far, as in bags of words, the graph is mostly noise and class means do better. In
mixed tables and among shapes, held-out labels say how far to follow the graph.
"""

import dataclasses

import numpy as np
from scipy import sparse
from scipy.special import softmax

from gsjax.engine.batches import Guess
from gsjax.learners.base import Problem
from gsjax.learners.class_means import diffuse_means, half_whitened, self_trained_means
from gsjax.learners.evidence import judge, pooled, trial_folds, weigh
from gsjax.learners.graph import has_manifold
from gsjax.learners.linear import Linear
from gsjax.learners.propagation import SHARPNESS, graph_logits, graph_skill, graph_trial, propagate

_FOLDS = 5
# Shapes get no vote up to the first skill, and all from the second. Those of clothes and house
# numbers have about 0.7, and those of handwritten digits nearly 1.
_SKILLS = (0.4, 0.6)
_SURER = 1.5


def first_guess(problem: Problem) -> Guess:
    """The guess that suits the config and the data."""
    geometry, classes = problem.geometry, problem.num_classes
    labeled, labels = problem.known
    if geometry.is_of_shapes and not geometry.is_given:
        share = np.interp(graph_skill(problem), _SKILLS, (0, 1))
        return Guess(share * propagate(geometry.weights, labeled, labels, classes))
    if problem.settings.votes.guess == "means":
        points, weights, rows = geometry.points, geometry.weights, geometry.rows
        return Guess(diffuse_means(points, weights, rows, labeled, labels, classes))
    if problem.settings.votes.guess == "near":
        return Guess(
            softmax(SHARPNESS * graph_logits(problem) + np.log(problem.expected_shares), 1)
        )
    if not geometry.is_given:
        shares = means_if_suited(geometry.points, geometry.rows, labeled, labels, classes)
        if shares is not None:
            # A network that goes its own way on such data only memorises noise.
            return Guess(shares, lasting=True)
    if problem.settings.votes.guess == "tested" and not geometry.is_given:
        return _tested_guess(problem)
    return Guess(propagate(geometry.weights, labeled, labels, classes))


def _tested_guess(problem: Problem) -> Guess:
    """The graph's guess, as far as held-out labels trust it more than a linear model's.

    In a table of mixed columns, neighbours often share what has no bearing on the class.
    """
    labeled, labels = problem.known
    every_row = np.arange(len(problem.items))
    whole = dataclasses.replace(problem, labeled=labeled, labels=labels, unlabeled=every_row)
    fold_of = trial_folds(labels, labeled, problem.settings.seed, _FOLDS)
    rivals = [judge(trial(whole, fold_of), whole, fold_of) for trial in (graph_trial, Linear.trial)]
    weights = weigh(rivals)
    logits = pooled(rivals, weights).pool + np.log(problem.expected_shares)
    return Guess(softmax(_SURER * logits, 1), trust=float(weights[0]))


def means_if_suited(
    x: np.ndarray, rows: np.ndarray, labeled: np.ndarray, labels: np.ndarray, classes: int
) -> np.ndarray | None:
    """Probabilities by self-trained class means, if the data suits them.

    It does if there is no manifold to follow, and the result fits the given labels about as well
    as a cross-validated linear model does.
    """
    from sklearn.linear_model import RidgeClassifier
    from sklearn.model_selection import KFold, cross_val_predict

    if sparse.issparse(x) or len(labels) < 6 or has_manifold(x[rows]):
        return None
    points = half_whitened(x, rows)
    shares = self_trained_means(points, rows, labeled, labels, classes)
    folds = KFold(min(len(labels), 10), shuffle=True, random_state=0)
    rival = cross_val_predict(RidgeClassifier(), points[labeled], labels, cv=folds)
    rival_errors = np.sum(rival != labels)
    errors = np.sum(shares[labeled].argmax(1) != labels)
    return shares if errors <= rival_errors + np.sqrt(rival_errors + 1) else None
