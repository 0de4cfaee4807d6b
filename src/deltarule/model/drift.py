"""Drift: columns of new rows that are newly empty, far out of range or mostly unseen.

One rule finds each fault: far more cells have it than the training rows lead one to expect, and
beyond chance. One row is enough only for a column that is all empty and never was, or for a number
far beyond any in training; but among hundreds of rows, a stray one of those is to be expected.
"""

import math
import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import bdtrc

from deltarule.data.encoders import CategoryEncoder, Encoder
from deltarule.data.encoding import Encoding
from deltarule.data.profile import (
    Count,
    Limit,
    Profile,
    faults,
    measured_blocks,
    profiled,
)
from deltarule.data.text_encoders import TextEncoder
from deltarule.network.arrays import Array
from deltarule.notes import quote, warn_user
from deltarule.tables.cells import distinct_texts

# A fault must have spread to this share of the cells that would have been free of it.
SPREAD = {Count.EMPTY: 0.25, Count.OUTSIDE: 0.25, Count.SMALL: 0.5}
_FAULTS = np.array([*SPREAD, Count.HUGE])
CHANCE = 1e-6  # That so many cells have a fault, for it to be drift.
LEAST_RATE = 0.005  # Of any fault by chance, so that one or two cells are never enough.
ROWS_FOR_A_RULE = 1000
MOST_NAMED = 5  # Columns. The rest are counted.

Fault = tuple[int, Count]  # A column's place, and what is wrong with it.


class DriftWarning(UserWarning):
    """A column of the rows to predict is newly empty, far out of range or mostly unseen.

    A model gives it once for each column and fault. To refuse such rows every time, call
    `warnings.simplefilter("error", DriftWarning)`.
    """


@dataclass(frozen=True, eq=False)
class Monitor:
    """Compares rows, as `encoding.read` gives them, with a model's training rows."""

    encoding: Encoding
    profile: Profile | None  # Without one, it finds nothing.
    in_parts: bool = False  # Each call sees only a part of a table, which may be sorted.
    warned: set[Fault] = field(default_factory=set)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, which may be for another process, has not warned yet."""
        return Monitor, (self.encoding, self.profile, self.in_parts)

    def for_parts(self) -> Self:
        return replace(self, in_parts=True)

    @cached_property
    def by_place(self) -> dict[int, Encoder]:
        return profiled(self.encoding) if self.profile else {}

    @cached_property
    def encoders(self) -> list[Encoder]:
        """For each of the profile's columns."""
        return list(self.by_place.values())

    @cached_property
    def always_filled(self) -> Array:
        """Whether each column was never empty, in enough rows for that to be the rule."""
        assert self.profile is not None
        is_enough = self.profile.n_rows >= ROWS_FOR_A_RULE
        return np.asarray((self.profile.counts[Count.EMPTY] == 0) & is_enough)

    def notes(self, rows: Any) -> list[str]:
        return Tally(self).add(rows).notes()

    def warn(self, rows: Any) -> None:
        """Of the faults that are new to this model, in one warning."""
        if self.profile is None:
            return
        tally = Tally(self).add(rows)
        if new := [fault for fault in tally.faults() if fault not in self.warned or _is_error()]:
            warn_user("\n".join(tally.notes(new)), DriftWarning)
            self.warned.update(new)

    @cached_property
    def expected(self) -> tuple[Array, Array, Array]:
        """For each fault in `SPREAD` and each column: how many training cells had it, the share
        of cells that must have it now, and the highest that its rate may truly have been."""
        assert self.profile is not None
        before, trained = _among(self.profile)
        rate = before / np.maximum(trained, 1)
        spread = np.array(list(SPREAD.values()))[:, None]
        # Few training rows leave the rate in doubt.
        highest = np.minimum((before + 2 * np.sqrt(before) + 3) / (trained + 3) + LEAST_RATE, 1)
        return before, rate + spread * (1 - rate), highest


class Tally:
    """Counts of the faulty cells in a table, which may be added a piece at a time."""

    def __init__(self, monitor: Monitor) -> None:
        self.monitor, self.n_rows, n_columns = monitor, 0, len(monitor.encoders)
        self.counts = np.zeros((len(Count), n_columns), int)
        self.lowest, self.highest = np.full((2, n_columns), np.nan)
        self.first_unseen: dict[int, object] = {}

    def add(self, rows: Any) -> Self:
        monitor, start = self.monitor, 0
        if monitor.profile is None:
            return self
        for x in measured_blocks(monitor.encoding, monitor.by_place, rows):
            found = faults(x, monitor.profile.limits)
            self.counts += (counts := found.sum(axis=1))
            self.lowest = np.fmin(self.lowest, np.fmin.reduce(x))
            self.highest = np.fmax(self.highest, np.fmax.reduce(x))
            for at in counts[Count.OUTSIDE].nonzero()[0].tolist():
                if at not in self.first_unseen and _is_text(encoder := monitor.encoders[at]):
                    row = start + found[Count.OUTSIDE, :, at].argmax()
                    places, texts = distinct_texts(rows[encoder.column])
                    self.first_unseen[at] = texts[places[row]]
            start += len(x)
        self.n_rows += start
        return self

    def faults(self) -> list[Fault]:
        """In the order of the columns. Each has at most one of its values, besides being empty."""
        if self.monitor.profile is None or not self.counts.take(_FAULTS, axis=0).any():
            return []
        empty, outside, small = self._are_excessive()
        empty |= self.monitor.always_filled & (self.counts[Count.EMPTY] == (self.n_rows or -1))
        outside |= self.counts[Count.HUGE] > LEAST_RATE * self.n_rows
        found = {Count.EMPTY: empty, Count.OUTSIDE: outside, Count.SMALL: small & ~outside}
        return sorted((int(at), count) for count in found for at in found[count].nonzero()[0])

    def notes(self, found: list[Fault] | None = None) -> list[str]:
        found = self.faults() if found is None else found
        columns = sorted({at for at, _ in found})
        notes = [self._note(*fault) for fault in found if fault[0] in columns[:MOST_NAMED]]
        if len(columns) > MOST_NAMED:
            notes.append(f"In all, {len(columns):,} columns are unlike those of training.")
        return notes

    def _are_excessive(self) -> Array:
        """For each fault in `SPREAD`, and each column."""
        (k, n), (before, share, highest) = _among(self), self.monitor.expected
        found = k > n * share
        found[found] = bdtrc(k[found] - 1, n[found], highest[found]) < CHANCE
        # Sorting can gather a whole table's few such cells into one part.
        return np.asarray(found & (before == 0) if self.monitor.in_parts else found)

    def _note(self, at: int, count: Count) -> str:
        profile, encoder = self.monitor.profile, self.monitor.encoders[at]
        assert profile is not None
        k, name = self.counts[count, at] or self.counts[Count.HUGE, at], quote(encoder.column)
        rows = f"in {k:,} of {self.n_rows:,} rows" if self.n_rows > 1 else "in this row"
        usual = percent(profile.counts[count, at] / profile.n_rows)
        if count == Count.EMPTY:
            lack = "has no number" if encoder.kind == "amount" else "is empty"
            return f"Column {name} {lack} {rows}, against {usual} in training."
        if _is_text(encoder):
            what = "a value that was" if isinstance(encoder, CategoryEncoder) else "words that were"
            return (
                f"Column {name} has {what} rare or absent in training {rows}, where {usual} would "
                f"be usual. The first is {quote(self.first_unseen[at])}."
            )
        if count == Count.SMALL:
            return (
                f"Column {name} is far smaller than in training {rows}: under "
                f"{profile.limits[Limit.LEAST, at]:.3g} but not 0, against {usual} there. "
                "Check its unit."
            )
        here = span(encoder, self.lowest[at], self.highest[at])
        before = span(encoder, *profile.quantiles[[0, -1], at])
        low, high = profile.limits[[Limit.LOW, Limit.HIGH], at]
        has_new_sign = self.lowest[at] < low == 0 or self.highest[at] > high == 0
        cause = "format" if encoder.kind == "date" else "sign" if has_new_sign else "unit"
        return (
            f"Column {name} is far out of range {rows}: {here} here, and nearly always {before} "
            f"in training. Check its {cause}."
        )


def span(encoder: Encoder, low: float, high: float) -> str:
    """A range of a column's numbers or dates, in words."""
    return " to ".join(dict.fromkeys(spelt(encoder, x) for x in (low, high)))


def spelt(encoder: Encoder, x: float) -> str:
    if encoder.kind == "date":
        return str(np.datetime64(math.floor(x), "s").astype("datetime64[D]"))
    return f"{x:.0f}" if 1e4 <= abs(x) < 1e15 else f"{x:z.4g}"


def percent(share: float) -> str:
    return "under 1%" if 0 < share < 0.01 else f"{share:.0%}"


def _is_text(encoder: Encoder) -> bool:
    return isinstance(encoder, CategoryEncoder | TextEncoder)


def _among(rows: Tally | Profile) -> tuple[Array, Array]:
    """How many cells have each fault in `SPREAD` in each column, and how many could have it."""
    could = rows.counts[[Count.VALUES] * len(SPREAD)]
    could[0] = rows.n_rows  # Any cell could be empty.
    return rows.counts[list(SPREAD)], could


def _is_error() -> bool:
    """Whether the user has made the warning an error, which must be raised every time."""
    for action, message, category, *_ in warnings.filters:
        if not message and issubclass(DriftWarning, category):
            return action == "error"
    return False
