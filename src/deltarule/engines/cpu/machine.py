"""Prefetching, atomic counters, waiting, and the floating-point mode."""

import sys

from llvmlite import ir
from numba.core import cgutils, types

from .ir import I32, I64, call
from .pointers import Builder, Value, nothing, primitive
from .target import IS_ARM, IS_X86

VOID = ir.VoidType()

# Subnormal numbers, which decaying moments soon become, can be many times slower. These bits of
# the mode make them zero.
FLUSH_TO_ZERO = 0x8040 if IS_X86 else 1 << 24


@primitive(nothing)
def prefetch(b: Builder, pointer: Value) -> None:
    address = b.bitcast(pointer, cgutils.voidptr_t)
    call(b, "llvm.prefetch.p0", VOID, address, I32(0), I32(2), I32(1))  # To read, into L2.


@primitive(lambda: types.int64)
def float_mode(b: Builder) -> Value:
    if IS_X86:
        slot = cgutils.alloca_once(b, I32)
        call(b, "llvm.x86.sse.stmxcsr", VOID, b.bitcast(slot, cgutils.voidptr_t))
        return b.zext(b.load(slot), I64)
    return call(b, "llvm.aarch64.get.fpcr", I64) if IS_ARM else I64(0)


@primitive(nothing)
def set_float_mode(b: Builder, mode: Value) -> None:
    if IS_X86:
        slot = cgutils.alloca_once_value(b, b.trunc(mode, I32))
        call(b, "llvm.x86.sse.ldmxcsr", VOID, b.bitcast(slot, cgutils.voidptr_t))
    elif IS_ARM:
        call(b, "llvm.aarch64.set.fpcr", VOID, mode)


@primitive(lambda counter: types.int64)
def peek(b: Builder, counter: Value) -> Value:
    return b.load_atomic(counter, "acquire", 8)


@primitive(lambda counter: types.int64)
def increment(b: Builder, counter: Value) -> Value:
    """Returns the new count."""
    return b.add(b.atomic_rmw("add", counter, I64(1), "acq_rel"), I64(1))


@primitive(lambda counter, count: types.boolean)
def increment_from(b: Builder, counter: Value, count: Value) -> Value:
    """Increment only if the counter stands at `count`. Of several threads, one succeeds."""
    return b.extract_value(b.cmpxchg(counter, count, b.add(count, I64(1)), "acq_rel", "acquire"), 1)


@primitive(nothing)
def pause(b: Builder) -> None:
    if IS_X86:
        call(b, "llvm.x86.sse2.pause", VOID)
    elif IS_ARM:
        call(b, "llvm.aarch64.isb", VOID, I32(15))


@primitive(nothing)
def yield_core(b: Builder) -> None:
    call(b, "SwitchToThread" if sys.platform == "win32" else "sched_yield", I32)
