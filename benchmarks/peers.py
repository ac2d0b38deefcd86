"""Runs gsjax and its peers in turn on the same inputs, and checks that their answers agree.

python benchmarks/peers.py [GROUP ...]
"""

import sys

import functions
import jax
import networks
from measures import HEAD

from gsjax.cli import tune_process

GROUPS = {
    "completion": functions.completion,
    "imputation": functions.imputation,
    "triplets": functions.triplets,
    "graph": functions.graph,
    "cnn": networks.cnn,
    "step": networks.step,
}

tune_process()  # Its malloc settings serve the peers too.
jax.config.update("jax_enable_compilation_cache", False)
print(HEAD)
for name in sys.argv[1:] or GROUPS:
    GROUPS[name]()
