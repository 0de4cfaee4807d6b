"""From a network's outputs to the user's labels, probabilities and numbers."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from deltarule.caches import Cacheless
from deltarule.network.arrays import Array
from .errors import Errors, Horizon
from .scaling import Scaling

TASKS = ("classification", "multilabel", "regression")
SMALLEST_PROBABILITY = 1e-30


@dataclass(frozen=True, eq=False)
class OutputMap(Cacheless):
    task: str
    prior: Array  # Each class's or label's share of the training weight, or each target's mean.
    labels: Array | None = None  # The classes, sorted.
    threshold: float = 0.5  # A lone or multilabel output above this means yes.
    temperature: float = 1.0  # Divides the log-probabilities.
    scaling: Scaling | None = None  # Of regression targets.
    nonnegative: bool = False  # No target was below zero, so no prediction is,
    signed: list[int] = field(default_factory=list)  # but for those of these outputs.
    errors: Errors | None = None
    horizon: Horizon | None = None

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

    @cached_property
    def floors(self) -> Array:
        """The least that each target's prediction may be."""
        is_signed = np.isin(np.arange(self.n_outputs), self.signed)
        return np.where(is_signed | (not self.nonnegative), -np.inf, 0)

    def fits(self, n_outputs: int) -> bool:
        """Two classes may share one output."""
        binary = self.task == "classification" and len(self.prior) == 2
        return n_outputs == len(self.prior) or (binary and n_outputs == 1)

    def numbers(self, y: Array) -> Array:
        """A regression's outputs in the targets' own units (N, outputs)."""
        values = self.scaling.restore(y) if self.scaling else y.astype(np.float64)
        return np.maximum(values, self.floors) if self.nonnegative else values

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
