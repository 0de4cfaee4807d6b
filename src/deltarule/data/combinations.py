"""Inputs made from two columns, which a network would be slow to find for itself.

Each is one number, which is binned and embedded as a column's is. Like the encoders, they are
written over an array namespace `xp`. `combination_search` finds them.
"""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from deltarule.network.arrays import Array, Namespace, Tensor
from .encoders import Feature, Numeric

ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
COUNT, MEAN = "count", "mean"
STRIDE = 1 << 16  # More than the codes of any category.


@dataclass(frozen=True, eq=False)
class Combination:
    """Two numbers under one of `ARITHMETIC`; or, for the levels of one or two categories, the
    `COUNT` of their training rows or the `MEAN` of their target."""

    operation: str
    columns: list[str]
    number: Numeric  # Its bins, and the median that stands in for a missing value.
    # Of categories: the `level_keys` that training saw, rising, and a value for each.
    keys: Array = field(default_factory=lambda: np.empty(0, np.int64))
    table: Array = field(default_factory=lambda: np.empty(0))

    def __post_init__(self) -> None:
        sizes = dict.fromkeys([COUNT, MEAN], (1, 2)) | dict.fromkeys(ARITHMETIC, (2,))
        is_known = len(self.columns) in sizes.get(self.operation, ())
        has_table = self.keys.shape == self.table.shape == (self.keys.size,)
        has_keys = self.is_arithmetic or (self.keys.size > 0 and (np.diff(self.keys) > 0).all())
        if not (is_known and has_table and has_keys and self.number.edges is not None):
            raise ValueError(f"The combination of the columns {self.columns} is not valid.")

    @property
    def is_arithmetic(self) -> bool:
        return self.operation in ARITHMETIC

    @property
    def column(self) -> str:
        """The first."""
        return self.columns[0]

    @property
    def name(self) -> str:
        columns = [f"column {name}" if name.isdigit() else name for name in self.columns]
        if self.is_arithmetic:
            return f" {self.operation} ".join(columns)
        what = "rows" if self.operation == COUNT else "mean target"
        return f"{what} by {' and '.join(columns)}"

    def values(self, xp: Namespace, cells: Sequence[Tensor]) -> Tensor:
        """From the cells of its columns. Levels that never came together in training give 0."""
        if self.is_arithmetic:
            return ARITHMETIC[self.operation](*cells)
        keys = level_keys(cells)
        places = xp.minimum(xp.searchsorted(self.keys, keys), len(self.keys) - 1)
        is_known = xp.equal(xp.take(self.keys, places), keys)
        return xp.where(is_known, xp.take(self.table, places), 0).astype(float)

    def feature(self, xp: Namespace, values: Tensor) -> Feature:
        present = xp.where(xp.isfinite(values), values, self.number.median)
        return self.number.binned(xp, present, self.name)

    def last_share(self, cells: Sequence[Array], background: Sequence[Array]) -> Array:
        """How much of each row's departure from the `background`'s cells is due to its last column,
        from 0 to 1. For numbers, that is by their Shapley values against its medians; and for
        categories, by how much of it has another level."""
        if not self.is_arithmetic:
            first, last = (
                1 - np.bincount(usual, minlength=own.max(initial=0) + 1)[own] / len(usual)
                for own, usual in ((cells[0], background[0]), (cells[-1], background[-1]))
            )
            return _share(last, first)
        (a, b), n_rows = cells, len(cells[0])
        usual_a, usual_b = (np.full(n_rows, _median(each)) for each in background)
        with np.errstate(all="ignore"):
            pairs = np.array([[a, a, usual_a, usual_a], [b, usual_b, b, usual_b]])
            both, only_a, only_b, neither = self.feature(np, self.values(np, [*pairs])).values
        whole, difference = both - neither, only_b - only_a
        return _share(np.abs(whole + difference), np.abs(whole - difference))


def _share(own: Array, other: Array) -> Array:
    """A half where both are 0."""
    return np.asarray((own + 1e-9) / (own + other + 2e-9))


def _median(values: Array) -> float:
    """Of those that are not missing. For a request, `np.median` would take most of the time."""
    present = np.sort(values[np.isfinite(values)])
    if not len(present):
        return np.nan
    return float(present[(len(present) - 1) // 2] / 2 + present[len(present) // 2] / 2)


def level_keys(codes: Sequence[Tensor]) -> Tensor:
    """One whole number for the codes of one category, or of two."""
    return codes[0] if len(codes) == 1 else codes[0] * STRIDE + codes[1]
