"""Logistic regression on the labels alone."""

import dataclasses
import warnings
from typing import Self

import numpy as np

from gsjax.data.items import Rows
from gsjax.learners.base import Learner, Problem

_PENALTY = 1 / 3  # For rows of length 4. From 0.1 to 1, the suite hardly changes.
_NAME_WORTH = 1.0  # In labels, at most.


@dataclasses.dataclass(frozen=True, eq=False)
class Affine(Learner):
    """A learner whose logits are ``x @ weights + bias``."""

    weights: np.ndarray
    bias: np.ndarray

    def logits(self, x: Rows) -> np.ndarray:
        """One product."""
        return x @ self.weights + self.bias


class Linear(Affine):
    """Logistic regression, in which every class weighs the same."""

    name = "linear"
    title = "logistic regression"
    uses_unlabeled = False

    @classmethod
    def fit(cls, problem: Problem) -> Self:
        """Fits scikit-learn's."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        x, labels, worth = problem.examples(_NAME_WORTH)
        model = LogisticRegression(alpha=_PENALTY, class_weight="balanced", tol=1e-3)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes")
            model.fit(x, labels, worth)
        weights = np.zeros((problem.items.shape[0], problem.num_classes), np.float32)
        bias = np.zeros(problem.num_classes, np.float32)
        scored = model.classes_[-len(model.coef_) :]  # Of two classes, the first has no row.
        weights[:, scored], bias[scored] = model.coef_.T, model.intercept_
        return cls(weights, bias)
