"""The trainer behind scikit-learn's conventions."""

import copy
import dataclasses
import numbers
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from gsjax import config
from gsjax.data.dataset import Dataset
from gsjax.data.descriptions import match_descriptions
from gsjax.data.items import Items, check_layout, from_array
from gsjax.data.labels import Labels, as_label_array, encode_labels, match_labels
from gsjax.data.texts import as_texts, holds_texts
from gsjax.errors import UserError
from gsjax.features.table import WITHOUT_BACKBONE
from gsjax.hardware import share_gpu_memory
from gsjax.learners.base import Own
from gsjax.methods import Method
from gsjax.models.inference import Outputs
from gsjax.recipes import Values
from gsjax.settings import Settings
from gsjax.training import format1
from gsjax.training.classifier import Classifier
from gsjax.training.fit import fit
from gsjax.training.job import make_job
from gsjax.training.opening import choose_values
from gsjax.training.preparation import Preparation
from gsjax.training.rounds import Round
from gsjax.training.scoring import predict_rows
from gsjax.training.unused import check_overrides

_AS_CUSTOM_CONFIG: Values = {"recipe": "auto", "holdout.folds": 3}
_FOR_FILES = ("data.path", "data.name", "data.labels", "data.descriptions")


class SemiSupervisedClassifier(ClassifierMixin, TransformerMixin, BaseEstimator):
    """A classifier that also learns from the rows whose label is -1.

    ``X`` may be an array of vectors or images, a SciPy sparse matrix, a list of texts, or a data
    frame of pandas or polars, whose columns are read as a table file's are. It needs no scaling.

    ``set_params``, and so ``GridSearchCV``, takes any config field, as ``graph__k`` or ``graph.k``.

    Args:
        variant: One of ``gsjax.recipes.VARIANTS``. ``auto`` weighs several learners.
        steps: The network's number of updates. With it, ``auto`` always trains one.
        backbone: A pretrained encoder for images or text, such as ``"facebook/dinov2-small"``.
            Without one nothing is downloaded, and columns of text are left out.
        descriptions: Words for some classes, which a backbone reads in place of their names.
        columns: What columns of a data frame are, such as ``{"zip": "category"}``.
        unlabeled: The labels that mean unlabelled, in place of the usual ones.
        class_weight: ``"balanced"``, or factors for classes' probabilities such as ``{1: 5}``.
        method: Your own ``gsjax.methods.Method``.
        model: Your own Flax module.
        overrides: Any other config fields by dotted name, such as ``{"holdout.folds": 0}``.
        random_state: The seed.

    Attributes:
        classes_: The class labels, sorted.
        transduction_: A label for each row given to ``fit``; given labels stay.
        learners_: The weight of each learner that has a say, by its name.
        class_shares_: The classes' estimated shares among the unlabelled rows, or ``None``.
        holdout_: The error by labels that were held out in turn, with its interval, and the gain
            over the labels alone; or ``None``.
        description_: What each column became, in sentences.
        settings_: The config that was used.
    """

    def __init__(
        self,
        variant: str = "auto",
        *,
        steps: int | None = None,
        backbone: str | None = None,
        descriptions: Mapping[Any, str] | None = None,
        columns: Mapping[str, str] | None = None,
        unlabeled: Sequence[Any] | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        method: Any = None,
        model: Any = None,
        overrides: dict[str, Any] | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        """Stores the parameters."""
        self.variant = variant
        self.steps = steps
        self.backbone = backbone
        self.descriptions = descriptions
        self.columns = columns
        self.unlabeled = unlabeled
        self.class_weight = class_weight
        self.method = method
        self.model = model
        self.overrides = overrides
        self.random_state = random_state

    def set_params(self, **params: Any) -> Self:
        """Sets parameters. A config field among them goes into ``overrides``."""
        own, fields = {}, {}
        for name, value in params.items():
            field = name.removeprefix("overrides__").replace("__", ".")
            if name not in self.get_params(deep=False) and (
                "." in field or field in config.DEFAULTS
            ):
                fields[field] = value
            else:
                own[name] = value
        super().set_params(**own)
        if fields:
            config.typed(fields)  # A mistyped name is an error now, and not in every fit.
            self.overrides = (self.overrides or {}) | fields
        return self

    def fit(self, X: Any, y: Any, graph: Any = None) -> Self:
        """Trains on ``X``. In ``y``, -1, ``None``, NaN and the empty string mean unlabelled.

        ``graph`` takes your own ``(n, n)`` weights in place of the nearest neighbours.
        """
        if y is None:
            raise ValueError("fit requires y to be passed, but the target y is None")
        dataset, labels, settings = self._problem(X, y)
        own = Own(self.model, None if isinstance(self.method, str) else self.method, graph)
        check_overrides(settings, dataset, own)
        fitted = fit(Preparation(make_job(dataset, settings), settings, own))

        places, unlabeled = labels.y.copy(), np.flatnonzero(labels.y < 0)
        places[unlabeled] = predict_rows(fitted, unlabeled)
        self._classifier, self._marks = fitted.classifier, sorted(labels.marks)
        self._labeled = np.flatnonzero(labels.y >= 0)
        self._width = fitted.outputs(np.arange(1)).features.shape[1]
        self.classes_, self.transduction_ = labels.classes, labels.classes[places]
        self.holdout_ = fitted.held.summary() if fitted.held else None
        self.class_shares_, self.settings_ = fitted.shares, settings
        for line in self.description_:
            if WITHOUT_BACKBONE in line and "model.backbone" not in config.asked(settings):
                warnings.warn(f"{line} Name one with backbone=.", stacklevel=2)
        return self

    def _problem(self, X: Any, y: Any) -> tuple[Dataset, Labels, Settings]:
        """The data, and the config for it."""
        share_gpu_memory()
        overrides = self._overrides()
        data = config.data_section(overrides)
        self._headers = _headers(X)
        items = self._items(X, reset=True)
        if not data.image_shape:
            check_layout(items)
        values = np.full(len(items), -1)
        if y is not None:
            values = column_or_1d(as_label_array(y), warn=True)
        check_consistent_length(items.values, values)
        labels = encode_labels(values, () if y is None else data.unlabeled)
        reader = {"kind": items.kind if items.kind in ("table", "text") else "array"}
        dataset = Dataset(items, labels.y, labels.names, reader=reader)
        if self.descriptions and y is not None:
            words = match_descriptions(labels.names, self.descriptions.items(), "descriptions")
            dataset = dataclasses.replace(dataset, descriptions=words)
        given = _AS_CUSTOM_CONFIG | {"variant": self.variant}
        chosen = choose_values(dataset, given | overrides, may_download=False)
        return dataset, labels, config.resolve(given, chosen, overrides)

    def suggest(
        self, X: Any, y: Any = None, count: int = 30, *, asked: Any = (), random: bool = False
    ) -> np.ndarray:
        """The numbers of the rows that are most worth labelling next. It needs no ``fit``.

        Args:
            X: The items.
            y: Their labels so far. After a ``fit`` to as many rows, its labels are the default.
            count: How many rows to give.
            asked: The numbers of more rows to leave out.
            random: Whether to draw the rows at random, so that their labels measure the error.
        """
        if count < 0:
            raise UserError(f"count must not be negative, and is {count}")
        dataset, _, settings = copy.copy(self)._problem(X, y)
        dataset = dataclasses.replace(dataset, asked=np.asarray(asked, int))
        if not self.__sklearn_is_fitted__():
            return Round(dataset, settings).choose(count, random)
        dataset = dataclasses.replace(dataset, items=self._items(X, reset=False))
        if y is None and len(dataset.y) == len(self.transduction_):
            asked = np.union1d(dataset.asked, getattr(self, "_labeled", ())).astype(int)
            dataset = dataclasses.replace(dataset, asked=asked)
        return Round(dataset, settings, self._classifier).choose(count, random)

    def accept(self, X: Any, precision: float = 0.95) -> np.ndarray:
        """``(n,)``, true for predictions that can be accepted unseen, and be right this often.

        ``X`` must be like the unlabelled rows of ``fit``. Without a promise, all are false.
        """
        return self.predict_proba(X).max(1) >= self._classifier.threshold(precision)

    def _overrides(self) -> Values:
        """The config fields that the parameters set."""
        seed = self.random_state
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(2**31)
        values: Values = {"seed": int(seed), "train.steps": self.steps}
        values["model.backbone"] = self.backbone
        if isinstance(self.method, str):
            values["method"] = self.method
        if self.columns:
            values["data.columns"] = tuple(f"{k}={kind}" for k, kind in self.columns.items())
        if self.unlabeled is not None:
            marks = np.ravel(np.array(self.unlabeled, object))
            values["data.unlabeled"] = ("", *map(str, marks))
        if isinstance(self.class_weight, Mapping):
            values["prior.class_weight"] = tuple(f"{k}={w}" for k, w in self.class_weight.items())
        elif self.class_weight is not None:
            values["prior.class_weight"] = (self.class_weight,)
        values = {name: value for name, value in values.items() if value is not None}
        values |= self.overrides or {}
        for name in _FOR_FILES:
            if values.get(name):
                raise UserError(f"{name} has no effect, since the estimator takes X and y")
        return values

    @property
    def classifier_(self) -> Classifier:
        """The fitted model, which ``gsjax.export.export`` writes."""
        check_is_fitted(self)
        return self._classifier

    @property
    def description_(self) -> list[str]:
        """What each column became, in sentences."""
        check_is_fitted(self)
        return self._classifier.describe()

    @property
    def learners_(self) -> dict[str, float]:
        """The weight of each learner that has a say, by its name."""
        check_is_fitted(self)
        return self._classifier.shares_of_answer()

    def predict_proba(self, X: Any) -> np.ndarray:
        """``(n, c)`` probabilities, in the order of ``classes_``."""
        logits = self._outputs(X).logits
        return self._classifier.probabilities(logits)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row."""
        places = self._outputs(X).logits.argmax(1)
        return self.classes_[places]

    def transform(self, X: Any) -> np.ndarray:
        """The network's ``(n, d)`` features, or without one those that the learners saw."""
        return self._outputs(X).features

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Names for the columns of ``transform``."""
        check_is_fitted(self)
        return np.array([f"feature{i}" for i in range(self._width)], object)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the rows that have a label."""
        predicted = self._outputs(X).logits.argmax(1)
        truth = match_labels(as_label_array(y).ravel(), self.classes_.tolist(), self._marks)
        known = truth >= 0
        if not known.any():
            raise UserError("no row has a label to score; split with gsjax.LabeledKFold")
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(np.average(predicted[known] == truth[known], weights=weights))

    def _outputs(self, X: Any) -> Outputs:
        check_is_fitted(self)
        share_gpu_memory()
        return self._classifier.outputs(self._items(X, reset=False))

    def _items(self, X: Any, reset: bool) -> Items:
        if holds_texts(X) if reset else self._classifier.reader["kind"] == "text":
            if isinstance(X, str) or len(getattr(X, "shape", (0,))) != 1:
                raise UserError("this model takes a list of texts")
            return Items("text", as_texts(X))
        if self._headers is None:
            x = validate_data(self, X, reset=reset, accept_sparse="csr", allow_nd=True)
            return from_array(x, "X")
        from gsjax.data.tables.table import from_frame, from_rows

        if reset or _headers(X) is None:
            validate_data(self, X, reset=reset, skip_check_array=True)
        table = from_frame(X, "X") if _headers(X) else from_rows(X, self._headers, "X")
        if not reset and self.columns:  # Set after the fit, they declare how new rows are written.
            declared = {str(name): kind for name, kind in self.columns.items() if table.has(name)}
            table = table.declaring(declared)
        return Items("table", table)

    def __getstate__(self) -> dict[str, Any]:
        """A method is usually a closure, which cannot be pickled. A fitted model needs none."""
        state = dict(super().__getstate__())
        if hasattr(self, "classes_") and isinstance(self.method, Method):
            state["method"] = Method(_left_behind, _left_behind)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Opens a pickle of any released format."""
        super().__setstate__(state if "unlabeled" in state else format1.pickled_estimator(state))

    def __sklearn_is_fitted__(self) -> bool:
        """Whether a fit has succeeded."""
        return hasattr(self, "classes_")

    def __sklearn_tags__(self) -> Tags:
        """Declares sparse and image input, and float32 features."""
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _left_behind(*_: Any) -> NoReturn:
    raise UserError("a pickle does not hold your method; give it again with set_params(method=...)")


def _headers(X: Any) -> list[str] | None:
    """The names of a data frame's columns; ``None`` for anything else."""
    names = getattr(X, "column_names", getattr(X, "columns", None))
    return None if names is None else [str(name) for name in names]
