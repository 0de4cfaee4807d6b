"""What scaling needs to know of each column, from one pass over the rows."""

from typing import NamedTuple

import numpy as np

from deltarule.network.arrays import Array
from .compiling import compiled
from .pointers import Float64s, Int64s, Reals

CELLS_AT_A_TIME = 1 << 18  # Of an array that has to be converted first.


class Summary(NamedTuple):
    mean: Array
    deviation: Array  # Standard.
    reach: Array  # The farthest that any value lies from a typical one.
    sameness: Array  # The share of the rows that hold exactly that typical value.


def _add_up(X: Reals, width: int, rows: Int64s, n: int, typical: Float64s, sums: Float64s) -> None:
    for i in range(n):
        x = X + rows[i] * width
        for j in range(width):
            d = x[j] - typical[j]
            sums[j] += d
            sums[width + j] += d * d
            sums[2 * width + j] = abs(d) if abs(d) > sums[2 * width + j] else sums[2 * width + j]
            sums[3 * width + j] += 1.0 if d == 0 else 0.0


def summarise(X: Array, rows: Array) -> Summary:
    """Summarise the given rows of a numeric array. NaN or infinity makes its mean the same."""
    width = X.shape[1]
    # Sums are taken about the median of a few rows, so that a large offset costs no precision.
    few = X[rows[np.arange(9) * len(rows) // 9]].astype(np.float64)
    typical, sums = np.sort(few, axis=0)[4].copy(), np.zeros((4, width))
    if X.dtype in (np.float32, np.float64) and X.flags.c_contiguous:
        compiled(_add_up, X.dtype)(X, width, np.array(rows, np.int64), len(rows), typical, sums)
    else:
        step = max(1, CELLS_AT_A_TIME // width)
        for start in range(0, len(rows), step):
            part = np.ascontiguousarray(X[rows[start : start + step]], np.float64)
            numbers = np.arange(len(part), dtype=np.int64)
            compiled(_add_up, part.dtype)(part, width, numbers, len(part), typical, sums)
    with np.errstate(over="ignore", invalid="ignore"):
        offset, mean_square = sums[:2] / len(rows)
        deviation = np.sqrt(np.maximum(mean_square - offset**2, 0))
        deviation = np.where(sums[2] < 1e-150, sums[2] / 2, deviation)  # Its squares underflow.
        return Summary(typical + offset, deviation, sums[2], sums[3] / len(rows))
