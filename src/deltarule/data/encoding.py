"""A raw frame as a matrix of numbers.

The matrix has, in order: each number; a 0 or 1 for each number that had gaps in training, and for
each step; the one-hot categories; and then, for the embedded input stage, bin positions, category
codes and calendar codes.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd

from deltarule.data.columns import (
    DATE_PARTS,
    Column,
    as_days,
    as_levels,
    as_numbers,
    calendar_days,
    date_part,
    kind_of,
)
from deltarule.network.architecture import Embedding
from deltarule.network.arrays import Array
from deltarule.tables.frames import as_frame

SOFT_LIMIT = 3.0  # Scaled numbers approach this but never pass it.
ONE_HOT_HEIGHT = 1.5
# Bin edges come from this many of the rows' quantiles, and as many of the distinct values'.
QUANTILES, ROWS_FOR_A_QUANTILE = (25, 100), 50
MOST_BINNED_VALUES = 3000  # Bins × columns. Wider tables get coarser bins.
RAREST_LEVEL = 3  # A level seen fewer times is treated like an unseen one.
MOST_ONE_HOT_LEVELS = 8  # Before a category is embedded.
MOST_LEVELS = {True: 2000, False: 200}  # Kept of a category, when embedded and when not.


@dataclass(frozen=True, eq=False)
class Number:
    column: str
    part: str  # "value", or one of a date's parts.
    median: float  # What a gap is filled with.
    spread: float
    has_gaps: bool
    edges: Array | None = None  # Of its bins, rising.
    steps: Array = field(default_factory=lambda: np.empty(0))  # Each gives an input x > step.

    def __post_init__(self) -> None:
        edges = np.arange(2) if self.edges is None else self.edges
        rising = edges.ndim == 1 and len(edges) > 1 and (np.diff(edges) > 0).all()
        known = self.part in ("value", *DATE_PARTS)
        if not (known and rising and self.spread > 0 and self.steps.ndim == 1):
            raise ValueError(f"The encoding of the column {self.column!r} is not valid.")


@dataclass(frozen=True, eq=False)
class Category:
    column: str
    levels: list[str]  # A level's code is its place here plus 1. Code 0 is for all others.
    embedded: bool  # Or else one-hot, with all zeros for code 0.

    @cached_property
    def _code_of(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels, start=1)}

    def codes(self, column: Column) -> Array:
        places, texts = as_levels(column)
        codes: Array = np.array([self._code_of.get(text, 0) for text in texts])[places]
        return codes


@dataclass(frozen=True, eq=False)
class Calendar:
    """A date's day and month as a category, since no smooth curve finds a holiday."""

    column: str
    codes: Array  # For each of `calendar_days`. Those that training rarely saw share code 0.

    def __post_init__(self) -> None:
        if self.codes.shape != (367,) or self.codes.dtype.kind != "i" or self.codes.min() < 0:
            raise ValueError(f"The calendar of the column {self.column!r} is not valid.")


@dataclass(frozen=True, eq=False)
class Encoding:
    columns: list[str]  # All that the training frame had, even those that gave nothing.
    numbers: list[Number]
    categories: list[Category]
    # For the Tabular models, which also want numbers scaled and softly clipped. Otherwise they
    # keep their values, and all categories are one-hot.
    embedded: bool
    calendars: list[Calendar]

    def __post_init__(self) -> None:
        dates = {number.column for number in self.numbers if number.part == "days"}
        dated = [n.column for n in self.numbers if n.part != "value"]
        dated += [calendar.column for calendar in self.calendars]
        if not (set(self.used_columns) <= set(self.columns) and set(dated) <= dates):
            raise ValueError("The encoding uses a column that it does not list.")

    @classmethod
    def fit(
        cls, X: Any, embedded: bool, categorical: Collection[str] = (), unused: Collection[str] = ()
    ) -> "Encoding":
        frame = as_frame(X)
        if unknown := [name for name in categorical if name not in frame]:
            raise ValueError(f"There is no column {unknown[0]!r} to treat as categorical.")
        kinds = {
            name: "category" if name in categorical else kind_of(frame[name])
            for name in frame.columns
        }
        by_rows = np.clip(len(frame) // ROWS_FOR_A_QUANTILE, *QUANTILES)
        quantiles = max(3, min(by_rows, MOST_BINNED_VALUES // (2 * len(kinds)))) * embedded
        numbers, categories, calendars = [], [], []
        for name, kind in kinds.items():
            if name in unused:
                continue
            if kind == "category":
                categories += _category(frame[name], embedded)
            elif kind == "number":
                numbers += _number(name, "value", as_numbers(frame[name]), quantiles)
            else:
                days = as_days(frame[name])
                for part in DATE_PARTS:
                    numbers += _number(name, part, date_part(days, part), quantiles)
                calendars += _calendar(name, days) if embedded else []
        if not numbers and not categories:
            raise ValueError(
                "No column can help to predict: each is constant, or is text that hardly repeats."
            )
        return cls(list(frame.columns), numbers, categories, embedded, calendars)

    @cached_property
    def used_columns(self) -> list[str]:
        """Those that vary. The others need not be there at prediction."""
        parts: list[Number | Category] = [*self.numbers, *self.categories]
        return list(dict.fromkeys(part.column for part in parts))

    @cached_property
    def kinds(self) -> dict[str, str]:
        """Each used column as a "number", a "date" or a "category", in the table's order."""
        kinds = {n.column: "number" if n.part == "value" else "date" for n in self.numbers}
        kinds |= {category.column: "category" for category in self.categories}
        return {column: kinds[column] for column in self.columns if column in kinds}

    @cached_property
    def plain_names(self) -> list[str]:
        """A name for each column of the matrix before the bin positions."""
        names = [n.column if n.part == "value" else f"{n.column} ({n.part})" for n in self.numbers]
        named = list(zip(names, self.numbers, strict=True))
        names += [f"{name} is missing" for name, number in named if number.has_gaps]
        names += [f"{name} > {step:g}" for name, number in named for step in number.steps]
        for category in self.categories:
            if not category.embedded:
                names += [
                    f"{category.column} = {level}" if level else f"{category.column} is missing"
                    for level in category.levels
                ]
        return names

    @cached_property
    def embedding(self) -> Embedding | None:
        if not self.embedded:
            return None
        bins = [len(number.edges) - 1 for number in self.numbers if number.edges is not None]
        levels = tuple(len(c.levels) + 1 for c in self.categories if c.embedded)
        levels += tuple(int(calendar.codes.max()) + 1 for calendar in self.calendars)
        return Embedding(len(self.plain_names), len(bins), max(bins, default=1), levels)

    @property
    def width(self) -> int:
        return self.embedding.n_columns if self.embedding else len(self.plain_names)

    def transform(self, X: Any) -> Array:
        """Columns are found by name in a frame, and by position in an array."""
        frame = as_frame(X, self.used_columns if hasattr(X, "columns") else self.columns)
        matrix = np.empty((len(frame), self.width), np.float32 if self.embedded else np.float64)
        for j, values in enumerate(self._matrix_columns(frame)):
            matrix[:, j] = values
        return matrix

    def filled_numbers(self, frame: pd.DataFrame) -> Iterator[tuple[Array, Array]]:
        """For each number: its values with the gaps filled, and where those were."""
        days = cache(lambda column: as_days(frame[column]))
        for number in self.numbers:
            if number.part == "value":
                x = as_numbers(frame[number.column])
            else:
                x = date_part(days(number.column), number.part)
            missing = np.isnan(x)
            yield np.where(missing, number.median, x), missing

    def _matrix_columns(self, frame: pd.DataFrame) -> Iterator[Array]:
        gaps, steps, positions, codes = [], [], [], []
        for number, (x, missing) in zip(self.numbers, self.filled_numbers(frame), strict=True):
            if number.has_gaps:
                gaps.append(missing)
            steps += [x > step for step in number.steps]
            if (edges := number.edges) is not None:
                positions.append(np.interp(x, edges, np.arange(len(edges))).astype(np.float32))
            yield _softly_clipped((x - number.median) / number.spread) if self.embedded else x
        yield from gaps + steps
        height = ONE_HOT_HEIGHT if self.embedded else 1.0
        for category in self.categories:
            code = category.codes(frame[category.column])
            if category.embedded:
                codes.append(code)
            else:
                yield from ((code == 1 + level) * height for level in range(len(category.levels)))
        codes += [c.codes[calendar_days(as_days(frame[c.column]))] for c in self.calendars]
        yield from positions + codes


def _softly_clipped(u: Array) -> Array:
    clipped: Array = u / np.hypot(1, u / SOFT_LIMIT)
    return clipped


def _number(column: str, part: str, x: Array, quantiles: int) -> list[Number]:
    """Its encoding, or none if it never varies."""
    present = np.sort(x[~np.isnan(x)])
    distinct, has_gaps = np.unique(present), len(present) < len(x)
    if len(distinct) + has_gaps < 2:
        return []
    low, median, high = np.quantile(present, [0.25, 0.5, 0.75])
    spread = high - low or (present[-1] - present[0]) / 2 or 1.0
    edges = None
    if quantiles and len(distinct) > 2:
        # The distinct values' quantiles give a column that is mostly zero some resolution.
        marks = np.linspace(0, 1, quantiles)
        edges = np.union1d(*(np.quantile(v, marks, method="nearest") for v in (present, distinct)))
    return [Number(column, part, float(median), float(spread), has_gaps, edges)]


def _calendar(column: str, days: Array) -> list[Calendar]:
    """Its encoding, or none unless days of the year recur in several years."""
    years_seen = np.bincount(calendar_days(np.unique(np.floor(days))), minlength=367)
    recurring = years_seen >= RAREST_LEVEL
    return [Calendar(column, np.cumsum(recurring) * recurring)] if recurring.any() else []


def _category(column: Column, embedded: bool) -> list[Category]:
    """Its encoding, or none if it cannot tell rows apart."""
    places, texts = as_levels(column)
    counts: Counter[str] = Counter()
    for text, count in zip(texts, np.bincount(places, minlength=len(texts)).tolist(), strict=True):
        counts[text] += count
    rarest = RAREST_LEVEL if len(+counts) > MOST_ONE_HOT_LEVELS else 1
    common = sorted((-count, text) for text, count in counts.items() if count >= rarest)
    levels = sorted(text for _, text in common[: MOST_LEVELS[embedded]])
    if not levels or len(+counts) < 2:
        return []
    return [Category(str(column.name), levels, embedded and len(levels) > MOST_ONE_HOT_LEVELS)]
