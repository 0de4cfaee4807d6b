"""What an explanation is told in: scenes of equations, about units that have names."""

import re
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from deltarule.model.scaling import Scaling
from deltarule.network.arrays import Array
from deltarule.text import printable

if TYPE_CHECKING:
    from deltarule.explanation.diagram import Diagram
    from deltarule.explanation.plane import Plane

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
    notes: Sequence[str] = ()
    scaled_inputs: Scaled | None = None
    scaled_target: Scaled | None = None

    def __post_init__(self) -> None:
        if type(self.digits) is not int or not 1 <= self.digits <= 17:
            raise ValueError(f"digits must be a whole number from 1 to 17; got {self.digits!r}.")


class Equation(NamedTuple):
    """name = working = result. `unit` is the one that it belongs to."""

    name: str
    working: str
    result: str
    unit: str = ""
    remark: str = ""

    @property
    def steps(self) -> str:
        """The working without doubled brackets, unless it only repeats the result."""
        if self.working in (self.result, f"({self.result})"):
            return ""
        return re.sub(r"(\(|, )\((-[^()]+)\)\)", r"\1\2)", self.working)


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]  # A name, then numbers.


@dataclass(frozen=True)
class Scene:
    phase: str
    title: str
    text: list[str]
    drawing: "Diagram | Plane"
    rules: list[str] = field(default_factory=list)  # The formulas, in symbols.
    equations: list[Equation] = field(default_factory=list)
    table: Table | None = None


class Units:
    """Each unit's name, and which are shown. Level 0 is the inputs, and level k + 1 is layer k."""

    def __init__(self, importance: Sequence[Array], view: View) -> None:
        self.widths = [len(level) for level in importance]
        depth = len(importance) - 1
        hidden = ["h"] if depth == 2 else [f"h{k}." for k in range(1, depth)]
        self.names = [
            [letter] if letter == "y" and n == 1 else [f"{letter}{j + 1}" for j in range(n)]
            for letter, n in zip(["x", *hidden, "y"], self.widths, strict=True)
        ]
        self._labels = {0: view.input_labels, depth: view.output_labels}
        self.shown = [most_important(level) for level in importance]
        self.opened = None if view.unit is None else self._find(view.unit)
        if self.opened:
            level, j = self.opened
            self.shown[level] = sorted({*self.shown[level], j})

    def _find(self, name: str) -> tuple[int, int]:
        for level, names in enumerate(self.names[1:], start=1):
            if name in names:
                return level, names.index(name)
        known = ", ".join(" to ".join(dict.fromkeys([n[0], n[-1]])) for n in self.names[1:])
        raise ValueError(f"There is no unit {name!r} to open. The units are {known}.")

    def only(self, level: int, j: int) -> "Units":
        """The same, with one unit shown of this level."""
        fewer = copy(self)
        fewer.shown = [[j] if k == level else shown for k, shown in enumerate(self.shown)]
        return fewer

    def label(self, level: int, j: int) -> str:
        """The unit's column or class, if it has one."""
        labels = self._labels.get(level)
        return printable(labels[j]) if labels else ""

    def captioned(self, level: int, j: int) -> str:
        return ": ".join(filter(None, [self.names[level][j], self.label(level, j)]))

    def weight(self, layer: int, source: int | None, unit: int) -> str:
        """The weight from no source is the bias."""
        name = self.names[layer + 1][unit]
        return f"b[{name}]" if source is None else f"w[{self.names[layer][source]}→{name}]"

    def left_out(self, level: int) -> int:
        return self.widths[level] - len(self.shown[level])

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


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}" + "s" * (n != 1)
