"""The geometry of a waterfall chart: bars that lead from a baseline to a total."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

LABELS, MARGIN, LINE = 190, 16, 30  # In pixels: the room at the left and right, and a bar's.


class Bar(NamedTuple):
    label: str
    y: float
    start: float
    end: float


@dataclass(frozen=True)
class Waterfall:
    kind: ClassVar[str] = "waterfall"
    width: ClassVar[int] = 520

    baseline: float
    parts: list[tuple[str, float]]
    total_label: str

    @property
    def height(self) -> int:
        return LINE * (len(self.parts) + 2)

    def bars(self) -> Iterator[Bar]:
        """The first and the last, for the baseline and the total, have no length."""
        labels, parts = zip(("baseline", 0), *self.parts, (self.total_label, 0), strict=True)
        sums = np.cumsum([self.baseline, *parts])
        x = LABELS + (sums - sums.min()) / (np.ptp(sums) or 1) * (self.width - LABELS - MARGIN)
        for at, label in enumerate(labels):
            yield Bar(label, LINE * (at + 0.5), *x[at : at + 2].round(1).tolist())
