"""Which rows to validate on."""

import heapq

import numpy as np

from deltarule.network.arrays import Array
from deltarule.training.initial import seeded
from deltarule.training.run import History


def _shuffled_by_stratum(n_rows: int, strata: Array | None, random: np.random.RandomState) -> Array:
    """Taking every k-th row of this order gives a random sample that is also stratified."""
    order = random.permutation(n_rows)
    return order if strata is None else order[np.argsort(strata[order], kind="stable")]


def holdout(
    n_rows: int, fraction: float, classes: Array | None, random: np.random.RandomState
) -> tuple[Array, Array]:
    """Training and validation rows, shuffled and stratified. Every class keeps a training row."""
    order = _shuffled_by_stratum(n_rows, classes, random)
    first = [0] if classes is None else np.unique(classes[order], return_index=True)[1]
    spare, count = np.delete(order, first), int(np.ceil(fraction * n_rows))
    if not 2 <= count <= len(spare):
        raise ValueError(
            f"Cannot hold out {fraction:g} of {n_rows} rows for validation: it needs at least 2 "
            "rows, and must leave some to train on. Give more rows or another "
            "validation_fraction, or turn early stopping off."
        )
    held = np.zeros(n_rows, bool)
    held[spare[((np.arange(count) + 0.5) * len(spare) / count).astype(int)]] = True
    return np.flatnonzero(~held), np.flatnonzero(held)


def lasting_holdout(
    rows: Array,
    fraction: float,
    classes: Array | None,
    history: History,
    random: np.random.RandomState,
) -> tuple[Array, Array]:
    """`holdout` of some rows, the same at each warm start: none validates on rows it has learnt."""
    if history.split_seed is None:
        history.split_seed = random.randint(2**31)
    classes = None if classes is None else classes[rows]
    kept, held = holdout(len(rows), fraction, classes, seeded(history.split_seed))
    return rows[kept], rows[held]


def fold_numbers(
    n_rows: int,
    n_folds: int,
    random: np.random.RandomState,
    strata: Array | None = None,
    groups: Array | None = None,
    times: Array | None = None,
) -> Array:
    """Each row's fold, from 0. There may be fewer folds than asked for, but at least two.

    `groups` and `times` are whole-number codes. A group stays within one fold. With `times`, folds
    are consecutive periods, the latest last; with both, a group goes by its latest time.
    """
    if groups is None and times is None:
        folds = np.empty(n_rows, int)
        folds[_shuffled_by_stratum(n_rows, strata, random)] = np.arange(n_rows) % n_folds
    elif times is None:
        assert groups is not None
        folds = _balanced(np.bincount(groups), n_folds, random)[groups]
    else:
        if groups is not None:
            latest = np.zeros(groups.max() + 1, int)
            np.maximum.at(latest, groups, times)
            times = latest[groups]
        counts = np.bincount(times)
        folds = ((np.cumsum(counts) - counts / 2) * n_folds / n_rows).astype(int)[times]
    used, folds = np.unique(folds, return_inverse=True)
    if len(used) < 2:
        what = "times" if times is not None else "rows" if groups is None else "groups"
        raise ValueError(f"Validation needs at least two different {what}; there is only one.")
    return folds


def _balanced(sizes: Array, n_folds: int, random: np.random.RandomState) -> Array:
    """Deal groups, the largest first, each to the fold that has the fewest rows so far."""
    folds, loads = np.empty(len(sizes), int), [(0, fold) for fold in range(n_folds)]
    for group in _shuffled_by_stratum(len(sizes), -sizes, random):
        load, folds[group] = loads[0]
        heapq.heapreplace(loads, (load + sizes[group], loads[0][1]))
    return folds
