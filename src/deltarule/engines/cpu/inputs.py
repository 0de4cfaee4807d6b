"""Dense and sparse rows on their way into the first layer."""

from .compiling import inlined, kernel
from .elementary import absorb, uniform
from .machine import prefetch
from .plan import DropoutPlan, LayerPlan, Source, Task
from .pointers import Int64s, Reals
from .vectors import Vector, filled, lane_numbers, lanes, load, load_first, store, total, where

AHEAD = 4  # Rows, or stored values, to fetch before they are needed.


@inlined
def stays_sparse(source: Source) -> bool:
    """Shifted rows have no zeros left to skip. That happens after training on dense ones."""
    return bool(source.row_starts) and not source.shift


@kernel
def gather(
    source: Source,
    rows: Int64s,
    start: int,
    stop: int,
    first: int,
    end: int,
    to: Reals,
    stride: int,
) -> None:
    """Copy columns of rows to the workspace, scaled. Infinity becomes NaN, which nothing hides."""
    for i in range(start, stop):
        line, x = to + i * stride, source.values + rows[i] * source.width
        later = source.values + rows[min(i + AHEAD, stop - 1)] * source.width
        if source.row_starts:
            x = line
            for j in range(0, source.width, lanes(to)):
                store(line + j, filled(to, 0))
            for cell in range(source.row_starts[rows[i]], source.row_starts[rows[i] + 1]):
                line[source.columns[cell]] = source.values[cell]
        for j in range(first, end, lanes(to)):
            prefetch(later + j)
            left = end - j
            value = load_first(x + j, left)
            if source.shift:
                value -= load_first(source.shift + j, left)
            if source.factor:
                value *= load_first(source.factor + j, left)
            store(line + j, value + value * 0)


@inlined
def _stored_value(source: Source, cell: int, dropout: DropoutPlan, i: int) -> Vector:
    """One of row i's stored values, scaled and after dropout, in every lane."""
    column, like = source.columns[cell] + 0, source.values
    value = filled(like, source.values[cell])
    if source.factor:
        value *= source.factor[column]
    if dropout.input_rate > 0:
        draws = uniform(like, absorb(absorb(dropout.key, 0), dropout.first_row + i), column)
        draw = filled(like, total(where(lane_numbers(like) < 1, draws, 0)))
        value = where(draw < dropout.input_rate, 0, value / (1 - dropout.input_rate))
    return value + value * 0


@kernel
def sparse_sums(
    source: Source,
    rows: Int64s,
    start: int,
    stop: int,
    dropout: DropoutPlan,
    layer: LayerPlan,
    parameters: Reals,
    work: Reals,
) -> None:
    """The first layer's u = x W + b, from only the rows of W that x has a value for."""
    weights = parameters + layer.weights
    for i in range(start, stop):
        u = work + (layer.sums + i * layer.stride)
        for j in range(0, layer.width, lanes(u)):
            store(u + j, load(parameters + (layer.biases + j)))
        end = source.row_starts[rows[i] + 1]
        for cell in range(source.row_starts[rows[i]], end):
            x = _stored_value(source, cell, dropout, i)
            w = weights + source.columns[cell] * layer.stride
            later = weights + source.columns[min(cell + AHEAD, end - 1)] * layer.stride
            for j in range(0, layer.width, lanes(u)):
                prefetch(later + j)
                store(u + j, load(u + j) + x * load(w + j))


@kernel
def add_sparse_gradient(
    source: Source,
    rows: Int64s,
    n_rows: int,
    dropout: DropoutPlan,
    cursors: Int64s,
    task: Task,
    work: Reals,
    gradient: Reals,
    stride: int,
) -> None:
    """Add xᵀ δ for a task's rows of W. Tasks come in order, so a cursor walks each row once."""
    for i in range(n_rows):
        cell, end = cursors[i], source.row_starts[rows[i] + 1]
        delta = work + (task.right + i * task.right_stride)
        while cell < end and source.columns[cell] < task.first_row + task.rows:
            if source.columns[cell] >= task.first_row:
                x = _stored_value(source, cell, dropout, i)
                g = gradient + (source.columns[cell] - task.first_row) * stride
                for j in range(0, task.columns, lanes(g)):
                    store(g + j, load(g + j) + x * load(delta + j))
            cell += 1
        cursors[i] = cell
