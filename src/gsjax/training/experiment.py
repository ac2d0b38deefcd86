"""Puts a data set and a config together, ready to train, and scores the outcome."""

import dataclasses
from typing import Any

import flax.linen as nn
import numpy as np

from gsjax.data.batches import TrainingSet
from gsjax.data.dataset import Dataset, Rows
from gsjax.data.prepare import Pool, make_pool
from gsjax.data.scaling import Scaler, fit_scaler
from gsjax.data.splits import Split, make_split
from gsjax.errors import UserError
from gsjax.methods import Method
from gsjax.settings import Settings
from gsjax.training.backbone import load_backbone
from gsjax.training.classifier import Classifier
from gsjax.training.inference import error_percent, infer
from gsjax.training.loop import build_learner
from gsjax.training.step import Learner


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

    def errors(self, variables: Any) -> dict[str, float | None]:
        """``test_error`` and ``val_error`` in percent.

        Without a test set, the first is measured on the unlabelled rows whose labels were hidden.
        """

        def score(x: Rows, y: np.ndarray, rows: np.ndarray) -> float | None:
            rows = rows[y[rows] >= 0]
            if not len(rows):
                return None
            logits = infer(self.learner.model, variables, x, rows).logits
            return error_percent(logits.argmax(1), y[rows])

        x, y, y_test = self.pool.x, self.dataset.y, self.dataset.y_test
        return {
            "test_error": score(x, y, self.split.unlabeled)
            if y_test is None
            else score(self.x_test, y_test, np.arange(len(y_test))),
            "val_error": score(x, y, self.split.validation),
        }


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
        size = settings.data.image_size or (224 if parts[0].shape[1] >= 64 else 112)
        backbone = load_backbone(settings.model.backbone, size)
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
