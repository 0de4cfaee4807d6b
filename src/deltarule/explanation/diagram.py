"""Where a network's units and weights go in its drawing. The template turns them into SVG."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import ClassVar, NamedTuple

import numpy as np

from deltarule.network.arrays import Array
from deltarule.text import wrapped
from .formulas import Writer
from .view import Units

RADIUS, COLUMN, MARGIN = 27, 164, 60
ROOM_FOR_A_LABEL = 15  # Of the height of a row, for each line of a layer.
HALF_A_LABEL = 43
CAPTION_WIDTH, CAPTION_LINES, LINE = 15, 3, 16
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")

brief = Writer(3)


class Node(NamedTuple):
    x: float
    y: float
    name: str
    caption: list[str]  # By line, as is the value.
    tooltip: str
    value: list[str]
    note: str
    lit: bool


class Edge(NamedTuple):
    x1: float
    y1: float
    x2: float
    y2: float
    source: str
    unit: str
    positive: bool
    thickness: float
    active: bool
    label: str
    label_x: float
    label_y: float
    crowded: bool  # Its label shows only while its unit is singled out.


def _in_circle(value: float) -> list[str]:
    """On two lines if it is long, such as 1.23 and ×10⁻⁴."""
    if len(text := brief(value)) <= 6:
        return [text]
    digits, exponent = f"{value:.2e}".split("e")
    return [digits, "×10" + str(int(exponent)).translate(SUPERSCRIPTS)]


@dataclass
class Diagram:
    kind: ClassVar[str] = "diagram"
    radius: ClassVar[int] = RADIUS

    units: Units
    weights: list[Array]  # These give the lines their colour and thickness.
    values: list[Array]  # By stage, as far as they are known.
    labelled: dict[int, Array] = field(default_factory=dict)  # Numbers on the lines, by layer.
    active: int | None = None  # The layer whose lines stand out.
    notes: dict[int, tuple[str, Array]] = field(default_factory=dict)  # Under the units, by stage.
    line_label: str = "weights"
    backward: bool = False
    flowing: bool = True
    lit: Sequence[str] = ()  # The units that are being worked on.

    @property
    def collecting(self) -> bool:
        """Whether the active lines belong to the units at their start, as in passing δ back."""
        return self.active is not None and self.lit == self.units.names[self.active]

    @property
    def width(self) -> int:
        return 2 * MARGIN + self._column * len(self.weights)

    @property
    def height(self) -> int:
        return max(map(self._level_height, range(len(self.units.widths)))) + 8

    @property
    def _column(self) -> int:
        return COLUMN if len(self.weights) > 1 else COLUMN * 3 // 2

    @property
    def _row(self) -> int:
        lines = max(len(caption) for stage in self._captions for caption in stage.values())
        return max(140 if max(map(len, self.units.shown)) <= 3 else 0, 96 + LINE * lines)

    @cached_property
    def _captions(self) -> list[dict[int, list[str]]]:
        found = []
        for stage, shown in enumerate(self.units.shown):
            whole = [self.units.captioned(stage, j) for j in shown]
            lines = (wrapped(text, CAPTION_WIDTH, CAPTION_LINES) for text in whole)
            found.append(dict(zip(shown, lines, strict=True)))
        return found

    def _level_height(self, stage: int) -> int:
        return self._row * len(self.units.shown[stage]) + 24 * bool(self.units.left_out(stage))

    def _places(self, stage: int) -> list[tuple[int, float, float]]:
        """Each shown unit's number and centre."""
        x, top = MARGIN + self._column * stage, (self.height - self._level_height(stage)) / 2
        top += LINE / 2 * (max(map(len, self._captions[stage].values())) - 1)
        return [(j, x, top + self._row * (n + 0.5)) for n, j in enumerate(self.units.shown[stage])]

    def nodes(self) -> Iterator[Node]:
        for stage, names in enumerate(self.units.names):
            for j, x, y in self._places(stage):
                caption, tooltip = self._captions[stage][j], self.units.captioned(stage, j)
                value = _in_circle(self.values[stage][j]) if stage < len(self.values) else []
                symbol, numbers = self.notes.get(stage, ("", None))
                note = "" if numbers is None else f"{symbol} = {brief(numbers[j])}"
                yield Node(x, y, names[j], caption, tooltip, value, note, names[j] in self.lit)

    def omissions(self) -> Iterator[tuple[float, float, int]]:
        """Where to say how many units are not drawn."""
        for stage in range(len(self.units.widths)):
            if count := self.units.left_out(stage):
                _, x, y = self._places(stage)[-1]
                yield x, y + RADIUS + 39, count

    def edges(self) -> Iterator[Edge]:
        names, shown = self.units.names, self.units.shown
        drawn = [W[np.ix_(shown[k], shown[k + 1])] for k, W in enumerate(self.weights)]
        largest = max(np.abs(W).max() for W in drawn) or 1.0
        for k, W in enumerate(self.weights):
            sources, ends = self._places(k), self._places(k + 1)
            labels, fans = self.labelled.get(k), min(drawn[k].shape) > 1
            crowded = fans and drawn[k].size * ROOM_FOR_A_LABEL > self._row
            # Labels sit at the end from which fewer lines fan out, where they fall evenly apart.
            along = min(0.4, 1 / (min(len(sources), len(ends)) + 1))
            along = along if len(ends) <= len(sources) else 1 - along
            along = 0.5 if crowded else along
            for (i, left, y1), (j, right, y2) in product(sources, ends):
                x1, x2, unit = left + RADIUS, right - RADIUS, names[k + 1][j]
                stroke = W[i, j] >= 0, round(1 + 3 * abs(W[i, j]) / largest, 1)
                active = k == self.active and (self.collecting or unit in self.lit)
                label = "" if labels is None else brief(labels[i, j])
                across = np.clip(x1 + along * (x2 - x1), x1 + HALF_A_LABEL, x2 - HALF_A_LABEL)
                at = round(float(across), 1), round(y1 + along * (y2 - y1), 1)
                yield Edge(x1, y1, x2, y2, names[k][i], unit, *stroke, active, label, *at, crowded)
