"""Gives a trained model what it knows of its own limits."""

import dataclasses

import numpy as np

from gsjax.learners.base import Problem
from gsjax.learners.coverage import Coverage, drawn_rows, sampled
from gsjax.models.inference import Outputs
from gsjax.training.classifier import Classifier
from gsjax.training.holdout import FEWEST_DRAWN, HeldOut
from gsjax.training.preparation import Preparation
from gsjax.training.trust import promises

_QUICK_LOTTERY = 200_000  # Among more items, it is run only if the labels look picked.


def vouch(
    classifier: Classifier, held: HeldOut | None, problem: Problem, preparation: Preparation
) -> tuple[Classifier, HeldOut | None]:
    """The model with its groups and its promises, and ``held`` with its random labels marked."""
    rows, coverage = sampled(problem.unlabeled), problem.coverage
    if problem.items.kind == "images":  # Its pixels tell too little.
        features = _outputs(classifier, problem, np.r_[problem.labeled, rows]).features
        coverage = Coverage(features, *np.split(np.arange(len(features)), [len(problem.labeled)]))
    classifier = dataclasses.replace(classifier, groups=coverage.groups())
    if held is None or held.pool is None or not len(rows):
        return classifier, held

    pool, held = held.pool, _with_drawn(held, preparation)
    confidence = classifier.probabilities(_outputs(classifier, problem, rows).logits).max(1)
    kept = promises(held.wrong[held.random], held.logits[held.random], pool, confidence)
    return dataclasses.replace(classifier, promises=kept), held


def _outputs(classifier: Classifier, problem: Problem, rows: np.ndarray) -> Outputs:
    return classifier.outputs_after(len(classifier.steps), problem.items[rows])


def _with_drawn(held: HeldOut, preparation: Preparation) -> HeldOut:
    """Marks the labels that were asked for at random. Any others beside them count as picked."""
    items, split = preparation.encoded.items, preparation.job.split
    if not held.picked and len(items) > _QUICK_LOTTERY:
        return held
    drawn = drawn_rows(items.names(np.arange(len(items))), split.labeled)
    is_drawn = np.isin(held.rows, drawn)
    others = len(split.labeled) - len(drawn)
    return held._replace(
        drawn=is_drawn,
        picked=bool(held.picked or is_drawn.sum() >= FEWEST_DRAWN),
        picked_share=others / (others + len(split.unlabeled)),
    )
