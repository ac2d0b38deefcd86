"""Writes what a finished run leaves: the model, the predictions, the review and the results."""

import contextlib
import time
from collections.abc import Collection
from pathlib import Path

import numpy as np

from gsjax.data.dataset import Dataset
from gsjax.features.backbone import Backbone
from gsjax.outputs import write_json
from gsjax.processes import in_parts, is_first
from gsjax.training.classifier import save_classifier
from gsjax.training.fit import Fitted
from gsjax.training.predictions import predictions_csv
from gsjax.training.review import Review
from gsjax.training.scoring import Scoring
from gsjax.training.watching import Recorder

OUTPUTS = ("model.json", "model.npz", "predictions.csv", "review.npz", "results.json")
_ROWS_AT_ONCE = 100_000
_PRECISIONS = (0.9, 0.95, 0.99)


def finish(
    folder: Path,
    fitted: Fitted,
    dataset: Dataset,
    scoring: Scoring,
    recorder: Recorder,
    wanted: Collection[str] = OUTPUTS,
) -> None:
    """Writes the ``wanted`` ones of the files. ``results.json`` comes last, and marks the end.

    All processes predict, and the first one writes.
    """
    classifier, preparation = fitted.classifier, fitted.preparation
    if is_first() and {"model.json", "model.npz"} & set(wanted):
        save_classifier(classifier, folder)
    if not set(wanted) - {"model.json", "model.npz"}:
        return

    rows = preparation.job.split.unlabeled
    sample = rows[:: len(rows) // _ROWS_AT_ONCE + 1]
    outputs, predicted = in_parts(fitted.outputs, sample), []
    with contextlib.ExitStack() as stack:
        write = None
        if is_first() and "predictions.csv" in wanted:
            file = predictions_csv(folder / "predictions.csv", classifier.classes)
            write = stack.enter_context(file)
        for part in np.split(rows, range(_ROWS_AT_ONCE, len(rows), _ROWS_AT_ONCE)):
            logits = outputs.logits
            if len(sample) < len(rows):
                logits = in_parts(fitted.outputs, part).logits
            if write:
                write(preparation.encoded.items.names(part), classifier.probabilities(logits))
            predicted.append(logits.argmax(1))
    tested, classes = scoring.predict_test(fitted), np.concatenate(predicted)
    errors = scoring.errors(fitted, tested, classes)
    if not is_first():
        return
    groups = fitted.groups(sample, outputs)
    if "review.npz" in wanted:
        Review(fitted, dataset, sample, outputs, groups).save(
            folder / "review.npz", classes, tested
        )
    if "results.json" not in wanted:
        return

    prior, backbone = preparation.settings.prior, classifier.find_step(Backbone)
    extra = preparation.prepared.problem.unlabeled
    scale = len(rows) / max(len(sample), 1)
    confidence = classifier.probabilities(outputs.logits).max(1)
    accepted = {str(p): float(np.sum(confidence >= classifier.threshold(p))) for p in _PRECISIONS}
    results = errors | {
        "intervals": scoring.intervals(errors),
        "accepted": {name: count / max(len(sample), 1) for name, count in accepted.items()},
        "far_groups": [round(scale * size) for size in np.bincount(groups + 1)[1:] if size],
        "steps": recorder.steps,
        "seconds": time.time() - recorder.started,
        "labeled": len(preparation.job.split.labeled),
        "unlabeled": len(rows) + len(extra) - len(preparation.pool.unlabeled),
        "test_copies": scoring.test_copies(),
        "oracle": prior.source == "test_oracle" and not prior.shares,
        "pretrained": backbone.backbone if backbone else None,
    }
    write_json(folder / "results.json", results | fitted.summary())
