"""The forward and backward passes over some of the rows in flight."""

from deltarule.network.dropout import GOLDEN_RATIO
from .activations import IDENTITY, SOFTMAX, activate, softmax
from .bfloat16 import pair
from .compiling import inlined, kernel, spliced
from .elementary import absorb
from .embedding import embed
from .inputs import gather, sparse_sums, stays_sparse
from .plan import ABSENT, PANEL, ZEROS, DropoutPlan, Job, Piece, Plan, Source
from .pointers import Int64s, Reals
from .target import ROW_GROUP
from .tile import multiply
from .vectors import lanes, load, store


@inlined
def rows_of_share(job: Job, piece: Piece, share: int) -> tuple[int, int]:
    """Where they start and stop. A few rows would not pay for reading every weight."""
    groups = -(-piece.n_rows // ROW_GROUP)
    start, stop = groups * share // job.n_shares, groups * (share + 1) // job.n_shares
    return ROW_GROUP * start, min(ROW_GROUP * stop, piece.n_rows)


@kernel
def weighted_sums(
    plan: Plan,
    k: int,
    start: int,
    stop: int,
    span: tuple[int, int],
    biases: Reals,
    sums: int,
    parameters: Reals,
    work: Reals,
    scratch: Reals,
) -> None:
    """Write layer k's x W + b at the offset `sums`, from a `span` of its inputs."""
    layer, below, width = plan.layers[k], plan.layers[k - 1], lanes(work)
    first, depth, n = span[0], span[1] - span[0], stop - start
    x = work + (below.values + start * below.stride + first), below.stride, 1
    W = parameters + (layer.weights + first * layer.stride), layer.stride, width
    if layer.paired:
        W = work + (layer.paired_weights + first // 2 * width), width, layer.depth * width
        kept = work + (layer.paired_inputs + start // 2 * below.stride + first), below.stride, width
        pair((x[0], below.stride), n, depth, (scratch, plan.pairs_stride), kept)
        x = scratch, plan.pairs_stride, 1
    u = work + (sums + start * layer.stride), layer.stride
    multiply(u, (biases, 0), x, W, n, layer.width, depth, layer.paired)


@kernel
def forward(
    plan: Plan,
    source: Source,
    rows: Int64s,
    start: int,
    stop: int,
    dropout: DropoutPlan,
    parameters: Reals,
    work: Reals,
    scratch: Reals,
    primed: bool,
) -> None:
    """If `primed`, the inputs and the first layer's sums are there already."""
    sparse = stays_sparse(source)
    for k in range(int(sparse or primed), plan.n_layers + 1):
        layer = plan.layers[k]
        if k == 0 and plan.stage[0].n_bins:
            embed(plan, source, rows, start, stop, parameters, work, scratch)
        elif k == 0:
            gather(source, rows, start, stop, 0, layer.width, work + layer.values, layer.stride)
        elif k == 1 and sparse:
            sparse_sums(source, rows, start, stop, dropout, layer, parameters, work)
        elif k > 1 or not primed:
            span, b = (0, plan.layers[k - 1].width), parameters + layer.biases
            weighted_sums(plan, k, start, stop, span, b, layer.sums, parameters, work, scratch)

        rate = dropout.input_rate if k == 0 else dropout.hidden_rate if k < plan.n_layers else 0.0
        if layer.activation == SOFTMAX:
            softmax(layer, work, start, stop)
        elif k > 0 or rate > 0 or layer.activation != IDENTITY:
            key = absorb(dropout.key, k) + dropout.first_row * GOLDEN_RATIO
            activate(layer, parameters, work, start, stop, rate, key)


@inlined
def _scale(cells: Reals, stride: int, by: Reals, rows: int, columns: int) -> None:
    for i in range(rows):
        for j in range(0, columns, lanes(by)):
            cell = cells + (i * stride + j)
            store(cell, load(cell) * load(by + (i * PANEL + j)))


@spliced
def backward(
    plan: Plan, start: int, stop: int, parameters: Reals, work: Reals, scratch: Reals
) -> None:
    """Multiply each layer's derivatives by ∂E/∂z = δ Wᵀ, a panel of them at a time."""
    n, width = stop - start, lanes(work)
    d_z, pairs, zeros = scratch, scratch + n * PANEL, (work + ZEROS, 0)
    for k in range(plan.n_layers, 0, -1):
        layer, below = plan.layers[k], plan.layers[k - 1]
        delta = work + (layer.deltas + start * layer.stride), layer.stride, 1
        if layer.paired:
            kept = (
                work + (layer.paired_deltas + start // 2 * width),
                width,
                plan.pairs_depth * width,
            )
            pair((delta[0], layer.stride), n, layer.width, (pairs, plan.pairs_stride), kept)
            delta = pairs, plan.pairs_stride, 1
        if below.deltas == ABSENT:
            break
        for first in range(0, below.width, PANEL):
            count, depth = min(PANEL, below.width - first), layer.transposed_depth
            W = work + (layer.transposed + first * depth), width, depth * width
            multiply((d_z, PANEL), zeros, delta, W, n, count, layer.width, layer.paired)
            corner = work + (start * below.stride + first)
            _scale(corner + below.deltas, below.stride, d_z, n, count)
            if below.d_blends != ABSENT:
                _scale(corner + below.d_blends, below.stride, d_z, n, count)
