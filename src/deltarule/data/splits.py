"""Which rows to validate on and to score on.

The user's own folds are taken as they are. Any other split is stratified, keeps a group and the
copies of a row on one side, and with times holds out the latest rows.
"""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from deltarule.network.arrays import Array
from .dataset import Dataset

D = TypeVar("D", bound=Dataset)

SCORING_FOLDS = 5
FEWEST_ROWS = 10  # To give any score.
SMALL_TABLE = 500  # Below this a fifth is too few rows to trust, so all five folds are scored.
SMALL_GROUPED_TABLE = 5000  # So they are below this, if there are that few groups.
TARGET_BANDS = 20  # A numeric target is stratified by this many quantiles.


def with_folds(data: D, cv: Any) -> D:
    """With the folds that a scikit-learn splitter, or a list of its splits, gives these rows."""
    y = data.y[:, 0] if data.y.shape[1:] == (1,) else data.y
    splits = cv.split(data.X, y, data.groups) if hasattr(cv, "split") else cv
    return replace(data, folds=folds_of(splits, len(data)))


def folds_of(splits: Iterable[tuple[Array, Array]], n_rows: int) -> Array:
    """Each row's fold, from pairs of training and test rows."""
    pairs = list(splits)
    tested = np.concatenate([np.empty(0, int), *(rows for _, rows in pairs)])
    is_partition = all(len(training) + len(rows) == n_rows for training, rows in pairs)
    if not (is_partition and np.array_equal(np.sort(tested), np.arange(n_rows))):
        raise ValueError(
            "`cv` must test each row exactly once, and train on all the others, as KFold and "
            "GroupKFold do. To validate on later rows, give `time`, or X_val and y_val."
        )
    return np.repeat(np.arange(len(pairs)), [len(rows) for _, rows in pairs])[np.argsort(tested)]


def is_splitter(cv: Any) -> bool:
    """Otherwise it is a fold for each row, or their column's name."""
    if isinstance(cv, list | tuple):
        return bool(cv) and isinstance(cv[0], list | tuple)
    return not isinstance(cv, str) and (hasattr(cv, "split") or isinstance(cv, Iterator))


def fold_numbers(data: Dataset, n_folds: int, random: np.random.RandomState) -> Array:
    """Each row's fold, from 0. There may be fewer folds than asked for, but at least two.

    With times, folds are consecutive periods, the latest last.
    """
    return _folds(data, units_of(data), n_folds, random)


def _folds(data: Dataset, units: Array, n_folds: int, random: np.random.RandomState) -> Array:
    if data.folds is not None:
        folds = pd.factorize(data.folds, sort=True)[0]
        if missing := int((folds < 0).sum()):
            raise ValueError(f"Every row needs a fold, and {missing:,} have none.")
    elif data.times is not None:
        folds = (_share_before(_periods(data.times, units)) * n_folds).astype(int)
    elif data.groups is not None:
        folds = _balanced(np.bincount(units), n_folds, random)[units]
    else:
        # A few copies just follow their first row. Many would upset the balance, so get no turn.
        first = _first_rows(units)
        dealt = first if has_many_copies(units) else np.arange(len(data))
        folds = np.zeros(len(data), int)
        folds[dealt] = np.argsort(_shuffled_by_stratum(_strata(data)[dealt], random)) % n_folds
        folds = folds[first][units]
    used, folds = np.unique(folds, return_inverse=True)
    if len(used) < 2:
        raise ValueError(_why_one_fold(data))
    return folds


def _why_one_fold(data: Dataset) -> str:
    method = split_method(data)
    has_times = data.times is not None and len(np.unique(data.times)) > 1
    if method == "latest" and has_times and data.groups is not None:
        return (
            "No split can both keep each group whole and hold out the latest rows, since the "
            "groups go on to the latest time. To forecast these same groups, give `time` alone."
        )
    what = "times" if method == "latest" else method
    return f"Validation needs at least two different {what}; there is only one."


def validation_split(
    data: Dataset, fraction: float, random: np.random.RandomState
) -> tuple[Array, Array]:
    """Training rows, and about this fraction of the rows for early stopping."""
    units, held = units_of(data), np.zeros(len(data), bool)
    count = int(np.ceil(fraction * (units.max() + 1)))
    if data.folds is not None:
        held = _folds(data, units, 0, random) == 0
    elif split_method(data) == "rows":
        strata = (data.y if data.task == "classification" else held)[_first_rows(units)]
        order = _shuffled_by_stratum(strata, random)
        spare = np.delete(order, np.unique(strata[order], return_index=True)[1])
        if count <= len(spare):  # Every class keeps a training row.
            held[spare[((np.arange(count) + 0.5) * len(spare) / max(count, 1)).astype(int)]] = True
        held = held[units]
    elif count:
        if data.times is None:
            ranks = random.permutation(units.max() + 1)[units]
        else:
            ranks = _periods(data.times, units)
        held = (ranks > 0) & ((_share_before(ranks) > 1 - fraction) | (ranks == ranks.max()))
    if held.sum() < 2:
        raise ValueError(
            f"Cannot hold out {fraction:g} of {len(data)} rows for validation: it needs at least 2 "
            "rows, and must leave some to train on. Give more rows or another "
            "`validation_fraction`, or turn early stopping off."
        )
    return np.flatnonzero(~held), np.flatnonzero(held)


def scoring_folds(data: Dataset, seed: int, fewest_parts: int = 3) -> list[Array]:
    """Sets of rows, each to be kept from one model and then scored on.

    Two parts are enough if the model's own folds will not go by the same groups or times.
    """
    random = np.random.RandomState([seed, 1])  # Not the stream that the model draws from.
    if data.task == "classification":  # So that renaming a class does not change the rows scored.
        data = replace(data, y=pd.factorize(data.y)[0])
    folds = _folds(data, units := units_of(data), SCORING_FOLDS, random)
    if folds.max() + 1 < fewest_parts and data.folds is None:
        raise ValueError(
            "Training, validation and scoring each need rows of their own, so the groups or "
            "times must divide the rows into at least three parts. Name another column."
        )
    # A subject's rows are alike, so it is the subjects that count.
    is_small = len(data) < SMALL_GROUPED_TABLE and units.max() + 1 < SMALL_TABLE
    scored = (
        [folds.max()]
        if split_method(data) == "latest"
        else range(folds.max() + 1 if is_small else 1)
    )
    return [np.flatnonzero(folds == fold) for fold in scored]


def split_method(data: Dataset) -> str:
    """The name of the way in which its rows are held out."""
    if data.folds is not None:
        return "folds"
    return "latest" if data.times is not None else "rows" if data.groups is None else "groups"


def has_related_rows(data: Dataset) -> bool:
    """Whether many rows share their noise with others: of a subject, of a period, or as copies."""
    return split_method(data) != "rows" or has_many_copies(units_of(data))


def has_many_copies(units: Array) -> bool:
    return bool(units.max() + 1 < 0.9 * len(units))


def _strata(data: Dataset) -> Array:
    if data.task == "classification":
        return data.y
    values, marks = data.y[:, 0], np.arange(1, TARGET_BANDS) / TARGET_BANDS
    return np.searchsorted(np.quantile(values, marks), values)


def _shuffled_by_stratum(strata: Array, random: np.random.RandomState) -> Array:
    """Taking every k-th row of this order gives a random sample that is also stratified."""
    order = random.permutation(len(strata))
    return order[np.argsort(strata[order], kind="stable")]


def units_of(data: Dataset) -> Array:
    """A number for each row, from 0, that it shares with those that it must stay beside."""
    copies = None if data.copies is None else pd.factorize(data.copies)[0]
    if data.groups is None:
        return np.arange(len(data)) if copies is None else copies
    groups = pd.Series(data.groups).factorize(use_na_sentinel=False)[0]  # No name is a name too.
    if copies is None:
        return groups
    # Groups that share a row go together. If too many do, a copy goes with its first row's group.
    firsts = groups[_first_rows(copies)][copies]
    links = np.ones(len(data)), (groups, firsts)
    joined = connected_components(coo_array(links, (groups.max() + 1,) * 2))[1][groups]
    largest = max(len(data) / SCORING_FOLDS, np.bincount(groups).max())
    return (
        joined
        if np.bincount(joined).max() <= largest
        else np.unique(firsts, return_inverse=True)[1]
    )


def _first_rows(units: Array) -> Array:
    return np.unique(units, return_index=True)[1]


def _periods(times: Array, units: Array) -> Array:
    """Each row's rank in time, shared by equal times. A group goes by its latest."""
    return np.unique(pd.Series(times).groupby(units).transform("max"), return_inverse=True)[1]


def _share_before(ranks: Array) -> Array:
    """For each row, the share of the rows that come before the middle of those of its rank."""
    counts = np.bincount(ranks)
    return ((np.cumsum(counts) - counts / 2) / len(ranks))[ranks]


def _balanced(sizes: Array, n_folds: int, random: np.random.RandomState) -> Array:
    """Deal groups, the largest first, each to the fold that has the fewest rows so far."""
    folds, loads = np.empty(len(sizes), int), [(0, fold) for fold in range(n_folds)]
    for group in _shuffled_by_stratum(-sizes, random):
        load, folds[group] = loads[0]
        heapq.heapreplace(loads, (load + sizes[group], loads[0][1]))
    return folds
