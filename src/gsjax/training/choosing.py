"""Weighs the learners by held-out labels. The network is trained only if that favours it."""

import dataclasses
from typing import NamedTuple

import numpy as np
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from gsjax.data.items import dense
from gsjax.errors import UserError
from gsjax.learners import LEARNERS
from gsjax.learners.base import Learner, Own, Problem, Trial
from gsjax.learners.coverage import differ_in_doubt
from gsjax.learners.evidence import Judged, judge, pooled, trial_folds, weigh
from gsjax.learners.graph import Geometry
from gsjax.learners.network import Network, class_shares
from gsjax.learners.shares import counted_shares, label_shares, pool_shares
from gsjax.settings import Settings
from gsjax.training.calibration import temperature_for

_TRIAL_ROWS = 5000  # Unlabelled rows that the quick learners see; the network sees all.
_LEAST_WEIGHT = 0.02  # Below this, a learner would only cost time at every prediction.
_WORTH_TRAINING = 0.25  # On the suite, a network of less weight changes the error by 0.1 points.


class Choice(NamedTuple):
    """The learners that have a say.

    Attributes:
        judged: Each one's trial, by its type.
        weights: Each one's weight, likewise.
        shares: ``(c,)``, the classes' shares among the unlabelled rows.
        sample: The problem that the trials were on.
        tested: Places among the labels.
        held: ``(m, c)`` joint logits for those labels, each by fits that did not see it.
        pool: ``(u, c)`` joint logits of the sample's unlabelled rows.
        labels_only: ``(m,)`` what the learners of labels alone made of the labels, if any did.
        picked: Whether the labels are plainly no random sample.
    """

    judged: dict[type[Learner], Judged]
    weights: dict[type[Learner], float]
    shares: np.ndarray
    sample: Problem
    tested: np.ndarray
    held: np.ndarray
    pool: np.ndarray
    labels_only: np.ndarray | None
    picked: bool

    def network_scale(self, network: Network) -> float:
        """The factor that makes the trained network as sure as the graph that stood in for it."""
        graph, rows = self.judged[Network], self.sample.unlabeled
        if not len(rows):
            return 1.0
        confidence = softmax(graph.scale * graph.trial.pool + np.log(self.shares), 1).max(1).mean()
        return 1 / temperature_for(network.logits(self.sample.items.values[rows]), confidence)


def candidates(settings: Settings) -> list[type[Learner]]:
    """The learners that a config names."""
    known, names = {kind.name: kind for kind in LEARNERS}, settings.blend.learners
    for name in set(names) - {*known, "all"}:
        raise UserError(f"blend.learners has {name!r}; choose from all, {', '.join(known)}")
    if settings.blend.network:
        names = (*names, Network.name)
    return [kind for name, kind in known.items() if name in names or "all" in names]


def weighs_learners(settings: Settings, own: Own, has_vectors: bool) -> bool:
    """Whether there is a choice. Only the network reads pixels, or runs a user's own parts."""
    return candidates(settings) != [Network] and has_vectors and not (own.model or own.method)


def choose(problem: Problem, groups: np.ndarray) -> Choice:
    """Tries each candidate. ``groups`` has a number for each label, which copies share."""
    # These products are small. Threads would gain little, and on a busy machine cost ten times.
    with threadpool_limits(1, "blas"):
        return _choose(problem, groups)


def _choose(problem: Problem, groups: np.ndarray) -> Choice:
    kinds = [kind for kind in candidates(problem.settings) if kind.applies(problem)]
    if not kinds:
        raise UserError("none of blend.learners can learn from this data; add another, or all")
    sample = _sampled(problem)
    fold_of = trial_folds(problem.labels, groups, problem.settings.seed)
    given, is_too_even = _given_shares(problem), problem.coverage.is_too_even()
    offsets = np.log(label_shares(problem.labels, problem.num_classes))

    def tried(kinds: list[type[Learner]], shares: np.ndarray | None) -> dict[type[Learner], Judged]:
        known = dataclasses.replace(sample, shares=shares)
        return {kind: judge(kind.trial(known, fold_of), known, fold_of) for kind in kinds}

    def look_picked(joint: Trial) -> bool:
        return is_too_even or differ_in_doubt(problem.labels, *_with_offsets(joint, offsets))

    def shares_by(judged: list[Judged]) -> np.ndarray | None:
        if given is not None or not judged:
            return given
        joint = pooled(judged, weigh(judged))
        # Equally many labels of each class were chosen by their class, however they look.
        if np.ptp(np.bincount(problem.labels)) and look_picked(joint):
            return counted_shares(problem.labels, joint.pool)
        return pool_shares(problem.labels, joint.held, joint.pool)

    # What the labels alone say of the shares keeps the other learners from filling a rare class.
    judged = tried([kind for kind in kinds if not kind.uses_unlabeled], given)
    alone = list(judged.values())
    judged |= tried([kind for kind in kinds if kind.uses_unlabeled], shares_by(alone))

    weights = _kept_weights(judged, problem, is_tested=bool(np.any(fold_of >= 0)))
    shares = shares_by([judged[kind] for kind in weights])
    assert shares is not None
    joint = pooled([judged[kind] for kind in weights], np.array(list(weights.values())))
    labels_only = (pooled(alone, weigh(alone)).held + offsets).argmax(1) if alone else None
    tested = np.flatnonzero(fold_of >= 0)
    held, pool = _with_offsets(joint, offsets)
    return Choice(
        judged, weights, shares, sample, tested, held, pool, labels_only, look_picked(joint)
    )


def _with_offsets(trial: Trial, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return trial.held + offsets, trial.pool + offsets


def _kept_weights(
    judged: dict[type[Learner], Judged], problem: Problem, is_tested: bool
) -> dict[type[Learner], float]:
    weights = dict(zip(judged, weigh(list(judged.values())), strict=True))
    if problem.settings.blend.network:  # The user expects it to have a say.
        weights[Network] = max(weights[Network], _WORTH_TRAINING)
    elif is_tested and weights.get(Network, 1) < _WORTH_TRAINING:
        del weights[Network]
    kept = {kind: weight for kind, weight in weights.items() if weight >= _LEAST_WEIGHT}
    order = sorted(kept, key=lambda kind: -kept[kind])
    return {kind: float(kept[kind] / sum(kept.values())) for kind in order}


def _given_shares(problem: Problem) -> np.ndarray | None:
    """The shares that the config sets, unless it leaves them to be estimated."""
    prior = problem.settings.prior
    if prior.source == "pool" and not prior.shares:
        return None
    shares = class_shares(problem, np.union1d(problem.unlabeled, problem.labeled)) + 1e-9
    return shares / shares.sum()


def _sampled(problem: Problem) -> Problem:
    """The problem with dense vectors, and with few enough unlabelled rows for many fits."""
    rng, unlabeled = np.random.default_rng(problem.settings.seed), problem.unlabeled
    if len(unlabeled) <= _TRIAL_ROWS or problem.geometry.is_given:
        items = problem.items.as_vectors(dense(problem.items.values))
        return dataclasses.replace(problem, items=items)
    rows = np.concatenate([problem.labeled, rng.choice(unlabeled, _TRIAL_ROWS, replace=False)])
    items, places = problem.items[rows], np.arange(len(rows))
    items = items.as_vectors(dense(items.values))
    return dataclasses.replace(
        problem,
        items=items,
        geometry=Geometry(items, places, problem.settings.graph),
        labeled=places[: len(problem.labeled)],
        unlabeled=places[len(problem.labeled) :],
    )
