"""The training loop, which knows nothing of methods or of files."""

import collections
import functools
import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import numpy as np

from gsjax.data.items import take
from gsjax.engine import devices
from gsjax.engine.batches import Batch, Sampler, TrainingSet
from gsjax.engine.step import Trainer, TrainState
from gsjax.errors import UserError
from gsjax.hardware import at_once, on_accelerator
from gsjax.methods import SECTIONS, Info, Method, build_method
from gsjax.models import build_model
from gsjax.settings import Settings

_PREFETCH = 2
_ENTRIES_PER_CALL = 1 << 21


class Progress(NamedTuple):
    """Where a run stands after a call of the compiled step.

    Attributes:
        step: The number of steps made.
        state: The state, valid until the loop goes on.
        info: The diagnostics of the call's steps, stacked, and perhaps still being computed.
        rows: ``(steps, u)``, the unlabelled rows that the targets belong to.
    """

    step: int
    state: TrainState
    info: Info
    rows: np.ndarray


@functools.lru_cache(maxsize=16)
def _shared_method(settings: Settings) -> Method:
    return build_method(settings)


def build_trainer(
    s: Settings, num_classes: int, model: nn.Module | None = None, method: Method | None = None
) -> Trainer:
    """The trainer of a config. Configs that differ only on the host get equal trainers."""
    method = method or _shared_method(Settings(**{name: getattr(s, name) for name in SECTIONS}))
    return Trainer(model or build_model(s.model, num_classes), method, s.optimizer, s.augment)


def initial_state(trainer: Trainer, data: TrainingSet, settings: Settings) -> TrainState:
    """The state before the first step, on the host."""
    state = devices.compile_init(trainer)(
        np.uint32(settings.seed),
        np.int32(settings.train.steps),
        take(data.x, slice(1)),
        data.prior.astype(np.float32),
        num_labeled=len(data.labels),
        num_rows=data.x.shape[0] if trainer.method.needs.rows else 0,
    )
    return devices.to_host(state)


def steps_per_call(state: TrainState, entries: int, settings: Settings) -> int:
    """A step may be quicker than a call from Python, so one call makes several of ``entries``."""
    has_convolutions = any(leaf.ndim == 4 for leaf in jax.tree.leaves(state.params))
    if has_convolutions and not on_accelerator():
        return 1  # Convolutions inside a loop are several times slower on a CPU.
    room = max(1, at_once(_ENTRIES_PER_CALL) // entries)
    period = math.gcd(settings.train.steps, settings.train.log_every, int(state.step))
    return max(n for n in range(1, min(period, room) + 1) if period % n == 0)


def _loading(
    state: TrainState, data: TrainingSet, settings: Settings
) -> tuple[int, Callable[[int], tuple[Batch, np.ndarray]]]:
    """The steps in one call, and a function from the first of them to their batches and rows."""
    sampler = Sampler(data, settings, jax.device_count())
    stride = steps_per_call(state, sampler.rows * math.prod(data.x.shape[1:]), settings)

    def load(start: int) -> tuple[Batch, np.ndarray]:
        steps = range(start, start + stride)
        batches, rows = sampler.batches(steps, jax.process_index(), jax.process_count())
        return devices.shard(batches), rows

    return stride, load


def compile_ahead(trainer: Trainer, data: TrainingSet, settings: Settings) -> None:
    """Compiles what ``train`` will call for any data of these shapes."""
    state = initial_state(trainer, data, settings)
    _, load = _loading(state, data, settings)
    batches, _ = load(0)
    call: Any = devices.compile_steps(trainer)
    call.lower(devices.replicate(state), batches).compile()


def train(
    trainer: Trainer, state: TrainState, data: TrainingSet, settings: Settings
) -> Iterator[Progress]:
    """Trains from ``state`` to the end of the run, yielding after each call of the step."""
    stride, load = _loading(state, data, settings)
    call = devices.compile_steps(trainer)
    starts = range(int(state.step), settings.train.steps, stride)
    state = devices.replicate(state)
    running: collections.deque[Any] = collections.deque()
    with ThreadPoolExecutor(1) as loader:
        ahead = collections.deque(loader.submit(load, start) for start in starts[:_PREFETCH])
        for start in starts:
            batches, rows = ahead.popleft().result()
            if (later := start + _PREFETCH * stride) in starts:
                ahead.append(loader.submit(load, later))
            state, info = call(state, batches)
            # The devices always have work queued, but never so much that a stop must wait.
            running.append(info.targets)
            if len(running) > _PREFETCH:
                running.popleft().block_until_ready()
            yield Progress(start + stride, state, info, rows)


def diverged(step: int) -> UserError:
    """The error that ends a run whose numbers are no longer finite."""
    return UserError(
        f"the loss is not finite by step {step}; nothing after the last checkpoint was saved. "
        "Try a lower optimizer.learning_rate"
    )


def check_finite(state: TrainState) -> None:
    """Refuses a state, on the host, that holds NaN or infinity."""
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(state)):
        raise diverged(int(state.step))


def fit(
    trainer: Trainer,
    state: TrainState,
    data: TrainingSet,
    settings: Settings,
    watch: Callable[[Iterator[Progress]], Iterator[Progress]] = iter,
) -> TrainState:
    """Trains in memory, passing the progress through ``watch``, and returns the last state."""
    calls = watch(train(trainer, state, data, settings))
    state = devices.to_host(collections.deque(calls, maxlen=1).pop().state)
    check_finite(state)
    return state
