"""Muon's step for one group of a layer's units: `network.muon`, and its part of the update.

Each iteration multiplies X by a polynomial of R = XᵀX. So all are done on that small matrix, and
X is read only to form it and to take their product Q.
"""

from math import sqrt

from deltarule.network.muon import EPSILON, GROUP, LEAST_NORM
from .compiling import inlined, kernel
from .plan import ZEROS, GradientRows, Job, Muon, Piece, Rule, Task
from .pointers import Reals
from .tile import multiply, transpose
from .vectors import filled, lanes, load, store, total

SQUARE = GROUP * GROUP  # The room for a small matrix, whose rows are GROUP apart.


@kernel
def muon_step(
    job: Job,
    rule: Rule,
    muon: Muon,
    piece: Piece,
    task: Task,
    gradient: GradientRows,
    scratch: Reals,
) -> float:
    """Returns Σ W² from before the step. The `gradient` may lie at the start of `scratch`."""
    width, zeros = lanes(scratch), job.work + ZEROS
    rows, columns = task.rows, task.columns
    X, stride = scratch, -(-columns // width) * width
    squares = _advance_momentum(job, rule, muon, piece, task, gradient, X, stride)

    R = scratch + -(-rows // width) * width * GROUP
    spare, W = R + SQUARE, (job.parameters + task.offset, task.stride)
    size, start = -piece.rate * task.of_rate, (zeros, 0)
    left, right = (X, stride, 1), (X, stride, width)  # X as either factor of a product.
    if rows >= columns:
        multiply((R, GROUP), start, (X, 1, stride), right, columns, columns, rows, 0)
        Q = _inverse_root(muon, R, columns, size, spare, zeros)
        multiply(W, W, left, (Q, GROUP, width), rows, columns, columns, 0)
    else:  # X Xᵀ is the smaller, and gives the same from the left.
        for cell in range(rows * stride, -(-rows // width) * width * stride, width):
            store(X + cell, filled(X, 0))
        for i in range(0, rows, width):
            for j in range(0, columns, width):
                transpose(spare + (j * GROUP + i), GROUP, X + (i * stride + j), stride)
        multiply((R, GROUP), start, left, (spare, GROUP, width), rows, rows, columns, 0)
        Q = _inverse_root(muon, R, rows, size, spare, zeros)
        multiply(W, W, (Q, GROUP, 1), right, rows, columns, rows, 0)
    return squares


@inlined
def _advance_momentum(
    job: Job,
    rule: Rule,
    muon: Muon,
    piece: Piece,
    task: Task,
    gradient: GradientRows,
    X: Reals,
    stride: int,
) -> float:
    """Write what is to be orthogonalised to X, and decay the weights. Returns Σ W² from before."""
    (rows, rows_stride, factors), W, mu = gradient, job.parameters, muon.momentum
    remains, squares = 1 - piece.decay * task.of_decay, filled(W, 0)
    for i in range(task.rows):
        factor = filled(W, 1) * factors[i] if factors else filled(W, 1)
        for j in range(0, task.columns, lanes(W)):
            cell = task.offset + i * task.stride + j
            w = load(W + cell)
            g = factor * load(rows + (i * rows_stride + j)) + piece.penalty * w
            m = mu * load(job.first + cell) + g
            squares += w * w
            store(job.first + cell, m)
            store(W + cell, w * remains)
            store(X + (i * stride + j), mu * m + g if rule.nesterov else m)
    result: float = total(squares)
    return result


@kernel
def _inverse_root(muon: Muon, R: Reals, n: int, size: float, spare: Reals, zeros: Reals) -> Reals:
    """Q, which is nearly `size` / √R, of n rows. It lies among the three matrices of `spare`."""
    Q, Z, S = spare, spare + SQUARE, spare + 2 * SQUARE
    trace = EPSILON * EPSILON
    for i in range(n):
        trace += R[i * GROUP + i]
    norm = max(sqrt(_combine(R, n, 0.0, 1 / trace, R, 0.0, R)), LEAST_NORM)
    _combine(R, n, 0.0, 1 / norm, R, 0.0, R)
    size /= sqrt(trace * norm)
    for k in range(muon.n_polynomials):
        a, b, c = muon.polynomials[3 * k], muon.polynomials[3 * k + 1], muon.polynomials[3 * k + 2]
        _product(Z, R, R, n, zeros)
        _combine(Z, n, a, b, R, c, Z)
        if k == 0:
            _combine(Q, n, 0.0, size, Z, 0.0, Z)
        else:
            _product(S, Q, Z, n, zeros)
            Q, S = S, Q
        if k + 1 < muon.n_polynomials:  # X has become X Z.
            _product(S, R, Z, n, zeros)
            _product(R, Z, S, n, zeros)
    return Q


@inlined
def _product(C: Reals, A: Reals, B: Reals, n: int, zeros: Reals) -> None:
    multiply((C, GROUP), (zeros, 0), (A, GROUP, 1), (B, GROUP, lanes(C)), n, n, n, 0)


@kernel
def _combine(to: Reals, n: int, a: float, b: float, B: Reals, c: float, C: Reals) -> float:
    """Write a I + b B + c C. Returns the sum of its squares, if a is 0."""
    squares = filled(to, 0)
    for i in range(n):
        for cell in range(i * GROUP, i * GROUP + n, lanes(to)):
            value = b * load(B + cell) + c * load(C + cell)
            squares += value * value
            store(to + cell, value)
    for i in range(n):
        to[i * GROUP + i] += a
    result: float = total(squares)
    return result
