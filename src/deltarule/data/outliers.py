"""Slips, such as typing errors: a value or a few, about a hundred times as far out as the rest.

Anything nearer is taken as it is, since claims, peaks and other heavy tails are real.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from deltarule.network.arrays import Array
from deltarule.tables.blocks import float_blocks
from deltarule.tables.frames import is_frame

FEWEST_OTHERS = 10  # Values, apart from the median, that show what the column is like.
FAR = 70  # How far out a slip lies, in ranges of the others: as with a lost decimal point.

NINES = re.compile(r"-?9{2,}(\.9+)?")


@dataclass(frozen=True)
class Limits:
    """The range that one column of a matrix is clipped to."""

    column: int
    low: float
    high: float


def clipped(matrix: Any, limits: list[Limits]) -> Any:
    """A copy, if there are any limits. Infinity stays, for whoever checks for it."""
    if not limits:
        return matrix
    matrix = matrix.toarray() if hasattr(matrix, "toarray") else matrix
    matrix = matrix.astype(np.result_type(matrix.dtype, np.float32))
    for each in limits:
        x = matrix[:, each.column]
        x[:] = np.where(np.isinf(x), x, x.clip(each.low, each.high))
    return matrix


def target_slips(X: Any, y: Array, columns: Iterable[int]) -> list[Limits]:
    """Limits that move each slip in these columns of y (N, C) to the nearest other value.

    Under squared error it would outweigh all the other rows.
    """
    return _slip_limits(y, columns, X, _distance_for_a_target, margin=0)


def dwarfing_targets(X: Any, y: Array, columns: Iterable[int]) -> list[Limits]:
    """The same, for a few values that are far enough out to be doubted, but not to be clipped."""
    return _slip_limits(y, columns, X, lambda values: FAR / 2, margin=0)


def input_slips(X: Array, columns: Iterable[int], y: Array | None) -> list[Limits]:
    """Limits that leave each slip in these columns still beyond the others, but near enough that
    scaling does not make those all but equal. `y` is a regression's.

    A class can only be wrong, but a regression's error grows with the distance, so it gets less.
    """
    return _slip_limits(X, columns, y, lambda values: FAR, margin=10 if y is None else 1)


def could_hold_slips(reach: Array, deviation: Array, n_rows: int) -> Array:
    """A quick test of each column, by how many deviations out its farthest value lies."""
    return np.asarray(reach > 0.8 * deviation * np.sqrt(n_rows / _most_slips(n_rows)).clip(max=FAR))


def _most_slips(n_rows: int) -> int:
    return max(3, n_rows // 100)


def _distance_for_a_target(values: Array) -> float:
    """Several are more likely to be real than one, unless they are a code such as -9999."""
    are_codes = all(NINES.fullmatch(f"{value:.15g}") for value in np.unique(values))
    return FAR if are_codes else FAR * len(values) ** 2


def _slip_limits(
    matrix: Array, columns: Iterable[int], others: Any, far: Callable[[Array], float], margin: int
) -> list[Limits]:
    """Values that the `others` of their rows explain are spared. `margin` is in ranges."""
    limits = []
    for at in columns:
        x = matrix[:, at].astype(float)
        rows = _far_rows(x, far)
        if len(rows) and not _stand_out(others, rows, x[rows]):
            rest = np.delete(x, rows)
            room = margin * np.ptp(rest)
            limits.append(Limits(int(at), float(rest.min() - room), float(rest.max() + room)))
    return limits


def _median(x: Array) -> float:
    """The upper one. Partitioning is slow where most values are equal, as in an image's margin."""
    middle = len(x) // 2
    is_commonest = np.count_nonzero(x == x[middle]) > middle
    return float(x[middle] if is_commonest else np.partition(x, middle)[middle])


def _far_rows(x: Array, far: Callable[[Array], float]) -> Array:
    distances = np.abs(x - _median(x))
    most = min(_most_slips(len(x)), int(np.count_nonzero(distances)) - FEWEST_OTHERS)
    if most < 1:
        return np.empty(0, int)
    order = np.argpartition(-distances, most)[: most + 1]
    order = order[np.argsort(-distances[order])]
    gaps = np.flatnonzero(distances[order[:-1]] > FAR / 4 * distances[order[1:]])
    for count in gaps[::-1] + 1:
        rows = order[:count]
        if distances[rows].min() > far(x[rows]) * np.ptp(np.delete(x, rows)):
            return rows
    return np.empty(0, int)


def _stand_out(others: Any, rows: Array, values: Array) -> bool:
    """Whether these rows lie far beyond the rest in some other column too, as a giant's would.

    The same value again is a code, and explains nothing. A category that few others have does.
    """
    if others is None or hasattr(others, "tocsr"):
        return False
    for _, block in float_blocks(others if is_frame(others) else pd.DataFrame(others)):
        own, rest = block[rows], np.delete(block, rows, axis=0)
        low, high = np.fmin.reduce(rest), np.fmax.reduce(rest)
        is_out = np.maximum(low - own, own - high) > high - low
        if (is_out & (own != values[:, None])).all(axis=0).any():
            return True
    texts = others.select_dtypes(exclude=["number", "bool", "datetime"]) if is_frame(others) else {}
    return any(_is_theirs(pd.factorize(column)[0], rows) for _, column in texts.items())


def _is_theirs(codes: Array, rows: Array) -> bool:
    """Whether these rows are most of those with one level, of a column whose levels recur."""
    has_level = codes == codes[rows[0]]
    is_category = codes.max() < len(codes) / FEWEST_OTHERS
    return bool(is_category and has_level[rows].all() and has_level.sum() < 2 * len(rows))
