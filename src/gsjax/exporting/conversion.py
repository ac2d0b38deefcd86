"""Turns a traced JAX function into ONNX nodes, so that no network is written twice.

jax2onnx does the same for far more functions, but cannot be installed beside today's Orbax.
"""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, Literal

from gsjax.errors import UserError
from gsjax.exporting.graph import Graph, Value, is_fixed
from gsjax.exporting.primitives import RULES, Equation

# The primitives that only call another function, and the parameter that holds it.
_CALLS = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr", "custom_vjp_call": "call_jaxpr"}


def convert(graph: Graph, traced: ClosedJaxpr, inputs: Sequence[Value]) -> list[Value]:
    """Adds a function's nodes to the graph, and returns its outputs."""
    jaxpr = traced.jaxpr
    values: dict[Any, Value] = dict(zip(jaxpr.invars, inputs, strict=True))
    values |= zip(jaxpr.constvars, map(np.asarray, traced.consts), strict=True)

    def read(atom: Any) -> Value:
        kind: Any = atom.aval
        return np.asarray(atom.val, kind.dtype) if isinstance(atom, Literal) else values[atom]

    for equation in _needed(jaxpr):
        outputs = _apply(graph, equation, [read(atom) for atom in equation.invars])
        values |= zip(equation.outvars, outputs, strict=True)
    return [read(atom) for atom in jaxpr.outvars]


def _needed(jaxpr: Jaxpr) -> list[JaxprEqn]:
    """The equations that the outputs depend on."""
    wanted, needed = set(map(id, jaxpr.outvars)), []
    for equation in reversed(jaxpr.eqns):
        if wanted.intersection(map(id, equation.outvars)):
            wanted.update(map(id, equation.invars))
            needed.append(equation)
    return needed[::-1]


def _apply(graph: Graph, equation: JaxprEqn, inputs: list[Value]) -> list[Value]:
    primitive = equation.primitive
    if primitive.name in _CALLS:
        return convert(graph, equation.params[_CALLS[primitive.name]], inputs)
    if _is_constant(equation, inputs):
        result = primitive.bind(*map(jnp.asarray, inputs), **equation.params)
        return [np.asarray(x) for x in (result if primitive.multiple_results else [result])]
    if primitive.name not in RULES:
        raise UserError(f"the model uses JAX's {primitive.name}, which gsjax cannot export")
    result = RULES[primitive.name](graph, equation, *inputs)
    return result if primitive.multiple_results else [result]


def _is_constant(equation: Equation, inputs: list[Value]) -> bool:
    """Whether the outputs can be computed now."""
    if equation.primitive.name == "dim_as_value" or any(isinstance(x, str) for x in inputs):
        return False
    return all(is_fixed(size) for output in equation.outvars for size in output.aval.shape)
