"""Copies of rows, which no split may part.

A table of a few categories repeats by chance, and will again in new rows. What tells chance from
copying is the near misses: where rows coincide by chance, about as many differ in just one column.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from deltarule.network.arrays import Array
from deltarule.tables.frames import is_frame
from .dataset import Dataset
from .hashing import hashable_blocks, hashes, input_keys, mixed, select, sharing

BEYOND_CHANCE = 2  # How many times the repeats that near misses predict show copying.
SPARSE = 0.1  # With a smaller share of near misses, little is lost by taking repeats for copies.
MOST_COPIES = 10  # A plain row that is there more often, as a twentieth of the table, will recur.
COMPARED_COLUMNS = 50  # Near misses are sought in no more.
SAMPLE_ROWS = 5000
TRIAL_ROWS = 200  # That rule most columns out as identifiers.
MOST_CODES = 20  # Fractional numbers, for a column to pass for a category.


class Copies(NamedTuple):
    numbers: Array  # For each row, one that only its copies share.
    columns: Array  # The positions of the columns that they agree in.


def find_copies(data: Dataset) -> Copies | None:
    """None if no row has any. They may differ in identifiers and in one more column, such as the
    time of an export."""
    if data.is_expanded or len(pd.unique(y_keys := hashes(data.y))) == len(data):
        return None
    # Whole numbers that hardly repeat may be measurements, and all that tells rows apart.
    compared, every = compared_columns(data.X), np.arange(data.X.shape[1])
    for columns in [compared, every][: 1 + (len(compared) < len(every))]:
        if (odd := _odd_column(X := select(data.X, columns), y_keys)) is not None:
            fewer = select(data.X, np.delete(columns, odd))
            if (
                _settles_target(fewer, y_keys)
                and (found := _copies(fewer, y_keys, True)) is not None
            ):
                return Copies(found, np.delete(columns, odd))
        if (found := _copies(X, y_keys)) is not None:
            return Copies(found, columns)
    return None


def _settles_target(X: Any, y_keys: Array) -> bool:
    """Whether rows that agree in these columns hardly ever differ in the target, beside chance."""
    alike = sharing(x_keys := input_keys(X)).sum()
    differing = alike - sharing(x_keys + mixed(y_keys)).sum()
    return bool(differing <= 0.05 * alike * (1 - sharing(y_keys).mean() / len(y_keys)))


def _odd_column(X: Any, y_keys: Array) -> int | None:
    """The one that alone tells many rows apart."""
    if hasattr(X, "tocsr") or not 3 <= (width := X.shape[1]) <= COMPARED_COLUMNS:
        return None
    X, y_keys = getattr(X, "iloc", X)[(rows := _some_alike(X, y_keys))], y_keys[rows]
    keys = hashes(X) + mixed(y_keys)
    each = (keys - hashes(select(X, np.array([at])), at) for at in range(width))
    counts = np.array([len(pd.unique(without)) for without in each])
    is_alone = np.sum(counts < 0.8 * len(pd.unique(keys))) == 1
    return int(counts.argmin()) if is_alone else None


def _some_alike(X: Any, y_keys: Array) -> Array:
    """A sample of the rows that, as it goes by the target and a column or two, parts few copies."""
    if (step := len(y_keys) // SAMPLE_ROWS) < 2:
        return np.arange(len(y_keys))
    middle = np.array([1, 2]) * X.shape[1] // 4 + [0, 1]  # An odd column is mostly at an end.
    keys = mixed(hashes(select(X, middle)) + mixed(y_keys))
    return np.flatnonzero((keys >> 32) % step == 0)


def _copies(X: Any, y_keys: Array, surely: bool = False) -> Array | None:
    """With `surely`, None unless chance gives next to no repeats."""
    x_keys, n_rows = input_keys(X), len(y_keys)
    rows = pd.factorize(x_keys + mixed(y_keys))[0]
    counts = np.bincount(rows)
    if len(counts) == n_rows or not X.shape[1]:
        return None
    first = np.unique(rows, return_index=True)[1]
    distinct = getattr(X, "iloc", X)[first]
    by_chance = _chance_repeats(distinct, x_keys[first], y_keys[first])
    is_dense = by_chance >= max(SPARSE * len(counts), (counts > 1).sum() / BEYOND_CHANCE)
    if is_dense or _is_nested(distinct, counts):
        if surely:
            return None
        times = int(np.gcd.reduce(counts))  # That the whole table was written.
        is_grid = counts.max() == times and by_chance > 0.9 * len(counts)
        sizes = np.full(len(counts), 1 if is_grid or times > MOST_COPIES else times)
    else:
        sizes = counts.copy()
        for at in np.flatnonzero(counts > max(MOST_COPIES, n_rows / 20)):
            sizes[at] = counts[at] if _has_fractions(getattr(X, "iloc", X)[first[[at]]]) else 1
    runs = pd.Series(rows).groupby(rows).cumcount().to_numpy() // sizes[rows]
    numbers = pd.factorize(runs * len(counts) + rows)[0]
    return numbers if 10 <= numbers.max() + 1 < n_rows else None  # Fewer could not be split.


def _is_nested(distinct: Any, counts: Array) -> bool:
    """A few categories such as town and country have no near misses, however often they recur. But
    chance makes their counts vary."""
    is_uneven = np.median(counts) >= 5 and counts.var() >= counts.mean() / 2
    return bool(is_uneven and distinct.shape[1] <= 5 and not _has_fractions(distinct, MOST_CODES))


def compared_columns(X: Any, of_counts: bool = False) -> Array:
    """The positions of the columns that a copy shares: all but identifiers."""
    kept, (n_rows, width) = np.ones(X.shape[1], bool), X.shape
    if hasattr(X, "tocsr"):
        return np.arange(width)
    trial = getattr(X, "iloc", X)[:: 1 + n_rows // TRIAL_ROWS]
    for places, block in hashable_blocks(trial):
        if block.dtype.kind == "f":  # Measurements and dates are no identifiers.
            kept[places] = (block % 1 > 0).any(axis=0) | (np.ptp(block, axis=0) < n_rows / 4)
        else:
            kept[places] = False
    if is_frame(X):
        kept |= [dtype.kind == "M" for dtype in X.dtypes]
    if not kept.all():
        least = 0.95 * n_rows if of_counts else max(n_rows / 2, 0.9 * len(pd.unique(input_keys(X))))
        for at in np.flatnonzero(~kept):
            kept[at] = len(pd.unique(X.iloc[:, at] if is_frame(X) else X[:, at])) < least
    return np.flatnonzero(kept)


def _chance_repeats(X: Any, x_keys: Array, y_keys: Array) -> float:
    """How many of these distinct rows should repeat by chance, to judge by their near misses."""

    def expected(others: Array, keys: Array) -> Array:
        same = np.mean(sharing(keys) + 1) / len(keys)  # The chance that two rows agree in it.
        return np.minimum(others * same / (1 - same), 1) if same < 1 else np.zeros(len(keys))

    other_outcomes = sharing(x_keys)
    cells = np.unique(x_keys, return_index=True)[1]
    is_pure, X = other_outcomes[cells] == 0, getattr(X, "iloc", X)[cells]
    # Where the target follows from the inputs, it has no near misses of its own.
    by_input = [0.0]
    for at in range(X.shape[1]) if X.shape[1] <= COMPARED_COLUMNS else ():
        keys = hashes(select(X, np.array([at])), at)
        by_input.append(expected(sharing(x_keys[cells] - keys), keys)[is_pure].sum())
    return float(expected(other_outcomes, y_keys).sum() + max(by_input))


def _has_fractions(X: Any, more_than: int = 0) -> bool:
    """Whether a column holds more than so many different fractional numbers."""
    blocks = (
        [X.data[:, None]] if hasattr(X, "tocsr") else (block for _, block in hashable_blocks(X))
    )
    columns = (column for block in blocks if block.dtype.kind == "f" for column in block.T)
    return any(len(np.unique(column[column % 1 > 0])) > more_than for column in columns)
