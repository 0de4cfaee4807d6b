"""The forward and backward passes over some of the rows in flight."""

from deltarule.network.dropout import GOLDEN_RATIO
from .activations import IDENTITY, SOFTMAX, activate, softmax
from .compiling import inlined, kernel, spliced
from .elementary import absorb
from .embedding import embed
from .inputs import gather, sparse_sums, stays_sparse
from .plan import ABSENT, PANEL, ZEROS, DropoutPlan, Plan, Source
from .pointers import Int64s, Reals
from .tile import multiply, transpose
from .vectors import lanes, load, store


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
            below = plan.layers[k - 1]
            u = work + (layer.sums + start * layer.stride)
            x = work + (below.values + start * below.stride)
            W, b = parameters + layer.weights, parameters + layer.biases
            n, stride = stop - start, layer.stride
            multiply(u, stride, b, 0, x, below.stride, 1, W, stride, n, layer.width, below.width)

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
    """Multiply each layer's derivatives by ∂E/∂z = δ Wᵀ, transposing W a panel at a time."""
    n, width = stop - start, lanes(work)
    d_z, panel, zeros = scratch, scratch + n * PANEL, work + ZEROS
    for k in range(plan.n_layers, 0, -1):
        layer, below = plan.layers[k], plan.layers[k - 1]
        if below.deltas == ABSENT:
            break
        delta, stride = work + (layer.deltas + start * layer.stride), layer.stride
        for first in range(0, below.width, PANEL):
            count = min(PANEL, below.width - first)
            W = parameters + (layer.weights + first * stride)
            for i in range(0, count, width):
                for j in range(0, layer.width, width):
                    transpose(panel + (j * PANEL + i), PANEL, W + (i * stride + j), stride)
            multiply(d_z, PANEL, zeros, 0, delta, stride, 1, panel, PANEL, n, count, layer.width)
            corner = work + (start * below.stride + first)
            _scale(corner + below.deltas, below.stride, d_z, n, count)
            if below.d_blends != ABSENT:
                _scale(corner + below.d_blends, below.stride, d_z, n, count)
