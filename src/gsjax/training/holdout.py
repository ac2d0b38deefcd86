"""What held-out labels tell of the error, and of whether the unlabelled data helped."""

import math
from typing import Any, NamedTuple

import numpy as np

from gsjax import settings

_FOLDS_TO_COMPARE = 3
_Z = 1.96


class HeldOut(NamedTuple):
    """Predictions for given labels, each by a model that did not train on that label.

    Attributes:
        rows: ``(m,)`` the job's rows.
        labels: ``(m,)`` the given labels.
        logits: ``(m, c)``.
        labels_only: ``(m,)`` what labels-only training predicted, if it was compared.
    """

    rows: np.ndarray
    labels: np.ndarray
    logits: np.ndarray
    labels_only: np.ndarray | None

    def summary(self) -> dict[str, Any]:
        """Errors in percent, and the gain over labels alone with its 95% interval."""
        wrong = self.logits.argmax(1) != self.labels
        result: dict[str, Any] = {"labels": len(wrong), "error": 100 * float(wrong.mean())}
        if self.labels_only is not None:
            other = self.labels_only != self.labels
            # Agresti and Min's interval for paired proportions, which holds for small counts.
            won, lost = (other & ~wrong).sum() + 0.5, (wrong & ~other).sum() + 0.5
            n = len(wrong) + 2
            half = _Z * math.sqrt(won + lost - (won - lost) ** 2 / n)
            result["labels_only_error"] = 100 * float(other.mean())
            result["gain"] = result["labels_only_error"] - result["error"]
            result["gain_interval"] = [100 * float(won - lost + d) / n for d in (-half, half)]
        return result


def fold_count(holdout: settings.Holdout) -> int:
    """The number of folds. A comparison needs some, even if none was asked for."""
    if holdout.compare and not holdout.folds:
        return _FOLDS_TO_COMPARE
    return holdout.folds
