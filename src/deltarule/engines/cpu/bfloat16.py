"""Products in bfloat16. A float32 cell holds two values, neighbours along the summed axis, so the
buffers and the tile are those of float32, at half the depth.

Where the processor or the precision has no such instructions, these compile but are never run.
"""

from llvmlite import ir

from .compiling import kernel
from .ir import I32, call, constants
from .pointers import Builder, Reals, Value, primitive
from .target import HAS_FAST_BFLOAT16
from .vectors import filled, lanes, load, same, store

CELLS, HALVES = ir.VectorType(ir.FloatType(), 16), ir.VectorType(ir.IntType(16), 32)


def can_pair(kind: ir.VectorType) -> bool:
    return HAS_FAST_BFLOAT16 and kind == CELLS


def add_products(b: Builder, x: Value, y: Value, sums: Value) -> Value:
    """In each lane, the sum plus both products."""
    pairs = (b.bitcast(each, ir.VectorType(I32, 16)) for each in (x, y))
    return call(b, "llvm.x86.avx512bf16.dpbf16ps.512", CELLS, sums, *pairs)


@primitive(same)
def rounded(b: Builder, first: Value, second: Value) -> Value:
    """Two vectors' values in one, in order."""
    if not can_pair(first.type):
        return first
    return b.bitcast(call(b, "llvm.x86.avx512bf16.cvtne2ps2bf16.512", HALVES, second, first), CELLS)


def _zipped(b: Builder, x: Value, y: Value, start: int) -> Value:
    if not can_pair(x.type):
        return x
    order = constants(I32, [start + i + side for i in range(16) for side in (0, 32)])
    return b.bitcast(b.shuffle_vector(b.bitcast(x, HALVES), b.bitcast(y, HALVES), order), CELLS)


zip_first = primitive(same)(lambda b, x, y: _zipped(b, x, y, 0))
zip_second = primitive(same)(lambda b, x, y: _zipped(b, x, y, 16))


@kernel
def pair(
    source: tuple[Reals, int],
    rows: int,
    columns: int,
    by_columns: tuple[Reals, int],
    by_rows: tuple[Reals, int, int],
) -> None:
    """Round a matrix, and write it twice: with its columns in pairs, and with its rows.

    Each comes with its stride, and the last with its step from one vector to the next.
    """
    (x, stride), (across, across_stride), (down, down_stride, step) = source, by_columns, by_rows
    width = lanes(x)
    for i in range(0, rows, 2):
        for j in range(0, columns, 2 * width):
            cell, to = x + (i * stride + j), across + (i * across_stride + j // 2)
            upper, lower = rounded(load(cell), load(cell + width)), filled(x, 0)
            store(to, upper)
            if i + 1 < rows:
                lower = rounded(load(cell + stride), load(cell + (stride + width)))
                store(to + across_stride, lower)
            to = down + (i // 2 * down_stride + j // width * step)
            store(to, zip_first(upper, lower))
            if j + width < columns:
                store(to + step, zip_second(upper, lower))
