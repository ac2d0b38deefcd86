"""Learners of a table's text alone, or of its other columns alone.

Either part may be noise, and a few labels cannot find that out column by column.
"""

import dataclasses
from typing import ClassVar, Self

import numpy as np

from gsjax.learners.base import Learner, Problem, Trial
from gsjax.learners.graph import Geometry
from gsjax.learners.linear import Affine, Linear
from gsjax.learners.mixture import Mixture
from gsjax.learners.trees import Trees


def _part(problem: Problem, columns: slice) -> Problem:
    items = problem.items.as_vectors(problem.items.values[:, columns])
    names = problem.names
    if names:
        points = names.points[:, columns]
        names = names._replace(points=points) if points.any() else None
    geometry = Geometry(items, problem.geometry.rows, problem.settings.graph)
    start = 0 if columns.start else None
    return dataclasses.replace(
        problem, items=items, geometry=geometry, names=names, text_start=start
    )


class _OnPart(Learner):
    """The learner ``whole`` on one part. It still takes whole rows."""

    whole: ClassVar[type[Learner]]
    reads_text: ClassVar[bool] = False

    @classmethod
    def applies(cls, problem: Problem) -> bool:
        """There must be both parts."""
        return bool(problem.text_start)

    @classmethod
    def fit(cls, problem: Problem) -> Self:
        """Fits ``whole``."""
        return cls._widened(cls.whole.fit(_part(problem, cls._columns(problem))), problem)

    @classmethod
    def trial(cls, problem: Problem, fold_of: np.ndarray) -> Trial:
        """That of ``whole``."""
        trial = cls.whole.trial(_part(problem, cls._columns(problem)), fold_of)
        assert trial.learner
        return trial._replace(learner=cls._widened(trial.learner, problem))

    @classmethod
    def _columns(cls, problem: Problem) -> slice:
        return slice(problem.text_start, None) if cls.reads_text else slice(problem.text_start)

    @classmethod
    def _widened(cls, learner: Learner, problem: Problem) -> Self:
        saved = learner.save()
        if isinstance(learner, Affine):
            saved["weights"] = np.zeros((*problem.items.shape, problem.num_classes), np.float32)
            saved["weights"][cls._columns(problem)] = learner.weights
        return cls.load(saved)


class TextMixture(_OnPart, Mixture):
    """The mixture, on the text."""

    name = "text_mixture"
    title = "a Gaussian mixture of the text"
    whole = Mixture
    reads_text = True


class ColumnLinear(_OnPart, Linear):
    """Logistic regression, without the text."""

    name = "column_linear"
    title = "logistic regression without the text"
    whole = Linear


class ColumnTrees(_OnPart, Trees):
    """Extra trees, without the text. Its columns come first, so they keep their numbers."""

    name = "column_trees"
    title = "extra trees without the text"
    whole = Trees
