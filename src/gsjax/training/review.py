"""Picks out what the report shows, so that it can be drawn without the training data."""

from pathlib import Path

import numpy as np
from scipy.special import softmax

from gsjax.engine.inference import Outputs, infer
from gsjax.outputs import writing
from gsjax.training.classifier import Classifier
from gsjax.training.experiment import Experiment
from gsjax.training.holdout import HeldOut

_LISTED = 24
_MAPPED = 1500
_EXPLAINED = 20


def worth_labeling(features: np.ndarray, probabilities: np.ndarray, count: int) -> np.ndarray:
    """Places of doubtful rows, most doubtful first, passing over near-copies of earlier ones."""
    top = np.sort(probabilities, 1)[:, -2:]
    candidates = np.argsort(top[:, 1] - top[:, 0])[: 4 * count]
    points = features[candidates]
    away, chosen = np.full(len(points), np.inf), [0]
    for _ in range(min(count, len(points)) - 1):
        away = np.minimum(away, np.linalg.norm(points - points[chosen[-1]], axis=1))
        away[chosen] = -1
        chosen.append(int(away.argmax()))
    return candidates[sorted(chosen)] if len(candidates) else candidates


def save_review(
    path: Path,
    experiment: Experiment,
    classifier: Classifier,
    unlabeled: Outputs,
    tested: np.ndarray,
    held: HeldOut | None,
) -> None:
    """Writes ``review.npz``; it takes the unlabelled rows' outputs and the test set's logits."""
    dataset, split, classes = experiment.dataset, experiment.split, len(classifier.classes)
    labeled = infer(classifier.network, classifier.variables, experiment.pool.x, split.labeled)
    probabilities = classifier.probabilities(unlabeled.logits)
    predicted = probabilities.argmax(1)
    arrays: dict[str, np.ndarray] = {
        "predicted_counts": np.bincount(predicted, minlength=classes),
        "labeled_counts": np.bincount(split.labels, minlength=classes),
    }

    def add_items(name: str, rows: np.ndarray, **columns: np.ndarray) -> None:
        columns["ids"] = (rows if dataset.ids is None else dataset.ids[rows]).astype(str)
        if classifier.scaler.bounds is not None and len(rows):
            columns["images"] = classifier.scaler(dataset.x[rows])
        arrays.update({f"{name}/{column}": values for column, values in columns.items()})

    if dataset.y_test is not None:
        scored = "test", dataset.y_test, tested.argmax(1)
    elif held is None or dataset.y[split.unlabeled].max(initial=-1) >= 0:
        scored = "hidden", dataset.y[split.unlabeled], predicted
    else:
        scored = "held-out", held.labels, held.logits.argmax(1)
    source, truth, guess = scored
    pairs = (truth.astype(int) * classes + guess)[truth >= 0]
    arrays["confusion"] = np.bincount(pairs, minlength=classes**2).reshape(classes, classes)
    arrays["confusion_source"] = np.array(source)

    rng = np.random.default_rng(0)
    given, other = (rng.permutation(len(rows)) for rows in (split.labeled, split.unlabeled))
    given, other = given[: _MAPPED // 5], other[:_MAPPED]
    arrays["map/features"] = np.concatenate([unlabeled.features[other], labeled.features[given]])
    arrays["map/labels"] = np.concatenate([predicted[other], split.labels[given]])
    arrays["map/given"] = np.arange(len(other) + len(given)) >= len(other)

    picks = worth_labeling(unlabeled.features, probabilities, _LISTED)
    add_items("next", split.unlabeled[picks], probabilities=probabilities[picks])

    slots, logits = (np.arange(len(split.labels)), labeled.logits) if held is None else held[::2]
    support = softmax(logits, 1)[np.arange(len(slots)), split.labels[slots]]
    picks = np.flatnonzero(logits.argmax(1) != split.labels[slots])
    picks = picks[np.argsort(support[picks])[:_LISTED]]
    add_items(
        "doubtful",
        split.labeled[slots[picks]],
        given=split.labels[slots[picks]],
        predicted=logits[picks].argmax(1),
    )

    shown, firsts = np.unique(split.labels, return_index=True)
    add_items("example", split.labeled[firsts[:_EXPLAINED]], labels=shown[:_EXPLAINED])
    with writing(path) as partial:
        np.savez_compressed(partial, allow_pickle=False, **arrays)
