"""Shorter forms of what a model file holds for each column. Both give back exactly what went in."""

import re
from itertools import groupby
from typing import Any

import numpy as np

from deltarule.network.arrays import Array

FEWEST_NUMBERS, FEWEST_NAMES = 64, 10  # Fewer would save next to nothing.
MOST_NAMES = 10**6  # In a run, so that a damaged count cannot fill the memory.

_NUMBERED = re.compile(r"(.*?)(0|[1-9][0-9]{0,8})")


def narrowed(array: Array) -> Array:
    """A float64 array in the narrowest type that holds all its values exactly."""
    if array.dtype != np.float64 or array.size < FEWEST_NUMBERS:
        return array
    for dtype in np.float16, np.float32:
        with np.errstate(over="ignore"):
            # The start alone rules out most arrays, and spares a copy of a large one.
            if all((part.astype(dtype) == part).all() for part in (array.flat[:1000], array)):
                return array.astype(dtype)
    return array


def as_runs(names: list[str]) -> list[Any]:
    """With each run such as pixel1, pixel2, ... as its `prefix`, `first` number and `count`."""

    def run_of(item: tuple[int, str]) -> tuple[str, int, int] | None:
        place, name = item
        match = _NUMBERED.fullmatch(name)
        return (match[1], int(match[2]) - place, place // MOST_NAMES) if match else None

    entries: list[Any] = []
    for run, group in groupby(enumerate(names), run_of):
        places = [place for place, _ in group]
        if run and len(places) >= FEWEST_NAMES:
            prefix, offset, _ = run
            entries.append({"prefix": prefix, "first": places[0] + offset, "count": len(places)})
        else:
            entries += [names[place] for place in places]
    return entries


def from_runs(entries: list[Any]) -> list[Any]:
    names = []
    for entry in entries:
        if not isinstance(entry, dict):
            names.append(entry)
        elif entry["count"] > MOST_NAMES:
            raise ValueError("a run of names is too long")
        else:
            names += [f"{entry['prefix']}{entry['first'] + k}" for k in range(entry["count"])]
    return names
