"""GSCNN (Taherkhani, Kazemi and Nasrabadi, 2019): label completion, and triplets on its graph."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from gsjax import settings
from gsjax.methods.base import Info, Method, Needs, Task, Views
from gsjax.methods.supervised import ramp, supervised
from gsjax.methods.targets import Memory, configured_stages, guess_boost, init_memory, make_targets
from gsjax.ops import collectives, linalg
from gsjax.ops.completion import complete_labels, completion_map
from gsjax.ops.logistic import select_label_weight
from gsjax.ops.triplets import triplet_loss_and_count

_SELECTIONS = 5


class Anchors(NamedTuple):
    """The latest features of every labelled row, so that a batch is completed against them all."""

    features: Array  # (labelled, d)
    labels: Array  # (labelled,); -1 until the row has been in a batch
    label_weight: Array  # The logistic solver's λ
    selections: Array  # How often λ has been chosen


class Solution(NamedTuple):
    """The Gram solver's latest map from features to scores, for ``completion.every`` above 1."""

    matrix: Array  # (d, c)
    uses: Array  # The batches that have been completed so far


class GSCNNState(NamedTuple):
    """The state of ``gscnn``."""

    centers: Array
    memory: Memory
    anchors: Anchors
    solution: Solution | None = None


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
    stages = configured_stages(loss, votes, balance)

    def embed(features: Array) -> Array:
        return linalg.unit_rows(features) if completion.normalize else features

    def init(task: Task) -> GSCNNState:
        anchors = Anchors(
            jnp.zeros((task.num_labeled, task.num_features)),
            jnp.full(task.num_labeled, -1, jnp.int32),
            jnp.array(completion.label_weight or 1, jnp.float32),
            jnp.zeros((), jnp.int32),
        )
        solution = None
        if completion.solver == "gram" and completion.every > 1:
            matrix = jnp.zeros((task.num_features, len(task.prior)))
            solution = Solution(matrix, jnp.zeros((), jnp.int32))
        return GSCNNState(labeled.init(task), init_memory(task, votes, balance), anchors, solution)

    def remember(anchors: Anchors, views: Views, axis_name: str | None) -> Anchors:
        slots, features, labels = collectives.gather(
            (views.slots, embed(views.clean_labeled.features), views.labels), axis_name
        )
        anchors = anchors._replace(
            features=anchors.features.at[slots].set(features, mode="drop"),
            labels=anchors.labels.at[slots].set(labels, mode="drop"),
        )
        if completion.solver == "logistic" and not completion.label_weight:
            num_classes = views.unlabeled.logits.shape[1]
            due = views.progress * _SELECTIONS >= anchors.selections
            anchors = lax.cond(due, lambda a: _select(a, num_classes), lambda a: a, anchors)
        return anchors

    def complete(
        anchors: Anchors, solution: Solution | None, views: Views, axis_name: str | None
    ) -> tuple[Array, Solution | None]:
        rows, num_classes = views.unlabeled.logits.shape
        is_real = jnp.ones(rows, bool) if views.mask is None else views.mask
        unknown = jnp.where(is_real[:, None], embed(views.clean_unlabeled.features), 0)
        known = collectives.own_share(anchors.labels, axis_name, fill=-1)
        features = jnp.concatenate([unknown, collectives.own_share(anchors.features, axis_name)])
        labels = jnp.concatenate([jnp.full(rows, -1, known.dtype), known])
        shared: dict[str, Any] = {
            "relative_shrinkage": completion.shrinkage,
            "iterations": completion.iterations,
            "axis_name": axis_name,
        }
        if solution is None:
            scores = complete_labels(
                features,
                labels,
                num_classes,
                solver=completion.solver,
                label_weight=anchors.label_weight,
                mask=jnp.concatenate([is_real, known >= 0]),
                **shared,
            ).scores[:rows]
        else:
            previous = solution.matrix
            matrix = lax.cond(
                solution.uses % completion.every == 0,
                lambda: completion_map(features, labels, num_classes, **shared)[0],
                lambda: previous,
            )
            scores, solution = linalg.matmul(unknown, matrix), Solution(matrix, solution.uses + 1)
        temperature = 1 if completion.solver == "logistic" else completion.temperature
        return jax.nn.softmax(scores / temperature), solution

    def loss_fn(
        state: GSCNNState, views: Views, axis_name: str | None
    ) -> tuple[Array, tuple[GSCNNState, Info]]:
        value, (centers, info) = labeled.loss(state.centers, views, axis_name)
        anchors = remember(state.anchors, views, axis_name)
        probabilities, solution = complete(anchors, state.solution, views, axis_name)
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
        value += guess_boost(votes, views, axis_name) * unlabeled
        metrics = {"triplet_loss": triplets, "active_triplets": active, "unlabeled_loss": unlabeled}
        info = Info(targets.labels, targets.accepted, info.metrics | metrics)
        return value, (GSCNNState(centers, memory, anchors, solution), info)

    return Method(init, loss_fn, Needs(clean=not (votes.warm_start and votes.lasting)))
