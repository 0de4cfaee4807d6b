"""Between the user's targets and the networks' outputs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd

from deltarule.data.dataset import Dataset, as_numbers
from deltarule.data.encoding import Encoding
from deltarule.data.targets import class_numbers, class_values
from deltarule.engines.interface import Data, Inputs
from deltarule.network.arrays import Array, Namespace, Tensor
from deltarule.network.losses import target_matrix
from deltarule.tables import load_table
from deltarule.tables.schema import Style
from .scaling import Scaling, check_finite
from .trend import Cells, Driver, Line, Sizes, Trend


class Adjustment(Protocol):
    @property
    def columns(self) -> list[str]:
        """Those that it reads. Contributions credit the first."""

    def line(self, xp: Namespace, cells: Cells) -> Line: ...


@dataclass(frozen=True, eq=False)
class TargetTransform:
    """`forward` takes the exposure, the sizes, the drivers and the trend out of the targets, and
    scales what is left. `inverse` puts them back into the networks' outputs."""

    encoding: Encoding
    scaling: Scaling | None = None
    trend: Trend | None = None
    drivers: Sequence[Driver] = ()
    sizes: Sequence[Sizes] = ()

    @cached_property
    def adjustments(self) -> list[Adjustment]:
        """In the order in which `inverse` applies them."""
        found: list[Adjustment | None] = [self.trend, *self.drivers, *self.sizes]
        found.append(self.encoding.exposure)
        return [each for each in found if each is not None]

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for each in self.adjustments for name in each.columns))

    def cells(self, rows: Any) -> Cells:
        """What the adjustments need of rows as read."""
        return self.encoding.cells(rows, self.columns)

    def forward(self, y: Array, cells: Cells) -> Array:
        for adjustment in reversed(self.adjustments):
            factor, offset = adjustment.line(np, cells)
            y = (y - offset) / np.where(factor > 0, factor, np.inf)
        return self.scaling.apply(y) if self.scaling else y

    def inverse(self, xp: Namespace, outputs: Tensor, cells: Cells) -> Tensor:
        y = self.scaling.restore(outputs) if self.scaling else outputs
        for adjustment in self.adjustments:
            factor, offset = adjustment.line(xp, cells)
            y = y * factor + offset
        return y

    def size(self, xp: Namespace, cells: Cells) -> Tensor | None:
        """The product of the `sizes` (N, outputs), if there are any."""
        factors = [each.line(xp, cells)[0] for each in self.sizes]
        for factor in factors[1:]:
            factors[0] = factors[0] * factor
        return factors[0] if factors else None

    def relative_to_size(self, rows: Any, *values: Array) -> list[Array]:
        """Values (N, C) of these rows as read, in units of their series' sizes if there are any."""
        size = self.size(np, self.cells(rows))
        return [each if size is None else each / size for each in values]

    def targets(self, data: Dataset, n_outputs: int) -> Array:
        """What the networks should give for these rows (N, classes or targets)."""
        return self.forward(target_matrix(np, data.y, n_outputs).astype(float), self.cells(data.X))

    def weights(self, data: Dataset) -> Array | None:
        exposure = self.encoding.exposure
        return exposure.rates(data).weights if exposure else data.weights

    def engine_data(self, inputs: Inputs, data: Dataset, n_units: int) -> Data:
        """For networks with this many outputs. Two classes may share one."""
        t, dtype = data.y, inputs.X.dtype
        if data.task != "classification" or n_units == 1:
            t = self.targets(data, data.n_outputs)[:, -n_units:]
        with np.errstate(over="ignore"):
            targets = np.ascontiguousarray(t, dtype)
        check_finite(targets, "y")
        weights = self.weights(data)
        return Data(inputs, targets, None if weights is None else weights.astype(dtype))


@dataclass(frozen=True, eq=False)
class TargetReader:
    """Reads true values as the training table's were read."""

    encoding: Encoding
    name: str | None
    labels: Array | None
    class_names: list[str] | None

    @classmethod
    def of(cls, training: Dataset, encoding: Encoding | None = None) -> Self:
        """Without an `encoding`, it has one that parses every column and encodes none."""
        encoding = encoding or Encoding(training.X.shape[1], training.columns, training.schema)
        names = training.output_names if training.task == "classification" else None
        return cls(encoding, training.target, training.labels, names)

    @property
    def style(self) -> Style | None:
        """How the training table wrote its target, if the model was trained on a whole table."""
        schema, is_input = self.encoding.schema, self.name in self.encoding.names
        return schema.columns.get(self.name) if schema and self.name and not is_input else None

    def parsed(self, data: Dataset) -> Dataset:
        """With y read, and without the rows that then lack it."""
        y = data.y.ravel()
        if not (self.style and y.size == len(data) > 0):
            return data
        if self.labels is not None and {*pd.unique(y)} <= {*self.labels}:
            return data
        column = self._read(y)
        present = np.flatnonzero(column.notna())
        column = column.iloc[present]
        y = as_numbers(column) if self.labels is None else self.as_labels(column)
        return replace(data.take(present) if len(present) < len(data) else data, y=y)

    def as_labels(self, column: "pd.Series[Any]") -> Array:
        """Parsed cells as the model's classes: 0.05 is the class "5%". Others stay as they are."""
        values, labels = class_values(column), self.labels
        if labels is None or labels.dtype != object or not self.style:
            return values
        names = self.class_names or [str(label) for label in labels.tolist()]
        numbers, known = class_numbers(class_values(self._read(names)), values)
        return np.append(labels, known[len(labels) :])[numbers]

    def _read(self, cells: Any) -> "pd.Series[Any]":
        frame = pd.DataFrame({self.name: cells})
        return load_table(frame, schema=self.encoding.schema).frame.iloc[:, 0]
