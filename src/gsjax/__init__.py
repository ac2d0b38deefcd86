"""Semi-supervised learning in JAX: GSCNN and Manifold Transduction."""

import importlib
from typing import TYPE_CHECKING, Any

from gsjax.errors import UserError as UserError
from gsjax.ops.augment import augment_image as augment_image
from gsjax.ops.augment import augment_vector as augment_vector
from gsjax.ops.balance import gradient_balance as gradient_balance
from gsjax.ops.balance import ignore_balance as ignore_balance
from gsjax.ops.balance import soft_balance as soft_balance
from gsjax.ops.completion import complete_labels as complete_labels
from gsjax.ops.impute import soft_impute as soft_impute
from gsjax.ops.logistic import select_label_weight as select_label_weight
from gsjax.ops.losses import center_loss as center_loss
from gsjax.ops.losses import contrastive_center_loss as contrastive_center_loss
from gsjax.ops.losses import cross_entropy as cross_entropy
from gsjax.ops.losses import hinge_loss as hinge_loss
from gsjax.ops.neighbors import knn_graph as knn_graph
from gsjax.ops.transduction import graph_penalty as graph_penalty
from gsjax.ops.transduction import transduction_loss as transduction_loss
from gsjax.ops.transduction import vote as vote
from gsjax.ops.triplets import hard_triplet_mask as hard_triplet_mask
from gsjax.ops.triplets import semi_hard_triplet_mask as semi_hard_triplet_mask
from gsjax.ops.triplets import triplet_loss as triplet_loss
from gsjax.ops.triplets import triplet_mask as triplet_mask

if TYPE_CHECKING:
    from gsjax.estimator import SemiSupervisedClassifier as SemiSupervisedClassifier
    from gsjax.model_selection import LabeledKFold as LabeledKFold
    from gsjax.model_selection import held_out_predict as held_out_predict

_LAZY = {
    "SemiSupervisedClassifier": "gsjax.estimator",
    "LabeledKFold": "gsjax.model_selection",
    "held_out_predict": "gsjax.model_selection",
}


def __getattr__(name: str) -> Any:
    """Imports what needs scikit-learn only when it is asked for."""
    if name not in _LAZY:
        raise AttributeError(f"module 'gsjax' has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY[name]), name)
