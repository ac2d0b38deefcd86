"""Applies a network to any number of rows, in bounded memory and one compilation."""

import collections
import functools
import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, cast

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from gsjax.data.items import Rows, take
from gsjax.hardware import at_once


class Outputs(NamedTuple):
    """``(n, d)`` features and ``(n, c)`` logits, on the host."""

    features: np.ndarray
    logits: np.ndarray

    @staticmethod
    def join(parts: "list[Outputs]") -> "Outputs":
        """The parts' rows, one after another."""
        return Outputs(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


def as_inputs(x: jax.Array) -> jax.Array:
    """What a network reads: floats, with bytes scaled to the range from 0 to 1."""
    return x.astype(jnp.float32) / 255 if x.dtype == jnp.uint8 else x.astype(jnp.float32)


def answer(model: nn.Module, mirrored: bool, variables: Any, x: jax.Array) -> tuple[Any, Any]:
    """Features and logits. ``mirrored`` averages the logits with those of the mirror images."""
    features, logits = cast(Any, model.apply(variables, as_inputs(x), False, None))
    if mirrored:
        _, others = answer(model, False, variables, jnp.flip(x, 2))
        logits = (logits + others) / 2
    return features, logits


@functools.lru_cache(maxsize=16)
def _forward(model: nn.Module, mirrored: bool) -> Callable[..., Any]:
    return jax.jit(functools.partial(answer, model, mirrored))


class OnDevices:
    """A compiled function of some variables and a batch, whose calls take turns on all devices."""

    def __init__(self, function: Callable[[Any, Any], Any], variables: Any) -> None:
        """Each device gets its copy of ``variables`` when it is first needed."""
        self._function, self._devices = function, jax.local_devices()
        self.variables = jax.device_put(variables, self._devices[0])
        self._copies = {0: self.variables}

    def _call(self, place: int, batch: Any) -> Any:
        return jax.device_get(self._function(self._copies[place], batch))

    def map(self, batches: Iterable[Any]) -> Iterator[Any]:
        """The outputs, on the host and in order. Two calls for each device keep it busy."""
        count = len(self._devices)
        running: collections.deque[Future[Any]] = collections.deque()
        with ThreadPoolExecutor(2 * count) as pool:
            for number, batch in enumerate(batches):
                place = number % count
                if place not in self._copies:
                    self._copies[place] = jax.device_put(self.variables, self._devices[place])
                running.append(pool.submit(self._call, place, batch))
                if len(running) > 2 * count:
                    yield running.popleft().result()
            for call in running:
                yield call.result()


def in_batches(
    function: OnDevices, x: Rows, size: int, rows: np.ndarray | None = None
) -> list[np.ndarray]:
    """Each output of ``function`` on some ``rows`` of ``x``, or on all, ``size`` at a time."""
    wanted = np.arange(x.shape[0]) if rows is None else rows

    def batch(start: int) -> np.ndarray:
        some = take(x, wanted[start : start + size])
        # The last batch is filled up, so that every call has the same shape.
        filled = np.zeros((size, *x.shape[1:]), np.uint8 if x.dtype == np.uint8 else np.float32)
        filled[: len(some)] = some
        return filled

    parts = function.map(map(batch, range(0, max(len(wanted), 1), size)))
    return [np.concatenate(outputs)[: len(wanted)] for outputs in zip(*parts, strict=True)]


def infer(
    model: nn.Module,
    variables: Any,
    x: Rows,
    rows: np.ndarray | None = None,
    mirrored: bool = False,
) -> Outputs:
    """The features and logits of some ``rows`` of ``x``, or of all."""
    size = at_once(int(np.clip((1 << 17) // math.prod(x.shape[1:]), 16, 512)))
    return Outputs(*in_batches(OnDevices(_forward(model, mirrored), variables), x, size, rows))
