"""Where everything lies in memory, and the work of an update, as tables for the kernels."""

from enum import IntEnum
from functools import lru_cache
from itertools import product
from typing import Annotated, Any, NamedTuple

import numpy as np

from deltarule.engines.interface import UPDATE_COST
from deltarule.engines.parameters import PADDING, layout, padded, row_stride
from deltarule.network import muon
from deltarule.network.activations import ACTIVATIONS
from deltarule.network.architecture import Architecture, Layer, is_hidden_weights, is_weights
from deltarule.network.arrays import Array
from deltarule.network.losses import LOSSES
from deltarule.network.optimizers import Optimizer
from .pointers import Float64s, Int32s, Int64s, Reals, table
from .target import TASK_COLUMNS, TASK_ROWS, TILE_VECTORS

ABSENT = -1
GAIN = -1  # The code of the embedded stage's gains, among those of the activations.
PANEL = TILE_VECTORS * PADDING  # Units whose deltas the backward pass forms at a time.

# The workspace begins with a 1. Read with strides of 0, its product with a buffer sums the columns.
ONES, ZEROS = 0, PADDING

# Where a task's gradient comes from.
Gradient = IntEnum("Gradient", "PRODUCT FIRST_PRODUCT BINS LEVELS ONE_PASS")


class LayerPlan(NamedTuple):
    """A row of units: entry 0 of a plan is the input stage, and entry k + 1 is layer k.

    The embedded stage's gains act as an activation, so all entries are treated alike.
    """

    width: int
    stride: int  # Of its buffers, and of the weights that lead to it.
    activation: int
    slope: float
    # Offsets into the parameters:
    weights: int
    biases: int
    blends: int  # Each unit's own parameter: mish's blend, or an input's gain.
    # Offsets into the workspace, of buffers with a line for each row in flight:
    sums: int  # u. Only the output layer keeps them apart from its values.
    values: int  # z, after dropout.
    deltas: int  # ∂z/∂u on the way forward, which the backward pass turns into ∂E/∂u.
    d_blends: int  # Likewise ∂z/∂blend, then each row's part of ∂E/∂blend.
    # For training's products: see `packing` and `bfloat16`.
    transposed: int = ABSENT  # The offset in the workspace of Wᵀ, packed.
    transposed_depth: int = 0
    paired: int = 0  # 1 if they are in bfloat16. Then these are kept with their rows in pairs:
    paired_inputs: int = ABSENT
    paired_deltas: int = ABSENT  # Packed.
    paired_weights: int = ABSENT  # Packed.
    depth: int = 0


class Stage(NamedTuple):
    """The embedded input stage; `n_bins` is 0 if there is none."""

    n_plain: int = 0
    n_binned: int = 0
    n_bins: int = 0
    n_categories: int = 0
    bins: int = 0
    bins_stride: int = 0
    means: int = 0
    means_stride: int = 0
    levels: int = 0
    levels_stride: int = 0


class Task(NamedTuple):
    """A rectangle of one block of parameters, whose gradient is formed and used at once."""

    kind: int
    layer: int  # That it is weights of, or else 0.
    offset: int  # Of its corner in the parameters.
    stride: int
    first_row: int
    rows: int
    first_column: int
    columns: int
    left: int  # The gradient is leftᵀ right, two offsets into the workspace.
    left_stride: int
    right: int
    right_stride: int
    of_rate: float
    of_decay: float
    of_penalty: float
    by_muon: int  # 1 if it is all the weights of one of Muon's groups of units.


class Plan(NamedTuple):
    layers: Annotated[Any, LayerPlan]
    n_layers: int
    stage: Annotated[Any, Stage]
    level_starts: Int64s  # The first row of each category's levels.
    loss: int
    likelihood: int
    loss_parameter: float
    target_share: float  # Label smoothing takes a target t to this times t,
    target_floor: float  # plus this.
    split_k_sums: int  # Offset of a second buffer for the first layer's sums: see `split_k`.
    pairs_stride: int  # Of rows in scratch space whose columns are in pairs.
    pairs_depth: int  # The most pairs of rows.
    scratch: int  # Offset of the first thread's scratch space, after the buffers.
    scratch_size: int


class Source(NamedTuple):
    """The input rows. Unless they are sparse, `columns` and `row_starts` are None."""

    values: Reals
    columns: Int32s
    row_starts: Int64s
    shift: Reals
    factor: Reals
    width: int


class DropoutPlan(NamedTuple):
    """Dropout for some rows."""

    key: int  # The hash of the seed and the step.
    first_row: int  # The place in the batch of the first row in flight.
    hidden_rate: float
    input_rate: float


class Rule(NamedTuple):
    """The optimizer, and the way through the first layer."""

    adam: int
    momentum: float  # Or Adam's β₁.
    nesterov: int
    beta_2: float
    epsilon: float
    max_norm: float  # 0 for none.
    one_pass: int  # Whether each update also forms the next row's first sums: see `online`.
    split_k: int  # Where `split_k` divides the inputs, or 0 if it does not.


class Muon(NamedTuple):
    """What Muon's tasks need beside the `Rule`, which is then Adam's for the others."""

    momentum: float
    polynomials: Float64s  # Each (a, b, c), one after another.
    n_polynomials: int


class StepSchedule(NamedTuple):
    """The steps of one call."""

    rows: Int64s
    n_rows: int
    batch_size: int
    alpha: float
    seed: int
    first_step: int
    rates: Float64s
    sizes: Float64s
    decays: Float64s
    dropouts: Float64s
    input_dropouts: Float64s
    losses: Float64s  # Filled in.


class Piece(NamedTuple):
    """The rows in flight, and the step that they belong to."""

    rows: Int64s
    n_rows: int
    rows_after: int  # In the call's later steps.
    dropout: DropoutPlan
    step: int  # Counted within the call.
    batch_rows: int
    ends_batch: bool
    rate: float
    size: float
    decay: float
    penalty: float  # α / N


# A task's gradient: its first row, its stride, and any factors. Row i is times factors[i].
GradientRows = tuple[Reals, int, Reals]


class Job(NamedTuple):
    """The memory that training works on."""

    parameters: Reals
    first: Reals
    second: Reals
    floors: Reals  # Of each parameter of a monotonic network. For any other, these are None.
    ceilings: Reals
    gradient: Reals  # Only for batches that go through in pieces.
    work: Reals
    targets: Reals
    by_class_number: int
    weights: Reals
    tasks: Annotated[Any, Task]
    task_starts: Int64s  # The first task of each thread's share.
    n_shares: int
    row_losses: Float64s
    squares: Float64s  # Σ W² for each task.
    cursors: Int64s  # For each share, how far it has read along each sparse row.


@lru_cache(maxsize=64)
def plan_for(
    net: Architecture,
    rows: int,
    training: bool,
    paired: tuple[int, ...] = (),
    has_muon: bool = False,
) -> Plan:
    """The plan for up to `rows` rows in flight, with products in bfloat16 for `paired` layers."""
    places = layout(net)[0]
    end = ZEROS + max(padded(max(net.widths[1:])), TASK_COLUMNS)

    def buffer(stride: int, needed: bool, lines: int = rows) -> int:
        nonlocal end
        start, end = end, end + needed * lines * stride
        return start if needed else ABSENT

    def offset(name: str) -> int:
        return places[name].offset if name in places else ABSENT

    def with_packing(layer: LayerPlan, below: LayerPlan, k: int) -> LayerPlan:
        half, D, P = int(k in paired), padded(below.width), padded(layer.width)
        # A line more, or the strips of a wide layer would all compete for the same cache sets.
        depth, transposed_depth = D // 2 + 1, padded(P >> half) + 1
        return layer._replace(
            paired=half,
            paired_weights=buffer(P, bool(half), depth),
            depth=depth,
            transposed=buffer(D, below.deltas != ABSENT, transposed_depth),
            transposed_depth=transposed_depth,
            paired_inputs=buffer(below.stride, bool(half), pairs_depth),
            paired_deltas=buffer(P, bool(half), pairs_depth),
        )

    planned: list[LayerPlan] = []
    pairs_depth = (rows + 1) // 2 + 1
    pairs_stride = row_stride(max((max(net.widths[k : k + 2]) for k in paired), default=0) // 2 + 1)
    for k, layer in enumerate([Layer(net.widths[0], "identity"), *net.layers], start=-1):
        stride = row_stride(layer.units)
        blends = offset("gains" if k < 0 else f"blends.{k}")
        activation = GAIN if k < 0 and net.embedding else ACTIVATIONS[layer.activation].code
        values = buffer(stride, True)
        sums = buffer(stride, True) if k == len(net.layers) - 1 else values
        deltas = buffer(stride, training and (k >= net.n_frozen or (k < 0 and blends != ABSENT)))
        d_blends = buffer(stride, deltas != ABSENT and blends != ABSENT)
        shape = layer.units, stride, activation, float(layer.slope)
        blocks = offset(f"weights.{k}"), offset(f"biases.{k}"), blends
        entry = LayerPlan(*shape, *blocks, sums, values, deltas, d_blends)
        planned.append(with_packing(entry, planned[-1], k) if training and planned else entry)

    stage, level_starts = Stage(), None
    if embedding := net.embedding:
        counts = embedding.n_plain, embedding.n_binned, embedding.n_bins, len(embedding.levels)
        stage = Stage(*counts, *places["bins"], *places["bin_means"], *places["levels"])
        level_starts = np.cumsum([0, *embedding.levels], dtype=np.int64)

    scratch = (stage.n_bins + 1) * stage.bins_stride  # The bins' running sums.
    if training:
        panel = rows * (PANEL + pairs_stride)
        gradient = 2 * max(TASK_ROWS, stage.n_bins) * TASK_COLUMNS
        scratch = max(scratch, panel, gradient, padded(net.widths[0]))
    if has_muon:  # A group's weights, and four small matrices.
        scratch = max(scratch, (padded(max(net.widths[:-1])) + 4 * muon.GROUP) * muon.GROUP)
    loss = LOSSES[net.loss].code, net.has_likelihood, float(net.loss_parameter)
    smoothing = 1.0 - net.label_smoothing, float(net.target_floor)
    split_k_sums = buffer(planned[1].stride, training)
    tables = table(planned), len(net.layers), table([stage]), level_starts
    return Plan(*tables, *loss, *smoothing, split_k_sums, pairs_stride, pairs_depth, end, scratch)


@lru_cache(maxsize=64)
def tasks_for(
    net: Architecture,
    rows: int,
    paired: tuple[int, ...],
    optimizer: Optimizer,
    shares: int,
    one_pass: bool,
) -> tuple[Array, ...]:
    """The tasks of an update, and where each thread's share of them starts."""
    plan = plan_for(net, rows, True, paired, optimizer.name == "muon")
    layers = [LayerPlan(*layer) for layer in plan.layers.tolist()]
    tasks: list[Task] = []
    for name in net.learned:
        tasks += _block_tasks(net, name, layers, optimizer)
    if one_pass:  # It overwrites the first layer's values, so it must come last.
        whole = tasks[0]._replace(kind=Gradient.ONE_PASS, rows=net.widths[0], columns=net.widths[1])
        tasks = [*(task for task in tasks if task.kind != Gradient.FIRST_PRODUCT), whole]
    cost = np.cumsum([0, *(_cost(task, rows) for task in tasks)])
    starts = np.abs(cost - np.linspace(0, cost[-1], shares + 1)[:, None]).argmin(axis=1)
    return table(tasks), starts.astype(np.int64)


def _cost(task: Task, batch_rows: int) -> float:
    """In proportion to its time."""
    cost = (task.rows + 2) * padded(task.columns)
    if not task.by_muon:
        return cost
    side = min(task.rows, task.columns)
    return cost + (2 * side * cost + 9 * side**3) / (batch_rows + UPDATE_COST)


def _block_tasks(
    net: Architecture, name: str, layers: list[LayerPlan], optimizer: Optimizer
) -> list[Task]:
    kind, _, k = name.partition(".")
    index, place = int(k) + 1 if k else 0, layout(net)[0][name]
    layer, below = layers[index], layers[index - 1]
    height, width = (1, *net.shapes[name])[-2:]
    code = {"bins": Gradient.BINS, "levels": Gradient.LEVELS}.get(kind, Gradient.PRODUCT)
    code = Gradient.FIRST_PRODUCT if name == "weights.0" else code
    right = layer.d_blends if kind in ("blends", "gains") else layer.deltas
    # A bin's gradient needs all the bins above it. Levels are narrow, so take more of them.
    tall = {Gradient.BINS: height, Gradient.LEVELS: TASK_ROWS * TASK_COLUMNS // PADDING}
    most_rows, most_columns = tall.get(code, TASK_ROWS), TASK_COLUMNS
    by_muon = optimizer.name == "muon" and is_hidden_weights(name, net.shapes)
    if by_muon:
        most_rows, most_columns = height, muon.GROUP
    multipliers = *optimizer.multipliers_of(name), float(is_weights(name))
    tasks = []
    for j, i in product(range(0, width, most_columns), range(0, height, most_rows)):
        corner = index * is_weights(name), place.offset + i * place.stride + j, place.stride
        extent = i, min(most_rows, height - i), j, min(most_columns, width - j)
        left = (below.values + i, below.stride) if is_weights(name) else (ONES, 0)
        factors = *left, right + j, layer.stride
        tasks.append(Task(code, *corner, *extent, *factors, *multipliers, by_muon))
    return tasks
