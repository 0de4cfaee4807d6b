"""The distribution of a regression's errors, as the model keeps it.

It is read over an array namespace `xp`, so that NumPy and ONNX agree, for a column (N, 1) of one
output's predictions at a time.
"""

from dataclasses import dataclass, field

import numpy as np

from deltarule.network.arrays import Array, Namespace, Tensor


@dataclass(frozen=True, eq=False)
class ErrorScales:
    """The mean absolute error, and the share of the targets that are 0, by the prediction."""

    centres: Array  # (outputs, sizes), rising.
    means: Array
    zeros: Array

    def __post_init__(self) -> None:
        if self.centres.ndim != 2 or not self.centres.shape == self.means.shape == self.zeros.shape:
            raise ValueError("The scales of the errors do not match their centres.")

    def scale(self, xp: Namespace, c: int, predictions: Tensor) -> Tensor:
        return xp.interp(predictions, self.centres[c], self.means[c])

    def of(self, predictions: Array) -> Array:
        """The `scale` of every output (N, outputs)."""
        return np.column_stack([self.scale(np, c, y) for c, y in enumerate(predictions.T)])

    def zero_share(self, xp: Namespace, c: int, predictions: Tensor) -> Tensor:
        return xp.interp(predictions, self.centres[c], self.zeros[c])


@dataclass(frozen=True, eq=False)
class UnseenLevel:
    """How much more is in doubt about a row whose category is one that training never saw."""

    column: str
    deviations: Array  # (outputs,), in units of the row's scale.


@dataclass(frozen=True, eq=False)
class Errors:
    """How far targets lay from their out-of-fold predictions, for predictions of a few sizes."""

    centres: Array  # (outputs, sizes), rising.
    quantiles: Array  # (outputs, sizes, levels): of target − prediction,
    levels: Array  # at these, which rise from 0 to 1.
    scales: ErrorScales | None = None  # With one, the quantiles are in units of each row's scale.
    unseen: list[UnseenLevel] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.centres.ndim != 2 or self.quantiles.shape != (
            *self.centres.shape,
            self.levels.size,
        ):
            raise ValueError("The error quantiles do not match their centres.")
        if self.scales and len(self.scales.centres) != len(self.centres):
            raise ValueError("The error quantiles do not match their scales.")

    def at(self, xp: Namespace, c: int, predictions: Tensor, level: float) -> Tensor:
        by_size = np.array([np.interp(level, self.levels, each) for each in self.quantiles[c]])
        return xp.interp(predictions, self.centres[c], by_size)


@dataclass(frozen=True, eq=False)
class Horizon:
    """How far off a model of the earlier rows was on the latest: the errors of a forecast."""

    column: str  # Of the times.
    end: float  # The latest time in training.
    span: float  # Of the times that were forecast.
    errors: Errors  # Only their sizes.

    def widening(self, xp: Namespace, times: Tensor) -> Tensor:
        """What those errors are multiplied by, or 0 for a time that is not past training.

        It grows as a random walk's would: the variance doubles over one more `span`.
        """
        ahead = xp.where(times > self.end, times - self.end, 0) / self.span
        return xp.where(ahead > 0, xp.sqrt(1 + ahead), 0)
