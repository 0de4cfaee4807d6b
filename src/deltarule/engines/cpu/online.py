"""Online SGD's first layer in one pass: update each weight, and use it for the next row at once.

With one row a step, the time goes in moving weights from the cache, and this moves them once.
"""

from functools import partial
from itertools import product

from numba.core import cgutils

from .compiling import kernel
from .inputs import gather
from .ir import I64, broadcast, lanewise, read, register_for, write
from .machine import prefetch
from .plan import Job, Piece, Plan, Rule, Source, Task
from .pointers import Builder, Reals, Value, primitive
from .target import TILE_VECTORS
from .tile import emit_cases, flattened
from .vectors import filled, full, lanes, load, store, total

VECTORS = 2 * TILE_VECTORS  # Of units at a time, each with its delta and its sum in a register.
PLAIN, MOMENTUM, NESTEROV = range(3)


@kernel
def update_and_advance(
    plan: Plan, source: Source, job: Job, rule: Rule, piece: Piece, task: Task, next_x: Reals
) -> float:
    """Update the first weights, and leave the next row's inputs and sums. Returns Σ W² before."""
    layer, width, x = plan.layers[1], lanes(next_x), job.work + task.left
    gather(source, piece.rows + min(1, piece.rows_after), 0, 1, 0, source.width, next_x, 0)
    for j in range(0, source.width, width):
        prefetch(source.values + (piece.rows[min(2, piece.rows_after)] * source.width + j))
    kind = PLAIN if rule.momentum == 0 else NESTEROV if rule.nesterov else MOMENTUM
    rho, squares = piece.size * task.of_rate, filled(x, 0)
    numbers = rho, rho * piece.penalty, piece.decay * task.of_decay, rule.momentum
    for j in range(0, task.columns, VECTORS * width):
        vectors = min(VECTORS, (task.columns - j + width - 1) // width)
        W, velocities = job.parameters + (task.offset + j), job.first + (task.offset + j)
        ends = job.work + (task.right + j), job.parameters + (layer.biases + j)
        operands = task.rows, task.stride, W, velocities, x, next_x, job.work + (layer.sums + j)
        squares += _strip(x, kind * VECTORS + vectors - 1, (operands, ends, numbers))
    for j in range(0, task.rows, width):
        store(x + j, load(next_x + j))
    result: float = total(squares)
    return result


@primitive(full)
def _strip(b: Builder, like: Value, case: Value, groups: Value) -> Value:
    values = flattened(b, groups)
    squares = cgutils.alloca_once_value(b, register_for(like)(None))
    shapes = product(range(3), range(1, VECTORS + 1))
    emit_cases(b, case, [partial(_emit_strip, b, *shape, squares, *values) for shape in shapes])
    return b.load(squares)


def _emit_strip(b: Builder, kind: int, vectors: int, squares: Value, *operands: Value) -> None:
    rows, stride, W, velocities, x, next_x, sums, deltas, biases, *numbers = operands
    register, fma = register_for(W), partial(lanewise, "fmuladd", b)
    rho, penalty, decay, mu = (broadcast(b, number, register) for number in numbers)

    def at(pointer: Value, vector: int) -> Value:
        return b.gep(pointer, [I64(vector * register.count)])

    rho_delta = [b.fmul(rho, read(b, at(deltas, v), register)) for v in range(vectors)]
    u = [cgutils.alloca_once_value(b, read(b, at(biases, v), register)) for v in range(vectors)]
    with cgutils.for_range(b, rows) as loop:
        x_i, next_i = (broadcast(b, b.load(b.gep(p, [loop.index])), register) for p in (x, next_x))
        w_row, v_row = (b.gep(p, [b.mul(loop.index, stride)]) for p in (W, velocities))
        row_squares = register(None)
        for v in range(vectors):
            w = read(b, at(w_row, v), register)
            row_squares = fma(w, w, row_squares)
            if kind == PLAIN:
                descent = fma(x_i, rho_delta[v], b.fmul(b.fadd(penalty, decay), w))
            else:
                g = fma(x_i, rho_delta[v], b.fmul(penalty, w))
                change = fma(mu, read(b, at(v_row, v), register), b.fneg(g))
                write(b, at(v_row, v), change)
                change = fma(mu, change, b.fneg(g)) if kind == NESTEROV else change
                descent = fma(decay, w, b.fneg(change))
            write(b, at(w_row, v), w := b.fsub(w, descent))
            b.store(fma(next_i, w, b.load(u[v])), u[v])
        b.store(b.fadd(b.load(squares), row_squares), squares)
    for v in range(vectors):
        write(b, at(sums, v), b.load(u[v]))
