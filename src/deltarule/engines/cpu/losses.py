"""The losses of `network.losses`: each row's loss, and the output level's deltas."""

from deltarule.engines.cpu.activations import SOFTMAX
from deltarule.engines.cpu.compiling import inlined, kernel
from deltarule.engines.cpu.elementary import exp, log, log1p
from deltarule.engines.cpu.plan import LOSS_CODES, Job, Level, Plan
from deltarule.engines.cpu.pointers import Int64s
from deltarule.engines.cpu.vectors import (
    Vector,
    filled,
    lane_numbers,
    lanes,
    load,
    load_first,
    store,
    total,
    where,
)

SQUARED_ERROR, ABSOLUTE_ERROR, HUBER, QUANTILE, CROSS_ENTROPY, POISSON = LOSS_CODES.values()


@inlined
def _distance(code: int, r: Vector, p: float, one: Vector) -> tuple[Vector, Vector]:
    """E and ∂E/∂y, from the residual y − t."""
    if code == SQUARED_ERROR:
        return r * r * 0.5, r
    if code == HUBER:
        clipped = where(r > p, p, where(r < -p, -p, r))
        return clipped * (r - clipped * 0.5), clipped
    if code == QUANTILE:
        slope = where(r > 0, one, 0) - p
        return r * slope, slope
    return abs(r), where(r > 0, 1, where(r < 0, -one, 0))


@inlined
def _likelihood(code: int, output: Level, u: Vector, y: Vector, t: Vector) -> Vector:
    if code == POISSON:
        return t * (log(t) - u) - t + y
    if output.activation == SOFTMAX:
        return -t * u  # `softmax` left ln y here.
    u = u * output.slope
    return where(u < 0, 0, u) + log1p(exp(-abs(u))) - t * u


@kernel
def output_deltas(plan: Plan, job: Job, rows: Int64s, start: int, stop: int, share: float) -> None:
    """`share` is 1 / N: what a row of weight 1 counts for in its batch."""
    output, work = plan.levels[plan.n_layers], job.work
    width, lane, one = lanes(work), lane_numbers(work), filled(work, 1)
    likelihood = plan.loss >= CROSS_ENTROPY
    through_softmax = output.activation == SOFTMAX and not likelihood
    for i in range(start, stop):
        row, line = rows[i], work + i * output.stride
        weight = share * job.weights[row] if job.weights else share
        loss = d_y_dot_y = filled(work, 0)
        for j in range(0, output.width, width):
            if job.by_class_number:
                t = where(abs(lane + j - job.targets[row]) < 0.5, one, 0)
            else:
                t = load_first(job.targets + (row * output.width + j), output.width - j)
            y, deltas = load(line + (output.values + j)), line + (output.deltas + j)
            if likelihood:
                terms = _likelihood(plan.loss, output, load(line + (output.sums + j)), y, t)
                delta = (y - t) * output.slope
            else:
                terms, d_y = _distance(plan.loss, y - t, plan.loss_parameter, one)
                d_y_dot_y += d_y * y
                delta = d_y * (y if through_softmax else load(deltas))
            real = lane < output.width - j
            loss += where(real, terms, 0)
            store(deltas, where(real, delta * weight, 0))
        if through_softmax:
            mean = total(d_y_dot_y) * weight
            for j in range(0, output.width, width):
                y, deltas = load(line + (output.values + j)), line + (output.deltas + j)
                store(deltas, load(deltas) - y * mean)
        job.row_losses[i] = total(loss) * weight
