"""The playground's own small data sets."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from deltarule.network.arrays import Array

Draw = Callable[[int, float, Generator], tuple[Array, Array]]  # From a size and a noise, X and y.


class ReadySet(NamedTuple):
    title: str
    draw: Draw
    size: int = 300  # The size and the noise that it starts with.
    noise: float = 0.2
    extent: tuple[float, float] = (-2.5, 2.5)  # Of each axis of its picture.
    task: str = "classification"
    has_order: bool = False  # It is a truth table, whose rows are visited as books list them.


def _gate(title: str, answers: list[int]) -> ReadySet:
    def draw(size: int, noise: float, random: Generator) -> tuple[Array, Array]:
        corners = np.arange(size) % 4
        X = np.column_stack([corners // 2, corners % 2])
        return X + random.normal(0, noise / 2, X.shape), np.take(answers, corners)

    return ReadySet(title, draw, 4, 0.0, (-0.6, 1.6), has_order=True)


def _two_classes(place: Callable[[Array, Array], Array]) -> Draw:
    """`place` takes how far along its class each point is, from 0 to 1, and the class as −1 or 1.
    It gives the points as complex numbers."""

    def draw(size: int, noise: float, random: Generator) -> tuple[Array, Array]:
        classes = np.arange(size) % 2
        points = place(random.random(size), 2 * classes - 1)
        X = np.column_stack([points.real, points.imag])
        return X + random.normal(0, noise, X.shape), classes

    return draw


def _moons(along: Array, side: Array) -> Array:
    return np.asarray(side * (0.65 + 0.35j - 1.3 * np.exp(1j * np.pi * along)))


def _circles(along: Array, side: Array) -> Array:
    return np.asarray((1.2 - 0.55 * side) * np.exp(2j * np.pi * along))


def _spiral(along: Array, side: Array) -> Array:
    turned = np.sqrt(along)  # So that the points are evenly spaced along each arm.
    return np.asarray(side * (0.1 + 2.1 * turned) * np.exp(3j * np.pi * turned))


def _curve(size: int, noise: float, random: Generator) -> tuple[Array, Array]:
    x = random.uniform(-2.3, 2.3, size)
    return x[:, None], 1.2 * np.sin(3 * x) + 0.3 * x + random.normal(0, noise, size)


def _blank(size: int, noise: float, random: Generator) -> tuple[Array, Array]:
    """A classifier needs a point of each class."""
    return np.array([[-1.0, -1.0], [1.0, 1.0]]), np.array([0, 1])


READY_SETS = {
    "and": _gate("AND", [0, 0, 0, 1]),
    "or": _gate("OR", [0, 1, 1, 1]),
    "xor": _gate("XOR", [0, 1, 1, 0]),
    "moons": ReadySet("Moons", _two_classes(_moons)),
    "circles": ReadySet("Circles", _two_classes(_circles)),
    "spiral": ReadySet("Spiral", _two_classes(_spiral), 500, 0.05),
    "curve": ReadySet("Curve", _curve, 100, 0.1, task="regression"),
    "blank": ReadySet("Your own", _blank, 4, 0.0),
}
