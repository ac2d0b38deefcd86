"""Puts a data set and a config together, ready to train, and scores the outcome."""

import dataclasses
from typing import Any

import flax.linen as nn
import numpy as np

from gsjax.data.dataset import Dataset, Rows
from gsjax.data.scaling import Scaler, fit_scaler
from gsjax.data.splits import Split, make_split
from gsjax.engine.batches import TrainingSet
from gsjax.engine.inference import error_percent, infer
from gsjax.engine.loop import build_learner
from gsjax.engine.step import Learner
from gsjax.errors import UserError
from gsjax.methods import Method
from gsjax.settings import Settings
from gsjax.training.backbone import load_backbone
from gsjax.training.classifier import Classifier
from gsjax.training.prepare import Pool, make_pool


@dataclasses.dataclass(frozen=True)
class Experiment:
    """One run's parts. Of these, training gets ``learner`` and ``data`` alone.

    Attributes:
        settings: The config.
        dataset: The data as it was read, hidden labels included.
        split: Which of its labels training sees.
        pool: The scaled inputs.
        data: The training set.
        x_test: The scaled test inputs.
        learner: The network, the method and the optimiser.
        untrained: The classifier, lacking only its variables.
    """

    settings: Settings
    dataset: Dataset
    split: Split
    pool: Pool
    data: TrainingSet
    x_test: Rows | None
    learner: Learner
    untrained: Classifier

    def truth(self, rows: np.ndarray) -> np.ndarray:
        """The true labels of rows of the pool, for scoring; -1 where they are unknown."""
        return np.where(rows < len(self.dataset.y), self.dataset.y.take(rows, mode="clip"), -1)

    def test_logits(self, variables: Any) -> np.ndarray:
        """The logits of the test set, or without one of the unlabelled rows."""
        if self.dataset.y_test is None:
            return infer(self.learner.model, variables, self.pool.x, self.split.unlabeled).logits
        return infer(self.learner.model, variables, self.x_test).logits

    def errors(self, variables: Any, tested: np.ndarray | None = None) -> dict[str, float | None]:
        """``test_error`` and ``val_error`` in percent; ``tested`` spares a ``test_logits``.

        Without a test set, the first is measured on the unlabelled rows whose labels were hidden.
        """
        y, rows = self.dataset.y, self.split.validation
        truth = y[self.split.unlabeled] if self.dataset.y_test is None else self.dataset.y_test
        errors: dict[str, float | None] = {"test_error": None, "val_error": None}
        if np.any(truth >= 0):
            tested = self.test_logits(variables) if tested is None else tested
            errors["test_error"] = error_percent(tested.argmax(1), truth)
        if len(rows):
            logits = infer(self.learner.model, variables, self.pool.x, rows).logits
            errors["val_error"] = error_percent(logits.argmax(1), y[rows])
        return errors


def set_up(
    dataset: Dataset,
    settings: Settings,
    *,
    model: nn.Module | None = None,
    method: Method | None = None,
    graph: Any = None,
) -> Experiment:
    """Splits, scales and encodes the data.

    Args:
        dataset: The examples.
        settings: The config.
        model: Your own Flax module, in place of the config's.
        method: Your own method, in place of the config's.
        graph: Your own ``(n, n)`` weights W, in place of the nearest neighbours.
    """
    if graph is not None and not (settings.graph.samples or settings.votes.warm_start):
        raise UserError("a graph has no effect unless graph.samples is above 0")
    split = make_split(dataset, settings.data, settings.seed)
    seen = np.union1d(split.labeled, split.unlabeled)
    scaler = fit_scaler(dataset.x, seen, settings.data)
    parts = [scaler(x) for x in (dataset.x, dataset.x_test) if x is not None]
    described, feature_scaler = None, Scaler()
    if settings.model.backbone:
        if parts[0].ndim != 4:
            raise UserError("model.backbone needs images, and this data is vectors")
        backbone = load_backbone(settings.model.backbone, settings.data.image_size or 224)
        parts, described = [backbone.cached(x) for x in parts], backbone.describe()
        feature_scaler = fit_scaler(
            parts[0], seen, dataclasses.replace(settings.data, image_shape=())
        )
        parts = [feature_scaler(x) for x in parts]
    x, x_test = parts[0], parts[1] if len(parts) > 1 else None
    if not model and x.ndim != 4 and settings.model.name not in ("mlp", "linear"):
        raise UserError(
            f"model {settings.model.name!r} needs images, and this data is vectors; "
            "use an NN variant, or set data.image_shape"
        )

    classes = len(dataset.classes)
    pool = make_pool(x, x_test, split.labeled, split.unlabeled, settings, graph)
    data = pool.training_set(split.labels, classes, _oracle_shares(dataset, split, settings))
    learner = build_learner(settings, classes, model, method)
    untrained = Classifier(
        network=learner.model,
        variables={},
        model=None if model else settings.model,
        classes=dataset.classes,
        input_shape=dataset.x.shape[1:],
        reader=dataset.reader,
        scaler=scaler,
        backbone=described,
        feature_scaler=feature_scaler,
    )
    return Experiment(settings, dataset, split, pool, data, x_test, learner, untrained)


def _oracle_shares(dataset: Dataset, split: Split, settings: Settings) -> np.ndarray | None:
    """p_tst: the one way for hidden labels to reach training, if the config asks for it."""
    if settings.prior.source != "test_oracle":
        return None
    y = dataset.y[split.unlabeled] if dataset.y_test is None else dataset.y_test
    if y.max(initial=-1) < 0:
        raise UserError("prior.source=test_oracle needs test labels or hidden labels")
    return np.bincount(y[y >= 0], minlength=len(dataset.classes))
