"""The delta rule, compiled. The lanes of a vector are perceptrons, one for each class.

Each sum therefore runs through the columns in order, and so dense rows, sparse rows and
scikit-learn all agree on which side of the boundary a row falls, however close it is.
"""

from typing import NamedTuple

from .compiling import inlined
from .machine import prefetch
from .plan import Source
from .pointers import Float64s, Int64s
from .target import VECTOR_BYTES
from .vectors import Vector, filled, lanes, largest, load, rounded_product, store, where

LANES = VECTOR_BYTES // 8
SMALLEST_SCALE = 1e-9


class Units(NamedTuple):
    """A vector of perceptrons. Weights are (columns + 1, LANES), with the biases last."""

    weights: Float64s  # Those that learn.
    deciding: Float64s  # Those that find the mistakes: the same online, a copy in batch mode.
    online: int
    penalised: Float64s  # How far the L1 penalty has moved each weight.
    budget: Float64s  # (1,): how far it could have moved each.
    positive_class: Float64s  # (LANES,), like the rest.
    positive_step: Float64s
    negative_step: Float64s
    objective: Float64s  # Adds up max(0, −t u) and the penalty, before each row's update.


class Penalty(NamedTuple):
    rate: float
    l1: float
    l2: float


@inlined
def _set(cell: Float64s, new: Vector, squares: Vector, sizes: Vector) -> tuple[Vector, Vector]:
    """Change a weight, keeping Σ w² and Σ |w| up to date."""
    old = load(cell)
    store(cell, new)
    return squares + (new * new - old * old), sizes + (abs(new) - abs(old))


@inlined
def _truncated(units: Units, column: int, scale: float) -> Vector:
    """A weight after the L1 penalty that it still owes (Tsuruoka et al. 2009)."""
    w, paid = load(units.weights + column * LANES), load(units.penalised + column * LANES)
    down, up = w - (units.budget[0] + paid) / scale, w + (units.budget[0] - paid) / scale
    new = where(w > 0, where(down > 0, down, 0), where(w < 0, where(up < 0, up, 0), 0))
    store(units.penalised + column * LANES, paid + scale * (new - w))
    return new


def learn(
    source: Source,
    classes: Int64s,
    row_weights: Float64s,
    rows: Int64s,
    n_rows: int,
    units: Units,
    penalty: Penalty,
    fit_intercept: int,
) -> None:
    """Show each of the rows once. The true weights are `scale` times those stored."""
    W, width, scale = units.weights, source.width, 1.0
    bias, shrink = W + width * LANES, max(0.0, 1 - penalty.l2 * penalty.rate)
    # A weight can wait to pay its L1 penalty until it is next used, unless L2 comes in between.
    lazy = penalty.l1 > 0 and penalty.l2 == 0
    one, squares, sizes = filled(W, 1), filled(W, 0), filled(W, 0)
    for j in range(width):
        w = load(W + j * LANES)
        squares, sizes = squares + w * w, sizes + abs(w)

    for i in range(n_rows):
        row = rows[i]
        start, stop, later = row * width, (row + 1) * width, rows[min(i + 1, n_rows - 1)] * width
        if source.row_starts:
            start, stop = source.row_starts[row], source.row_starts[row + 1]
            later = start
        u = filled(W, 0)
        for cell in range(start, stop):
            j = source.columns[cell] if source.row_starts else cell - start
            if cell % lanes(source.values) == 0:
                prefetch(source.values + (later + cell - start))
            if lazy and source.values[cell] != 0:
                squares, sizes = _set(W + j * LANES, _truncated(units, j, scale), squares, sizes)
            u += rounded_product(load(units.deciding + j * LANES), source.values[cell])
        u = rounded_product(u, scale if units.online else 1.0)
        u += load(units.deciding + width * LANES)

        t = where(abs(load(units.positive_class) - classes[row]) < 0.5, one, -1)
        cost = penalty.l2 * scale * scale / 2 * squares + penalty.l1 * scale * sizes
        store(units.objective, load(units.objective) + where(t * u < 0, -t * u, 0) + cost)
        step = where(t > 0, load(units.positive_step), -load(units.negative_step))
        step = where(t * u > 0, 0, step * (row_weights[row] if row_weights else 1.0))

        scale *= shrink
        if scale < SMALLEST_SCALE:
            for j in range(width):
                squares, sizes = _set(W + j * LANES, load(W + j * LANES) * scale, squares, sizes)
            scale = 1.0
        if largest(abs(step)) > 0:
            scaled_step = step / scale
            for cell in range(start, stop):
                w = W + (source.columns[cell] if source.row_starts else cell - start) * LANES
                new = load(w) + rounded_product(scaled_step, source.values[cell])
                squares, sizes = _set(w, new, squares, sizes)
            if fit_intercept:
                store(bias, load(bias) + step)
        units.budget[0] += penalty.l1 * penalty.rate
        if penalty.l1 > 0 and (not lazy or i == n_rows - 1):
            for j in range(width):
                squares, sizes = _set(W + j * LANES, _truncated(units, j, scale), squares, sizes)

    for j in range(width):
        store(W + j * LANES, load(W + j * LANES) * scale)
