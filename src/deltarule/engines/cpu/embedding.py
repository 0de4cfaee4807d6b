"""The embedded input stage of `network.embedding`.

With running sums of V, a binned number costs two reads rather than one for each bin, and its
gradient is a sum by bin followed by a running sum from the top.
"""

from deltarule.network.architecture import BIN_WIDTH, LEVEL_WIDTH
from .compiling import inlined, kernel
from .inputs import AHEAD
from .machine import prefetch
from .plan import Piece, Plan, Source, Task
from .pointers import Int64s, Reals
from .vectors import filled, lanes, load, load_four, load_fourfold, store


@inlined
def _index(value: float, count: int) -> int:
    """The whole part of a position or code, held inside its table whatever the value."""
    return int(min(value, count - 1)) if value > 0 else 0


@kernel
def embed(
    plan: Plan,
    source: Source,
    rows: Int64s,
    start: int,
    stop: int,
    parameters: Reals,
    work: Reals,
    edges: Reals,
) -> None:
    """Write the stage's values before their gains. `edges` is scratch space."""
    stage, layer = plan.stage[0], plan.layers[0]
    V, stride = parameters + stage.bins, stage.bins_stride

    # The value at the lower edge of bin j is Σ V below j − Σ mean × V. The first n_bins rows of
    # `edges` get the one sum, and the last row the other.
    columns, centres = stage.n_binned * BIN_WIDTH, edges + stage.n_bins * stride
    for v in range(0, columns, lanes(V)):
        below = centre = filled(V, 0)
        for j in range(stage.n_bins):
            store(edges + (j * stride + v), below)
            values = load(V + (j * stride + v))
            means = parameters + (stage.means + j * stage.means_stride + v // BIN_WIDTH)
            below, centre = below + values, centre + load_fourfold(means) * values
        store(centres + v, centre)

    for i in range(start, stop):
        x, to = source.values + rows[i] * source.width, work + (layer.values + i * layer.stride)
        for c in range(0, source.width + lanes(V), lanes(V)):
            prefetch(source.values + (rows[min(i + AHEAD, stop - 1)] * source.width + c))
        for c in range(stage.n_plain):
            to[c] = x[c]
        x, to = x + stage.n_plain, to + stage.n_plain
        for c in range(stage.n_binned):
            j = _index(x[c], stage.n_bins)
            cell = j * stride + c * BIN_WIDTH
            edge = load_four(edges + cell) - load_four(centres + c * BIN_WIDTH)
            store(to + c * BIN_WIDTH, edge + (x[c] - j) * load_four(V + cell))
        x, to = x + stage.n_binned, to + stage.n_binned * BIN_WIDTH
        for c in range(stage.n_categories):
            first, end = plan.level_starts[c], plan.level_starts[c + 1]
            row = stage.levels + (first + _index(x[c], end - first)) * stage.levels_stride
            for v in range(0, LEVEL_WIDTH, BIN_WIDTH):
                store(to + (c * LEVEL_WIDTH + v), load_four(parameters + (row + v)))


@kernel
def add_bin_gradient(
    plan: Plan,
    source: Source,
    rows: Int64s,
    n_rows: int,
    task: Task,
    parameters: Reals,
    work: Reals,
    gradient: Reals,
    stride: int,
    by_bin: Reals,
) -> None:
    """Add Σ (pⱼ − mean) d for a task's columns. `by_bin` is scratch space."""
    stage, first = plan.stage[0], task.first_column // BIN_WIDTH
    width = -(-task.columns // lanes(work)) * lanes(work)
    for cell in range(0, stage.n_bins * width, lanes(work)):
        store(by_bin + cell, filled(work, 0))
    for i in range(n_rows):
        x = source.values + (rows[i] * source.width + stage.n_plain + first)
        deltas = work + (task.right + i * task.right_stride + stage.n_plain)
        for v in range(0, task.columns, BIN_WIDTH):
            position, d = x[v // BIN_WIDTH], load_four(deltas + v)
            j = _index(position, stage.n_bins)
            g, summed = gradient + (j * stride + v), by_bin + (j * width + v)
            store(g, load_four(g) + (position - j) * d)
            store(summed, load_four(summed) + d)
    for v in range(0, task.columns, lanes(work)):
        above = filled(work, 0)
        for j in range(stage.n_bins - 1, -1, -1):
            g = gradient + (j * stride + v)
            store(g, load(g) + above)
            above += load(by_bin + (j * width + v))
        for j in range(stage.n_bins):
            g = gradient + (j * stride + v)
            means = parameters + (stage.means + j * stage.means_stride + first + v // BIN_WIDTH)
            store(g, load(g) - load_fourfold(means) * above)


@kernel
def add_level_gradient(
    plan: Plan, source: Source, piece: Piece, task: Task, work: Reals, gradient: Reals, stride: int
) -> None:
    """Add each row's deltas to the levels that it picked, where those are the task's."""
    stage, rows, n_rows = plan.stage[0], piece.rows, piece.n_rows
    before = stage.n_plain + stage.n_binned * BIN_WIDTH
    for i in range(n_rows):
        x = source.values + (rows[i] * source.width + stage.n_plain + stage.n_binned)
        deltas = work + (task.right + i * task.right_stride + before)
        for c in range(stage.n_categories):
            first, end = plan.level_starts[c], plan.level_starts[c + 1]
            row = first + _index(x[c], end - first) - task.first_row
            if 0 <= row < task.rows:
                for v in range(0, LEVEL_WIDTH, BIN_WIDTH):
                    g = gradient + (row * stride + v)
                    store(g, load_four(g) + load_four(deltas + (c * LEVEL_WIDTH + v)))
