"""Where rows of two inputs, and units' boundaries, go in a drawing of the plane."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from deltarule.network.arrays import Array
from deltarule.notes import in_words
from .view import Units

SIZE = 400
OUT_OF_SIGHT = 0.75 * SIZE  # From the centre: beyond the corners.
MOST_POINTS, MOST_CLASSES = 600, 8
FEW_ROWS, TOGETHER = 12, 20  # So few are each labelled, and those so near share a label.
NEAR = 8  # Times the rows' own range. A boundary further off would shrink them to a dot.


class Pose(NamedTuple):
    """A line: the direction of its positive side, and its distance from the centre that way."""

    degrees: float
    offset: float

    @property
    def in_sight(self) -> bool:
        angle = math.radians(self.degrees)
        return abs(self.offset) < SIZE / 2 * (abs(math.cos(angle)) + abs(math.sin(angle)))


class Scatter:
    """The rows in a frame that also holds the points `beside` them. Many scenes share one."""

    def __init__(self, key: str, X: Array, classes: Array, numbers: Array, beside: Array) -> None:
        self.key, self.X, self.classes, self.numbers = key, X, classes, numbers
        self.few = len(X) <= FEW_ROWS
        room = 0.7 if self.few else 0.1  # A truth table's boundary roams far from its rows.
        low, high = X.min(axis=0) - room * _range(X), X.max(axis=0) + room * _range(X)
        outside = beside[((beside < low) | (beside > high)).any(axis=1)]
        margin = 0.08 * np.ptp([low, high, *outside], axis=0)
        low, high = np.min([low, *outside - margin], 0), np.max([high, *outside + margin], 0)
        self.centre, self.span = (low + high) / 2, high - low
        self.scale = np.array([SIZE, -SIZE]) / self.span  # The page's y runs downwards.

    def points(self) -> list[tuple[float, float, int]]:
        return self.marks(np.unique(np.linspace(0, len(self.X) - 1, MOST_POINTS).astype(int)))

    def marks(self, rows: Array) -> list[tuple[float, float, int]]:
        """Each row's place and class."""
        placed = np.round((self.X[rows] - self.centre) * self.scale + SIZE / 2, 1)
        return [(x, y, c) for (x, y), c in zip(placed, self.classes[rows], strict=True)]

    def labels(self, rows: Array) -> list[tuple[float, float, str]]:
        """The rows' numbers, with one label for all that lie together."""
        groups: dict[tuple[float, float], list[str]] = {}
        for (x, y, _), number in zip(self.marks(rows), self.numbers[rows], strict=True):
            place = next((at for at in groups if math.dist(at, (x, y)) < TOGETHER), (x, y))
            groups.setdefault(place, []).append(str(number))
        return [
            (x, y, f"rows {in_words(each)}" if each[1:] else f"row {each[0]}")
            for (x, y), each in groups.items()
        ]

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


def _range(X: Array) -> Array:
    span = np.ptp(X, axis=0)
    return np.asarray(np.where(span > 0, span, np.maximum(np.abs(X[0]), 1)))


class Boundary(NamedTuple):
    unit: str
    caption: str
    colour: int | None
    pose: Pose | None
    absence: str  # Why its line cannot be seen, if it cannot.


@dataclass
class Plane:
    kind: ClassVar[str] = "plane"
    width: ClassVar[int] = SIZE

    scatter: Scatter
    axes: list[str]
    legend: list[str]  # By class.
    boundaries: list[Boundary]
    main: Boundary | None  # The one whose sides are shaded.
    after: Boundary | None  # Where the update moves it.
    rings: list[tuple[float, float, int]]
    labels: list[tuple[float, float, str]]


class Planes:
    """Drawings of one layer's boundaries, all in one frame, which keeps the near ones in sight.

    `every` has the weights of all the boundaries that will be drawn, each with its bias last.
    """

    def __init__(
        self, X: Array, targets: Array, numbers: Array, units: Units, layer: int, every: Array
    ) -> None:
        self.units, self.layer, last = units, layer, len(units.widths) - 1
        self.is_one_hot = targets.shape[1] > 1 and bool(((targets > 0).sum(axis=1) == 1).all())
        kinds, classes = np.unique(targets, axis=0, return_inverse=True)
        self.legend = [f"t = {', '.join(f'{t:g}' for t in kind)}" for kind in kinds]
        if self.is_one_hot:
            classes = targets.argmax(axis=1)
            self.legend = [units.label(last, j) or name for j, name in enumerate(units.names[last])]
        elif len(kinds) > MOST_CLASSES:  # They are numbers.
            classes, self.legend = np.zeros(len(X), int), ["rows"]
        elif len(kinds) == 2 and targets.shape[1] == 1 and (label := units.label(last, 0)):
            self.legend[1] += f" ({label})"

        # Each boundary's nearest point to the rows, with both axes in units of the rows' range.
        centre, scale = (X.min(axis=0) + X.max(axis=0)) / 2, _range(X)
        every = every[every[:, :2].any(axis=1)]
        normals, u = every[:, :2] * scale, every[:, :2] @ centre + every[:, 2]
        with np.errstate(all="ignore"):
            ways = -normals * (u / (normals**2).sum(axis=1))[:, None]
        beside = (centre + ways * scale)[np.abs(ways).max(axis=1) < NEAR]
        self.frame = Scatter(f"rows-{layer}", X, classes.ravel(), numbers, beside)

    def of(
        self, weights: Array, main: int | None, after: Array | None = None, rows: Sequence[int] = ()
    ) -> Plane:
        """Of units with these `weights` (units, 3), and with rings round some `rows`."""
        units, stage, frame = self.units, self.layer + 1, self.frame
        is_by_class = self.is_one_hot and stage == len(units.widths) - 1
        first_colour = 0 if is_by_class else len(self.legend)

        def boundary(j: int, own: Array) -> Boundary:
            colour = first_colour + j if len(weights) > 1 else None
            names, pose = (units.names[stage][j], units.captioned(stage, j)), frame.pose(own)
            return Boundary(*names, colour, pose, _absence(own, pose))

        drawn = sorted({*units.shown[stage], *([] if main is None else [main])})
        lines = {j: boundary(j, weights[j]) for j in drawn}
        own = None if main is None else lines[main]
        moved = None if after is None or main is None else boundary(main, after)
        if moved and moved.pose and own and own.pose:  # So that it turns the short way.
            turns = round((own.pose.degrees - moved.pose.degrees) / 360)
            moved = moved._replace(pose=Pose(moved.pose.degrees + 360 * turns, moved.pose.offset))
        axes = [units.captioned(self.layer, i) for i in range(2)]
        ringed = np.array(rows[:MOST_POINTS], int)
        named = np.arange(len(frame.X)) if frame.few else ringed[: int(len(ringed) == 1)]
        marks = frame.marks(ringed), frame.labels(named)
        return Plane(frame, axes, self.legend[:MOST_CLASSES], [*lines.values()], own, moved, *marks)


def _absence(weights: Array, pose: Pose | None) -> str:
    if not pose or not weights[:2].any():
        return "no line, as both weights are 0"
    return "" if pose.in_sight else "outside this view"
