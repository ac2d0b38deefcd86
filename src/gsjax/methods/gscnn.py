"""GSCNN (Taherkhani, Kazemi and Nasrabadi, 2019): label completion, and triplets on its graph."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from gsjax import settings
from gsjax.methods.base import Info, Method, Task, Views
from gsjax.methods.supervised import ramp, supervised
from gsjax.methods.targets import (
    Memory,
    balance_stages,
    bank_vote,
    init_memory,
    make_targets,
    threshold,
    warm_start,
)
from gsjax.ops import collectives, linalg
from gsjax.ops.completion import complete_labels
from gsjax.ops.logistic import select_label_weight
from gsjax.ops.triplets import triplet_loss_and_count

_SELECTIONS = 5


class Anchors(NamedTuple):
    """The latest features of every labelled row, so that a batch is completed against them all."""

    features: Array  # (labelled, d)
    labels: Array  # (labelled,); -1 until the row has been in a batch
    label_weight: Array  # The logistic solver's λ
    selections: Array  # How often λ has been chosen


class GSCNNState(NamedTuple):
    """The state of ``gscnn``."""

    centers: Array
    memory: Memory
    anchors: Anchors


def _select(anchors: Anchors, num_classes: int) -> Anchors:
    weight, _ = select_label_weight(
        anchors.features, anchors.labels, num_classes, mask=anchors.labels >= 0
    )
    return anchors._replace(label_weight=weight, selections=anchors.selections + 1)


def gscnn(
    loss: settings.Loss = settings.Loss(),
    completion: settings.Completion = settings.Completion(),
    triplet: settings.Triplet = settings.Triplet(),
    votes: settings.Votes = settings.Votes(),
    balance: settings.Balance = settings.Balance(),
) -> Method:
    """Equation 11: the supervised loss, plus triplets among given and completed labels.

    The completed labels also get the supervised loss, with weight ``loss.unlabeled_weight``.
    """
    labeled = supervised(loss)
    stages = [bank_vote(votes), warm_start, *balance_stages(balance), threshold(loss.threshold)]

    def embed(features: Array) -> Array:
        return linalg.unit_rows(features) if completion.normalize else features

    def init(task: Task) -> GSCNNState:
        anchors = Anchors(
            jnp.zeros((task.num_labeled, task.num_features)),
            jnp.full(task.num_labeled, -1, jnp.int32),
            jnp.array(completion.label_weight or 1, jnp.float32),
            jnp.zeros((), jnp.int32),
        )
        return GSCNNState(labeled.init(task), init_memory(task, votes, balance), anchors)

    def complete(anchors: Anchors, views: Views, axis_name: str | None) -> tuple[Array, Anchors]:
        rows, num_classes = views.unlabeled.logits.shape
        slots, features, labels = collectives.gather(
            (views.slots, embed(views.clean_labeled.features), views.labels), axis_name
        )
        anchors = anchors._replace(
            features=anchors.features.at[slots].set(features, mode="drop"),
            labels=anchors.labels.at[slots].set(labels, mode="drop"),
        )
        if completion.solver == "logistic" and not completion.label_weight:
            due = views.progress * _SELECTIONS >= anchors.selections
            anchors = lax.cond(due, lambda a: _select(a, num_classes), lambda a: a, anchors)
        known = collectives.own_share(anchors.labels, axis_name, fill=-1)
        known_features = collectives.own_share(anchors.features, axis_name)
        scores, _, _ = complete_labels(
            jnp.concatenate([embed(views.clean_unlabeled.features), known_features]),
            jnp.concatenate([jnp.full(rows, -1, known.dtype), known]),
            num_classes,
            solver=completion.solver,
            relative_shrinkage=completion.shrinkage,
            label_weight=anchors.label_weight,
            iterations=completion.iterations,
            mask=jnp.concatenate([jnp.ones(rows, bool), known >= 0]),
            axis_name=axis_name,
        )
        temperature = 1 if completion.solver == "logistic" else completion.temperature
        return jax.nn.softmax(scores[:rows] / temperature), anchors

    def loss_fn(
        state: GSCNNState, views: Views, axis_name: str | None
    ) -> tuple[Array, tuple[GSCNNState, Info]]:
        value, (centers, info) = labeled.loss(state.centers, views, axis_name)
        probabilities, anchors = complete(state.anchors, views, axis_name)
        targets, memory = make_targets(stages, state.memory, probabilities, views, axis_name, loss)
        completed = jnp.where(targets.accepted, targets.labels, -1)
        labels = jnp.concatenate([views.labels, completed])
        triplets, active = triplet_loss_and_count(
            embed(jnp.concatenate([views.labeled.features, views.unlabeled.features])),
            labels,
            jnp.arange(len(labels)) < len(views.labels),
            triplet.margin,
            num_anchors=len(views.labels),
            axis_name=axis_name,
        )
        unlabeled = targets.loss
        value += ramp(loss, views.progress) * (
            triplet.weight * triplets + loss.unlabeled_weight * unlabeled + targets.penalty
        )
        metrics = {"triplet_loss": triplets, "active_triplets": active, "unlabeled_loss": unlabeled}
        info = Info(targets.labels, targets.accepted, info.metrics | metrics)
        return value, (GSCNNState(centers, memory, anchors), info)

    return Method(init, loss_fn)
