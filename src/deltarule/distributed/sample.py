"""A bounded sample of all the partitions that misses nothing rare.

Each row draws a random key, and those with the lowest keys are kept. So are a few witnesses to each
gap, class or rare value that those rows lack. Two such samples merge into one of the same kind.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from deltarule.data.encoding import RAREST_LEVEL
from deltarule.distributed.parts import Part
from deltarule.network.arrays import Array

CELLS, FEWEST_ROWS, MOST_ROWS = 4_000_000, 5_000, 100_000  # The size of a sample.
WITNESSED_VALUES = 100  # Of a column. One that has more is judged by the random rows alone.
WITNESSED_CLASSES = 20_000


@dataclass(frozen=True)
class Sample:
    part: Part
    keys: Array
    lengths: list[int]  # Of the partitions that it was drawn from.
    class_totals: "pd.Series[float] | None"  # The weight of each class in those.

    @classmethod
    def of(cls, part: Part, number: int, has_classes: bool) -> Self:
        keys, totals = np.random.default_rng(number).random(len(part.ids)), None
        if has_classes and part.y.size == len(part.y):
            totals = _weights(part).groupby(part.y.ravel(), sort=False).sum()
            totals = totals.iloc[:WITNESSED_CLASSES]
        return cls(part, keys, [len(keys)], totals)._thinned()

    def merged(self, other: Self) -> Self:
        part, keys = Part.joined([self.part, other.part]), np.append(self.keys, other.keys)
        totals = None
        if self.class_totals is not None and other.class_totals is not None:
            both = pd.concat([self.class_totals, other.class_totals])
            totals = both.groupby(level=0, sort=False).sum().iloc[:WITNESSED_CLASSES]
        return type(self)(part, keys, self.lengths + other.lengths, totals)._thinned()

    def weights(self) -> Array | None:
        """The rows' weights, corrected so that each class has the share that it has in all rows."""
        share = len(self.keys) / sum(self.lengths)
        if self.class_totals is None or share == 1:
            return self.part.weights
        weights, y = _weights(self.part), self.part.y.ravel()
        wanted = self.class_totals.reindex(y).fillna(1).to_numpy() * share
        corrected: Array = (weights * wanted / weights.groupby(y).transform("sum")).to_numpy()
        return corrected

    def _thinned(self) -> Self:
        X, y = self.part.X, self.part.y
        size = min(MOST_ROWS, max(FEWEST_ROWS, CELLS // max(1, X.shape[-1])))
        if len(self.keys) <= size:
            return self
        order = np.argsort(self.keys)
        kept = [order[:size]]
        kept += [_witnesses(column, order, size, WITNESSED_VALUES) for column in _columns(X)]
        most = WITNESSED_VALUES if self.class_totals is None else WITNESSED_CLASSES
        kept += [_witnesses(column, order, size, most) for column in _columns(y)]
        rows = np.unique(np.concatenate(kept))
        return type(self)(self.part.take(rows), self.keys[rows], self.lengths, self.class_totals)


def _weights(part: Part) -> "pd.Series[float]":
    return pd.Series(np.ones(len(part.ids)) if part.weights is None else part.weights)


def _columns(X: Any) -> Any:
    if isinstance(X, pd.DataFrame):
        return (c.to_numpy() if c.dtype.kind == "f" else c.array for _, c in X.items())
    return X.reshape(len(X), -1).T


def _witnesses(column: Any, order: Array, size: int, most: int) -> Array:
    """The first rows, in `order`, with a gap, and with each of the first `most` values."""
    gaps = ~np.isfinite(column) if column.dtype.kind == "f" else np.asarray(pd.isna(column))
    found: Array = order[gaps[order]][:RAREST_LEVEL] if gaps.any() else order[:0]
    if len(pd.unique(column[order[: min(size, 4 * most)]])) >= most:
        return found
    codes = pd.factorize(column[order], use_na_sentinel=False)[0]
    rare = np.bincount(codes[:size], minlength=codes.max() + 1) < RAREST_LEVEL
    rare[most:] = False
    places = np.flatnonzero(rare[codes])
    repeats = pd.Series(places).groupby(codes[places]).cumcount().to_numpy()
    return np.append(found, order[places[repeats < RAREST_LEVEL]])
