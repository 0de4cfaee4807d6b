"""Just enough of a graph builder that the equations and the encoders can write ONNX.

`Value` stands for an array, and `Onnx` for the array namespace `xp`.
"""

from dataclasses import dataclass
from functools import partialmethod
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

# Old enough for the runtimes that are in service, and new enough for all that is used here.
IR_VERSION, OPSET, ML_OPSET = 8, 17, 2

Shape = list[int | str]


def element_type(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor in a graph. A number or array that meets it becomes a constant of its type."""

    graph: "Graph"
    name: str
    dtype: np.dtype[Any]

    __array_ufunc__ = None  # So that `array * value` comes here, and not to NumPy.

    def op(self, kind: str, *others: Any, gives: DTypeLike | None = None, **rest: Any) -> "Value":
        inputs = [self, *map(self.like, others)]
        return self.graph.node(kind, inputs, self.dtype if gives is None else gives, **rest)

    def like(self, other: Any) -> "Value":
        return other if isinstance(other, Value) else self.graph.constant(other, self.dtype)

    def astype(self, dtype: DTypeLike) -> "Value":
        return self if self.dtype == dtype else self.op("Cast", gives=dtype, to=element_type(dtype))

    def along(self, kind: str, *numbers: int, **attributes: Any) -> "Value":
        """An operator whose second input is a list of axes or sizes."""
        return self.op(kind, self.graph.constant(numbers, np.int64), **attributes)

    def pick(self, places: Any, axis: int = 0) -> "Value":
        given = places if isinstance(places, Value) else self.graph.constant(places, np.int64)
        return self.op("Gather", given, axis=axis)

    def __getitem__(self, index: tuple[slice, list[int]]) -> "Value":
        """Some columns, as `x[:, columns]`."""
        return self.pick(index[1], axis=1)

    def max(self, axis: int, keepdims: bool) -> "Value":
        return self.op("ReduceMax", axes=[axis], keepdims=keepdims)

    def sum(self, axis: int, keepdims: bool = True) -> "Value":
        return self.along("ReduceSum", axis, keepdims=keepdims)

    __add__ = __radd__ = partialmethod(op, "Add")
    __sub__ = partialmethod(op, "Sub")
    __truediv__ = partialmethod(op, "Div")
    __neg__ = partialmethod(op, "Neg")
    __gt__ = partialmethod(op, "Greater", gives=bool)

    def __rsub__(self, other: Any) -> "Value":
        return self.like(other).op("Sub", self)

    def __mul__(self, other: Any) -> "Value":
        return self if np.isscalar(other) and other == 1 else self.op("Mul", other)

    __rmul__ = __mul__

    def __mod__(self, period: float) -> "Value":
        """Mod would give a negative one for dates before 1970."""
        return self.op("Sub", (self / period).op("Floor") * period)


def _operator(kind: str, gives: DTypeLike | None = None) -> Any:
    return staticmethod(lambda x, *others: x.op(kind, *others, gives=gives))


class Onnx:
    """NumPy's functions for `Value`. ONNX Runtime has Elu and Softplus in float32 only, and its
    Sigmoid rounds small probabilities away, so activations are spelt out with these."""

    abs, exp, log, tanh, floor = map(_operator, ("Abs", "Exp", "Log", "Tanh", "Floor"))
    sqrt = _operator("Sqrt")
    minimum, clip = _operator("Min"), _operator("Clip")
    equal, logical_not = _operator("Equal", bool), _operator("Not")
    maximum = staticmethod(lambda x, least: x.op("Max", least) if least else x.op("Relu"))
    log1p = staticmethod(lambda x: Onnx.log(x + 1))
    expm1 = staticmethod(lambda x: Onnx.exp(x) - 1)
    erf = staticmethod(lambda x: x.astype(np.float32).op("Erf").astype(x.dtype))  # No float64.
    isfinite = staticmethod(lambda x: Onnx.logical_not((x - x).op("IsNaN", gives=bool)))
    take = staticmethod(lambda table, rows: rows.graph.constant(table, table.dtype).pick(rows))

    @staticmethod
    def where(condition: Value, x: Any, y: Any) -> Value:
        typed = x if isinstance(x, Value) else y
        return typed.graph.node("Where", [condition, typed.like(x), typed.like(y)], typed.dtype)

    @staticmethod
    def searchsorted(keys: Any, x: Value) -> Value:
        """The place of each whole number among the `keys`. For any other it is past their end, and
        not the place where it would go."""
        lookup = {"keys_int64s": keys.tolist(), "values_int64s": list(range(len(keys)))}
        return x.op("LabelEncoder", domain="ai.onnx.ml", default_int64=len(keys), **lookup)

    @staticmethod
    def interp(x: Value, points: Any, values: Any) -> Value:
        """For a column x (N, 1). At a point that repeats it gives the last value, as NumPy does."""
        points, values = np.asarray(points, float), np.asarray(values, float)
        # Piece k lies past k points, so the first and the last are flat.
        piece = x.op("GreaterOrEqual", points, gives=bool).astype(np.int32).sum(axis=1)
        starts, bases = np.r_[points[0], points], np.r_[values[0], values]
        widths, rises = np.diff(starts, append=points[-1]), np.diff(bases, append=values[-1])
        offset = Onnx.clip(x, points[0], points[-1]) - Onnx.take(starts, piece)
        share = offset / Onnx.take(np.where(widths > 0, widths, 1), piece)
        found: Value = Onnx.take(bases, piece) + share * Onnx.take(rises, piece)
        return found


def joined(parts: list[Value], axis: int = 1) -> Value:
    return parts[0].op("Concat", *parts[1:], axis=axis) if len(parts) > 1 else parts[0]


class Graph:
    def __init__(self, reserved: list[str]) -> None:
        """No name that the graph makes up will be one of those `reserved` for its inputs."""
        self._proto, self._count, self._reserved = onnx.GraphProto(), 0, set(reserved)

    def input(self, name: str, dtype: DTypeLike, shape: Shape, about: str) -> Value:
        info = helper.make_tensor_value_info(name, element_type(dtype), shape, about)
        self._proto.input.append(info)
        return Value(self, name, np.dtype(dtype))

    def output(self, name: str, value: Value, shape: Shape) -> None:
        self._proto.node.append(helper.make_node("Identity", [value.name], [name]))
        info = helper.make_tensor_value_info(name, element_type(value.dtype), shape)
        self._proto.output.append(info)

    def constant(self, values: Any, dtype: DTypeLike) -> Value:
        value = self._new("constant", dtype)
        self._proto.initializer.append(numpy_helper.from_array(np.array(values, dtype), value.name))
        return value

    def node(self, kind: str, inputs: list[Value], dtype: DTypeLike, **attributes: Any) -> Value:
        value, names = self._new(kind, dtype), [given.name for given in inputs]
        self._proto.node.append(helper.make_node(kind, names, [value.name], **attributes))
        return value

    def model(self, name: str, **fields: Any) -> onnx.ModelProto:
        self._proto.name = name
        versions = {"": OPSET} | {node.domain: ML_OPSET for node in self._proto.node if node.domain}
        opsets = [helper.make_opsetid(*pair) for pair in versions.items()]
        return helper.make_model(self._proto, ir_version=IR_VERSION, opset_imports=opsets, **fields)

    def _new(self, kind: str, dtype: DTypeLike) -> Value:
        self._count += 1
        name = f"{kind}_{self._count}"
        taken = name in self._reserved
        return self._new(kind, dtype) if taken else Value(self, name, np.dtype(dtype))
