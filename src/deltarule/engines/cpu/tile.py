"""The register-tile kernel behind every matrix product, and a transpose to feed it."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product

from numba.core import cgutils

from .bfloat16 import add_products, can_pair
from .compiling import inlined, kernel
from .ir import I32, I64, broadcast, constants, lanewise, read, register_for, write
from .pointers import Builder, Emitter, Reals, Value, nothing, primitive
from .target import DEPTH_BLOCK, TILE_ROWS, TILE_VECTORS
from .vectors import lanes


@inlined
def _even_part(count: int, most: int) -> int:
    return most if count <= most else -(-count // -(-count // most))


@kernel
def multiply(
    C: tuple[Reals, int],
    start: tuple[Reals, int],
    A: tuple[Reals, int, int],
    B: tuple[Reals, int, int],
    rows: int,
    columns: int,
    depth: int,
    paired: int,
) -> None:
    """C[i, j] = start[i, j] + Σₖ A[i, k] B[k, j], summed in the order of k whatever the shape.

    Each comes with the stride between its rows. A also has a step between its columns, so that it
    may be a transpose, and B one between its vectors, so that it may be packed. `start` may be C
    itself or, with a stride of 0, one row for all, such as the biases. The rows of B, C and `start`
    must be padded to whole vectors. If `paired` is 1, A and B hold pairs of bfloat16 values.
    """
    (c, c_stride), (s, s_stride), (a, a_stride, a_step), (b, b_stride, b_step) = C, start, A, B
    depth = (depth + paired) >> paired
    # Cut into even parts: a sliver left over at the end would run at a fraction of the speed.
    width = lanes(c)
    depth_block = _even_part(depth, DEPTH_BLOCK)
    panel = _even_part((columns + width - 1) // width, TILE_VECTORS)
    for k in range(0, depth, depth_block):
        for j in range(0, columns, panel * width):
            vectors = min(panel, (columns - j + width - 1) // width)
            B = b + (k * b_stride + j // width * b_step), b_stride, b_step
            for i in range(0, rows, TILE_ROWS):
                C = c + (i * c_stride + j), c_stride
                start = s + (i * s_stride + j), s_stride
                A = a + (i * a_stride + k * a_step), a_stride, a_step
                operands = min(depth_block, depth - k), C, start, A, B
                _tile(paired, min(TILE_ROWS, rows - i), vectors, operands)
        s, s_stride = c, c_stride


@primitive(nothing)
def _tile(b: Builder, paired: Value, rows: Value, vectors: Value, operands: Value) -> None:
    """Jump to the code for this shape of tile, so that edges run as fast as whole tiles."""
    values = flattened(b, operands)
    kinds: list[Emitter] = [partial(lanewise, "fmuladd")]
    kinds += [add_products] if can_pair(register_for(values[1])) else []
    shapes = product(kinds, range(1, TILE_ROWS + 1), range(1, TILE_VECTORS + 1))
    rows = b.add(rows, b.mul(paired, I64(TILE_ROWS)))
    case = b.sub(b.add(b.mul(rows, I64(TILE_VECTORS)), vectors), I64(TILE_VECTORS + 1))
    emit_cases(b, case, [partial(_emit_tile, b, *shape, *values) for shape in shapes])


def flattened(b: Builder, value: Value) -> list[Value]:
    """The values in nested tuples."""
    if not hasattr(value.type, "elements"):
        return [value]
    return [leaf for part in cgutils.unpack_tuple(b, value) for leaf in flattened(b, part)]


def emit_cases(b: Builder, number: Value, cases: Sequence[Callable[[], None]]) -> None:
    """Emit every case, and a jump to the one with this number."""
    b.function.attributes.add("optsize")  # Unrolled, these loops would run out of registers.
    done = b.append_basic_block()
    switch = b.switch(number, done)
    for i, emit in enumerate(cases):
        b.position_at_end(b.append_basic_block())
        switch.add_case(I64(i), b.block)
        emit()
        b.branch(done)
    b.position_at_end(done)


def _emit_tile(
    ir: Builder, add: Emitter, rows: int, vectors: int, depth: Value, *operands: Value
) -> None:
    """Keep rows × vectors sums in registers; for each k, add A[i, k] times the vectors of B[k]."""
    c, c_stride, start, start_stride, a, a_stride, a_step, b, b_stride, b_step = operands
    kind = register_for(c)

    def at(pointer: Value, row: Value, stride: Value, vector: int) -> Value:
        return ir.gep(pointer, [ir.add(ir.mul(row, stride), I64(vector * kind.count))])

    sums = {
        (i, v): cgutils.alloca_once_value(ir, read(ir, at(start, I64(i), start_stride, v), kind))
        for i, v in product(range(rows), range(vectors))
    }
    with cgutils.for_range(ir, depth) as loop:
        first = at(b, loop.index, b_stride, 0)
        b_row = [read(ir, at(first, I64(v), b_step, 0), kind) for v in range(vectors)]
        a_column = at(a, loop.index, a_step, 0)
        for i in range(rows):
            element = broadcast(ir, ir.load(at(a_column, I64(i), a_stride, 0)), kind)
            for v in range(vectors):
                ir.store(add(ir, element, b_row[v], ir.load(sums[i, v])), sums[i, v])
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
