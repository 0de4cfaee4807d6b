"""The losses of `network.losses`: each row's loss, and the output layer's deltas."""

from math import nan

from deltarule.network.activations import LARGEST_EXPONENT
from deltarule.network.losses import LOSSES
from .activations import SOFTMAX
from .compiling import inlined, kernel
from .elementary import exp, log, log1p
from .plan import Job, LayerPlan, Plan
from .pointers import Int64s
from .vectors import Vector, filled, lane_numbers, lanes, load, load_first, store, total, where

SQUARED_ERROR = LOSSES["squared_error"].code
ABSOLUTE_ERROR = LOSSES["absolute_error"].code
HUBER = LOSSES["huber"].code
QUANTILE = LOSSES["quantile"].code
CROSS_ENTROPY = LOSSES["cross_entropy"].code
POISSON = LOSSES["poisson"].code
GAMMA = LOSSES["gamma"].code
TWEEDIE = LOSSES["tweedie"].code
MEAN_AND_QUANTILES = LOSSES["mean_and_quantiles"].code
LOWEST_SUM = -LARGEST_EXPONENT / 2


@inlined
def loss_terms(
    code: int, output: LayerPlan, c: Vector, u: Vector, y: Vector, t: Vector, p: float, one: Vector
) -> tuple[Vector, Vector]:
    """E, and ∂E/∂y or, for a likelihood, ∂E/∂u, of the outputs whose numbers are c."""
    r = y - t
    if code == SQUARED_ERROR:
        return r * r * 0.5, r
    if code == CROSS_ENTROPY:
        if output.activation == SOFTMAX:
            return -t * u, r  # `softmax` left ln y here.
        steep = u * output.slope
        return where(steep < 0, 0, steep) + log1p(exp(-abs(steep))) - t * steep, r * output.slope
    if code == POISSON:
        return t * (log(t) - u) - t + y, r
    if code == GAMMA:
        ratio = t * exp(-where(u < LOWEST_SUM, LOWEST_SUM, u))
        return ratio - where(t > 0, log(t), 0) + u - one, one - ratio
    if code == TWEEDIE:
        a, b = 1 - p, 2 - p
        power = exp(where(u < LOWEST_SUM, LOWEST_SUM, u) * a)
        constant = where(t > 0, exp(log(t) * b), 0) * (1 / (a * b))
        return constant + power * (y * (1 / b) - t * (1 / a)), r * power
    if code == HUBER:
        clipped = where(r > p, p, where(r < -p, -p, r))
        return clipped * (r - clipped * 0.5), clipped
    if code == QUANTILE:
        slope = where(r > 0, one, 0) - p
        return r * slope, slope
    if code == MEAN_AND_QUANTILES:
        slope = where(r > 0, one, 0) - (c - 0.5) * (1 / max(output.width - 1, 1))
        return r * where(c < 0.5, r * 0.5, slope), where(c < 0.5, r, slope)
    if code == ABSOLUTE_ERROR:
        return abs(r), where(r > 0, 1, where(r < 0, -one, 0))
    return r * nan, r * nan


@kernel
def output_deltas(plan: Plan, job: Job, rows: Int64s, start: int, stop: int, share: float) -> None:
    """`share` is 1 / N: what a row of weight 1 counts for in its batch."""
    output, work = plan.layers[plan.n_layers], job.work
    width, lane, one = lanes(work), lane_numbers(work), filled(work, 1)
    through_softmax = output.activation == SOFTMAX and not plan.likelihood
    for i in range(start, stop):
        row, line = rows[i], work + i * output.stride
        weight = share * job.weights[row] if job.weights else share
        loss = d_y_dot_y = filled(work, 0)
        for j in range(0, output.width, width):
            if job.by_class_number:
                t = where(abs(lane + j - job.targets[row]) < 0.5, one, 0)
            elif plan.loss == MEAN_AND_QUANTILES:
                t = one * job.targets[row]
            else:
                t = load_first(job.targets + (row * output.width + j), output.width - j)
            t = t * plan.target_share + plan.target_floor
            y, deltas = load(line + (output.values + j)), line + (output.deltas + j)
            c, u = lane + j, load(line + (output.sums + j))
            terms, delta = loss_terms(plan.loss, output, c, u, y, t, plan.loss_parameter, one)
            if not plan.likelihood:
                d_y_dot_y += delta * y
                delta = delta * (y if through_softmax else load(deltas))
            real = lane < output.width - j
            loss += where(real, terms, 0)
            store(deltas, where(real, delta * weight, 0))
        if through_softmax:
            mean = total(d_y_dot_y) * weight
            for j in range(0, output.width, width):
                y, deltas = load(line + (output.values + j)), line + (output.deltas + j)
                store(deltas, load(deltas) - y * mean)
        job.row_losses[i] = total(loss) * weight
