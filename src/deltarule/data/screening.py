"""Which columns of a wide table bear on the target, as judged by each fold's training rows.

Among thousands of columns and a few hundred rows, a network fits the noise before the signal.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import erfc, gammaincc
from scipy.stats import rankdata

from deltarule.network.arrays import Array
from deltarule.network.losses import target_matrix
from deltarule.tables.blocks import float_blocks
from .dataset import Dataset, as_numbers
from .sparse import sparse_blocks
from .text_columns import use_of

WIDE, ROWS_FOR_A_COLUMN = 100, 10  # A table with more columns, and fewer rows for each, is wide.
FEWEST_KEPT, MOST_KEPT = 200, 2000  # Columns that a member sees: between these, half the rows.
ALL_KEPT = 1000  # No more columns than this cost little, and many weak ones can add up.
FALSE_POSITIVES = 0.2  # How many columns of pure noise may be expected to count as significant.


class Screen(NamedTuple):
    """For each fold, whether its members see each of the columns (folds, columns)."""

    kept: pd.DataFrame
    significant: pd.DataFrame  # The few that a screened recipe sees.


def screen(data: Dataset, folds: Array) -> Screen | None:
    """None unless the table is wide. Columns that no fold keeps are left out."""
    if (width := data.X.shape[1]) <= max(WIDE, data.n_rows / ROWS_FOR_A_COLUMN):
        return None
    p_values = np.full((folds.max() + 1, width), np.inf)
    for places, found in _p_values(data, folds):
        p_values[:, places] = found
    ranks = rankdata(p_values, "ordinal", axis=1)
    # More small p-values than noise would give, by three standard errors, show a signal in many.
    is_spread = np.mean(p_values < 0.2) > 0.2 + 1.2 / np.sqrt(width)
    most = MOST_KEPT if width <= ALL_KEPT or is_spread else max(FEWEST_KEPT, data.n_rows // 2)
    kept = (ranks <= min(most, MOST_KEPT)) & np.isfinite(p_values)
    significant = kept & ((ranks == 1) | (p_values < FALSE_POSITIVES / width))
    used = kept.any(axis=0)
    masks = kept[:, used], significant[:, used]
    return Screen(*(pd.DataFrame(mask, columns=pd.Index(data.names)[used]) for mask in masks))


def _p_values(data: Dataset, folds: Array) -> Iterator[tuple[Array, Array]]:
    """Some columns' positions, and for each fold how likely noise is to follow the target so."""
    t = target_matrix(np, data.y, data.n_outputs).astype(float)
    t = rankdata(t, axis=0) if data.task == "regression" else t[:, -1:] if _is_binary(data) else t
    trained = [folds != fold for fold in range(folds.max() + 1)]
    # Centred, and of unit variance, on each fold's training rows; and 0 on the others.
    targets = [(t - t[r].mean(0)) / np.maximum(t[r].std(0), 1e-9) * r[:, None] for r in trained]

    stacked, masks = np.array(targets).swapaxes(1, 2), np.array(trained, float)

    def correlation(x: Array) -> Array:
        """Its largest size with any target, in standard errors (folds, columns)."""
        squares = masks @ x**2 - (masks @ x) ** 2 / masks.sum(axis=1, keepdims=True)
        return np.asarray(np.abs(stacked @ x).max(axis=1) / np.sqrt(np.abs(squares) + 1e-9))

    def differing(codes: Array) -> Array:
        """A one-way analysis of variance."""
        found = []
        for t, rows in zip(targets, trained, strict=True):
            counts = np.bincount(codes, rows)
            square = max((np.bincount(codes, c) ** 2 / np.maximum(counts, 1)).sum() for c in t.T)
            degrees = max(int(np.count_nonzero(counts)) - 1, 1)
            found.append([gammaincc(degrees / 2, square / 2)])
        return np.array(found)

    X, tests, n_rows = data.X, t.shape[1], len(data)
    for at in np.flatnonzero([dtype.kind not in "biuf" for dtype in getattr(X, "dtypes", ())]):
        column = X.iloc[:, at]
        if column.dtype.kind != "M" and not (use := use_of(column, True)).category:
            yield np.array([at]), np.full((len(trained), 1), 0 if use.text else np.inf)
            continue  # Free text has a test of its own.
        codes = column if column.dtype.kind != "M" else rankdata(as_numbers(column)) * 8 // n_rows
        yield np.array([at]), tests * differing(pd.factorize(codes, use_na_sentinel=False)[0])
    for places, block in sparse_blocks(X) if hasattr(X, "tocsr") else float_blocks(X):
        x = np.where(np.isnan(block), -np.inf, block)
        varies = (x != x[0]).any(axis=0)
        x = rankdata(x[:, varies], axis=0) - (n_rows + 1) / 2
        # The distance from the middle finds a target that rises at both ends.
        largest = np.maximum(correlation(x), correlation(np.abs(x)))
        yield places[varies], 2 * tests * erfc(largest / np.sqrt(2))


def _is_binary(data: Dataset) -> bool:
    return data.task == "classification" and data.n_outputs == 2
