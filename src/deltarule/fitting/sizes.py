"""Series of many sizes, such as a kiosk's sales beside a hypermarket's.

Under squared error the small ones would be lost in the large ones' noise, so the target is divided
by each one's usual size, as it would be by an exposure.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from deltarule.data.dataset import Dataset
from deltarule.data.encoders import covariates
from deltarule.data.encoding import Encoding
from deltarule.data.inspection import SAMPLE
from deltarule.model.trend import Sizes
from deltarule.network.arrays import Array

ROWS_FOR_A_SERIES = 10  # That nine tenths of the rows must have in their level.
MANY_SIZES = 30  # The largest over the smallest. Networks cope with less by themselves.


class Series(NamedTuple):
    """The levels of a category, for some rows."""

    column: str | None
    codes: Array
    n_codes: int

    def sums(self, values: Array) -> Array:
        return np.bincount(self.codes, values, self.n_codes)

    def means(self, values: Array, weights: Array, default: float = 0.0) -> Array:
        totals = self.sums(weights)
        means = np.full(self.n_codes, default, float)
        np.divide(self.sums(weights * values), totals, out=means, where=totals > 0)
        return means


def series_of(data: Dataset, encoding: Encoding) -> list[Series]:
    """The categories whose levels have rows enough to be taken one by one."""
    every = (
        Series(each.column, each.cells(data.X[each.column]), len(each.levels) + 1)
        for each in encoding.categories
    )
    return [
        s for s in every if np.quantile(np.bincount(s.codes)[s.codes], 0.1) >= ROWS_FOR_A_SERIES
    ]


def fit_sizes(y: Array, weights: Array, candidates: list[Series]) -> list[Sizes]:
    """For each of the targets y (N, C) whose sizes differ widely, with errors in proportion."""
    found = []
    for c in np.flatnonzero((y.min(axis=0) >= 0) & y.any(axis=0)):
        for series, factors in _factors(y[:, c], weights, candidates):
            table = np.ones((series.n_codes, y.shape[1]))
            table[:, c] = factors
            found.append(Sizes(str(series.column), table))
    return found


def is_told_by_a_number(sizes: list[Sizes], data: Dataset, encoding: Encoding) -> bool:
    """Whether some column ranks the rows much as their sizes do, as a shop's area might."""
    rows = data.X.iloc[:: 1 + len(data) // SAMPLE]
    numbers = covariates([e for e in encoding.encoders if e.kind == "number"], rows)
    cells = encoding.cells(rows, [each.column for each in sizes])
    factors = np.column_stack([each.line(np, cells)[0].prod(axis=1) for each in sizes])
    ours, theirs = (pd.DataFrame(each).rank() for each in (factors, numbers))
    with np.errstate(invalid="ignore", divide="ignore"):  # A column may be constant in these rows.
        return any((theirs.corrwith(ranks).abs() > 0.8).any() for _, ranks in ours.items())


def is_proportional(y: Array, weights: Array, as_sum: Array, as_product: Array) -> bool:
    """Whether y is likelier to be the fit `as_product` with errors in proportion to it, than the
    fit `as_sum` with errors of one size. It is Box and Cox's comparison of the likelihoods."""
    unit = np.average(y, weights=weights)
    absolute = np.average(((y - as_sum) / unit) ** 2, weights=weights)
    relative = np.average((y / as_product - 1) ** 2, weights=weights)
    typical = np.exp(np.average(np.log(as_product / unit), weights=weights))
    return bool(relative * typical**2 < absolute)


def _factors(y: Array, weights: Array, candidates: list[Series]) -> list[tuple[Series, Array]]:
    """A factor for each level of each category that matters, fitted in turns."""
    mean = np.average(y, weights=weights)
    factors = [np.ones(series.n_codes) for series in candidates]
    as_sum, as_product = np.full(len(y), mean), np.full(len(y), mean)
    for _ in range(3):
        for series, factor in zip(candidates, factors, strict=True):
            change = series.means(y / as_product, weights, default=1).clip(min=1e-3)
            factor *= change
            as_product *= change[series.codes]
            as_sum += series.means(y - as_sum, weights)[series.codes]
    if _spread(as_product) < MANY_SIZES or not is_proportional(y, weights, as_sum, as_product):
        return []
    return [(s, f) for s, f in zip(candidates, factors, strict=True) if _spread(f[s.codes]) > 2]


def _spread(values: Array) -> float:
    low, high = np.quantile(values, [0.01, 0.99])
    return float(high / low)
