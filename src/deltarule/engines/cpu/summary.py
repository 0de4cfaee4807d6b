"""The sums behind `engines.summary`, in one pass over the rows."""

import numpy as np

from deltarule.network.arrays import Array
from .compiling import compiled
from .pointers import Float64s, Int64s, Reals


def _add_up(X: Reals, width: int, rows: Int64s, n: int, typical: Float64s, sums: Float64s) -> None:
    for i in range(n):
        x = X + rows[i] * width
        for j in range(width):
            d = x[j] - typical[j]
            sums[j] += d
            sums[width + j] += d * d
            sums[2 * width + j] = abs(d) if abs(d) > sums[2 * width + j] else sums[2 * width + j]
            sums[3 * width + j] += 1.0 if d == 0 else 0.0


def add_up(X: Array, rows: Array, typical: Array, sums: Array) -> None:
    """X must be C-ordered floats."""
    compiled(_add_up, X.dtype)(X, X.shape[1], np.array(rows, np.int64), len(rows), typical, sums)
