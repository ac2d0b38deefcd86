"""Reductions over a batch that may be split across devices.

With ``axis_name=None`` each function treats its argument as the whole batch.
"""

import jax
import jax.numpy as jnp
from jax import Array, lax


def total[T](x: T, axis_name: str | None) -> T:
    """Sums every leaf of ``x`` over the devices."""
    return x if axis_name is None else lax.psum(x, axis_name)


def gather[T](x: T, axis_name: str | None) -> T:
    """Joins the devices' rows of every leaf of ``x``, in device order."""
    if axis_name is None:
        return x
    return jax.tree.map(lambda a: lax.all_gather(a, axis_name, tiled=True) if len(a) else a, x)


def positions(rows: int, axis_name: str | None) -> Array:
    """Where this device's ``rows`` rows stand in the gathered batch."""
    return jnp.arange(rows) + (0 if axis_name is None else lax.axis_index(axis_name) * rows)


def batch_mean(values: Array, mask: Array | None = None, axis_name: str | None = None) -> Array:
    """Mean over the leading axis and the devices, of the rows in ``mask``; 0 if there are none.

    Args:
        values: ``(n, ...)``.
        mask: ``(n,)`` booleans; all rows by default.
        axis_name: The mapped axis that splits the batch.
    """
    values = values.astype(jnp.promote_types(values.dtype, jnp.float32))
    mask = jnp.ones(len(values), bool) if mask is None else mask
    kept = jnp.where(jnp.expand_dims(mask, range(1, values.ndim)), values, 0)
    summed, rows = total((kept.sum(0), mask.sum(dtype=values.dtype)), axis_name)
    return summed / jnp.maximum(rows, 1)


def count(rows: int, mask: Array | None, axis_name: str | None) -> Array | int:
    """The global batch's rows without padding, given this device's ``rows`` and their ``mask``."""
    return total(rows if mask is None else mask.sum(), axis_name)


def own_share(x: Array, axis_name: str | None, fill: int = 0) -> Array:
    """This device's part of rows that all devices hold, padded with ``fill`` to equal parts."""
    if axis_name is None:
        return x
    devices = lax.axis_size(axis_name)
    rows = -(-len(x) // devices)
    padding = [(0, rows * devices - len(x))] + [(0, 0)] * (x.ndim - 1)
    padded = jnp.pad(x, padding, constant_values=fill)
    return lax.dynamic_slice_in_dim(padded, lax.axis_index(axis_name) * rows, rows)
