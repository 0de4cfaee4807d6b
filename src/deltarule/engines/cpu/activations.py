"""The activations of `network.activations`, and dropout, over a layer's rows."""

from math import nan, pi

from deltarule.network.activations import ACTIVATIONS, LARGEST_EXPONENT, SATURATED
from .compiling import inlined, kernel
from .elementary import absorb, exp, expm1, log, log1p, scaled_tail, uniform
from .plan import ABSENT, GAIN, LayerPlan
from .pointers import Reals
from .vectors import Vector, filled, lane_numbers, lanes, largest, load, store, total, where

IDENTITY = ACTIVATIONS["identity"].code
LOGISTIC = ACTIVATIONS["logistic"].code
TANH = ACTIVATIONS["tanh"].code
RELU = ACTIVATIONS["relu"].code
LEAKY_RELU = ACTIVATIONS["leaky_relu"].code
ELU = ACTIVATIONS["elu"].code
SOFTPLUS = ACTIVATIONS["softplus"].code
GELU = ACTIVATIONS["gelu"].code
SILU = ACTIVATIONS["silu"].code
MISH = ACTIVATIONS["mish"].code
EXP = ACTIVATIONS["exp"].code
SOFTMAX = ACTIVATIONS["softmax"].code
NORMAL_PEAK = (2 * pi) ** -0.5


@inlined
def activation(code: int, u: Vector, a: Vector, one: Vector) -> tuple[Vector, Vector, Vector]:
    """z, ∂z/∂u and, where a is learned, ∂z/∂a."""
    if code == RELU:
        return where(u < 0, 0, u), where(u > 0, one, 0), one
    if code == MISH:
        e = exp(where(u > 20, 20, u))
        n = e * (e + 2)
        r = 2 / (n + 2)  # 1 − gate. The gate's own derivative is e (e + 1) r².
        return u - a * u * r, 1 + a * r * (u * e * (e + 1) * r - 1), -u * r
    if code == GAIN:
        return a * u, a, u
    if code == LEAKY_RELU:
        slope = where(u > 0, 1, a)
        return slope * u, slope, one
    if code == LOGISTIC:
        e = exp(-abs(a * u))
        z = where(u > 0, 1, e) / (1 + e)
        return z, a * z * (1 - z), one
    if code == TANH:
        e = expm1(-2 * abs(a * u))
        z = where(u > 0, -e, e) / (2 + e)
        return z, a * (1 - z * z), one
    if code == ELU:
        z = where(u > 0, u, a * expm1(-abs(u)))
        return z, where(u > 0, 1, z + a), one
    if code == GELU:
        e = exp(u * u * -0.5)
        tail = e * scaled_tail(abs(u))
        gate = where(u > 0, 1 - tail, tail)
        return u * gate, gate + u * e * NORMAL_PEAK, one
    if code == SOFTPLUS or code == SILU:  # noqa: SIM109
        e = exp(-abs(u))
        gate = where(u > 0, 1, e) / (1 + e)
        if code == SOFTPLUS:
            return where(u < 0, 0, u) + log1p(e), gate, one
        z = u * gate
        return z, z + gate * (1 - z), one
    if code == EXP:
        z = exp(where(u > LARGEST_EXPONENT, LARGEST_EXPONENT, u))
        return z, z, one
    if code == IDENTITY:
        return u, one, one
    return u * nan, u * nan, u * nan


@kernel
def activate(
    layer: LayerPlan, parameters: Reals, work: Reals, start: int, stop: int, rate: float, key: int
) -> None:
    """Turn sums into values, dropping units at `rate`; in training, keep the derivatives too.

    `key` hashes (seed, step, layer), and counts rows from the first in flight.
    """
    one, slope = filled(work, 1), filled(work, layer.slope)
    kept = 1 / (one - rate)
    for i in range(start, stop):
        row_key = absorb(key, i)
        for j in range(0, layer.width, lanes(work)):
            cell = work + (i * layer.stride + j)
            a = slope if layer.blends == ABSENT else load(parameters + (layer.blends + j))
            z, d_u, d_a = activation(layer.activation, load(cell + layer.sums), a, one)
            if rate > 0:
                mask = where(uniform(work, row_key, j) < rate, 0, kept)
                z, d_u, d_a = z * mask, d_u * mask, d_a * mask
            store(cell + layer.values, z)
            if layer.deltas != ABSENT:
                store(cell + layer.deltas, d_u)
            if layer.d_blends != ABSENT:
                store(cell + layer.d_blends, d_a)


@kernel
def softmax(layer: LayerPlan, work: Reals, start: int, stop: int) -> None:
    """Turn sums into probabilities, and leave their logarithms in place of the sums."""
    width, lane = lanes(work), lane_numbers(work)
    for i in range(start, stop):
        u, y = work + (layer.sums + i * layer.stride), work + (layer.values + i * layer.stride)
        highest, summed = filled(work, -SATURATED), filled(work, 0)
        for j in range(0, layer.width, width):
            real = where(lane < layer.width - j, load(u + j), -SATURATED)
            real = where(real > SATURATED, SATURATED, where(real < -SATURATED, -SATURATED, real))
            highest = where(real > highest, real, highest)
            store(u + j, real)
        top = largest(highest)
        for j in range(0, layer.width, width):
            e = where(lane < layer.width - j, exp(load(u + j) - top), 0)
            summed += e
            store(y + j, e)
        summed = filled(work, total(summed))
        for j in range(0, layer.width, width):
            store(y + j, load(y + j) / summed)
            if layer.deltas != ABSENT:
                store(u + j, load(u + j) - top - log(summed))
