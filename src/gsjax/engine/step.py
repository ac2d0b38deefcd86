"""The train step: one pure function of one device's part of a batch."""

import dataclasses
import functools
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from gsjax import settings
from gsjax.engine import optimizers
from gsjax.engine.batches import Batch
from gsjax.methods import Info, Method, Networks, Outputs, Task, Views
from gsjax.models import AXIS
from gsjax.models.inference import as_inputs
from gsjax.ops import collectives
from gsjax.ops.augment import augment_image, augment_vector


class TrainState(NamedTuple):
    """Everything that a run needs to go on. It is the same on every device.

    The seed and the length of the run are values here, so that runs share one compilation.
    """

    step: Array
    total_steps: Array
    seed: Array
    params: Any
    averaged: Any
    batch_stats: Any
    optimizer: Any
    method: Any

    @property
    def variables(self) -> dict[str, Any]:
        """The Flax variables to predict with."""
        return {"params": self.averaged, "batch_stats": self.batch_stats}


@dataclasses.dataclass(frozen=True)
class Trainer:
    """A network, a method and an optimiser, composed into pure functions."""

    model: nn.Module
    method: Method
    optimizer: settings.Optimizer = settings.Optimizer()
    augment: settings.Augment = settings.Augment()

    @property
    def averaging(self) -> float:
        """The share of the run that the teacher's weights are averaged over."""
        asked = self.method.needs.teacher
        return self.optimizer.averaging if asked is None else asked

    def init(
        self,
        seed: Array,
        total_steps: Array,
        example: Array,
        prior: Array,
        num_labeled: int,
        num_rows: int,
    ) -> TrainState:
        """The state before the first step; ``example`` is a batch of one input."""
        key = jax.random.key(seed)
        (features, _), variables = self.model.init_with_output(key, as_inputs(example), False, None)
        params = variables["params"]
        return TrainState(
            step=jnp.zeros((), jnp.int32),
            total_steps=total_steps,
            seed=seed,
            params=params,
            averaged=params,
            batch_stats=variables.get("batch_stats", {}),
            optimizer=optimizers.direction(self.optimizer).init(params),
            method=self.method.init(Task(num_labeled, features.shape[1], prior, num_rows)),
        )

    def gradients(self, state: TrainState, batch: Batch) -> tuple[Any, TrainState, Info]:
        """The global batch's gradients, the state with new statistics, and the diagnostics."""
        num_labeled, (num_unlabeled, k) = len(batch.labeled), batch.neighbors.shape[:2]
        rows = num_labeled + num_unlabeled
        neighbors = batch.neighbors.reshape(num_unlabeled * k, *batch.labeled.shape[1:])
        x = as_inputs(jnp.concatenate([batch.labeled, batch.unlabeled, neighbors]))
        mask = jnp.pad(batch.labels >= 0, (0, len(x) - num_labeled), constant_values=True)
        if batch.mask is not None:
            mask = jnp.concatenate([batch.labels >= 0, batch.mask, jnp.repeat(batch.mask, k)])
        key = jax.random.fold_in(jax.random.key(state.seed), state.step)

        def forward(params: Any, x: Array, mask: Array) -> tuple[Outputs, Any]:
            outputs, changed = self.model.apply(
                {"params": params, "batch_stats": state.batch_stats},
                *(x, True, mask),
                mutable=["batch_stats"],
                rngs={"dropout": jax.random.fold_in(key, ~lax.axis_index(AXIS))},
            )
            return Outputs(*outputs), changed["batch_stats"]

        def part(outputs: Outputs, start: int, stop: int) -> Outputs:
            return Outputs(outputs.features[start:stop], outputs.logits[start:stop])

        def further(params: Any, x: Array) -> Outputs:
            is_padded = batch.mask is not None and len(x) == num_unlabeled
            return forward(params, x, batch.mask if is_padded else jnp.ones(len(x), bool))[0]

        def row_keys(number: int) -> Array:
            # The rows' own augmentation folds in places, which never come near this value.
            base = jax.random.fold_in(jax.random.fold_in(key, 1 << 31), number)
            return _keys(base, collectives.positions(num_unlabeled, AXIS))

        def loss_fn(params: Any) -> tuple[Array, tuple[Any, Any, Info]]:
            augmented = self._augmented(_keys(key, _places(num_labeled, num_unlabeled)), x[:rows])
            outputs, batch_stats = forward(params, augmented, mask[:rows])
            clean = lax.stop_gradient(outputs)
            would_differ = self.averaging or self.augment != settings.Augment()
            if k or (self.method.needs.clean and would_differ):
                # The stored statistics come from this pass: those of augmented rows misfit at test.
                clean, batch_stats = forward(state.averaged, x, mask)
            views = Views(
                labeled=part(outputs, 0, num_labeled),
                unlabeled=part(outputs, num_labeled, rows),
                clean_labeled=part(clean, 0, num_labeled),
                clean_unlabeled=part(clean, num_labeled, rows),
                neighbors=clean.logits[rows:].reshape(num_unlabeled, k, clean.logits.shape[1]),
                guesses=batch.guesses,
                labels=batch.labels,
                slots=batch.slots,
                progress=state.step / state.total_steps,
                rows=batch.rows,
                mask=batch.mask,
                networks=Networks(
                    labeled=x[:num_labeled],
                    unlabeled=x[num_labeled:rows],
                    student=functools.partial(further, params),
                    teacher=functools.partial(further, state.averaged),
                    keys=row_keys,
                    augment=self._augmented,
                ),
            )
            loss, (method, info) = self.method.loss(state.method, views, AXIS)
            # Averaging both the loss and the gradients is right under pmap and under shard_map.
            return lax.pmean(loss, AXIS), (batch_stats, method, info)

        (loss, (batch_stats, method, info)), gradients = jax.value_and_grad(loss_fn, has_aux=True)(
            state.params
        )
        gradients = lax.pmean(gradients, AXIS)
        metrics = info.metrics | {"loss": loss, "gradient_norm": optax.tree.norm(gradients)}
        info = Info(*collectives.gather((info.targets, info.accepted), AXIS), metrics)
        return gradients, state._replace(batch_stats=batch_stats, method=method), info

    def step(self, state: TrainState, batch: Batch) -> tuple[TrainState, Info]:
        """One update. Map it over an axis named ``gsjax.models.AXIS``."""
        gradients, state, info = self.gradients(state, batch)
        rule = optimizers.direction(self.optimizer)
        direction, optimizer = rule.update(gradients, state.optimizer, state.params)
        rate = optimizers.learning_rate(self.optimizer, (state.step + 0.5) / state.total_steps)
        params = averaged = optax.tree.add_scale(state.params, -rate, direction)
        if self.averaging:
            span = jnp.minimum(self.averaging * state.total_steps, state.step / 10)
            averaged = optax.incremental_update(params, state.averaged, 1 / (1 + span))
        return state._replace(
            step=state.step + 1, params=params, averaged=averaged, optimizer=optimizer
        ), info

    def _augmented(self, keys: Array, x: Array) -> Array:
        if self.augment == settings.Augment():
            return x
        amounts = dataclasses.asdict(self.augment)
        for_vectors = {name: amounts.pop(name) for name in ("noise", "dropout")}
        if x.ndim == 4:
            return jax.vmap(lambda key, image: augment_image(key, image, **amounts))(keys, x)
        return jax.vmap(lambda key, row: augment_vector(key, row, **for_vectors))(keys, x)


def _places(num_labeled: int, num_unlabeled: int) -> Array:
    """A number for each row that follows from its place in the global batch alone."""
    labeled = 2 * collectives.positions(num_labeled, AXIS)
    unlabeled = 2 * collectives.positions(num_unlabeled, AXIS) + 1
    return jnp.concatenate([labeled, unlabeled])


def _keys(key: Array, places: Array) -> Array:
    return jax.vmap(jax.random.fold_in, (None, 0))(key, places)
