"""Arrays as tables with their shapes, showing the rows and units that are worked through."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from deltarule.network.arrays import Array
from .formulas import Writer
from .scenes import NumberGrid
from .view import Units


class Axis(NamedTuple):
    """The places shown along one side of a matrix, with their names."""

    shown: Sequence[tuple[int, str]]
    size: int


@dataclass(frozen=True)
class Matrices:
    units: Units
    write: Writer
    rows: Axis  # Of the data.

    def by_row(self, formula: str, values: Array, stage: int) -> NumberGrid:
        return self.grid(formula, values, self.rows, self.axis(stage))

    def weights(self, formula: str, values: Array, layer: int) -> NumberGrid:
        return self.grid(formula, values, self.axis(layer), self.axis(layer + 1))

    def biases(self, formula: str, values: Array, layer: int) -> NumberGrid:
        return self.grid(formula, values[None], Axis([(0, "")], 1), self.axis(layer + 1))

    def axis(self, stage: int) -> Axis:
        return Axis(self.units.named(stage), self.units.widths[stage])

    def grid(self, formula: str, values: Array, down: Axis, across: Axis) -> NumberGrid:
        more = ["…"] * (len(across.shown) < across.size)
        header = ["", *(name for _, name in across.shown), *more]
        rows = [
            [name, *(self.write(values[i, j]) for j, _ in across.shown), *more]
            for i, name in down.shown
        ]
        rows += [["⋮", *[""] * (len(header) - 1)]] * (len(down.shown) < down.size)
        return NumberGrid(header, rows, f"{formula}  {shape(values)}")


def row_axis(numbers: Array, shown: Sequence[int]) -> Axis:
    return Axis([(n, f"row {numbers[n]}") for n in shown], len(numbers))


def shape(values: Array) -> str:
    return "({:,} × {:,})".format(*np.atleast_2d(values).shape)
