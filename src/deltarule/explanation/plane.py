"""Where rows of two inputs, and a perceptron's boundary, go in a drawing of the plane."""

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from deltarule.network.arrays import Array

SIZE = 400
OUT_OF_SIGHT = 0.75 * SIZE  # From the centre: beyond the corners.
MOST_POINTS = 600


class Pose(NamedTuple):
    """A line: the direction of its positive side, and its distance from the centre that way."""

    degrees: float
    offset: float

    @property
    def in_sight(self) -> bool:
        angle = math.radians(self.degrees)
        return abs(self.offset) < SIZE / 2 * (abs(math.cos(angle)) + abs(math.sin(angle)))


class Scatter:
    """The rows, which every scene of one unit shares."""

    def __init__(self, key: str, X: Array, targets: Array, axes: list[str], label: str) -> None:
        self.key, self.X, self.targets, self.axes, self.label = key, X, targets, axes, label
        low, high = X.min(axis=0), X.max(axis=0)
        self.centre = (low + high) / 2
        self.few = len(X) <= 12
        room = 2.4 if self.few else 1.2  # A truth table's boundary roams far from its rows.
        self.span = np.where(high > low, high - low, np.maximum(np.abs(high), 1)) * room
        self.scale = np.array([SIZE, -SIZE]) / self.span  # The page's y runs downwards.

    def points(self) -> list[tuple[float, float, bool]]:
        return self.marks(np.unique(np.linspace(0, len(self.X) - 1, MOST_POINTS).astype(int)))

    def marks(self, rows: Array) -> list[tuple[float, float, bool]]:
        """Each row's place, and whether its target is 1."""
        placed = np.round((self.X[rows] - self.centre) * self.scale + SIZE / 2, 1)
        return [(x, y, t > 0) for (x, y), t in zip(placed, self.targets[rows], strict=True)]

    def ticks(self, axis: int) -> list[tuple[float, str]]:
        """Round values along an axis, each with its place."""
        centre, span = self.centre[axis], self.span[axis]
        power = 10 ** math.floor(math.log10(span / 6))
        gap = next(power * m for m in (1, 2, 5, 10) if span / (power * m) <= 6)
        first, last = math.ceil((centre - span / 2) / gap), math.floor((centre + span / 2) / gap)
        return [
            (round((n * gap - centre) * self.scale[axis] + SIZE / 2, 1), f"{n * gap:.10g}")
            for n in range(first, last + 1)
        ]

    def pose(self, weights: Array) -> Pose | None:
        """The line u = 0. Weights that are all zero have none."""
        if not weights.any():
            return None
        right, down = weights[:2] / self.scale
        at_centre, steepness = self.centre @ weights[:2] + weights[2], math.hypot(right, down)
        offset = -at_centre / steepness if steepness else -math.copysign(math.inf, at_centre)
        offset = min(max(offset, -OUT_OF_SIGHT), OUT_OF_SIGHT)
        return Pose(round(math.degrees(math.atan2(down, right)), 3), round(offset, 2))


@dataclass
class Plane:
    kind: ClassVar[str] = "plane"
    width: ClassVar[int] = SIZE

    scatter: Scatter
    weights: Array  # With the bias last.
    earlier_weights: Array | None
    rows: Array  # To ring.

    @property
    def boundary(self) -> Pose | None:
        return self.scatter.pose(self.weights)

    @property
    def earlier(self) -> Pose | None:
        """Within half a turn of the boundary, so that the one moves to the other the short way."""
        pose = None if self.earlier_weights is None else self.scatter.pose(self.earlier_weights)
        if pose and self.boundary:
            turns = round((self.boundary.degrees - pose.degrees) / 360)
            return Pose(pose.degrees + 360 * turns, pose.offset)
        return pose

    def rings(self) -> list[tuple[float, float, bool]]:
        return self.scatter.marks(self.rows[:MOST_POINTS])
