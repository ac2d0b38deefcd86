"""Weighs the learners by held-out labels. The network is trained only if that favours it."""

import dataclasses
import json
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
from gsjax.learners.guidance import class_shares
from gsjax.learners.network import Network
from gsjax.learners.shares import counted_shares, label_shares, pool_shares
from gsjax.processes import Arrays, once
from gsjax.settings import Settings
from gsjax.stored import find_type, save_part, saved_fields
from gsjax.training.calibration import temperature_for

_TRIAL_ROWS = 5000  # Unlabelled rows that the quick learners see; the network sees all.
_LEAST_WEIGHT = 0.02  # Below this, a learner would only cost time at every prediction.
_WORTH_TRAINING = 0.25  # On the suite, a network of less weight changes the error by 0.1 points.


class Member(NamedTuple):
    """A learner, or ``None`` for the network that is yet to train, its weight, and its scale."""

    learner: Learner | None
    weight: float
    scale: float


class Choice(NamedTuple):
    """The learners that have a say.

    Attributes:
        members: Those, by falling weight.
        shares: ``(c,)``, the classes' shares among the unlabelled rows.
        tested: Places among the labels.
        held: ``(m, c)`` joint logits for those labels, each by fits that did not see it.
        pool: ``(u, c)`` joint logits of a sample of the unlabelled rows.
        labels_only: ``(m,)`` what the learners of labels alone made of the labels, if any did.
        picked: Whether the labels are plainly no random sample.
        graph_confidence: That of the graph which stood in for the network, on the sample.
    """

    members: list[Member]
    shares: np.ndarray
    tested: np.ndarray
    held: np.ndarray
    pool: np.ndarray
    labels_only: np.ndarray | None
    picked: bool
    graph_confidence: float | None

    @property
    def network_weight(self) -> float:
        """Zero if none is to be trained."""
        return sum(member.weight for member in self.members if member.learner is None)

    def network_scale(self, network: Network, problem: Problem) -> float:
        """The factor that makes the trained network as sure as the graph that stood in for it."""
        if self.graph_confidence is None:
            return 1.0
        sample = _sampled(problem)
        logits = network.logits(sample.items.values[sample.unlabeled])
        return 1 / temperature_for(logits, self.graph_confidence)


def _save(choice: Choice) -> Arrays:
    fields = choice._asdict()
    arrays = {name: fields.pop(name) for name, x in [*fields.items()] if isinstance(x, np.ndarray)}
    fields["members"] = [
        (learner and save_part(learner, f"{place}/", arrays), weight, scale)
        for place, (learner, weight, scale) in enumerate(choice.members)
    ]
    return arrays | {"json": np.array(json.dumps(fields))}


def _load(arrays: Arrays) -> Choice:
    fields, members = json.loads(str(arrays["json"])), []
    for place, (plain, weight, scale) in enumerate(fields.pop("members")):
        learner = None
        if plain:
            saved = saved_fields(plain, f"{place}/", arrays)
            learner = find_type(plain["type"], LEARNERS).load(saved)
        members.append(Member(learner, weight, scale))
    fields |= {name: arrays[name] for name in Choice._fields if name in arrays}
    return Choice(members, **fields)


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
        return once(lambda: _choose(problem, groups), _save, _load)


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
    members = [Member(judged[k].trial.learner, w, judged[k].scale) for k, w in weights.items()]
    confidence = None
    if Network in weights and len(sample.unlabeled):
        logits = judged[Network].scale * judged[Network].trial.pool + np.log(shares)
        confidence = float(softmax(logits, 1).max(1).mean())
    picked = bool(look_picked(joint))
    return Choice(members, shares, tested, held, pool, labels_only, picked, confidence)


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
