"""Outliers, such as typing errors: a few values that dwarf the rest, beyond any heavy tail."""

import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from deltarule.network.arrays import Array
from deltarule.tables.blocks import float_blocks
from deltarule.tables.frames import is_frame
from deltarule.tables.options import quote
from .dataset import Dataset

D = TypeVar("D", bound=Dataset)

FEWEST_OTHERS, TAIL = 10, 50  # Values, apart from the median, that show what the tail is like.
# How many times as far from the median as any other they lie: a few of them, or more than a few.
GAP, WIDE_GAP = 5, 100
SMALL_SAMPLE = 200  # The gap is also at least (this / values)², since few show little of a tail.
SURPRISE = 10  # A tail like the others' has such a gap once in e to this power.
SHARE = 0.2  # Of the sum of squares, that they make up.


def _few(n_rows: int) -> int:
    return max(3, n_rows // 1000)


def _most_outliers(n_rows: int) -> int:
    """More would be a part of the distribution."""
    return max(10, n_rows // 100)


def suspects(reach: Array, deviation: Array, n_rows: int) -> Array:
    """The few columns that could hold an outlier, by how far their farthest lies."""
    shares = np.minimum(np.array([_few(n_rows), _most_outliers(n_rows)]) / n_rows, 0.5)
    # The most that the variance can be, over the square of the reach, for a few and for more.
    variance = np.minimum(shares / SHARE, shares + np.array([GAP, WIDE_GAP]) ** -2.0).max()
    return np.flatnonzero(reach * np.sqrt(variance) > 0.8 * deviation)


def outlier_cells(frame: pd.DataFrame) -> dict[str, Array]:
    """The positions of the outliers in each column that has any.

    A row that is far out in two columns, with different values, is a real one: a giant, say.
    """
    found = dict(_far_cells(frame))
    values = pd.DataFrame(
        {name: frame[name].iloc[rows].set_axis(rows) for name, rows in found.items()}
    )
    real = values.index[values.nunique(axis=1) > 1]
    return {name: far for name, rows in found.items() if len(far := np.setdiff1d(rows, real))}


def _far_cells(frame: pd.DataFrame) -> Iterator[tuple[str, Array]]:
    for places, block in float_blocks(frame):
        x = np.ma.masked_invalid(block)
        with np.errstate(over="ignore"):
            reach, deviation = np.abs(x - x.mean(axis=0)).max(axis=0), x.std(axis=0)
        for at in suspects(reach.filled(0), deviation.filled(0), len(frame)):
            if len(rows := outlier_rows(block[:, at])):
                yield frame.columns[places[at]], rows


def outlier_rows(x: Array) -> Array:
    """The positions of a column's outliers. It may have NaN."""
    if not len(farthest := _beyond_a_gap(x)):
        return farthest
    rest = x.copy()
    rest[farthest] = np.nan  # They may have hidden a few smaller slips.
    return np.union1d(farthest, _beyond_a_gap(rest))


def _beyond_a_gap(x: Array) -> Array:
    if len(present := np.flatnonzero(np.isfinite(x))) <= FEWEST_OTHERS:
        return present[:0]
    distances = np.abs(x[present] - np.median(x[present]))
    n_apart = int(np.count_nonzero(distances))
    if (most := min(_most_outliers(len(x)), n_apart - FEWEST_OTHERS, n_apart // 5)) < 1:
        return present[:0]
    size = min(most + TAIL, n_apart)
    order = np.argpartition(-distances, size - 1)[:size]
    order = order[np.argsort(-distances[order])]
    logs = np.log(distances[order])
    gaps = np.where(np.arange(most) < _few(len(x)), GAP, WIDE_GAP)
    gaps = np.maximum(gaps, (SMALL_SAMPLE / n_apart) ** 2)
    for k in np.flatnonzero(-np.diff(logs[: most + 1]) > np.log(gaps))[::-1] + 1:
        # In a Pareto tail, k times the k-th gap between logarithms is exponential, with the mean
        # that Hill's estimator gives. Any lighter tail has smaller gaps at its end.
        tail = logs[k:][: max(FEWEST_OTHERS, min(TAIL, n_apart // 4))]
        is_apart = k * (logs[k - 1] - logs[k]) > SURPRISE * np.mean(tail - tail[-1])
        squares = np.square(distances / distances.max())
        if is_apart and squares[order[:k]].sum() > SHARE * squares.sum():
            return np.sort(present[order[:k]])
    return present[:0]


def clipped(matrix: Array, columns: Mapping[int, str], real: Callable[[], list[int]]) -> Array:
    """With each outlier moved to the nearest other. `columns` are positions, with names.

    `real` gives the rows that are far out elsewhere too, and so are spared.
    """
    given = matrix
    for at, name in columns.items():
        rows = outlier_rows(x := given[:, at].astype(float))
        if len(rows) and len(rows := np.setdiff1d(rows, real())):
            matrix, others = matrix.copy() if matrix is given else matrix, np.delete(x, rows)
            matrix[rows, at] = np.clip(x[rows], others.min(), others.max())
            logging.getLogger("deltarule").warning(
                f"{name} has {x[rows[0]]:.15g} at position {rows[0]:,}, far beyond its other "
                f"values. Training clipped this outlier to {matrix[rows[0], at]:g}."
            )
    return matrix


def outlier_targets(data: Dataset) -> list[int]:
    return _far_rows(data.y) if data.task == "regression" else []


def _far_rows(X: Any) -> list[int]:
    if hasattr(X, "tocsr"):
        return []
    frame = X if is_frame(X) else pd.DataFrame(X, copy=False)
    return [row for _, rows in _far_cells(frame) for row in rows]


def with_clipped_targets(data: D) -> D:
    """One outlier among the targets would outweigh all the others in a squared error."""
    if data.task != "regression" or data.trusts(data.target):
        return data
    names = [f"The target {quote(name)}" for name in data.output_names]
    columns = dict(enumerate(names or ["The target"] * data.n_outputs))
    y = clipped(data.y, columns, lambda: _far_rows(data.X))
    return data if y is data.y else replace(data, y=y)
