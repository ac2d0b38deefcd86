"""What held-out labels tell of the error, and of whether the unlabelled data helped."""

import math
from typing import Any, NamedTuple

import numpy as np

from gsjax import settings
from gsjax.training import trust

_FOLDS_TO_COMPARE = 3
_Z = 1.96
FEWEST_DRAWN = 20


class HeldOut(NamedTuple):
    """Predictions for given labels, each by a model that did not train on that label.

    Attributes:
        rows: ``(m,)`` the job's rows.
        labels: ``(m,)`` the given labels.
        logits: ``(m, c)``.
        labels_only: ``(m,)`` what labels-only training predicted, if it was compared.
        pool: ``(u, c)`` such models' logits of some unlabelled rows.
        picked: Whether the labels are plainly no random sample.
        drawn: ``(m,)``, true for those among picked labels that are one.
        picked_share: The share of the items outside that sample that have a label.
        head_room: The share of these models' errors that the final one may be rid of.
    """

    rows: np.ndarray
    labels: np.ndarray
    logits: np.ndarray
    labels_only: np.ndarray | None
    pool: np.ndarray | None = None
    picked: bool = False
    drawn: np.ndarray | None = None
    picked_share: float = 0.0
    head_room: float = 0.0

    @property
    def random(self) -> np.ndarray:
        """``(m,)``, true for the labels that stand for the pool."""
        if not self.picked:
            return np.ones(len(self.labels), bool)
        if self.drawn is None or self.drawn.sum() < FEWEST_DRAWN:
            return np.zeros(len(self.labels), bool)
        return self.drawn

    @property
    def wrong(self) -> np.ndarray:
        """``(m,)``, true for the labels that were missed."""
        return self.logits.argmax(1) != self.labels

    def estimate(self) -> trust.Estimate:
        """The final model's error on the unlabelled items."""
        wrong, random = self.wrong, self.random
        if random.all():
            estimate = trust.from_random(wrong)
        elif random.any():
            # The sample stands for the picked items too, and those have left the pool.
            share, gone = self.picked_share, wrong[~random].mean()
            ends = (np.array(trust.from_random(wrong[random])) - share * gone) / (1 - share)
            error, low, high = ends.clip(0, 1)
            estimate = trust.Estimate(error, low, max(high, trust.wilson(0, random.sum()).high))
        else:
            assert self.pool is not None
            estimate = trust.from_picked(wrong, self.logits, self.pool)
        return estimate._replace(low=estimate.low * (1 - self.head_room))

    def summary(self) -> dict[str, Any]:
        """In percent: the error with a 90% interval, and the gain over labels alone with 95%."""
        wrong, (error, low, high) = self.wrong, self.estimate()
        result: dict[str, Any] = {
            "labels": len(wrong),
            "random_labels": int(self.random.sum()),
            "random_labels_needed": trust.labels_needed(error),
            "error": 100 * float(error),
            "error_interval": [100 * float(low), 100 * float(high)],
        }
        if self.labels_only is not None:
            other = self.labels_only != self.labels
            # Agresti and Min's interval for paired proportions, which holds for small counts.
            won, lost = (other & ~wrong).sum() + 0.5, (wrong & ~other).sum() + 0.5
            n = len(wrong) + 2
            half = _Z * math.sqrt(won + lost - (won - lost) ** 2 / n)
            result["labels_only_error"] = 100 * float(other.mean())
            result["gain"] = result["labels_only_error"] - 100 * float(wrong.mean())
            result["gain_interval"] = [100 * float(won - lost + d) / n for d in (-half, half)]
        return result


def fold_count(holdout: settings.Holdout) -> int:
    """The number of folds. A comparison needs some, even if none was asked for."""
    if holdout.compare and not holdout.folds:
        return _FOLDS_TO_COMPARE
    return holdout.folds
