"""An encoder for each kind of column: from its parsed values to the network's inputs.

`features` is written over an array namespace `xp`, like the equations of `network/`. NumPy runs it
to predict, and the exports run it to write ONNX and C, so the three cannot disagree.

To add a kind of column, subclass `Encoder` and list it in `ENCODERS`.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from itertools import islice
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from deltarule.caches import Cacheless
from deltarule.network.activations import SATURATED
from deltarule.network.arrays import Array, Namespace, Tensor
from deltarule.tables.cells import NA_VALUES, clean, distinct_texts, loose_key
from deltarule.tables.schema import RAREST_LEVEL
from deltarule.tables.values.amounts import amount, remark
from .dataset import as_numbers

Column = Any  # A pandas Series, or a column of `ParsedRows`.

SOFT_LIMIT = 3.0  # Scaled numbers approach this but never pass it.
ONE_HOT_HEIGHT = 1.5
MOST_ONE_HOT_LEVELS = 8  # Before a category is embedded.
MOST_LEVELS = {True: 2000, False: 200}  # Kept of a category, when embedded and when not.
ROWS_FOR_A_COVARIATE, MOST_COVARIATES = 20, 300
MISSING = ""  # The level of an empty category cell.
SECONDS_A_DAY = 86400
MEAN_YEAR = 365.2425  # Days.
LEAP_CYCLE, CYCLE_START = 1461, -671  # The days in four years, and 1 March 1968.


class Slot(IntEnum):
    """The matrix has its columns in this order. Those from `BIN` on go through embeddings."""

    VALUE, IS_MISSING, STEP, ONE_HOT, BIN, LEVEL, CALENDAR = range(7)


class Feature(NamedTuple):
    """A column of the matrix."""

    slot: Slot
    name: str
    values: Tensor
    size: int = 0  # How many bins or codes it has, if it is embedded.


class Settings(NamedTuple):
    """What an encoder is fitted with."""

    embedded: bool  # For a Tabular model, or else for an MLP or a perceptron.
    n_quantiles: int  # To take bin edges from.
    missing: list[str]  # The user's codes for a missing value in this column.


@dataclass(frozen=True, eq=False)
class Numeric:
    """How one number of a column is imputed, scaled and binned."""

    part: str  # "value", or one of a date's parts.
    median: float  # What a missing value is filled with.
    scale: float
    has_missing: bool
    edges: Array | None = None  # Of its bins, rising.
    steps: Array = field(default_factory=lambda: np.empty(0))  # Each gives an input x > step.
    limits: list[float] | None = None  # The least and the most that its value is taken to be.
    is_linear: bool = False  # Between those it is not softly clipped.

    def __post_init__(self) -> None:
        edges = np.arange(2) if self.edges is None else self.edges
        rising = edges.ndim == 1 and len(edges) > 1 and (np.diff(edges) > 0).all()
        has_ends = self.limits is None or len(self.limits) == 2
        if not (rising and self.scale > 0 and self.steps.ndim == 1 and has_ends):
            raise ValueError("The scaling or bins of a column are not valid.")

    @classmethod
    def fit(cls, part: str, x: Array, n_quantiles: int) -> Self | None:
        """None if it never varies."""
        present = np.sort(x[np.isfinite(x)])
        distinct, has_missing = np.unique(present), len(present) < len(x)
        if len(distinct) + has_missing < 2:
            return None
        # np.quantile would take most of the time on a wide table, and these values are sorted.
        quartiles = np.array([0.25, 0.5, 0.75]) * (len(present) - 1)
        low, median, high = np.interp(quartiles, np.arange(len(present)), present)
        scale, edges = high - low or (present[-1] - present[0]) / 2 or 1.0, None
        if n_quantiles and len(distinct) > 2:
            # The distinct values' quantiles give a column that is mostly zero some resolution.
            at = np.linspace(0, 1, n_quantiles)
            edges = np.union1d(
                *(v[np.rint(at * (len(v) - 1)).astype(int)] for v in (present, distinct))
            )
        return cls(part, float(median), float(scale), has_missing, edges)

    def features(self, xp: Namespace, x: Tensor, column: str, scaled: bool) -> Iterator[Feature]:
        name = column if self.part == "value" else f"{column} ({self.part})"
        present = xp.isfinite(x)
        value = x = xp.where(present, x, self.median)
        if self.limits:
            value = xp.clip(x, *self.limits)
        if scaled:
            u = standardised(xp, value, self.median, self.scale)
            value = u if self.is_linear else softly_clipped(xp, u, SOFT_LIMIT)
        yield Feature(Slot.VALUE, name, value)
        if self.has_missing:
            yield Feature(Slot.IS_MISSING, f"{name} is missing", xp.logical_not(present))
        for step in self.steps:
            yield Feature(Slot.STEP, f"{name} > {step:g}", x > step)
        if self.edges is not None:
            yield self.binned(xp, x, name)

    def binned(self, xp: Namespace, x: Tensor, name: str) -> Feature:
        """The positions among its bins of values that are not missing."""
        assert self.edges is not None
        position = xp.interp(x, self.edges, np.arange(len(self.edges)))
        return Feature(Slot.BIN, name, position, len(self.edges) - 1)


def standardised(xp: Namespace, x: Tensor, median: Tensor, scale: Tensor) -> Tensor:
    return xp.minimum(xp.maximum((x - median) / scale, -SATURATED), SATURATED)


def softly_clipped(xp: Namespace, u: Tensor, limit: Tensor) -> Tensor:
    v = u / limit
    return u / xp.sqrt(v * v + 1)


@dataclass(frozen=True, eq=False)
class Encoder(Cacheless):
    """A column goes through `cells`, which is what an export takes, and then `features`."""

    kind: ClassVar[str]  # Its name in the model file.
    reads: ClassVar[tuple[str, ...]]  # The reader's kinds of column that it is for, or "mixed".
    description: ClassVar[str]  # Of its cells, for the users of an export.
    is_fitted_to_target: ClassVar[bool] = False

    column: str
    numbers: list[Numeric] = field(default_factory=list)

    @property
    def name(self) -> str:
        """Of its cells, as an input of an export."""
        return self.column

    @property
    def no_cells(self) -> Array:
        """The `cells` of no rows."""
        return np.empty(0)

    def __post_init__(self) -> None:
        if not {number.part for number in self.numbers} <= self.parts(np, self.no_cells).keys():
            raise ValueError(f"The encoding of the column {self.column!r} is not valid.")

    @classmethod
    def fit(cls, column: Column, settings: Settings) -> Self | None:
        """None if the column cannot tell rows apart."""
        blank = cls(str(column.name))
        parts = blank.parts(np, blank.cells(column)).items()
        numbers = [Numeric.fit(part, x, settings.n_quantiles) for part, x in parts]
        return cls(blank.column, list(filter(None, numbers))) if any(numbers) else None

    def cells(self, column: Column) -> Array:
        return as_numbers(column)

    def parts(self, xp: Namespace, cells: Tensor) -> dict[str, Tensor]:
        """The numbers that a cell gives, by name."""
        return {"value": cells}

    def features(self, xp: Namespace, cells: Tensor, embedded: bool) -> Iterator[Feature]:
        parts = self.parts(xp, cells)
        for number in self.numbers:
            yield from number.features(xp, parts[number.part], self.column, embedded)
        yield from self.coded_features(xp, cells, embedded)

    def coded_features(self, xp: Namespace, cells: Tensor, embedded: bool) -> Iterator[Feature]:
        """Those that do not come from its `numbers`."""
        return iter(())


@dataclass(frozen=True, eq=False)
class NumberEncoder(Encoder):
    kind = "number"
    reads = "number", "boolean", "time"
    description = "a number (true is 1, and false is 0)"


@dataclass(frozen=True, eq=False)
class DateEncoder(Encoder):
    """A date's day count, weekday, day of the year and hour, by the local clock."""

    kind = "date"
    reads = ("date",)
    description = "seconds since 1970-01-01"

    # Its day and month as a category, since no smooth curve finds a holiday: a code for each
    # `_calendar_day`. Those that training rarely saw share code 0.
    calendar: Array | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        codes = np.zeros(367, int) if self.calendar is None else self.calendar
        if codes.shape != (367,) or codes.dtype.kind != "i" or codes.min() < 0:
            raise ValueError(f"The calendar of the column {self.column!r} is not valid.")

    @classmethod
    def fit(cls, column: Column, settings: Settings) -> Self | None:
        if not (encoder := super().fit(column, settings)) or not settings.embedded:
            return encoder
        days = np.unique(np.floor(encoder.cells(column) / SECONDS_A_DAY))
        recurring = np.bincount(_calendar_day(np, days), minlength=367) >= RAREST_LEVEL
        calendar = np.cumsum(recurring) * recurring if recurring.any() else None
        return cls(encoder.column, encoder.numbers, calendar)

    def parts(self, xp: Namespace, cells: Tensor) -> dict[str, Tensor]:
        whole = xp.floor(days := cells / SECONDS_A_DAY)
        return {
            "days": days,
            "weekday": (whole + 3) % 7,  # Monday is 0, and 1970 began on a Thursday.
            "day_of_year": (whole + 0.5) % MEAN_YEAR,  # By the mean year, so a day out at most.
            "hour": (days - whole) * 24,
        }

    def coded_features(self, xp: Namespace, cells: Tensor, embedded: bool) -> Iterator[Feature]:
        if self.calendar is not None:
            codes = xp.take(self.calendar, _calendar_day(xp, xp.floor(cells / SECONDS_A_DAY)))
            yield Feature(Slot.CALENDAR, self.column, codes, int(self.calendar.max()) + 1)


def _calendar_day(xp: Namespace, days: Tensor) -> Tensor:
    """0 for 1 March up to 365 for 29 February, from 1901 to 2099; and 366 for a missing date."""
    into_cycle = (days - CYCLE_START) % LEAP_CYCLE
    day = into_cycle - xp.minimum(xp.floor(into_cycle / 365), 3) * 365
    return xp.where(xp.isfinite(day), day, 366).astype(np.int64)


@dataclass(frozen=True, eq=False)
class CategoryEncoder(Encoder):
    """One-hot or embedded levels. A cell is a level's code: its place plus 1, or 0 for others."""

    kind = "category"
    reads: ClassVar[tuple[str, ...]] = ("text",)
    description = "the category as text"

    levels: list[str] = field(default_factory=list)
    embedded: bool = False
    missing: list[str] = field(default_factory=list)  # The user's codes for a missing value.

    @classmethod
    def fit(cls, column: Column, settings: Settings) -> Self | None:
        places, texts = cls.texts(column)
        counts: Counter[str] = Counter()
        for text, count in zip(texts, np.bincount(places).tolist(), strict=False):
            counts[str(text)] += count
        # In a tiny table, one row may be all that there is of a level that matters.
        is_tiny = (
            len(counts) <= MOST_ONE_HOT_LEVELS and len(places) <= RAREST_LEVEL * MOST_ONE_HOT_LEVELS
        )
        rarest = 1 if is_tiny else RAREST_LEVEL
        common = sorted((-count, text) for text, count in counts.items() if count >= rarest)
        levels = sorted(text for _, text in common[: MOST_LEVELS[settings.embedded]])
        if not levels or len(counts) < 2:
            return None
        embedded = settings.embedded and len(levels) > MOST_ONE_HOT_LEVELS
        return cls(str(column.name), [], levels, embedded, settings.missing)

    @staticmethod
    def texts(column: Column) -> tuple[Array, list[str]]:
        """Each row's place in a list of texts, which are levels or else unknown."""
        return distinct_texts(column)

    @cached_property
    def _exact(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels, start=1)}

    @cached_property
    def _loose(self) -> dict[Any, int]:
        # As in training, a word for a missing value counts only as it was given.
        numbers = (key for key in map(loose_key, self.missing) if not isinstance(key, str))
        missing: dict[Any, int] = dict.fromkeys(numbers, self._exact.get(MISSING, 0))
        return missing | {loose_key(level): code for level, code in self._exact.items()}

    def code(self, text: str) -> int:
        """A cell that is no level as written may be one in another letter case, or as a number."""
        if (code := self._exact.get(text) or self._exact.get(text := clean(text))) is not None:
            return code
        if text.lower() in NA_VALUES or text in self.missing:
            return self._exact.get(MISSING, 0)
        return self._loose.get(loose_key(text), 0)

    def cells(self, column: Column) -> Array:
        places, texts = self.texts(column)
        return np.array([self.code(text) for text in texts])[places]

    def coded_features(self, xp: Namespace, cells: Tensor, embedded: bool) -> Iterator[Feature]:
        if self.embedded:
            yield Feature(Slot.LEVEL, self.name, cells, len(self.levels) + 1)
            return
        for name, code in self._one_hot_codes().items():
            hot = xp.equal(cells, code)
            height = hot.astype(float) * ONE_HOT_HEIGHT if embedded else hot
            yield Feature(Slot.ONE_HOT, name, height)

    def _one_hot_codes(self) -> dict[str, int]:
        """By the name of each one's input."""
        return {
            f"{self.name} = {level}" if level else f"{self.name} is missing": code
            for level, code in self._exact.items()
        }


@dataclass(frozen=True, eq=False)
class AmountEncoder(Encoder):
    """The numbers of a mixed column, where "<10" gives 10 and a word gives none."""

    kind = "amount"
    reads = ("mixed",)
    description = "a number; for a bound such as <10, its number"

    def cells(self, column: Column) -> Array:
        if column.dtype.kind in "biuf":
            return as_numbers(column)
        places, texts = distinct_texts(column)
        return np.array(list(map(amount, texts)))[places]


@dataclass(frozen=True, eq=False)
class RemarkEncoder(CategoryEncoder):
    """What else a mixed column's cells say, as a category: a bound's sign, or a word."""

    kind = "remark"
    reads = ("mixed",)
    description = "what the cell says besides a number: the <, > or ~ of a bound, or its word"

    @property
    def name(self) -> str:
        return f"{self.column} (remark)"

    @staticmethod
    def texts(column: Column) -> tuple[Array, list[str]]:
        if column.dtype.kind in "biuf":
            return np.zeros(len(column), int), [MISSING]
        places, texts = distinct_texts(column)
        return places, list(map(remark, texts))

    def _one_hot_codes(self) -> dict[str, int]:
        """No remark has no input, so a sign that training never saw leaves a plain number."""
        return {f"{self.name} = {level}": code for level, code in self._exact.items() if level}


@dataclass(frozen=True, eq=False)
class RankEncoder(CategoryEncoder):
    """An ordered category's place in its order, so that a rare level is like its neighbours."""

    kind = "rank"
    reads = ()
    description = "the ordered category as text"

    @classmethod
    def of(cls, column: Column, order: list[str], n_quantiles: int) -> Self | None:
        """None if its order says nothing that its levels do not."""
        blank = cls(str(column.name), levels=list(dict.fromkeys(order)))
        codes = blank.cells(column)
        number = Numeric.fit("rank", np.where(codes, codes, np.nan), n_quantiles)
        is_useful = 2 < len(order) <= MOST_LEVELS[True]
        return replace(blank, numbers=[number]) if number and is_useful else None

    @property
    def name(self) -> str:
        return f"{self.column} (rank)"

    def parts(self, xp: Namespace, cells: Tensor) -> dict[str, Tensor]:
        return {"rank": xp.where(xp.equal(cells, 0), np.nan, cells.astype(float))}

    def coded_features(self, xp: Namespace, cells: Tensor, embedded: bool) -> Iterator[Feature]:
        return iter(())


def covariates(encoders: list[Encoder], rows: Any) -> Array:
    """Scaled numbers and one-hot levels for a linear model: as many as these rows can fit."""
    features = (f for e in encoders for f in e.features(np, e.cells(rows[e.column]), True))
    most = min(MOST_COVARIATES, len(rows) // ROWS_FOR_A_COVARIATE)
    found = list(islice((f.values for f in features if f.slot < Slot.BIN), most))
    return np.array(found, float).reshape(-1, len(rows)).T


ENCODERS: list[type[Encoder]] = [NumberEncoder, DateEncoder, CategoryEncoder]
ENCODERS += [AmountEncoder, RemarkEncoder, RankEncoder]
