"""ONNX's nodes for each of the JAX primitives that gsjax's models use."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gsjax.errors import UserError
from gsjax.exporting.graph import Graph, Value, integers, onnx_type

Equation = Any
"""One of a jaxpr: a primitive's ``params``, and its ``invars`` and ``outvars``."""

Rule = Callable[..., Any]
"""Takes the graph, the equation and the primitive's inputs, and returns its output."""


def _shape(equation: Equation) -> tuple[Any, ...]:
    return equation.outvars[0].aval.shape


def _dtype(equation: Equation) -> np.dtype:
    return equation.outvars[0].aval.dtype


def _same(kind: str) -> Rule:
    return lambda graph, equation, *inputs: graph.op(kind, *inputs)


def _reduction(kind: str) -> Rule:
    def rule(graph: Graph, equation: Equation, x: Value) -> Value:
        return graph.op(kind, x, integers(equation.params["axes"]), keepdims=0)

    return rule


def _cast(graph: Graph, equation: Equation, x: Value) -> Value:
    return graph.op("Cast", x, to=onnx_type(_dtype(equation)))


def _reshape(graph: Graph, equation: Equation, x: Value) -> Value:
    return graph.reshape(x, _shape(equation))


def _integer_pow(graph: Graph, equation: Equation, x: Value) -> Value:
    return graph.op("Pow", x, np.array(equation.params["y"], _dtype(equation)))


def _erfc(graph: Graph, equation: Equation, x: Value) -> Value:
    return graph.op("Sub", np.array(1, _dtype(equation)), graph.op("Erf", x))


def _argmax(graph: Graph, equation: Equation, x: Value) -> Value:
    (axis,) = equation.params["axes"]
    return _cast(graph, equation, graph.op("ArgMax", x, axis=axis, keepdims=0))


def _size_as_value(graph: Graph, equation: Equation) -> Value:
    return _cast(graph, equation, graph.reshape(graph.shape([equation.params["dim"]]), ()))


def _spread(graph: Graph, x: Value, own: Any, axes: Any, shape: tuple[Any, ...]) -> Value:
    """Broadcasts ``x``, whose sizes are ``own``, so that they lie along these axes."""
    sizes = dict(zip(axes, own, strict=True))
    padded = tuple(sizes.get(axis, 1) for axis in range(len(shape)))
    x = graph.reshape(x, padded)
    return x if padded == shape else graph.op("Expand", x, graph.shape(shape))


def _broadcast(graph: Graph, equation: Equation, x: Value) -> Value:
    own, axes = equation.invars[0].aval.shape, equation.params["broadcast_dimensions"]
    return _spread(graph, x, own, axes, _shape(equation))


def _iota(graph: Graph, equation: Equation) -> Value:
    axis, shape = equation.params["dimension"], _shape(equation)
    count = graph.reshape(graph.shape([shape[axis]]), ())
    numbers = graph.op("Range", np.array(0, np.int64), count, np.array(1, np.int64))
    return _spread(graph, _cast(graph, equation, numbers), [shape[axis]], [axis], shape)


def _slice(graph: Graph, equation: Equation, x: Value) -> Value:
    params, rank = equation.params, len(_shape(equation))
    starts, stops = graph.shape(params["start_indices"]), graph.shape(params["limit_indices"])
    strides = integers(params["strides"] or [1] * rank)
    return graph.op("Slice", x, starts, stops, integers(range(rank)), strides)


def _dynamic_slice(graph: Graph, equation: Equation, x: Value, *corner: Value) -> Value:
    parts = (graph.reshape(graph.op("Cast", at, to=onnx_type(np.int64)), [1]) for at in corner)
    starts = graph.op("Concat", *parts, axis=0)
    return graph.op("Slice", x, starts, graph.op("Add", starts, graph.shape(_shape(equation))))


def _reverse(graph: Graph, equation: Equation, x: Value) -> Value:
    axes = integers(equation.params["dimensions"])
    backwards, past_the_start = np.full_like(axes, -1), np.full_like(axes, np.iinfo(np.int64).min)
    return graph.op("Slice", x, backwards, past_the_start, axes, backwards)


def _split(graph: Graph, equation: Equation, x: Value) -> list[Value]:
    axis, stops = integers([equation.params["axis"]]), np.cumsum(equation.params["sizes"])
    spans = zip([0, *stops], stops, strict=False)
    return [graph.op("Slice", x, integers([a]), integers([b]), axis) for a, b in spans]


def _concatenate(graph: Graph, equation: Equation, *parts: Value) -> Value:
    return graph.op("Concat", *parts, axis=equation.params["dimension"])


def _stack(graph: Graph, equation: Equation, *parts: Value) -> Value:
    axis = equation.params["axis"]
    return graph.op(
        "Concat", *(graph.op("Unsqueeze", x, integers([axis])) for x in parts), axis=axis
    )


def _pad(graph: Graph, equation: Equation, x: Value, fill: Value) -> Value:
    before, after, between = zip(*equation.params["padding_config"], strict=True)
    if any(between):
        raise UserError("the model pads between values, which gsjax cannot export")
    return graph.op("Pad", x, integers([*before, *after]), fill)


def _dot(graph: Graph, equation: Equation, a: Value, b: Value) -> Value:
    """Any product, as one of ``(..., rows, inner)`` and ``(..., inner, columns)``."""
    inner, batch = equation.params["dimension_numbers"]
    matrices = []
    for side, x in enumerate((a, b)):
        shape = equation.invars[side].aval.shape
        free = [axis for axis in range(len(shape)) if axis not in (*inner[side], *batch[side])]
        rows, columns = (inner[side], free) if side else (free, inner[side])
        sizes = [shape[axis] for axis in batch[side]]
        sizes += [math.prod(shape[axis] for axis in axes) for axes in (rows, columns)]
        if equation.invars[side].aval.dtype != _dtype(equation):
            x = _cast(graph, equation, x)
        matrices.append(graph.reshape(graph.transpose(x, [*batch[side], *rows, *columns]), sizes))
    return _reshape(graph, equation, graph.op("MatMul", *matrices))


def _convolution(graph: Graph, equation: Equation, x: Value, kernel: Value) -> Value:
    params, layout = equation.params, equation.params["dimension_numbers"]
    before, after = zip(*params["padding"], strict=True)
    y = graph.op(
        "Conv",
        graph.transpose(x, layout.lhs_spec),
        graph.transpose(kernel, layout.rhs_spec),
        pads=[*before, *after],
        strides=params["window_strides"],
        dilations=params["rhs_dilation"],
        group=params["feature_group_count"],
    )
    return graph.transpose(y, np.argsort(layout.out_spec).tolist())


def _gather(graph: Graph, equation: Equation, x: Value, places: Value) -> Value:
    """Picks single entries along some axes, and keeps the other axes whole."""
    numbers, shape = equation.params["dimension_numbers"], equation.invars[0].aval.shape
    picked, batch = numbers.start_index_map, numbers.operand_batching_dims
    if len(equation.invars[1].aval.shape) == 1:  # One corner, which is how JAX slices a free size.
        starts = graph.op("Cast", places, to=onnx_type(np.int64))
        sizes = graph.shape(equation.params["slice_sizes"][axis] for axis in picked)
        x = graph.op("Slice", x, starts, graph.op("Add", starts, sizes), integers(picked))
        return _reshape(graph, equation, x)
    whole = [axis for axis in range(len(shape)) if axis not in (*batch, *picked)]
    is_whole = all(equation.params["slice_sizes"][axis] == shape[axis] for axis in whole)
    leads = numbers.start_indices_batching_dims == tuple(range(len(batch)))
    if not (is_whole and leads and set(picked) == set(numbers.collapsed_slice_dims)):
        raise UserError("the model indexes an array in a way that gsjax cannot export")
    places = graph.op("Cast", places, to=onnx_type(np.int64))
    x = graph.transpose(x, [*batch, *picked, *whole])
    y = graph.op("GatherND", x, places, batch_dims=len(batch))
    others = [axis for axis in range(len(_shape(equation))) if axis not in numbers.offset_dims]
    return graph.transpose(y, np.argsort([*others, *numbers.offset_dims]).tolist())


_ELEMENTWISE = {
    **{"add": "Add", "sub": "Sub", "mul": "Mul", "div": "Div", "pow": "Pow", "neg": "Neg"},
    **{"max": "Max", "min": "Min", "abs": "Abs", "sign": "Sign", "round": "Round"},
    **{"exp": "Exp", "log": "Log", "sqrt": "Sqrt", "tanh": "Tanh", "logistic": "Sigmoid"},
    **{"eq": "Equal", "lt": "Less", "le": "LessOrEqual", "gt": "Greater", "ge": "GreaterOrEqual"},
    **{"and": "And", "or": "Or", "not": "Not", "stop_gradient": "Identity", "copy": "Identity"},
}

RULES: dict[str, Rule] = {name: _same(kind) for name, kind in _ELEMENTWISE.items()} | {
    "ne": lambda graph, _, a, b: graph.op("Not", graph.op("Equal", a, b)),
    "rem": lambda graph, _, a, b: graph.op("Mod", a, b, fmod=1),
    "rsqrt": lambda graph, _, x: graph.op("Reciprocal", graph.op("Sqrt", x)),
    "square": lambda graph, _, x: graph.op("Mul", x, x),
    "select_n": lambda graph, _, test, no, yes: graph.op("Where", test, yes, no),
    "transpose": lambda graph, equation, x: graph.transpose(x, equation.params["permutation"]),
    "erfc": _erfc,
    "integer_pow": _integer_pow,
    "reduce_sum": _reduction("ReduceSum"),
    "reduce_max": _reduction("ReduceMax"),
    "reduce_or": _reduction("ReduceMax"),
    "argmax": _argmax,
    "convert_element_type": _cast,
    "dim_as_value": _size_as_value,
    "reshape": _reshape,
    "squeeze": _reshape,
    "broadcast_in_dim": _broadcast,
    "iota": _iota,
    "slice": _slice,
    "dynamic_slice": _dynamic_slice,
    "rev": _reverse,
    "split": _split,
    "concatenate": _concatenate,
    "stack": _stack,
    "pad": _pad,
    "dot_general": _dot,
    "conv_general_dilated": _convolution,
    "gather": _gather,
}
