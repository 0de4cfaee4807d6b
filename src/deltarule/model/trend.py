"""What acts on a regression's predictions outside its networks: a trend, the inputs that move with
time, and a series' size.

Each gives, for every row, a line that the prediction goes through: see `TargetTransform`. They are
written over an array namespace `xp`, for columns (N, 1) of cells, so that NumPy and ONNX agree.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from deltarule.network.arrays import Array, Namespace, Tensor

Cells = Mapping[str, Tensor]  # By column.
Line = tuple[Tensor, Tensor]  # A factor, and then an offset.

END = 0.5  # Of the training rows, in spans from their centre.


@dataclass(frozen=True, eq=False)
class Trend:
    """A prediction y becomes y exp(rate τ) + slope τ, since the networks would not carry it on.

    τ is the time from `centre` in spans of the training rows, up to one span past either end.
    """

    column: str
    centre: float
    span: float
    rate: Array  # (series, outputs), of those that grow in proportion,
    slope: Array  # and of the others.
    damping: Array  # (outputs,): the share of the trend that goes on after training ends.
    series: str | None = None  # The category whose code picks a row of the rates and slopes.

    def __post_init__(self) -> None:
        shapes = {self.rate.shape, self.slope.shape, (len(self.rate), self.damping.size)}
        if not self.span > 0 or len(shapes) > 1:
            raise ValueError("The trend is not valid.")

    @property
    def columns(self) -> list[str]:
        return [self.column, self.series] if self.series else [self.column]

    def line(self, xp: Namespace, cells: Cells) -> Line:
        within, ahead = self._times(xp, cells)
        rate, slope = (_of_rows(xp, each, cells, self.series) for each in (self.rate, self.slope))
        return xp.exp((within + ahead) * rate), (within + ahead) * slope

    def growth(self, xp: Namespace, cells: Cells) -> Tensor:
        """How many times as large the outputs have grown since the end of training, at least 1."""
        ahead = self._times(xp, cells)[1]
        return xp.exp(ahead * _of_rows(xp, np.maximum(self.rate, 0), cells, self.series))

    def _times(self, xp: Namespace, cells: Cells) -> tuple[Tensor, Tensor]:
        """τ up to the end of training, and what is carried on of the rest."""
        times = cells[self.column]
        tau = (xp.where(xp.isfinite(times), times, self.centre) - self.centre) / self.span
        return xp.clip(tau, -END - 1, END), xp.clip(tau - END, 0, 1) * self.damping


@dataclass(frozen=True, eq=False)
class Driver:
    """A number that moves with time, such as last week's sales, adds its `effect` for each unit.

    It will leave the range of the training rows as surely as time does.
    """

    column: str
    time: str
    start: Array  # (series, 1): the line in time that stands in for a missing number.
    pace: Array
    centre: float
    reach: float  # How far from the centre it is followed.
    effect: Array  # (outputs,)
    series: str | None = None

    @property
    def columns(self) -> list[str]:
        return [self.column, self.time, *([self.series] if self.series else [])]

    def line(self, xp: Namespace, cells: Cells) -> Line:
        return 1.0, self.distance(xp, cells) * self.effect

    def distance(self, xp: Namespace, cells: Cells) -> Tensor:
        """Of each row's number from the centre."""
        x = cells[self.column]
        start, pace = (_of_rows(xp, each, cells, self.series) for each in (self.start, self.pace))
        x = xp.where(xp.isfinite(x), x, cells[self.time] * pace + start) - self.centre
        return xp.clip(xp.where(xp.isfinite(x), x, 0.0), -self.reach, self.reach)


@dataclass(frozen=True, eq=False)
class Sizes:
    """A prediction is multiplied by the usual size of its category's level.

    The networks then learn a small series as closely as a large one.
    """

    column: str
    factors: Array  # (codes, outputs)

    def __post_init__(self) -> None:
        if self.factors.ndim != 2 or (self.factors <= 0).any():
            raise ValueError(f"The sizes of the column {self.column!r} are not valid.")

    @property
    def columns(self) -> list[str]:
        return [self.column]

    def line(self, xp: Namespace, cells: Cells) -> Line:
        return _of_rows(xp, self.factors, cells, self.column), 0.0


def _of_rows(xp: Namespace, table: Array, cells: Cells, series: str | None) -> Tensor:
    """The table's row for each code of the category `series` (N, outputs), or else its only one."""
    if series is None:
        return table[0]
    n_outputs = table.shape[1]
    return xp.take(table.ravel(), cells[series] * n_outputs + np.arange(n_outputs))
