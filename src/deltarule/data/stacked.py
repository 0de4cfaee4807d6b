"""The encoders' matrix for a few rows, with all their numbers taken at once.

A call to NumPy costs as much as hundreds of cells. So where `Encoding.transform` goes through many
rows a column at a time, a request's numbers are stacked: there are K of them, for N rows.
"""

from collections import defaultdict

import numpy as np

from deltarule.network.arrays import Array
from deltarule.tables.parsed import ParsedRows
from .combinations import Combination
from .encoders import (
    SOFT_LIMIT,
    CategoryEncoder,
    Encoder,
    Numeric,
    Slot,
    softly_clipped,
    standardised,
)

FEW_ROWS = 500


class StackedEncoders:
    def __init__(
        self,
        encoders: list[Encoder],
        combinations: dict[Combination, list[Encoder]],
        embedded: bool,
    ) -> None:
        self.encoders, self.combinations, self.embedded = encoders, combinations, embedded
        numbers = [number for encoder in encoders for number in encoder.numbers]
        self.medians = _column([number.median for number in numbers])
        self.scales = _column([number.scale for number in numbers])
        self.soft_limits = _column([np.inf if n.is_linear else SOFT_LIMIT for n in numbers])
        self.lows = _column([n.limits[0] if n.limits else -np.inf for n in numbers])
        self.highs = _column([n.limits[1] if n.limits else np.inf for n in numbers])
        self.flagged = np.flatnonzero([number.has_missing for number in numbers])
        self.steps = _column([step for number in numbers for step in number.steps])
        self.stepped = np.array([k for k, n in enumerate(numbers) for _ in n.steps], int)
        self.bins = _Bins(numbers)
        self.combined_bins = _Bins([each.number for each in combinations])
        self.combined_medians = _column([each.number.median for each in combinations])
        self.tables = {e: self._table(e) for e in encoders if isinstance(e, CategoryEncoder)}

    def matrix(self, rows: ParsedRows, dtype: np.dtype) -> Array:
        numbers, blocks = [], defaultdict[Slot, list[Array]](list)
        all_cells = {}
        with np.errstate(all="ignore"):  # Such values are clipped, or missing.
            for encoder in self.encoders:
                cells = all_cells[encoder] = encoder.cells(rows.columns[encoder.column])
                if encoder.numbers:
                    parts = encoder.parts(np, cells)
                    numbers += [parts[number.part] for number in encoder.numbers]
                if encoder in self.tables:
                    slot, table = self.tables[encoder]
                    blocks[slot].append(table.take(cells, axis=1))
                else:
                    for feature in encoder.coded_features(np, cells, self.embedded):
                        blocks[feature.slot].append(feature.values[None])
            blocks |= self._of_numbers(np.array(numbers).reshape(len(numbers), len(rows)))
            if self.combinations:
                pairs = self.combinations.items()
                x = np.array([c.values(np, [all_cells[e] for e in parts]) for c, parts in pairs])
                x = np.where(np.isfinite(x), x, self.combined_medians)
                blocks[Slot.BIN].append(self.combined_bins.positions(x))
            in_order = [block for slot in sorted(blocks) for block in blocks[slot]]
            return np.ascontiguousarray(np.concatenate(in_order).T, dtype)

    def _of_numbers(self, x: Array) -> dict[Slot, list[Array]]:
        """As `Numeric.features`, for x (K, N)."""
        present = np.isfinite(x)
        x = np.where(present, x, self.medians)
        values = np.minimum(np.maximum(x, self.lows), self.highs)
        if self.embedded:
            u = standardised(np, values, self.medians, self.scales)
            values = softly_clipped(np, u, self.soft_limits)
        return {
            Slot.VALUE: [values],
            Slot.IS_MISSING: [~present[self.flagged]],
            Slot.STEP: [x[self.stepped] > self.steps],
            Slot.BIN: [self.bins.positions(x)],
        }

    def _table(self, encoder: CategoryEncoder) -> tuple[Slot, Array]:
        """A category's coded features (features, codes), and the slot that they share."""
        codes = np.arange(len(encoder.levels) + 1)
        features = list(encoder.coded_features(np, codes, self.embedded))
        table = np.array([feature.values for feature in features], float).reshape(-1, len(codes))
        return Slot.LEVEL if encoder.embedded else Slot.ONE_HOT, table


class _Bins:
    def __init__(self, numbers: list[Numeric]) -> None:
        self.binned = [
            (k, number.edges, np.arange(len(number.edges), dtype=float))
            for k, number in enumerate(numbers)
            if number.edges is not None
        ]

    def positions(self, x: Array) -> Array:
        """As `Numeric.binned`, for those of x (K, N) that have bins."""
        positions = np.empty((len(self.binned), x.shape[1]))
        for at, (k, edges, counts) in enumerate(self.binned):
            positions[at] = np.interp(x[k], edges, counts)
        return positions


def _column(values: list[float]) -> Array:
    return np.array(values, float)[:, None]
