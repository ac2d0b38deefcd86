"""Scores a model against the labels that training did not see."""

import functools

import numpy as np

from gsjax.data.copies import row_hashes
from gsjax.data.dataset import Dataset
from gsjax.data.items import Items
from gsjax.processes import in_parts
from gsjax.training.fit import Fitted
from gsjax.training.preparation import Preparation
from gsjax.training.trust import wilson

_ROWS_AT_ONCE = 100_000


def error_percent(predicted: np.ndarray, truth: np.ndarray) -> float | None:
    """The percentage of wrong labels among those whose truth is known, if any is."""
    known = truth >= 0
    return float(100 * np.mean(predicted[known] != truth[known])) if known.any() else None


def predict_rows(fitted: Fitted, rows: np.ndarray) -> np.ndarray:
    """The likeliest class of some of the job's rows, however many they are."""
    parts = np.split(rows, range(_ROWS_AT_ONCE, len(rows), _ROWS_AT_ONCE))
    return np.concatenate([in_parts(fitted.outputs, part).logits.argmax(1) for part in parts])


class Scoring:
    """Holds a data set's hidden labels, apart from everything that trains. All processes score."""

    def __init__(self, dataset: Dataset, preparation: Preparation) -> None:
        """``preparation`` is of a job that was made from ``dataset``."""
        self._dataset, self._preparation = dataset, preparation

    def truth(self, places: np.ndarray) -> np.ndarray:
        """The true labels of rows of the learners' problem; -1 where they are unknown."""
        rows = self._preparation.pool.rows
        return np.where(places < len(rows), self._dataset.y[rows.take(places, mode="clip")], -1)

    @functools.cached_property
    def _test(self) -> Items | None:
        return self._preparation.encode(self._dataset.test) if self._dataset.test else None

    def predict_test(self, fitted: Fitted) -> np.ndarray | None:
        """The likeliest classes of the test set, if there is one."""
        test = self._test
        if not test:
            return None

        def logits(rows: np.ndarray) -> np.ndarray:
            return fitted.encoded_outputs(test[rows]).logits

        return in_parts(logits, np.arange(len(test))).argmax(1)

    def errors(
        self, fitted: Fitted, tested: np.ndarray | None = None, predicted: np.ndarray | None = None
    ) -> dict[str, float | None]:
        """``test_error`` and ``val_error`` in percent.

        Without a test set, the first is measured on the unlabelled rows whose labels were hidden.
        The classes of the test set, or of all unlabelled rows, may be given if they are at hand.
        """
        y, split, test_error = self._dataset.y, self._preparation.job.split, None
        if self._dataset.y_test is not None:
            tested = self.predict_test(fitted) if tested is None else tested
            assert tested is not None
            test_error = error_percent(tested, self._dataset.y_test)
        elif predicted is not None:
            test_error = error_percent(predicted, y[split.unlabeled])
        elif len(hidden := split.unlabeled[y[split.unlabeled] >= 0]):
            test_error = error_percent(predict_rows(fitted, hidden), y[hidden])
        val_error = None
        if len(split.validation):
            val_error = error_percent(predict_rows(fitted, split.validation), y[split.validation])
        return {"test_error": test_error, "val_error": val_error}

    def intervals(self, errors: dict[str, float | None]) -> dict[str, list[float]]:
        """The 90% interval of each of the ``errors`` that is known."""
        y, split = self._dataset.y, self._preparation.job.split
        tested = y[split.unlabeled] if self._dataset.y_test is None else self._dataset.y_test
        intervals = {}
        for name, truth in (("test_error", tested), ("val_error", y[split.validation])):
            if (error := errors[name]) is not None:
                count = int(np.sum(truth >= 0))
                _, low, high = wilson(min(error / 100, 1) * count, count)
                intervals[name] = [100 * low, 100 * high]
        return intervals

    def test_copies(self) -> int:
        """The number of test and validation items that are copies of training items."""
        if self._preparation.settings.data.copies == "keep":
            return 0
        aside = self._dataset.validation
        if self._test is None and aside is None:
            return 0
        hashes = row_hashes(self._dataset.items)
        scored = [] if self._dataset.test is None else [row_hashes(self._dataset.test)]
        if aside is not None:
            hashes, scored = np.delete(hashes, aside), [*scored, hashes[aside]]
        return int(np.isin(np.concatenate(scored), hashes).sum())
