"""Collects the nodes and the constants of an ONNX graph."""

import ast
import hashlib
from collections.abc import Iterable
from typing import Any

import jax.numpy as jnp
import numpy as np
import onnx
from onnx import helper, numpy_helper

from gsjax.errors import UserError

Value = str | np.ndarray
"""The name of a tensor in the graph, or a constant."""

_OPSET, _IR_VERSION = 20, 9  # The first with RegexFullMatch; ONNX Runtime runs them from 1.18.
_MOST_BYTES = 2**31 - 2**24
# What JAX writes in a size that depends on the inputs' sizes. All of them are positive.
_ARITHMETIC = {ast.Add: "Add", ast.Sub: "Sub", ast.Mult: "Mul", ast.Pow: "Pow"}
_FUNCTIONS = {"floordiv": "Div", "mod": "Mod", "min": "Min", "max": "Max"}


def onnx_type(dtype: Any) -> int:
    """ONNX's number for a type of NumPy."""
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def integers(values: Iterable[int]) -> np.ndarray:
    """A constant list of axes or sizes."""
    return np.array(list(values), np.int64)


class Graph:
    """A graph in the making. Its own names start with a slash."""

    def __init__(self) -> None:
        """An empty graph."""
        self._inputs: list[onnx.ValueInfoProto] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[str, np.ndarray] = {}
        self._sizes: dict[str, Value] = {}

    def input(self, name: str, dtype: Any, shape: tuple[int | str, ...]) -> str:
        """Adds an input. A word in its shape is a free size."""
        self._inputs.append(helper.make_tensor_value_info(name, onnx_type(dtype), shape))
        for axis, size in enumerate(shape):
            if isinstance(size, str) and size not in self._sizes:
                self._sizes[size] = self.op("Shape", name, start=axis, end=axis + 1)
        return name

    def op(self, kind: str, *values: Value, **attributes: Any) -> str:
        """Adds a node, and returns its output."""
        inputs, output = [self._name(value) for value in values], f"/{kind}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, inputs, [output], **attributes))
        return output

    def _name(self, value: Value) -> str:
        if isinstance(value, str):
            return value
        digest = hashlib.sha256(f"{value.dtype}{value.shape}".encode() + value.tobytes())
        name = f"/constant_{digest.hexdigest()[:16]}"
        self._constants[name] = value
        return name

    def shape(self, sizes: Iterable[Any]) -> Value:
        """A list of sizes, of which some may be JAX's expressions in the free ones."""
        sizes = list(sizes)
        if all(map(is_fixed, sizes)):
            return integers(sizes)
        for size in map(str, sizes):
            if size not in self._sizes:
                self._sizes[size] = self._size(ast.parse(size.replace("^", "**"), mode="eval").body)
        return self.op("Concat", *(self._sizes[str(size)] for size in sizes), axis=0)

    def _size(self, expression: ast.expr) -> Value:
        match expression:
            case ast.Constant(int(number)):
                return integers([number])
            case ast.Name(name):
                return self._sizes[name]
            case ast.UnaryOp(ast.USub(), operand):
                return self.op("Neg", self._size(operand))
            case ast.BinOp(left, operator, right):
                return self.op(_ARITHMETIC[type(operator)], self._size(left), self._size(right))
            case ast.Call(ast.Name(name), arguments):
                return self.op(_FUNCTIONS[name], *map(self._size, arguments))
        raise NotImplementedError(ast.unparse(expression))

    def reshape(self, x: Value, sizes: Iterable[Any]) -> str:
        """``x`` in another shape, which may have no rows."""
        return self.op("Reshape", x, self.shape(sizes), allowzero=1)

    def transpose(self, x: Value, order: Iterable[int]) -> Value:
        """``x`` with its axes in this order."""
        order = list(order)
        return x if order == sorted(order) else self.op("Transpose", x, perm=order)

    def model(self, output: Value, name: str, shape: tuple[int | str, ...]) -> bytes:
        """The file of a model with one float32 output."""
        if sum(x.nbytes for x in self._constants.values()) > _MOST_BYTES:
            raise UserError("this model has over 2 GB of weights, which no ONNX file can hold")
        kind = onnx_type(jnp.float32)
        graph = helper.make_graph(
            [*self._nodes, helper.make_node("Cast", [self._name(output)], [name], to=kind)],
            "gsjax",
            self._inputs,
            [helper.make_tensor_value_info(name, kind, shape)],
            [numpy_helper.from_array(x, key) for key, x in self._constants.items()],
        )
        opsets = [helper.make_opsetid("", _OPSET)]
        model = helper.make_model(
            graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="gsjax"
        )
        return model.SerializeToString()


def is_fixed(size: Any) -> bool:
    """Whether a size is a number, and no expression in the free sizes."""
    return isinstance(size, int | np.integer)
