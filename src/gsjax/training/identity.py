"""What makes a run the run that it is: what the user asked for, the data, and their own parts."""

import dataclasses
import hashlib
import json
from pathlib import Path
from typing import Any

import jax
import numpy as np
from scipy import sparse

from gsjax import config
from gsjax.data.dataset import Dataset
from gsjax.data.items import add_to_digest
from gsjax.engine import loop
from gsjax.engine.batches import Sampler
from gsjax.learners.guidance import training_set
from gsjax.learners.network import trainer_for
from gsjax.models import AXIS
from gsjax.recipes import Values
from gsjax.settings import Settings
from gsjax.training.preparation import Preparation

FREE = (
    *("train.log_every", "train.evaluations", "train.checkpoint_seconds"),
    *("data.path", "data.labels", "data.unlabeled", "data.columns", "data.descriptions"),
)
"""These change how a run is watched, or they count through the data's fingerprint."""


def as_json(values: Values) -> dict[str, Any]:
    """The values that count, as a file would hold them."""
    return json.loads(json.dumps({k: v for k, v in values.items() if k not in FREE}))


@dataclasses.dataclass(frozen=True)
class Identity:
    """A run that is asked for, or one that is stored.

    Attributes:
        settings: The resolved config.
        request: What the user set in it.
        fingerprint: A digest of the data.
        parts: A digest of the user's own module, method and graph; empty without any.
    """

    settings: Settings
    request: dict[str, Any]
    fingerprint: str
    parts: str

    def difference(self, stored: "Identity") -> str | None:
        """How this config differs from a stored one. A default that has changed since does not."""
        now, before = (as_json(config.flatten(run.settings)) for run in (self, stored))
        if now == before:
            return None
        for name in {**self.request, **stored.request}:
            if name in self.request:
                is_same = self.request[name] in (stored.request.get(name), before[name])
            else:
                is_same = now[name] == before[name]
            if not is_same:
                return f"{name} was {before[name]!r}, and is now {now[name]!r}"
        return None

    def folder_name(self) -> str:
        """``DATA-VARIANT-DIGEST``. No default is in the digest, so a new field renames nothing."""
        text = json.dumps([self.request, self.fingerprint, self.parts], sort_keys=True)
        tag = hashlib.sha256(text.encode()).hexdigest()[:10]
        return f"{self.data_name()}-{self.settings.variant}-{tag}"

    def data_name(self) -> str:
        """What a folder's name starts with."""
        data = self.settings.data
        name = Path(data.path).resolve().stem if data.path else data.name
        return name.replace("/", "_")


def fingerprint(dataset: Dataset, settings: Settings) -> str:
    """A digest of everything that a run reads as data, and of how it is told to read it."""
    graph = Path(settings.graph.path).read_bytes() if settings.graph.path else b""
    declared = "".join(settings.data.columns).encode()
    return hashlib.sha256(dataset.fingerprint().encode() + graph + declared).hexdigest()


def own_parts(preparation: Preparation) -> str:
    """A digest of what the user's own parts compute.

    Their source would not do: a weight may sit in a closure, a global or another file. So the first
    state and the step are traced, and the digest is of the programs, with their constants.
    """
    own, digest = preparation.own, hashlib.sha256()
    if all(part is None for part in own):
        return ""
    if own.graph is not None:
        weights = sparse.csr_matrix(own.graph, dtype=np.float32, copy=True)
        weights.sum_duplicates()
        add_to_digest(digest, weights)
    if own.model or own.method:
        problem = preparation.prepared.problem
        trainer, data = trainer_for(problem), training_set(problem)
        state = loop.initial_state(trainer, data, problem.settings)
        batches, _ = Sampler(data, problem.settings, 1).batches(range(1))
        step = jax.jit(jax.vmap(trainer.step, (None, 0), axis_name=AXIS))
        program = step.trace(state, batches).lower(lowering_platforms=("cpu",))
        digest.update(program.as_text().encode())
        for leaf in jax.tree.leaves(state):
            # Rounded, since the last bits of the first weights may depend on the hardware.
            digest.update(f"{np.sum(np.abs(leaf), dtype=np.float64):.4g}".encode())
    return digest.hexdigest()
