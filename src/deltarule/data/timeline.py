"""The column that places a table's rows in time."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.stats import rankdata

from deltarule.network.arrays import Array
from deltarule.tables.frames import is_frame
from .dataset import Dataset, as_numbers

FEWEST_PERIODS = 3
STRAYS = 0.01  # The most of the rows, at either end, whose times may be mistakes.
MISPLACED = 0.02  # Rows are in order if sorting moves them by less than this share, on average.


@dataclass(frozen=True, eq=False)
class Timeline:
    column: str
    times: Array  # As numbers. Rows with no time count as the earliest.

    @classmethod
    def of(cls, data: Dataset, column: str) -> Self:
        return cls(column, np.nan_to_num(as_numbers(data.X[column]), nan=-np.inf))

    @classmethod
    def candidates(cls, data: Dataset) -> list[Self]:
        """The column of the times that the user gave, or else each column of dates.

        The latest dates come first, since a row's own event follows any birth or signing up.
        """
        if not is_frame(data.X):
            return []
        kinds = "M" if data.times is None else "iufM"
        names = [str(name) for name, dtype in data.X.dtypes.items() if dtype.kind in kinds]
        found = (cls.of(data, name) for name in names)
        if data.times is not None:
            return [each for each in found if np.array_equal(each.times, data.times)][:1]
        usable = [each for each in found if each._can_be_split]
        return sorted(usable, key=lambda each: -np.median(each.times))

    @property
    def known(self) -> Array:
        return np.asarray(self.times[np.isfinite(self.times)])

    @property
    def is_usual(self) -> Array:
        """Whether each row has a time, and not one far from the rest."""
        return self._is_within(0.1)

    @property
    def strays(self) -> Array:
        """The rows whose times are so far from the rest as to be mistyped."""
        return np.flatnonzero(np.isfinite(self.times) & ~self._is_within(2))

    def _is_within(self, spans: float) -> Array:
        if not len(self.known):
            return np.zeros(len(self.times), bool)
        first, last = np.quantile(self.known, [STRAYS, 1 - STRAYS], method="nearest")
        margin = (last - first) * spans or np.ptp(self.known)
        return np.asarray((first - margin <= self.times) & (self.times <= last + margin))

    def orders(self, data: Dataset) -> bool:
        """Whether the data's source ran from oldest to newest or the reverse, or nearly."""
        times = self.times[np.argsort(data.ids, kind="stable")]
        times = times[np.isfinite(times)]
        moves = (rankdata(t, "ordinal") - 1 - np.arange(len(t)) for t in (times, -times))
        return any(np.abs(each).mean() < MISPLACED * len(each) for each in moves)

    @property
    def _can_be_split(self) -> bool:
        counts = np.unique(self.known, return_counts=True)[1]
        return len(counts) >= FEWEST_PERIODS and counts[-1] <= 0.6 * len(self.times)


def rises_with_time(x: Array, times: Array) -> bool:
    """Whether x varies, and never falls from one time to the next, as the year does not."""
    if not len(x) or np.ptp(x) == 0 or x[times.argmin()] > x.min() or x[times.argmax()] < x.max():
        return False
    return bool((np.diff(x[np.lexsort([-x, times])]) >= 0).all())
