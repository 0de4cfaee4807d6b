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
    def of(cls, data: Dataset) -> Self | None:
        """The column of the data's own times; or else the date that the rows are in order of; or
        else the date with the most values."""
        if not is_frame(data.X):
            return None
        kinds = "M" if data.times is None else "iufM"
        names = [name for name, dtype in data.X.dtypes.items() if dtype.kind in kinds]
        found = (cls(str(n), np.nan_to_num(as_numbers(data.X[n]), nan=-np.inf)) for n in names)
        if data.times is not None:
            return next((each for each in found if np.array_equal(each.times, data.times)), None)
        usable = [each for each in found if each._can_be_split]
        return max(usable, key=lambda e: (e.is_in_order, len(np.unique(e.times))), default=None)

    @property
    def known(self) -> Array:
        return np.asarray(self.times[np.isfinite(self.times)])

    @property
    def is_usual(self) -> Array:
        """Whether each row has a time, and not one far from the rest, such as a mistyped year."""
        if not len(self.known):
            return np.zeros(len(self.times), bool)
        first, last = np.quantile(self.known, [STRAYS, 1 - STRAYS], method="nearest")
        margin = (last - first) / 10 or np.ptp(self.known)
        return np.asarray((first - margin <= self.times) & (self.times <= last + margin))

    @property
    def is_in_order(self) -> bool:
        """The oldest first or the newest first, but for a few stragglers."""
        moves = (rankdata(t, "ordinal") - 1 - np.arange(len(t)) for t in (self.known, -self.known))
        return any(np.abs(each).mean() < MISPLACED * len(each) for each in moves)

    @property
    def _can_be_split(self) -> bool:
        counts = np.unique(self.known, return_counts=True)[1]
        return len(counts) >= FEWEST_PERIODS and counts[-1] <= 0.6 * len(self.times)
