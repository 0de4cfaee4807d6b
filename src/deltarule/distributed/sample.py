"""A bounded sample of all the partitions that misses nothing rare.

Each row draws a random key, and those with the lowest keys are kept. So are a few examples of each
class, rare value or missing value that those lack. Two such samples merge into one like them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from dask.delayed import Delayed, delayed

from deltarule.data.dataset import Dataset
from deltarule.network.arrays import Array
from deltarule.tables.schema import RAREST_LEVEL

CELLS, FEWEST_ROWS, MOST_ROWS = 4_000_000, 5_000, 100_000  # The size of a sample.
TRACKED_VALUES = 100  # Of a column. One that has more is judged by the random rows alone.
TRACKED_CLASSES = 20_000


@dataclass(frozen=True)
class Sample:
    rows: Dataset
    keys: Array
    lengths: list[int]  # Of the partitions that it was drawn from.
    class_totals: "pd.Series[float] | None"  # The weight of each class in those.

    @classmethod
    def of(cls, part: Dataset, number: int, has_classes: bool) -> Self:
        keys, totals = np.random.default_rng(number).random(len(part))[part.ids & 0xFFFFFFFF], None
        if has_classes and part.y.size == len(part.y):
            totals = _weights(part).groupby(part.y.ravel(), sort=False).sum()
            totals = totals.iloc[:TRACKED_CLASSES]
        return cls(part, keys, [len(keys)], totals)._thinned()

    def merged(self, other: Self) -> Self:
        part, keys = Dataset.concat([self.rows, other.rows]), np.append(self.keys, other.keys)
        totals = None
        if self.class_totals is not None and other.class_totals is not None:
            both = pd.concat([self.class_totals, other.class_totals])
            totals = both.groupby(level=0, sort=False).sum().iloc[:TRACKED_CLASSES]
        return type(self)(part, keys, self.lengths + other.lengths, totals)._thinned()

    def corrected(self, weights: Array | None) -> Array | None:
        """Weights for the sample's rows that give each class the share that it has in all rows."""
        share = len(self.keys) / sum(self.lengths)
        if self.class_totals is None or share == 1:
            return weights
        own, y = _weights(self.rows), self.rows.y.ravel()
        wanted = self.class_totals.reindex(y).fillna(1).to_numpy() * share
        factors: Array = wanted / own.groupby(y).transform("sum").to_numpy()
        return factors if weights is None else factors * weights

    def class_examples(self) -> Array:
        """Whether each row is here only for its class. Such rows would skew a numeric target."""
        return ~np.isin(self.keys, replace(self, class_totals=None)._thinned().keys)

    def _thinned(self) -> Self:
        X, y = self.rows.X, self.rows.y
        size = min(MOST_ROWS, max(FEWEST_ROWS, CELLS // max(1, X.shape[-1])))
        if len(self.keys) <= size:
            return self
        order = np.argsort(self.keys)
        kept = [order[:size]]
        kept += [_examples(column, order, size, TRACKED_VALUES) for column in _columns(X)]
        most = TRACKED_VALUES if self.class_totals is None else TRACKED_CLASSES
        kept += [_examples(column, order, size, most) for column in _columns(y)]
        rows = np.unique(np.concatenate(kept))
        return type(self)(self.rows.take(rows), self.keys[rows], self.lengths, self.class_totals)


def sampling(parts: Sequence[Delayed], has_classes: bool) -> Any:
    """The task that draws their `Sample`."""
    samples = [delayed(Sample.of)(part, i, has_classes) for i, part in enumerate(parts)]
    while len(samples) > 1:  # In pairs, so that few are in memory at once.
        pairs = zip(samples[::2], samples[1::2], strict=False)
        samples = [delayed(Sample.merged)(*pair) for pair in pairs] + samples[len(samples) & ~1 :]
    return samples[0]


def _weights(part: Dataset) -> "pd.Series[float]":
    return pd.Series(np.ones(len(part.ids)) if part.weights is None else part.weights)


def _columns(X: Any) -> Any:
    if isinstance(X, pd.DataFrame):
        return (c.to_numpy() if _suits_numpy(c.dtype) else c.array for _, c in X.items())
    return X.reshape(len(X), -1).T


def _suits_numpy(dtype: Any) -> bool:
    return bool(dtype.kind == "f" or isinstance(dtype, np.dtype))


def _examples(column: Any, order: Array, size: int, most: int) -> Array:
    """The first rows, in `order`, that are missing, and with each of the first `most` values."""
    missing = ~np.isfinite(column) if column.dtype.kind == "f" else np.asarray(pd.isna(column))
    found: Array = order[missing[order]][:RAREST_LEVEL] if missing.any() else order[:0]
    if len(pd.unique(column[order[: min(size, 4 * most)]])) >= most:
        return found
    codes = pd.factorize(column[order], use_na_sentinel=False)[0]
    rare = np.bincount(codes[:size], minlength=codes.max() + 1) < RAREST_LEVEL
    rare[most:] = False
    places = np.flatnonzero(rare[codes])
    repeats = pd.Series(places).groupby(codes[places]).cumcount().to_numpy()
    return np.append(found, order[places[repeats < RAREST_LEVEL]])
