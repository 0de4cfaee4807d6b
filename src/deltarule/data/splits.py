"""Which rows to validate on and to score on.

Every split is stratified, keeps a group on one side, and with times holds out the latest rows.
"""

import heapq
from dataclasses import replace

import numpy as np
import pandas as pd

from deltarule.network.arrays import Array
from .dataset import Dataset

SCORING_FOLDS = 5
FEWEST_ROWS = 10  # To give any score.
SMALL_TABLE = 500  # Below this a fifth is too few rows to trust, so all five folds are scored.
SMALL_GROUPED_TABLE = 5000  # So they are below this, if there are that few groups.
TARGET_BANDS = 20  # A numeric target is stratified by this many quantiles.


def fold_numbers(data: Dataset, n_folds: int, random: np.random.RandomState) -> Array:
    """Each row's fold, from 0. There may be fewer folds than asked for, but at least two.

    With times, folds are consecutive periods, the latest last.
    """
    if data.times is not None:
        folds = (_share_before(_periods(data)) * n_folds).astype(int)
    elif data.groups is not None:
        groups = _group_numbers(data)
        folds = _balanced(np.bincount(groups), n_folds, random)[groups]
    else:
        folds = np.empty(len(data), int)
        folds[_shuffled_by_stratum(_strata(data), random)] = np.arange(len(data)) % n_folds
    used, folds = np.unique(folds, return_inverse=True)
    if len(used) < 2:
        what = {"latest": "times"}.get(split_method(data), split_method(data))
        raise ValueError(f"Validation needs at least two different {what}; there is only one.")
    return folds


def validation_split(
    data: Dataset, fraction: float, random: np.random.RandomState
) -> tuple[Array, Array]:
    """Training rows, and about this fraction of the rows for early stopping."""
    count, held = int(np.ceil(fraction * len(data))), np.zeros(len(data), bool)
    if split_method(data) == "rows":
        strata = data.y if data.task == "classification" else np.zeros(len(data))
        order = _shuffled_by_stratum(strata, random)
        spare = np.delete(order, np.unique(strata[order], return_index=True)[1])
        if count <= len(spare):  # Every class keeps a training row.
            held[spare[((np.arange(count) + 0.5) * len(spare) / max(count, 1)).astype(int)]] = True
    elif count:
        if data.times is None:
            groups = _group_numbers(data)
            ranks = random.permutation(groups.max() + 1)[groups]
        else:
            ranks = _periods(data)
        held = (ranks > 0) & ((_share_before(ranks) > 1 - fraction) | (ranks == ranks.max()))
    if held.sum() < 2:
        raise ValueError(
            f"Cannot hold out {fraction:g} of {len(data)} rows for validation: it needs at least 2 "
            "rows, and must leave some to train on. Give more rows or another "
            "`validation_fraction`, or turn early stopping off."
        )
    return np.flatnonzero(~held), np.flatnonzero(held)


def scoring_folds(data: Dataset, seed: int) -> list[Array]:
    """Sets of rows, each to be kept from one model and then scored on. None, if there are few."""
    if len(data) < FEWEST_ROWS:
        return []
    random = np.random.RandomState([seed, 1])  # Not the stream that the model draws from.
    if data.task == "classification":  # So that renaming a class does not change the rows scored.
        data = replace(data, y=pd.factorize(data.y)[0])
    folds = fold_numbers(data, SCORING_FOLDS, random)
    if folds.max() < 2:
        raise ValueError(
            "Training, validation and scoring each need rows of their own, so the groups or "
            "times must divide the rows into at least three parts. Name another column."
        )
    # A subject's rows are alike, so it is the subjects that count.
    cases = len(data) if data.groups is None else len(pd.unique(data.groups))
    is_small = cases < SMALL_TABLE and len(data) < SMALL_GROUPED_TABLE
    scored = [folds.max()] if data.times is not None else range(folds.max() + 1 if is_small else 1)
    return [np.flatnonzero(folds == fold) for fold in scored]


def split_method(data: Dataset) -> str:
    """The name of the way in which its rows are held out."""
    return "latest" if data.times is not None else "rows" if data.groups is None else "groups"


def extend_folds(sample: Dataset, folds: Array, part: Dataset, others: Array) -> Array:
    """Folds for a partition's rows that agree with the `folds` of a sample of all the rows.

    A row that no time, group or identity ties to the sample has its fold in `others`.
    """
    if sample.times is not None and part.times is not None:
        ends = pd.Series(sample.times).groupby(folds).max().to_numpy()
        others = np.searchsorted(ends[:-1], part.times)
    for known, keys in (sample.groups, part.groups), (sample.ids, part.ids):
        if known is not None and keys is not None:
            first = ~pd.Index(known).duplicated()
            places = pd.Index(known[first]).get_indexer(pd.Index(keys))
            others = np.where(places < 0, others, folds[first][places])
    return others


def _strata(data: Dataset) -> Array:
    if data.task == "classification":
        return data.y
    values, marks = data.y[:, 0], np.arange(1, TARGET_BANDS) / TARGET_BANDS
    return np.searchsorted(np.quantile(values, marks), values)


def _shuffled_by_stratum(strata: Array, random: np.random.RandomState) -> Array:
    """Taking every k-th row of this order gives a random sample that is also stratified."""
    order = random.permutation(len(strata))
    return order[np.argsort(strata[order], kind="stable")]


def _group_numbers(data: Dataset) -> Array:
    """Rows that name no group make one between them."""
    return pd.Series(data.groups).factorize(use_na_sentinel=False)[0]


def _periods(data: Dataset) -> Array:
    """Each row's rank in time, shared by equal times. A group goes by its latest."""
    times = pd.Series(data.times)
    if data.groups is not None:
        times = times.groupby(_group_numbers(data)).transform("max")
    return np.unique(times, return_inverse=True)[1]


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
