"""Pointers for kernels, and the way that our primitives are added to Numba.

Python passes a contiguous array, or None; the kernel receives a bare address. `p[i]` reads and
writes, `p + i` moves, and `if p` tells it from None. A pointer to a NamedTuple reads a `table`.
"""

import operator
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Annotated, Any, NamedTuple

import numpy as np
from numba import extending
from numba.core import cgutils, types
from numba.core.datamodel import models
from numba.core.types.misc import CPointer

from deltarule.network.arrays import Array

Reals = Annotated[Any, "real"]  # In the network's precision.
Float64s = Annotated[Any, np.float64]
Int64s = Annotated[Any, np.int64]
Int32s = Annotated[Any, np.int32]

Value = Any  # An LLVM value.
Builder = Any  # An llvmlite IRBuilder.
Emitter = Callable[..., Value]  # Takes a builder and values, and writes LLVM IR in place.
Typer = Callable[..., Any]  # Takes the arguments' Numba types to the result's.


class PointerType(CPointer):  # type: ignore[misc]
    pass


def table(records: Sequence[NamedTuple]) -> Array:
    """NamedTuples of ints and floats, laid out as a kernel reads them."""
    return np.array(records, dtype=list(type(records[0]).__annotations__.items()))


def nothing(*arguments: Any) -> Any:
    return types.none


def _lowering(emit: Emitter) -> Callable[..., Value]:
    def lower(context: Any, builder: Builder, signature: Any, values: Any) -> Value:
        value = emit(builder, *values)
        return context.get_dummy_value() if value is None else value

    return lower


def primitive(result: Typer) -> Callable[[Emitter], Any]:
    """Turn an emitter into a function that kernels call, without its `builder` argument."""

    def define(emit: Emitter) -> Any:
        @wraps(emit)
        def definition(context: Any, *arguments: Any) -> Any:
            return result(*arguments)(*arguments), _lowering(emit)

        return extending.intrinsic(definition)

    return define


def overload(function: Any, operands: tuple[type, ...], result: Typer, emit: Emitter) -> None:
    """Extend an operator to our types. Numba's own `overload` compiles many times slower."""

    def typer(*arguments: Any) -> Any:
        return result(*arguments) if all(map(isinstance, arguments, operands)) else None

    by_count = {1: lambda a: typer(a), 2: lambda a, b: typer(a, b)}  # Numba reads the signature.
    extending.type_callable(function)(lambda context: by_count[len(operands)])
    extending.lower_builtin(function, *operands)(_lowering(emit))


@primitive(lambda like: like)
def null(b: Builder, like: Value) -> Value:
    return like.type(None)


@primitive(lambda pointer: pointer)
def aligned(b: Builder, pointer: Value) -> Value:
    """Moved up to the start of a cache line."""
    address = b.ptrtoint(pointer, cgutils.intp_t)
    return b.inttoptr(b.and_(b.add(address, address.type(63)), address.type(-64)), pointer.type)


def _unbox(kind: Any, array: Value, c: Any) -> Any:
    view = c.context.make_array(types.Array(kind.dtype, 2, "C"))(c.context, c.builder)
    # For None this does nothing, which leaves the address null.
    c.pyapi.numba_array_adaptor(array, c.builder.bitcast(view._getpointer(), cgutils.voidptr_t))
    return extending.NativeValue(view.data)


extending.register_model(PointerType)(models.PointerModel)
extending.unbox(PointerType)(_unbox)
overload(operator.add, (PointerType, types.Integer), lambda p, i: p, lambda b, p, i: b.gep(p, [i]))
overload(bool, (PointerType,), lambda p: types.boolean, cgutils.is_not_null)
overload(operator.not_, (PointerType,), lambda p: types.boolean, cgutils.is_null)
