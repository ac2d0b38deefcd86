"""The trainer behind scikit-learn's conventions."""

import dataclasses
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from gsjax import config
from gsjax.data.columns import encode_columns, plan_columns
from gsjax.data.dataset import Dataset, Rows, as_rows
from gsjax.data.labels import encode_labels
from gsjax.data.sources import choose_recipe
from gsjax.engine import loop
from gsjax.engine.inference import Outputs, infer
from gsjax.training.experiment import set_up
from gsjax.training.holdout import calibrate, hold_out


class SemiSupervisedClassifier(ClassifierMixin, TransformerMixin, BaseEstimator):
    """A classifier that also learns from the rows whose label is -1.

    ``X`` may be an array of vectors or images, a SciPy sparse matrix, or a DataFrame, whose
    categorical columns, gaps and identifiers are handled as in a table file. It needs no scaling.

    Args:
        variant: One of ``gsjax.recipes.VARIANTS``.
        steps: The number of updates; by default the recipe's.
        backbone: A pretrained encoder for images, such as ``"facebook/dinov2-small"``.
        overrides: Any other config fields by dotted name, such as ``{"holdout.folds": 0}``.
        random_state: The seed.

    Attributes:
        classes_: The class labels, sorted.
        transduction_: A label for each row given to ``fit``; given labels stay.
        holdout_: The error on labels that were held out in turn, or ``None``.
        settings_: The config that was used.
    """

    def __init__(
        self,
        variant: str = "mantcnn",
        *,
        steps: int | None = None,
        backbone: str | None = None,
        overrides: dict[str, Any] | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        """Stores the parameters."""
        self.variant = variant
        self.steps = steps
        self.backbone = backbone
        self.overrides = overrides
        self.random_state = random_state

    def fit(self, X: Any, y: Any, graph: Any = None) -> Self:
        """Trains on ``X``. In ``y``, -1, ``None``, NaN and the empty string mean unlabelled.

        ``graph`` takes your own ``(n, n)`` weights in place of the nearest neighbours.
        """
        if y is None:
            raise ValueError("fit requires y to be passed, but the target y is None")
        is_table = isinstance(X, pd.DataFrame)
        self._plan = plan_columns(X, "X") if is_table else None
        self._names: Any = X.columns if is_table else None
        x = self._inputs(X, reset=True)
        labels = y.to_numpy() if isinstance(y, pd.Series) else y
        labels = column_or_1d(np.asarray(labels), warn=True)
        check_consistent_length(x, labels)
        classes, codes = encode_labels(labels)

        seed = check_random_state(self.random_state).randint(2**31)
        chosen = {"train.steps": self.steps, "model.backbone": self.backbone}
        changes = {"variant": self.variant, "seed": seed, "holdout.folds": 3}
        changes |= {k: v for k, v in chosen.items() if v is not None} | (self.overrides or {})
        shape = config.resolve(changes).data.image_shape
        self.settings_ = config.resolve(changes, {} if self.backbone else choose_recipe(x, shape))

        experiment = set_up(
            Dataset(x, codes, tuple(map(str, classes))), self.settings_, graph=graph
        )
        variables = loop.fit(experiment.learner, experiment.data, self.settings_)
        rows = np.arange(len(codes))
        features, logits = infer(experiment.learner.model, variables, experiment.pool.x, rows)
        held = hold_out(experiment)
        trained = dataclasses.replace(experiment.untrained, variables=variables)
        self._classifier = calibrate(trained, logits[codes < 0], held)
        self.classes_, self._width = classes, features.shape[1]
        self.transduction_ = classes[np.where(codes < 0, logits.argmax(1), codes)]
        self.holdout_ = held and held.summary()
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """``(n, c)`` probabilities, in the order of ``classes_``."""
        logits = self._outputs(X).logits
        return self._classifier.probabilities(logits)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row."""
        places = self._outputs(X).logits.argmax(1)
        return self.classes_[places]

    def transform(self, X: Any) -> np.ndarray:
        """The network's ``(n, d)`` features."""
        return self._outputs(X).features

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Names for the columns of ``transform``."""
        check_is_fitted(self)
        return np.array([f"feature{i}" for i in range(self._width)], object)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the rows that have a label."""
        classes, codes = encode_labels(np.ravel(y))
        known = codes >= 0
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(np.average(self.predict(X)[known] == classes[codes[known]], weights=weights))

    def _outputs(self, X: Any) -> Outputs:
        check_is_fitted(self)
        return self._classifier.outputs(self._inputs(X, reset=False))

    def _inputs(self, X: Any, reset: bool) -> Rows:
        if self._plan is None:
            x = validate_data(self, X, reset=reset, accept_sparse="csr", allow_nd=True)
            return as_rows(x, "X")
        validate_data(self, X, reset=reset, skip_check_array=True)
        frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X, columns=self._names)
        return encode_columns(frame, self._plan, "X")

    def __sklearn_tags__(self) -> Tags:
        """Declares sparse and image input, and float32 features."""
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
