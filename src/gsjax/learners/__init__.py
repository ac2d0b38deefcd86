"""Classifiers of features. A new one is a file here, and an entry below."""

from gsjax.learners.base import Learner
from gsjax.learners.class_means import ClassMeans
from gsjax.learners.linear import Linear
from gsjax.learners.mixture import Mixture
from gsjax.learners.names import NamedMeans
from gsjax.learners.network import Network
from gsjax.learners.parts import ColumnLinear, ColumnTrees, TextMixture
from gsjax.learners.trees import Trees

LEARNERS: tuple[type[Learner], ...] = (
    *(Network, Mixture, ClassMeans, Linear, Trees),
    *(NamedMeans, TextMixture, ColumnLinear, ColumnTrees),
)
