"""How an explanation is shown: its labels and notes, and the units' names."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from deltarule.model.scaling import Scaling
from deltarule.network.arrays import Array
from deltarule.text import printable

WIDEST_SHOWN_WHOLE = 8
SHOWN_OF_A_WIDE_LAYER = 4


class Scaled(NamedTuple):
    """Values as the data has them, and how the model standardises them."""

    raw: Array
    scaling: Scaling


@dataclass(frozen=True, eq=False)
class View:
    """How to present the numbers. Nothing here changes them."""

    title: str | None = None
    digits: int = 6
    unit: str | None = None  # The one that is opened.
    input_labels: Sequence[str] = ()
    output_labels: Sequence[str] = ()
    has_classes: bool = False  # Whether each output stands for a class.
    notes: Sequence[str] = ()
    scaled_inputs: Scaled | None = None
    scaled_target: Scaled | None = None

    def __post_init__(self) -> None:
        if type(self.digits) is not int or not 1 <= self.digits <= 17:
            raise ValueError(f"digits must be a whole number from 1 to 17; got {self.digits!r}.")


class Units:
    """Each unit's name, and which are shown. Stage 0 is the inputs, and stage k + 1 is layer k."""

    def __init__(self, importance: Sequence[Array], view: View) -> None:
        """`importance` has a number for each unit of each stage, or one for each row and unit."""
        importance = [np.abs(np.atleast_2d(stage)).max(axis=0) for stage in importance]
        self.widths = [len(stage) for stage in importance]
        depth = len(importance) - 1
        hidden = ["h"] if depth == 2 else [f"h{k}." for k in range(1, depth)]
        self.names = [
            [letter] if letter == "y" and n == 1 else [f"{letter}{j + 1}" for j in range(n)]
            for letter, n in zip(["x", *hidden, "y"], self.widths, strict=True)
        ]
        self._labels = {0: view.input_labels, depth: view.output_labels}
        self.shown = [most_important(stage) for stage in importance]
        self.opened = None if view.unit is None else self._find(view.unit)
        if self.opened:
            stage, j = self.opened
            self.shown[stage] = sorted({*self.shown[stage], j})

    def _find(self, name: str) -> tuple[int, int]:
        for stage, names in enumerate(self.names[1:], start=1):
            if name in names:
                return stage, names.index(name)
        known = ", ".join(" to ".join(dict.fromkeys([n[0], n[-1]])) for n in self.names[1:])
        raise ValueError(f"There is no unit {name!r} to open. The units are {known}.")

    def only(self, stage: int, j: int) -> "Units":
        """The same, with one unit shown of this stage."""
        fewer = copy(self)
        fewer.shown = [[j] if k == stage else shown for k, shown in enumerate(self.shown)]
        return fewer

    def label(self, stage: int, j: int) -> str:
        """The unit's column or class, if it has one."""
        labels = self._labels.get(stage)
        return printable(labels[j]) if labels else ""

    def captioned(self, stage: int, j: int) -> str:
        return ": ".join(filter(None, [self.names[stage][j], self.label(stage, j)]))

    def weight(self, layer: int, source: int | None, unit: int) -> str:
        """The weight from no source is the bias."""
        name = self.names[layer + 1][unit]
        return f"b[{name}]" if source is None else f"w[{self.names[layer][source]}→{name}]"

    def named(self, stage: int) -> list[tuple[int, str]]:
        """The shown units' numbers and names."""
        return [(j, self.names[stage][j]) for j in self.shown[stage]]

    def places(self, layer: int) -> list[tuple[int | None, int]]:
        """The source and unit of each shown parameter. A bias has no source."""
        return [(i, j) for j in self.shown[layer + 1] for i in [*self.shown[layer], None]]

    def letter(self, stage: int) -> str:
        return self.names[stage][0][0]

    def left_out(self, stage: int) -> int:
        return self.widths[stage] - len(self.shown[stage])

    def layer_title(self, layer: int) -> str:
        n_hidden = len(self.widths) - 2
        if layer == n_hidden:
            return "the output layer"
        return "the hidden layer" if n_hidden == 1 else f"hidden layer {layer + 1}"


def most_important(values: Array) -> list[int]:
    """All the places of a short vector, or those of the few largest in size."""
    if len(values) <= WIDEST_SHOWN_WHOLE:
        return list(range(len(values)))
    return sorted(np.argsort(-np.abs(values), kind="stable")[:SHOWN_OF_A_WIDE_LAYER].tolist())
