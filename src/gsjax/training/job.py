"""What a fit is given. Hidden labels stop here: a ``Job`` has no field for them."""

import dataclasses
from typing import Any

import numpy as np

from gsjax.data.dataset import Dataset
from gsjax.data.items import Items, check_layout
from gsjax.data.splits import Split, make_split
from gsjax.errors import UserError
from gsjax.features.base import Step
from gsjax.settings import Settings


@dataclasses.dataclass(frozen=True)
class Job:
    """Items, and the labels that training may see.

    Attributes:
        items: The training items.
        split: Which of them have a label, and which others may be used.
        classes: The class names.
        reader: How new files become such items; see ``Dataset.reader``.
        annotated: The rows that have a label in the source, seen or not.
        extra: More unlabelled items, which no step is fitted to.
        shares: An oracle's class shares, which are the one exception to hidden labels.
        encoders: Steps that a stored run has fixed, in place of newly fitted ones.
        descriptions: The user's words for each class, if there are any.
    """

    items: Items
    split: Split
    classes: tuple[str, ...]
    reader: dict[str, Any]
    annotated: np.ndarray
    extra: Items | None = None
    shares: np.ndarray | None = None
    encoders: tuple[Step, ...] = ()
    descriptions: tuple[str, ...] = ()


def make_job(dataset: Dataset, settings: Settings) -> Job:
    """Draws the split, and hides the labels that it leaves out."""
    if not settings.data.image_shape:
        check_layout(dataset.items)
    split = make_split(dataset, settings.data, settings.seed)
    return Job(
        dataset.items,
        split,
        dataset.classes,
        dataset.reader,
        annotated=np.flatnonzero(dataset.y >= 0),
        extra=dataset.test if settings.data.pool_test else None,
        shares=_oracle_shares(dataset, split) if settings.prior.source == "test_oracle" else None,
        descriptions=dataset.descriptions,
    )


def _oracle_shares(dataset: Dataset, split: Split) -> np.ndarray:
    y = dataset.y[split.unlabeled] if dataset.y_test is None else dataset.y_test
    if y.max(initial=-1) < 0:
        raise UserError("prior.source=test_oracle needs test labels or hidden labels")
    return np.bincount(y[y >= 0], minlength=len(dataset.classes))
