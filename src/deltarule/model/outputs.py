"""From a network's outputs to the user's labels, probabilities and numbers."""

from dataclasses import dataclass

import numpy as np

from deltarule.network.arrays import Array
from .scaling import Scaling

TASKS = ("classification", "multilabel", "regression")
SMALLEST_PROBABILITY = 1e-30


@dataclass(frozen=True, eq=False)
class Errors:
    """How far targets lay from their out-of-fold predictions, for predictions of a few sizes."""

    centres: Array  # (outputs, sizes), rising.
    quantiles: Array  # (outputs, sizes, levels): of target − prediction, evenly from 0 to 1.

    def __post_init__(self) -> None:
        if self.quantiles.ndim != 3 or self.quantiles.shape[:2] != self.centres.shape:
            raise ValueError("The error quantiles do not match their centres.")

    def at(self, predictions: Array, level: float) -> Array:
        """One quantile of the error, for each of the predictions (N, outputs)."""
        levels = np.linspace(0, 1, self.quantiles.shape[2])
        by_size = np.apply_along_axis(lambda q: np.interp(level, levels, q), 2, self.quantiles)
        return np.column_stack(list(map(np.interp, predictions.T, self.centres, by_size)))


@dataclass(frozen=True, eq=False)
class Horizon:
    """How far off a model of the earlier rows was on the latest: the errors of a forecast."""

    column: str  # Of the times.
    end: float  # The latest time in training.
    span: float  # Of the times that were forecast.
    errors: Errors

    def reach(self, predictions: Array, times: Array, coverage: float) -> Array:
        """Half an interval's width (N, outputs), or 0 for a time that is not past training.

        It grows as a random walk's would: the variance doubles over one more `span`.
        """
        ahead = np.fmax(times - self.end, 0)[:, None] / self.span
        return np.where(ahead > 0, np.sqrt(1 + ahead) * self.errors.at(predictions, coverage), 0)


@dataclass(frozen=True, eq=False)
class OutputMap:
    task: str
    prior: Array  # Each class's or label's share of the training weight, or each target's mean.
    labels: Array | None = None  # The classes, sorted.
    threshold: float = 0.5  # A lone or multilabel output above this means yes.
    temperature: float = 1.0  # Divides the log-probabilities.
    scaling: Scaling | None = None  # Of regression targets.
    nonnegative: bool = False  # No target was below zero, so no prediction is.
    errors: Errors | None = None
    horizon: Horizon | None = None
    loss: str | None = None  # That an ensemble is judged by, whatever each member learnt by.

    def __post_init__(self) -> None:
        if self.task not in TASKS:
            raise ValueError(f"Unknown task {self.task!r}.")
        sizes = {self.prior.shape}
        if self.task != "regression":
            sizes.add(() if self.labels is None else self.labels.shape)
        if self.scaling:
            sizes.add(self.scaling.scale.shape)
        for errors in filter(None, (self.errors, self.horizon.errors if self.horizon else None)):
            sizes.add(errors.centres.shape[:1])
        if sizes != {(self.prior.size,)} or not self.temperature > 0:
            raise ValueError("The labels, scaling and calibration disagree about the outputs.")

    @property
    def n_outputs(self) -> int:
        """The number of classes, labels or targets."""
        return len(self.prior)

    def fits(self, n_outputs: int) -> bool:
        """Two classes may share one output."""
        binary = self.task == "classification" and len(self.prior) == 2
        return n_outputs == len(self.prior) or (binary and n_outputs == 1)

    def numbers(self, y: Array) -> Array:
        """A regression's outputs in the targets' own units (N, outputs)."""
        values = self.scaling.restore(y) if self.scaling else y.astype(np.float64)
        return np.maximum(values, 0) if self.nonnegative else values

    def decisions(self, y: Array) -> Array:
        """In the form of `Dataset.y`: class numbers, indicators or numbers."""
        if self.task == "classification":
            return self.class_numbers(y)
        return self.numbers(y) if self.task == "regression" else (y > self.threshold).astype(int)

    def predictions(self, y: Array) -> Array:
        """Labels (N,), an indicator matrix, or numbers (N,) or (N, outputs)."""
        values = self.decisions(y)
        if self.labels is not None and values.ndim == 1:
            return self.labels[values]
        return values[:, 0] if y.shape[1] == 1 else values

    def interval(self, y: Array, coverage: float, times: Array, growth: Array | float) -> Array:
        """Lower and upper bounds (N, outputs, 2). `times` are the rows', for the `horizon`, whose
        errors are multiplied by the `growth` of a trend."""
        if self.errors is None:
            raise ValueError("`interval` needs the default model of a regression, a Tabular one.")
        if not 0 < coverage < 1:
            raise ValueError(f"The coverage must lie between 0 and 1, such as 0.9; got {coverage}.")
        centre, tail = self.numbers(y), (1 - coverage) / 2
        reach = growth * self.horizon.reach(centre, times, coverage) if self.horizon else 0
        low = centre + np.minimum(self.errors.at(centre, tail), -reach)
        high = centre + np.maximum(self.errors.at(centre, 1 - tail), reach)
        return np.stack([np.maximum(low, 0) if self.nonnegative else low, high], axis=-1)

    def class_numbers(self, y: Array) -> Array:
        numbers: Array = y.argmax(1) if y.shape[1] > 1 else (y[:, 0] > self.threshold).view(np.int8)
        return numbers

    def probabilities(self, y: Array) -> Array:
        """(N, classes or labels). Outputs that are not probabilities are clipped and normalised."""
        p = np.minimum(np.maximum(y, 0, dtype=np.float64), 1)
        if self.task == "multilabel":
            return self._tempered(np.stack([1 - p, p], axis=-1))[..., 1]
        return self._tempered(np.hstack([1 - p, p]) if y.shape[1] == 1 else p)

    def _tempered(self, p: Array) -> Array:
        p = np.maximum(p, SMALLEST_PROBABILITY)
        if self.temperature != 1:
            p **= 1 / self.temperature
        p /= p.sum(axis=-1, keepdims=True)
        return p
