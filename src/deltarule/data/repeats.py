"""Rows that repeat: by chance, because the world does, or because they were copied.

A table of a few categories repeats by chance, and will again in new rows. The near misses tell:
where rows coincide by chance, about as many differ in just one column.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from deltarule.network.arrays import Array
from deltarule.tables.frames import is_frame
from deltarule.tables.names import words_of
from .dataset import Dataset
from .hashing import hashable_blocks, hashes, input_keys, mixed, select, sharing
from .text_columns import ID_NAME, SERIAL_NAME

BEYOND_CHANCE = 2  # How many times the repeats that near misses predict show copying.
SPARSE = 0.1  # With a smaller share of near misses, little is lost by taking repeats for copies.
FEW_COPIES = 3  # Files are joined twice or three times by mistake, and seldom more.
FEWEST_SETS = 10  # Of copies, to be split.
COMPARED_COLUMNS = 50  # Near misses are sought in no more.
SAMPLE_ROWS = 5000
TRIAL_ROWS = 200  # That rule most columns out as identifiers.


class Repeats(NamedTuple):
    """Rows that agree more often than chance explains."""

    numbers: Array  # For each row, one that only its repeats share.
    columns: Array  # The positions of the columns that they agree in.
    differ: bool = False  # They do in one column that is no identifier.

    @property
    def n_extra(self) -> int:
        """How many rows repeat an earlier one."""
        return len(self.numbers) - int(self.numbers.max()) - 1

    def shares(self, rows: Array | slice = slice(None)) -> Array:
        """The share of these rows that are there 0, 1, 2, ... times."""
        times = sharing(self.numbers)[rows] + 1
        return np.bincount(times) / len(times)


def find_repeats(data: Dataset) -> Repeats | None:
    """None if there are none. They may differ in identifiers and in one more column, such as the
    time of an export; but not in a time that the user gave."""
    y_keys = hashes(data.y) + (np.uint64(0) if data.times is None else mixed(hashes(data.times)))
    if len(pd.unique(y_keys)) == len(data):
        return None
    # Whole numbers that hardly repeat may be measurements, and all that tells rows apart.
    compared, every = compared_columns(data.X), np.arange(data.X.shape[1])
    for columns in [compared, every][: 1 + (len(compared) < len(every))]:
        X = select(data.X, columns)
        if (odd := _odd_column(X, y_keys)) is not None:
            fewer = select(data.X, np.delete(columns, odd))
            found = _copies(fewer, y_keys, True) if _settles_target(fewer, y_keys) else None
            if found is not None:
                return Repeats(found, np.delete(columns, odd), differ=True)
        if (found := _copies(X, y_keys)) is not None:
            return Repeats(found, columns)
    return None


def recurring_column(data: Dataset, repeats: Repeats) -> str | None:
    """The column that names things which come back, such as payees or products, if there is one.

    They must come in numbers that no slip in joining files would give.
    """
    return None if repeats.shares()[: FEW_COPIES + 1].max() > 0.4 else _naming_column(data, repeats)


def _naming_column(data: Dataset, repeats: Repeats) -> str | None:
    """A column of text or of codes that all but tells the different rows apart."""
    if not is_frame(data.X):
        return None
    for name, column in data.X.iloc[:, repeats.columns].items():
        distinct = column.nunique()
        if distinct > (repeats.numbers.max() + 1) / 2 and _holds_names(column, distinct):
            return str(name)
    return None


def _holds_names(column: "pd.Series[Any]", distinct: int) -> bool:
    """Whole numbers do if they are named like codes or run on, which measurements do not."""
    if column.dtype.kind not in "iuf":
        return column.dtype.kind not in "bM"
    values, name = column.dropna().to_numpy(float), words_of(column.name)
    is_named = ID_NAME.fullmatch(name) or (SERIAL_NAME.fullmatch(name) and not name.isdigit())
    return not (values % 1).any() and bool(is_named or np.ptp(values) < 1.1 * distinct)


def share_to_part(data: Dataset, repeats: Repeats) -> float:
    """The share of the sets of copies to validate on singly, in case such rows do come back.

    Copying gives most rows the same count, and oversampling leaves a whole large class single. The
    less the counts look like either, the more is parted, up to a half. Named rows that differ in
    a column may as well be a few months of a ledger as a few exports.
    """
    if repeats.differ and _naming_column(data, repeats):
        return 0.5
    parts: list[Any] = [slice(None)]
    if data.task == "classification":
        counts = np.bincount(data.y)
        parts = [data.y == c for c in np.flatnonzero(counts > counts.max() / 2)]
    return min(0.5, 1 - max(float(repeats.shares(rows).max()) for rows in parts))


def parted(copies: Array, share: float) -> tuple[Array, Array]:
    """The same numbers, with this share of the sets of copies taken for separate rows; and whether
    each row now has a copy under another number."""
    is_chosen = mixed(copies.astype(np.uint64) + np.uint64(1)) / 2.0**64 < share
    is_parted = is_chosen & (sharing(copies) > 0)
    return np.where(is_parted, -1 - np.arange(len(copies)), copies), is_parted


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
    """Sample rows by a hash of the target and two columns, so that duplicates stay together."""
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
    if is_dense and surely:
        return None
    if is_dense:
        times = int(np.gcd.reduce(counts))  # That the whole table was written.
        is_grid = counts.max() == times and by_chance > 0.9 * len(counts)
        sizes = np.full(len(counts), 1 if is_grid or times > FEW_COPIES else times)
    else:  # A row that is a large part of the table will surely come again.
        sizes = np.where(counts > n_rows / FEWEST_SETS, 1, counts)
    runs = pd.Series(rows).groupby(rows).cumcount().to_numpy() // sizes[rows]
    numbers = pd.factorize(runs * len(counts) + rows)[0]
    return numbers if FEWEST_SETS <= numbers.max() + 1 < n_rows else None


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
