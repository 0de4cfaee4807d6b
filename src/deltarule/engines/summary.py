"""What scaling needs to know of each column, from one pass over the rows."""

from typing import NamedTuple

import numpy as np

from deltarule.network.arrays import Array
from . import numba_fault

CELLS_AT_A_TIME = 1 << 18  # Of an array that has to be converted first.


class Summary(NamedTuple):
    mean: Array
    deviation: Array  # Standard.
    reach: Array  # The farthest that any value lies from a typical one.
    sameness: Array  # The share of the rows that hold exactly that typical value.


@np.errstate(all="ignore")
def _add_up(X: Array, rows: Array, typical: Array, sums: Array) -> None:
    """Gather Σ d, Σ d², the largest |d| and how many d are 0, for d = x − typical."""
    d = X[rows] - typical
    sums[[0, 1, 3]] += d.sum(axis=0), (d * d).sum(axis=0), (d == 0).sum(axis=0)
    sums[2] = np.fmax(sums[2], np.fmax.reduce(np.abs(d)))


def summarise(X: Array, rows: Array) -> Summary:
    """Summarise the given rows of a numeric array. NaN or infinity makes its mean the same."""
    width = X.shape[1]
    # Sums are taken about the median of a few rows, so that a large offset costs no precision.
    few = X[rows[np.arange(9) * len(rows) // 9]].astype(np.float64)
    typical, sums = np.sort(few, axis=0)[4].copy(), np.zeros((4, width))
    add_up = _add_up
    if is_compiled := not numba_fault():
        from .cpu.summary import add_up

    if is_compiled and X.dtype in (np.float32, np.float64) and X.flags.c_contiguous:
        add_up(X, rows, typical, sums)
    else:
        step = max(1, CELLS_AT_A_TIME // width)
        for start in range(0, len(rows), step):
            part = np.ascontiguousarray(X[rows[start : start + step]], np.float64)
            add_up(part, np.arange(len(part)), typical, sums)
    with np.errstate(over="ignore", invalid="ignore"):
        offset, mean_square = sums[:2] / len(rows)
        deviation = np.sqrt(np.maximum(mean_square - offset**2, 0))
        deviation = np.where(sums[2] < 1e-150, sums[2] / 2, deviation)  # Its squares underflow.
        return Summary(typical + offset, deviation, sums[2], sums[3] / len(rows))
