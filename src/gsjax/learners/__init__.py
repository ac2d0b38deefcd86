"""Classifiers of features. A new one is a file here, and an entry below."""

from gsjax.learners.base import Learner
from gsjax.learners.network import Network

LEARNERS: tuple[type[Learner], ...] = (Network,)
