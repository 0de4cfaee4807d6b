"""The register-tile kernel behind every matrix product, and a transpose to feed it."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product

from numba.core import cgutils

from .compiling import inlined, kernel
from .ir import I32, I64, broadcast, constants, lanewise, read, register_for, write
from .pointers import Builder, Reals, Value, nothing, primitive
from .target import DEPTH_BLOCK, TILE_ROWS, TILE_VECTORS
from .vectors import lanes


@inlined
def _even_part(count: int, most: int) -> int:
    return most if count <= most else -(-count // -(-count // most))


@kernel
def multiply(
    c: Reals,
    c_stride: int,
    start: Reals,
    start_stride: int,
    a: Reals,
    a_stride: int,
    a_step: int,
    b: Reals,
    b_stride: int,
    rows: int,
    columns: int,
    depth: int,
) -> None:
    """C[i, j] = start[i, j] + Σₖ A[i, k] B[k, j], summed in the order of k whatever the shape.

    Strides are between rows. A[i, k] is a[i × a_stride + k × a_step], so A may be a transpose.
    `start` may be C itself or, with a stride of 0, one row for all, such as the biases. The rows of
    B, C and `start` must be padded to whole vectors.
    """
    # Cut into even parts: a sliver left over at the end would run at a fraction of the speed.
    width = lanes(c)
    depth_block = _even_part(depth, DEPTH_BLOCK)
    panel = _even_part((columns + width - 1) // width, TILE_VECTORS)
    for k in range(0, depth, depth_block):
        for j in range(0, columns, panel * width):
            vectors = min(panel, (columns - j + width - 1) // width)
            for i in range(0, rows, TILE_ROWS):
                C = c + (i * c_stride + j), c_stride
                S = start + (i * start_stride + j), start_stride
                A = a + (i * a_stride + k * a_step), a_stride, a_step
                B = b + (k * b_stride + j), b_stride
                operands = min(depth_block, depth - k), C, S, A, B
                _tile(min(TILE_ROWS, rows - i), vectors, operands)
        start, start_stride = c, c_stride


@primitive(nothing)
def _tile(b: Builder, rows: Value, vectors: Value, operands: Value) -> None:
    """Jump to the code for this shape of tile, so that edges run as fast as whole tiles."""
    values = flattened(b, operands)
    shapes = product(range(1, TILE_ROWS + 1), range(1, TILE_VECTORS + 1))
    case = b.sub(b.add(b.mul(rows, I64(TILE_VECTORS)), vectors), I64(TILE_VECTORS + 1))
    emit_cases(b, case, [partial(_emit_tile, b, *shape, *values) for shape in shapes])


def flattened(b: Builder, value: Value) -> list[Value]:
    """The values in nested tuples."""
    if not hasattr(value.type, "elements"):
        return [value]
    return [leaf for part in cgutils.unpack_tuple(b, value) for leaf in flattened(b, part)]


def emit_cases(b: Builder, number: Value, cases: Sequence[Callable[[], None]]) -> None:
    """Emit every case, and a jump to the one with this number."""
    done = b.append_basic_block()
    switch = b.switch(number, done)
    for i, emit in enumerate(cases):
        b.position_at_end(b.append_basic_block())
        switch.add_case(I64(i), b.block)
        emit()
        b.branch(done)
    b.position_at_end(done)


def _emit_tile(ir: Builder, rows: int, vectors: int, depth: Value, *operands: Value) -> None:
    """Keep rows × vectors sums in registers; for each k, add A[i, k] times the vectors of B[k]."""
    c, c_stride, start, start_stride, a, a_stride, a_step, b, b_stride = operands
    kind = register_for(c)

    def at(pointer: Value, row: Value, stride: Value, vector: int) -> Value:
        return ir.gep(pointer, [ir.add(ir.mul(row, stride), I64(vector * kind.count))])

    sums = {
        (i, v): cgutils.alloca_once_value(ir, read(ir, at(start, I64(i), start_stride, v), kind))
        for i, v in product(range(rows), range(vectors))
    }
    with cgutils.for_range(ir, depth) as loop:
        b_row = [read(ir, at(b, loop.index, b_stride, v), kind) for v in range(vectors)]
        a_column = at(a, loop.index, a_step, 0)
        for i in range(rows):
            element = broadcast(ir, ir.load(at(a_column, I64(i), a_stride, 0)), kind)
            for v in range(vectors):
                added = lanewise("fmuladd", ir, element, b_row[v], ir.load(sums[i, v]))
                ir.store(added, sums[i, v])
    for (i, v), slot in sums.items():
        write(ir, at(c, I64(i), c_stride, v), ir.load(slot))


@primitive(nothing)
def transpose(b: Builder, to: Value, to_stride: Value, source: Value, stride: Value) -> None:
    """Transpose a square of one vector a side, by interleaving its halves log₂(lanes) times."""
    kind = register_for(to)
    half = kind.count // 2
    zips = [
        constants(I32, [start + i + side for i in range(half) for side in (0, kind.count)])
        for start in (0, half)
    ]
    rows = [read(b, b.gep(source, [b.mul(stride, I64(i))]), kind) for i in range(kind.count)]
    for _ in range(half.bit_length()):
        rows = [b.shuffle_vector(rows[i], rows[i + half], z) for i in range(half) for z in zips]
    for i, row in enumerate(rows):
        write(b, b.gep(to, [b.mul(to_stride, I64(i))]), row)
