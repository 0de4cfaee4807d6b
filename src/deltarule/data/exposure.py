"""The exposure: the time or size that a count or a cost is proportional to.

It is a column of X that is no input. The networks learn a rate, with rows weighted by exposure.
"""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np

from deltarule.network.arrays import Array, Namespace, Tensor
from deltarule.notes import quote
from .dataset import Dataset, as_numbers
from .encoders import Column, Encoder

D = TypeVar("D", bound=Dataset)

PASSED = "(exposure)"  # The column that holds values passed beside X.


@dataclass(frozen=True, eq=False)
class ExposureEncoder(Encoder):
    kind = "exposure"
    reads = ()
    description = "the exposure, which the prediction is proportional to"

    mean: float = 1.0  # In training. The networks predict for a row of this exposure.

    @classmethod
    def of(cls, data: Dataset) -> Self | None:
        if data.exposure is None:
            return None
        mean = np.average(exposures(data.X[data.exposure]), weights=data.weights)
        return cls(data.exposure, mean=float(mean))

    @property
    def name(self) -> str:
        return "exposure" if self.column == PASSED else self.column

    def cells(self, column: Column) -> Array:
        return exposures(column, name=self.column)

    @property
    def columns(self) -> list[str]:
        return [self.column]

    def line(self, xp: Namespace, cells: Mapping[str, Tensor]) -> tuple[Tensor, float]:
        """As a step of the `TargetTransform`. An export cannot refuse a row, so it gives NaN."""
        exposure = cells[self.column]
        return xp.where(-exposure > 0, np.nan, exposure) / self.mean, 0.0

    def factors(self, rows: Column) -> Array:
        """What each row's outputs are multiplied by (N, 1)."""
        return self.cells(rows[self.column])[:, None] / self.mean

    def rates(self, data: D) -> D:
        """The data as if every row had the mean exposure."""
        factors = self.factors(data.X)
        weights = factors[:, 0] * (1.0 if data.weights is None else data.weights)
        return replace(data, y=data.y / np.where(factors > 0, factors, np.inf), weights=weights)


def exposures(
    column: Column, place: Callable[[int], str] | None = None, name: str | None = None
) -> Array:
    name = column.name if name is None else name
    what = "`exposure`" if name == PASSED else f"the column {quote(name)}"
    if column.dtype.kind not in "biuf":
        raise ValueError(f"An exposure must be a number from 0, but {what} holds other things.")
    values = as_numbers(column)
    if (bad := ~np.isfinite(values) | (values < 0)).any():
        row = int(bad.argmax())
        found = "a missing value" if np.isnan(values[row]) else f"{values[row]:g}"
        found += f" on {place(row)}" if place else ""
        raise ValueError(f"An exposure must be a number from 0, but {what} has {found}.")
    return values


def with_exposure_column(data: D, name: str | None) -> D:
    """Rows of no exposure say nothing about a rate, so they get no weight."""
    if name is None:
        return data
    if name not in data.names:
        raise ValueError(f"There is no column {name!r} to use for exposure.")
    if (is_exposed := exposures(data.X[name]) > 0).all():
        return replace(data, exposure=name)
    if not is_exposed.any():
        raise ValueError("Every exposure is 0, so there is no rate to learn.")
    logging.getLogger("deltarule").warning(
        f"Left out {(~is_exposed).sum():,} rows for their exposure of 0."
    )
    weights = is_exposed * (1.0 if data.weights is None else data.weights)
    return replace(data, exposure=name, weights=weights)
