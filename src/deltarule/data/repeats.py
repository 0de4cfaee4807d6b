"""Repeated rows: copies, which no split may part, and tables of counts, which every split must.

A table of a few categories repeats by chance, and will again in new rows. What tells chance from
copying is the near misses: where rows coincide by chance, about as many differ in just one column.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from deltarule.network.arrays import Array
from deltarule.tables.blocks import float_blocks
from deltarule.tables.frames import is_frame
from .dataset import Dataset, as_numbers

D = TypeVar("D", bound=Dataset)

BEYOND_CHANCE = 3  # How many times the repeats that near misses predict show copying.
SPARSE = 0.1  # With a smaller share of near misses, little is lost by taking repeats for copies.
MOST_COPIES = 10  # A row that is there more often, and is a twentieth of the table, will recur.
COMPARED_COLUMNS = 50  # Near misses are sought in no more.
CELLS_AT_A_TIME = 1 << 21
TRIAL_ROWS = 200  # That rule most columns out as identifiers.
INDIVIDUALS = 10_000  # That a table of counts is expanded to, or 5 for each of its rows.
MOST_OUTCOMES = 20  # Of a table of counts whose target is a number.


def copy_numbers(data: Dataset) -> Array | None:
    """A number for each row that only its copies share. None if no row has any."""
    if data.is_expanded or len(pd.unique(y_keys := _hashes(data.y))) == len(data):
        return None
    X = _select(data.X, compared_columns(data.X))
    x_keys = _cell_keys(X)
    rows = pd.factorize(x_keys + _mixed(y_keys))[0]
    counts = np.bincount(rows)
    if len(counts) == len(data) or not X.shape[1]:
        return None
    first = np.unique(rows, return_index=True)[1]
    distinct = getattr(X, "iloc", X)[first]
    by_chance = _chance_repeats(distinct, x_keys[first], y_keys[first])
    times = int(np.gcd.reduce(counts))  # That the whole table was written.
    is_dense = by_chance >= max(SPARSE * len(counts), (counts > 1).sum() / BEYOND_CHANCE)
    # Nested categories, such as town and country, have no near misses however often they recur.
    if is_dense or (times == 1 and np.median(counts) >= 5 and _is_discrete(distinct)):
        is_grid = counts.max() == times and by_chance > 0.9 * len(counts)
        sizes = np.full(len(counts), 1 if is_grid or times > MOST_COPIES else times)
    else:
        sizes = np.where(counts > max(MOST_COPIES, len(data) / 20), 1, counts)
    runs = pd.Series(rows).groupby(rows).cumcount().to_numpy() // sizes[rows]
    numbers = pd.factorize(runs * len(counts) + rows)[0]
    return numbers if 10 <= numbers.max() + 1 < len(data) else None  # Fewer could not be split.


def compared_columns(X: Any) -> Array:
    """The positions of the columns that a copy shares: all but identifiers."""
    kept, (n_rows, width) = np.ones(X.shape[1], bool), X.shape
    if hasattr(X, "tocsr"):
        return np.arange(width)
    trial = getattr(X, "iloc", X)[:: 1 + n_rows // TRIAL_ROWS]
    for places, block in _blocks(trial):
        if block.dtype.kind == "f":  # Measurements and dates are no identifiers.
            kept[places] = (block % 1 > 0).any(axis=0) | (np.ptp(block, axis=0) < n_rows / 4)
        else:
            kept[places] = False
    if is_frame(X):
        kept |= [dtype.kind == "M" for dtype in X.dtypes]
    if not kept.all():
        least = max(0.5 * n_rows, 0.9 * len(pd.unique(_cell_keys(X))))
        for at in np.flatnonzero(~kept):
            kept[at] = len(pd.unique(X.iloc[:, at] if is_frame(X) else X[:, at])) < least
    return np.flatnonzero(kept)


def row_keys(X: Any, y: Array) -> Array:
    """A hash of each row's values, whatever types hold them."""
    return np.asarray(_hashes(X) + _mixed(_hashes(y)))


def expanded(data: D) -> D:
    """A table of counts, as the individuals that it counts. Any other table stays as it is.

    Holding out a cell's "yes" row would leave only its "no" row to learn from.
    """
    weights = data.weights
    if weights is None or data.is_expanded or data.is_partitioned or not _counts_outcomes(data):
        return data
    pieces = np.ceil(weights / weights.sum() * max(INDIVIDUALS, 5 * len(data)))
    pieces = pieces if (weights % 1).any() else np.minimum(pieces, weights)
    rows = np.repeat(np.arange(len(data)), pieces.astype(int))
    return replace(data.take(rows), weights=weights[rows] / pieces[rows], is_expanded=True)


def _counts_outcomes(data: Dataset) -> bool:
    """Whether most cells have a row for each of several outcomes, and no chance repeats."""
    y_keys = _hashes(data.y)
    if data.task == "regression" and len(pd.unique(y_keys)) > min(MOST_OUTCOMES, len(data) / 2):
        return False
    if data.weights is None or np.ptp(data.weights) == 0:
        return False
    x_keys = _cell_keys(_select(data.X, compared_columns(data.X)))
    _, first, counts = np.unique(x_keys + _mixed(y_keys), return_index=True, return_counts=True)
    is_aggregated = len(counts) >= 0.9 * len(data) or np.ptp(counts) == 0
    return bool(is_aggregated and np.mean(_sharing(x_keys[first]) > 0) >= 0.5)


def _chance_repeats(X: Any, x_keys: Array, y_keys: Array) -> float:
    """How many of these distinct rows should repeat by chance, to judge by their near misses."""

    def expected(others: Array, keys: Array) -> Array:
        same = np.mean(_sharing(keys) + 1) / len(keys)  # The chance that two rows agree in it.
        return np.minimum(others * same / (1 - same), 1) if same < 1 else np.zeros(len(keys))

    other_outcomes = _sharing(x_keys)
    cells = np.unique(x_keys, return_index=True)[1]
    is_pure, X = other_outcomes[cells] == 0, getattr(X, "iloc", X)[cells]
    # Where the target follows from the inputs, it has no near misses of its own.
    by_input = [0.0]
    for at in range(X.shape[1]) if X.shape[1] <= COMPARED_COLUMNS else ():
        keys = _hashes(_select(X, np.array([at])), at)
        by_input.append(expected(_sharing(x_keys[cells] - keys), keys)[is_pure].sum())
    return float(expected(other_outcomes, y_keys).sum() + max(by_input))


def _is_discrete(X: Any) -> bool:
    """Whether no column holds many fractional numbers."""
    blocks = [X.data[:, None]] if hasattr(X, "tocsr") else (block for _, block in _blocks(X))
    columns = (column for block in blocks if block.dtype.kind == "f" for column in block.T)
    return all(len(np.unique(column[column % 1 > 0])) <= MOST_OUTCOMES for column in columns)


def _cell_keys(X: Any) -> Array:
    """Equal for equal rows. Most rows of a wide table differ in a few columns, which saves time."""
    if X.shape[1] <= COMPARED_COLUMNS or hasattr(X, "tocsr"):
        return _hashes(X)
    keys = _hashes(_select(X, np.linspace(0, X.shape[1] - 1, COMPARED_COLUMNS).astype(int)))
    if len(alike := np.flatnonzero(_sharing(keys))):
        keys[alike] = _hashes(getattr(X, "iloc", X)[alike])
    return keys


def _sharing(keys: Array) -> Array:
    """How many others have each one's key."""
    numbers = pd.factorize(keys)[0]
    return np.asarray(np.bincount(numbers)[numbers] - 1)


def _select(X: Any, columns: Array) -> Any:
    return X if len(columns) == X.shape[1] else getattr(X, "iloc", X)[:, columns]


def _blocks(X: Any) -> Iterator[tuple[Array, Array]]:
    """A dense table's columns with their positions: numbers as finite floats, others as hashes."""
    for places, block in float_blocks(X) if is_frame(X) else [(np.arange(X.shape[1]), X)]:
        yield places, np.nan_to_num(block.astype(float, copy=False), nan=-1e300) + 0.0  # −0 is 0.
    for at in np.flatnonzero([dtype.kind not in "biuf" for dtype in getattr(X, "dtypes", ())]):
        column = X.iloc[:, at]
        codes, found = pd.factorize(as_numbers(column) if column.dtype.kind == "M" else column)
        hashes = np.append(pd.util.hash_array(np.asarray(found, object)), np.uint64(1))
        yield np.array([at]), hashes[codes, None]


def _hashes(X: Any, first: int = 0) -> Array:
    """For each row, the sum of a hash of each cell and its column, counted from `first`."""
    salts = _mixed(np.arange(first + 1, first + 1 + (X.shape[1:] or (1,))[0], dtype=np.uint64)) | 1
    if hasattr(X, "tocsr"):
        cells = _mixed((X.data + 0.0).astype(float).view(np.uint64)) * salts[X.indices]
        return np.asarray(np.diff(np.append(np.uint64(0), np.cumsum(cells))[X.indptr]))
    X = X if is_frame(X) else X.reshape(len(X), -1)
    total, step = np.zeros(len(X), np.uint64), 1 + CELLS_AT_A_TIME // max(1, X.shape[1])
    step = max(1, len(X)) if is_frame(X) else step  # A frame lies in memory by columns.
    for start in range(0, len(X), step):
        for places, block in _blocks(getattr(X, "iloc", X)[start : start + step]):
            total[start : start + step] += _mixed(block.view(np.uint64)) @ salts[places]
    return total


def _mixed(bits: Array) -> Array:
    """Each bit of the result depends on many of the input's, and 0 stays 0."""
    bits = (bits ^ (bits >> 32)) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray(bits ^ (bits >> 29))
