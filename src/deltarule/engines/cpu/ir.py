"""Helpers for emitting LLVM's vector instructions."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

from .pointers import Builder, Value
from .target import VECTOR_BYTES

I32, I64 = ir.IntType(32), ir.IntType(64)


def bits_of(element: Any) -> int:
    return 32 if element == ir.FloatType() else 64


def register_for(pointer: Value) -> Any:
    """The widest vector of what a pointer points to."""
    element = pointer.type.pointee
    return ir.VectorType(element, 8 * VECTOR_BYTES // bits_of(element))


def constants(element: Any, values: Any) -> Value:
    return ir.Constant(ir.VectorType(element, len(values)), list(values))


def broadcast(b: Builder, value: Value, kind: Any) -> Value:
    """A scalar, converted to the vector type's element, in every lane."""
    if value.type == kind:
        return value
    if isinstance(value.type, ir.IntType) and not isinstance(kind.element, ir.IntType):
        value = b.sitofp(value, kind.element)
    elif value.type != kind.element:
        value = (b.fpext if bits_of(kind.element) == 64 else b.fptrunc)(value, kind.element)
    first = b.insert_element(ir.Constant(kind, ir.Undefined), value, I32(0))
    return b.shuffle_vector(first, first, constants(I32, [0] * kind.count))


def call(b: Builder, name: str, result: Any, *values: Value) -> Value:
    kind = ir.FunctionType(result, [value.type for value in values])
    return b.call(cgutils.get_or_insert_function(b.module, kind, name), values)


def mangled(kind: Any) -> str:
    return f"v{kind.count}f{bits_of(kind.element)}"


def lanewise(name: str, b: Builder, *values: Value) -> Value:
    """One of LLVM's own functions of vectors."""
    return call(b, f"llvm.{name}.{mangled(values[0].type)}", values[0].type, *values)


def read(b: Builder, pointer: Value, kind: Any) -> Value:
    return b.load(b.bitcast(pointer, kind.as_pointer()), align=4)


def write(b: Builder, pointer: Value, vector: Value) -> None:
    b.store(vector, b.bitcast(pointer, vector.type.as_pointer()), align=4)
