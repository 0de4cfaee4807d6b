"""The fused update: form a rectangle of the gradient, and use it while it is in cache."""

from .compiling import inlined, kernel, pruned, spliced
from .embedding import add_bin_gradient, add_level_gradient
from .inputs import add_sparse_gradient, stays_sparse
from .muon import muon_step
from .online import update_and_advance
from .packing import pack
from .plan import ABSENT, ZEROS, Gradient, GradientRows, Job, Muon, Piece, Plan, Rule, Source, Task
from .pointers import Reals, null
from .target import PIECE
from .tile import multiply
from .vectors import filled, lanes, load, sqrt, store, total, where


@kernel
def _apply(job: Job, rule: Rule, piece: Piece, task: Task, gradient: GradientRows) -> float:
    """`network.optimizers.update` for a task of SGD or Adam. Returns Σ W² from before the step."""
    rows, stride, factors = gradient
    W, first, second = job.parameters, job.first, job.second
    rho, mu, beta_2 = piece.size * task.of_rate, rule.momentum, rule.beta_2
    remains, squares = 1 - piece.decay * task.of_decay, filled(W, 0)
    # SGD only ever needs ρ g, so it saves a multiplication by scaling the gradient's parts.
    scale = 1.0 if rule.adam else rho
    penalty = scale * piece.penalty * task.of_penalty
    for i in range(task.rows):
        factor = filled(W, scale) * factors[i] if factors else filled(W, scale)
        row_squares = filled(W, 0)
        for j in range(0, task.columns, lanes(W)):
            cell = task.offset + i * task.stride + j
            w = load(W + cell)
            g = factor * load(rows + (i * stride + j)) + penalty * w
            row_squares += w * w
            if rule.adam:
                m = mu * load(first + cell) + (1 - mu) * g
                v = beta_2 * load(second + cell) + (1 - beta_2) * g * g
                store(first + cell, m)
                store(second + cell, v)
                store(W + cell, w * remains - rho * m / (sqrt(v) + rule.epsilon))
            elif mu > 0:
                velocity = mu * load(first + cell) - g
                store(first + cell, velocity)
                store(W + cell, w * remains + (mu * velocity - g if rule.nesterov else velocity))
            else:
                store(W + cell, w * remains - g)
        squares += row_squares
    result: float = total(squares) * task.of_penalty
    return result


@pruned
def _step(
    job: Job,
    rule: Rule,
    muon: Muon | None,
    piece: Piece,
    task: Task,
    gradient: GradientRows,
    scratch: Reals,
) -> float:
    if muon is not None and task.by_muon:
        return muon_step(job, rule, muon, piece, task, gradient, scratch)
    return _apply(job, rule, piece, task, gradient)


@inlined
def _clear(gradient: Reals, stride: int, task: Task) -> None:
    for i in range(task.rows):
        for j in range(0, task.columns, lanes(gradient)):
            store(gradient + (i * stride + j), filled(gradient, 0))


@inlined
def _clamp(job: Job, task: Task) -> None:
    """`network.monotonic.clamped`. NaN stays NaN."""
    for i in range(task.rows):
        for j in range(0, task.columns, lanes(job.parameters)):
            cell = task.offset + i * task.stride + j
            w, low, high = (
                load(job.parameters + cell),
                load(job.floors + cell),
                load(job.ceilings + cell),
            )
            store(job.parameters + cell, where(w < low, low, where(w > high, high, w)))


@spliced
def update(
    plan: Plan,
    source: Source,
    job: Job,
    rule: Rule,
    muon: Muon | None,
    piece: Piece,
    share: int,
    scratch: Reals,
    repack: bool,
) -> None:
    """Do one thread's share of the tasks."""
    rows, n, work, cursors = piece.rows, piece.n_rows, job.work, job.cursors + share * PIECE
    resumes = piece.dropout.first_row > 0
    for index in range(job.task_starts[share], job.task_starts[share + 1]):
        task = job.tasks[index]
        if task.kind == Gradient.ONE_PASS:
            job.squares[index] = update_and_advance(plan, source, job, rule, piece, task, scratch)
            continue
        if piece.batch_rows > PIECE:
            g, stride = job.gradient + task.offset, task.stride
        else:
            g, stride = scratch, -(-task.columns // lanes(work)) * lanes(work)

        dense_first = task.kind == Gradient.FIRST_PRODUCT and not stays_sparse(source)
        product = task.kind == Gradient.PRODUCT or dense_first
        factors = null(work)
        if product and piece.batch_rows == 1:  # One row's gradient is x δᵀ, and is never stored.
            g, stride, factors = work + task.right, 0, work + task.left
        elif product:
            layer, width = plan.layers[task.layer], lanes(work)
            start = (g, stride) if resumes else (work + ZEROS, 0)
            x, delta = work + task.left, (work + task.right, task.right_stride, width)
            if layer.paired:
                x, depth = work + (layer.paired_inputs + task.first_row), plan.pairs_depth
                delta = (
                    work + (layer.paired_deltas + task.first_column * depth),
                    width,
                    depth * width,
                )
            x_T = x, 1, task.left_stride
            multiply((g, stride), start, x_T, delta, task.rows, task.columns, n, layer.paired)
        else:
            if not resumes:
                _clear(g, stride, task)
            if task.kind == Gradient.BINS:
                V, spare = job.parameters, scratch + plan.scratch_size // 2
                add_bin_gradient(plan, source, rows, n, task, V, work, g, stride, spare)
            elif task.kind == Gradient.LEVELS:
                add_level_gradient(plan, source, piece, task, work, g, stride)
            else:
                if task.first_row == 0 or index == job.task_starts[share]:
                    for i in range(n):
                        cursors[i] = source.row_starts[rows[i]]
                add_sparse_gradient(source, rows, n, piece.dropout, cursors, task, work, g, stride)
        if piece.ends_batch:
            job.squares[index] = _step(job, rule, muon, piece, task, (g, stride, factors), scratch)
            if job.floors:
                _clamp(job, task)
            if repack:
                pack(plan, job, task, scratch)


@kernel
def limit_norms(plan: Plan, job: Job, max_norm: float, share: int, factors: Reals) -> None:
    """Shorten the incoming weights of one thread's share of the units to `max_norm`."""
    width = lanes(factors)
    for k in range(1, plan.n_layers + 1):
        layer, inputs = plan.layers[k], plan.layers[k - 1].width
        if layer.deltas == ABSENT:  # It is frozen.
            continue
        vectors = -(-layer.width // width)
        start = vectors * share // job.n_shares * width
        stop = vectors * (share + 1) // job.n_shares * width
        W = job.parameters + layer.weights
        for j in range(start, stop, width):
            store(factors + j, filled(W, 0))
        for i in range(inputs):
            for j in range(start, stop, width):
                w = load(W + (i * layer.stride + j))
                store(factors + j, load(factors + j) + w * w)
        for j in range(start, stop, width):
            norm = sqrt(load(factors + j))
            store(factors + j, where(norm > max_norm, max_norm / norm, 1))
        for i in range(inputs):
            for j in range(start, stop, width):
                w = W + (i * layer.stride + j)
                store(w, load(w) * load(factors + j))
