"""Wild values, such as a slip of the keyboard: a few that dwarf the rest, beyond any heavy tail."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pandas as pd

from deltarule.network.arrays import Array
from deltarule.tables.blocks import float_blocks
from deltarule.tables.options import quote
from .dataset import Dataset

D = TypeVar("D", bound=Dataset)

FEWEST_OTHERS, TAIL = 20, 50  # Values, apart from the median, that show what the tail is like.
GAP = 5  # How many times as far from the median as any other they lie.
SMALL_SAMPLE_GAP = 1000  # Over the number of values, if that is more: few show less of a tail.
SURPRISE = 10  # A tail like the others' has such a gap once in e to this power.
SHARE = 0.2  # Of the sum of squares, that they make up.


def most_wild(n_rows: int) -> int:
    """More would be a part of the distribution."""
    return max(3, n_rows // 1000)


def suspects(reach: Array, deviation: Array, n_rows: int) -> Array:
    """The few columns that could hold a wild value, by how far their farthest lies."""
    share = most_wild(n_rows) / n_rows
    return np.flatnonzero(reach * np.sqrt(min(share / SHARE, share + GAP**-2)) > 0.8 * deviation)


def wild_cells(frame: pd.DataFrame) -> Iterator[tuple[str, Array]]:
    """Each column that has wild values, with their positions."""
    for places, block in float_blocks(frame):
        x = np.ma.masked_invalid(block)
        reach, deviation = np.abs(x - x.mean(axis=0)).max(axis=0), x.std(axis=0)
        for at in suspects(reach.filled(0), deviation.filled(0), len(frame)):
            if len(rows := wild_rows(block[:, at])):
                yield str(frame.columns[places[at]]), rows


def wild_rows(x: Array) -> Array:
    """The positions of a column's wild values. It may have NaN."""
    if len(present := np.flatnonzero(np.isfinite(x))) <= FEWEST_OTHERS:
        return present[:0]
    distances = np.abs(x[present] - np.median(x[present]))
    n_apart = int(np.count_nonzero(distances))
    if (most := min(most_wild(len(x)), n_apart - FEWEST_OTHERS)) < 1:
        return present[:0]
    size = min(most + TAIL, n_apart)
    order = np.argpartition(-distances, size - 1)[:size]
    order = order[np.argsort(-distances[order])]
    logs = np.log(distances[order])
    gap = max(GAP, SMALL_SAMPLE_GAP / len(present))
    for k in np.flatnonzero(-np.diff(logs[: most + 1]) > np.log(gap))[::-1] + 1:
        # In a Pareto tail, k times the k-th gap between logarithms is exponential, with the mean
        # that Hill's estimator gives. Any lighter tail has smaller gaps at its end.
        tail = logs[k:][: max(FEWEST_OTHERS // 2, min(TAIL, n_apart // 4))]
        is_apart = k * (logs[k - 1] - logs[k]) > SURPRISE * np.mean(tail - tail[-1])
        squares = np.square(distances / distances.max())
        if is_apart and squares[order[:k]].sum() > SHARE * squares.sum():
            return np.sort(present[order[:k]])
    return present[:0]


def clipped(matrix: Array, columns: Mapping[int, str]) -> Array:
    """With each wild value moved to the nearest other. `columns` are positions, with names."""
    given = matrix
    for at, name in columns.items():
        if len(rows := wild_rows(x := given[:, at].astype(float))):
            matrix, others = matrix.copy() if matrix is given else matrix, np.delete(x, rows)
            matrix[rows, at] = np.clip(x[rows], others.min(), others.max())
            logging.getLogger("deltarule").warning(
                f"{name} has {x[rows[0]]:.15g} at position {rows[0]:,}, far beyond its other "
                f"values. Training took it as {matrix[rows[0], at]:g}."
            )
    return matrix


def with_clipped_targets(data: D) -> D:
    """One wild target would outweigh all the others in a squared error."""
    if data.task != "regression" or data.target in data.trusted:
        return data
    names = [f"The target {quote(name)}" for name in data.output_names]
    y = clipped(data.y, dict(enumerate(names or ["The target"] * data.n_outputs)))
    return data if y is data.y else replace(data, y=y)
