"""A vector register as a value in kernels.

Vectors take + − × ÷, `abs` and unary minus, with each other and with scalars. `a < b` gives a
condition for `where`. NaN passes through everything here.
"""

import operator
from functools import partial
from typing import Any

from llvmlite import ir
from numba import extending
from numba.core import cgutils, types
from numba.core.datamodel import models

from deltarule.network.architecture import BIN_WIDTH
from .ir import I32, I64, broadcast, call, constants, lanewise, mangled, read, register_for, write
from .pointers import Builder, Value, nothing, overload, primitive
from .target import VECTOR_BYTES

Vector = Any


class VectorType(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"{dtype}x{lanes}")


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: VectorType) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.lanes))


extending.register_model(VectorType)(_VectorModel)


def _alike(b: Builder, kind: Any, *values: Value) -> list[Value]:
    return [broadcast(b, value, kind) for value in values]


def _vector_among(*values: Value) -> Any:
    return next(value.type for value in values if isinstance(value.type, ir.VectorType))


def same(*arguments: Any) -> Any:
    return next(kind for kind in arguments if isinstance(kind, VectorType))


def full(pointer: Any, *rest: Any) -> Any:
    return VectorType(pointer.dtype, 8 * VECTOR_BYTES // pointer.dtype.bitwidth)


@primitive(lambda pointer: types.int64)
def lanes(b: Builder, pointer: Value) -> Value:
    return I64(register_for(pointer).count)


@primitive(full)
def filled(b: Builder, like: Value, value: Value) -> Value:
    """A scalar in every lane of a vector of what `like` points to."""
    return broadcast(b, value, register_for(like))


@primitive(full)
def lane_numbers(b: Builder, like: Value) -> Value:
    kind = register_for(like)
    return constants(kind.element, [float(lane) for lane in range(kind.count)])


@primitive(full)
def load(b: Builder, pointer: Value) -> Value:
    return read(b, pointer, register_for(pointer))


@primitive(lambda pointer: VectorType(pointer.dtype, BIN_WIDTH))
def load_four(b: Builder, pointer: Value) -> Value:
    return read(b, pointer, ir.VectorType(pointer.type.pointee, BIN_WIDTH))


@primitive(full)
def load_fourfold(b: Builder, pointer: Value) -> Value:
    """A vector of the first few elements, each four times over."""
    kind = register_for(pointer)
    few = read(b, pointer, ir.VectorType(kind.element, -(-kind.count // BIN_WIDTH)))
    return b.shuffle_vector(few, few, constants(I32, [i // BIN_WIDTH for i in range(kind.count)]))


@primitive(full)
def load_first(b: Builder, pointer: Value, count: Value) -> Value:
    """Touch no more than `count` elements, for rows that are not padded. The rest are zero."""
    kind = register_for(pointer)
    result = cgutils.alloca_once(b, kind)
    with b.if_else(b.icmp_signed(">=", count, I64(kind.count)), likely=True) as (whole, part):
        with whole:
            b.store(read(b, pointer, kind), result)
        with part:
            numbers = constants(I32, range(kind.count))
            mask = b.icmp_signed("<", numbers, broadcast(b, b.trunc(count, I32), numbers.type))
            name = f"llvm.masked.load.{mangled(kind)}.p0"
            address = b.bitcast(pointer, kind.as_pointer())
            b.store(call(b, name, kind, address, I32(4), mask, kind(None)), result)
    return b.load(result)


@primitive(nothing)
def store(b: Builder, pointer: Value, vector: Value) -> None:
    write(b, pointer, vector)


@primitive(lambda condition, yes, no: same(yes, no))
def where(b: Builder, condition: Value, yes: Value, no: Value) -> Value:
    return b.select(condition, *_alike(b, _vector_among(yes, no), yes, no))


@primitive(same)
def rounded_product(b: Builder, x: Value, y: Value) -> Value:
    """x × y, never fused with the addition that follows."""
    return b.fmul(*_alike(b, _vector_among(x, y), x, y))


@primitive(same)
def sqrt(b: Builder, vector: Value) -> Value:
    return lanewise("sqrt", b, vector)


def _fold(b: Builder, vector: Value, combine: Any) -> Value:
    """Combine halves until one lane is left: a fixed order, so a repeatable result."""
    count = vector.type.count
    while count > 1:
        count //= 2
        halves = [constants(I32, range(start, start + count)) for start in (0, count)]
        vector = combine(*(b.shuffle_vector(vector, vector, half) for half in halves))
    return b.extract_element(vector, I32(0))


@primitive(lambda vector: vector.dtype)
def total(b: Builder, vector: Value) -> Value:
    return _fold(b, vector, b.fadd)


@primitive(lambda vector: vector.dtype)
def largest(b: Builder, vector: Value) -> Value:
    return _fold(b, vector, lambda x, y: b.select(b.fcmp_ordered(">", x, y), x, y))


def _arithmetic(instruction: str, b: Builder, x: Value, y: Value) -> Value:
    return getattr(b, instruction)(*_alike(b, _vector_among(x, y), x, y), flags=["contract"])


def _comparison(sign: str, b: Builder, x: Value, y: Value) -> Value:
    return b.fcmp_ordered(sign, *_alike(b, _vector_among(x, y), x, y))


def _condition(x: Any, y: Any) -> Any:
    return VectorType(types.boolean, same(x, y).lanes)


for operands in (VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType):
    for name, instruction in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
        for spelling in name, f"i{name}":
            overload(getattr(operator, spelling), operands, same, partial(_arithmetic, instruction))
    overload(operator.lt, operands, _condition, partial(_comparison, "<"))
    overload(operator.gt, operands, _condition, partial(_comparison, ">"))
overload(operator.neg, (VectorType,), same, lambda b, x: b.fneg(x))
overload(abs, (VectorType,), same, partial(lanewise, "fabs"))
