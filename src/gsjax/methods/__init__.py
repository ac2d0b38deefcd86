"""The training methods, each an ``init`` and a ``loss`` built from ``gsjax.ops``."""

from gsjax.methods.base import Info as Info
from gsjax.methods.base import Method as Method
from gsjax.methods.base import Needs as Needs
from gsjax.methods.base import Networks as Networks
from gsjax.methods.base import Outputs as Outputs
from gsjax.methods.base import Task as Task
from gsjax.methods.base import Views as Views
from gsjax.methods.flexmatch import flexmatch as flexmatch
from gsjax.methods.freematch import freematch as freematch
from gsjax.methods.gscnn import gscnn as gscnn
from gsjax.methods.laplacian import laplacian as laplacian
from gsjax.methods.mean_teacher import mean_teacher as mean_teacher
from gsjax.methods.softmatch import softmatch as softmatch
from gsjax.methods.supervised import supervised as supervised
from gsjax.methods.transduction import transduction as transduction
from gsjax.settings import Settings

SECTIONS = ("method", "loss", "completion", "triplet", "adaptive", "votes", "balance")
"""The parts of a config that ``build_method`` reads."""


def build_method(s: Settings) -> Method:
    """The method that a config names."""
    return {
        "gscnn": gscnn(s.loss, s.completion, s.triplet, s.votes, s.balance),
        "transduction": transduction(s.loss, s.votes, s.balance),
        "graph_penalty": laplacian(s.loss),
        "supervised": supervised(s.loss),
        "mean_teacher": mean_teacher(s.loss),
        "flexmatch": flexmatch(s.loss),
        "freematch": freematch(s.loss, s.adaptive),
        "softmatch": softmatch(s.loss, s.adaptive),
    }[s.method]
