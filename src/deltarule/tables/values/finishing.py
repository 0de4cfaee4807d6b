"""From the reading of a column to its values: missing codes are taken out, and notes are made."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltarule.notes import column_note, quote
from deltarule.tables.cells import Cells, Exact, Request
from deltarule.tables.options import TableError
from deltarule.tables.schema import RAREST_LEVEL, Style, digest
from . import amounts
from .ambiguity import show
from .dates import (
    epoch_seconds,
)
from .distinct import Column
from .evidence import stray_texts
from .missing import code_values
from .multipliers import with_exponent
from .numbers import (
    Reading,
    largest_fraction,
    unit_key,
)
from .words import read_text

MOST_STRAYS = 20  # Words of a column that its style remembers.


class Finisher:
    """Gives a column's final values, and keeps its style in `styles`."""

    def __init__(
        self, cells: Cells, request: Request, missing: list[str], codes: Mapping[str, list[str]]
    ) -> None:
        self.cells, self.notes = cells, request.notes
        self.stored = request.schema.columns if request.schema else {}
        self._everywhere, self._by_column = missing, codes
        self.styles: dict[str, Style] = {}

    def codes(self, name: str) -> list[str]:
        return [*self._everywhere, *self._by_column.get(name, ())]

    def _code_values(self, name: str) -> list[float]:
        return code_values(self.codes(name), self.stored.get(name, self.styles[name]))

    def reading(self, column: Column, reading: Reading) -> Any:
        strays, kind = stray_texts(column, reading), reading.style.kind
        if strays.any():
            self.notes.append(
                column_note(
                    "strays",
                    column.name,
                    ": ",
                    column.rows(strays),
                    f" of its cells held no "
                    f"{kind} and became missing, first {column.example(strays)}.",
                )
            )
        self.styles[column.name] = _with_strays(reading.style, column, strays)
        if kind == "number" and column.texts:
            reading = self._as_percentages(column, reading)
            self.compare_units(column.name)
        if reading.style.multiplied and column.name not in self.stored:
            multiplied = np.array([with_exponent(text) != text for text in column.texts]) & ~strays
            example = f"{column.example(multiplied)} as {show(reading, multiplied)}"
            self.notes.append(column_note("multipliers", column.name, f": read {example}."))
        if reading.style.mixed:
            return self._finish_mixed(column, reading)
        if kind == "number" and (bounds := amounts.bounds(column.texts) & ~strays).any():
            self.notes.append(
                column_note(
                    "bounds",
                    column.name,
                    ": ",
                    column.rows(bounds),
                    f" of its cells held a bound "
                    f"and were read as its number, first {column.example(bounds)}.",
                )
            )
        values = column.by_row(reading.values)
        if kind == "boolean":
            return as_booleans(values)
        if kind == "date":
            return self.dates(column.name, values)
        if kind == "number" and column.texts:
            return self.numbers(column.name, values)
        return np.where(np.isin(values, self._code_values(column.name)), np.nan, values)

    def _as_percentages(self, column: Column, reading: Reading) -> Reading:
        """Among percentages, bare numbers such as 30 are more of them, and 0.3 is a fraction."""
        name, (values, style), stored = column.name, reading, self.stored.get(column.name)
        if (stored or style).unit != "%" or style.unit not in ("%", None):
            return reading
        marked = np.array(["%" in text or "％" in text for text in column.texts])
        limit = stored.largest_fraction if stored else largest_fraction(values[marked])
        self.styles[name] = replace(self.styles[name], largest_fraction=limit)
        bare = ~marked & (np.abs(values) > 0)
        if stored and self.cells.in_memory:  # A number in a frame is the value itself.
            bare &= [type(text) is not Exact for text in column.texts]
        if not (limit and bare.any() and np.median(np.abs(values[bare])) > limit):
            return reading
        self.styles[name] = replace(self.styles[name], unit="%")
        reading = Reading(np.where(bare, values / 100, values), style)
        self.notes.append(
            column_note(
                "percentages",
                name,
                f": read {column.example(bare)} as a percentage, {show(reading, bare)}.",
            )
        )
        return reading

    def _finish_mixed(self, column: Column, reading: Reading) -> Any:
        """Text, in which each number is spelt so that it can be read without knowing the file."""
        name, values = column.name, reading.values
        style = self.stored.get(name, self.styles[name])
        if name not in self.stored:
            remarks = np.array([bool(amounts.remark(text)) for text in column.texts])
            self.notes.append(
                column_note(
                    "mixed",
                    name,
                    f" has {column.example(remarks)} among its numbers, and a "
                    "model learns from both. If that stands for a missing value, give it to "
                    "`missing`.",
                )
            )
        absent = (
            stray_texts(column, reading)
            | np.isinf(values)
            | np.isin(values, self._code_values(name))
        )
        column = column.without_those(absent)
        return column.text_by_row(
            [
                text if np.isnan(value) else amounts.spell_amount(text, value, style)
                for text, value in zip(column.texts, values[~absent].tolist(), strict=True)
            ]
        )

    def dates(self, name: str, clock: NDArray[Any], typed: pd.Series | None = None) -> Any:
        """A column of one offset keeps it. With a schema, times are by the stored zone's clock."""
        times, zone = pd.Series(clock), self.styles[name].zone
        if zone and name not in self.stored and (typed is not None or zone.startswith("UTC")):
            times = times.dt.tz_localize(zone) if typed is None else typed
        codes = self._code_values(name)
        return times.mask(np.isin(epoch_seconds(clock), codes)) if codes else times

    def compare_units(self, name: str) -> None:
        now, before = self.styles[name].unit, self.stored.get(name, self.styles[name]).unit
        if now and before and unit_key(now) != unit_key(before):
            raise TableError(
                f"Column {quote(name)} is in {quote(now)}, but in training it was in "
                f"{quote(before)}. Convert it."
            )
        if (now and not before) or (before == "%" and not now):
            self.notes.append(
                column_note(
                    "unit_marks",
                    name,
                    f" is marked {quote(now or before)} in only one of this file "
                    "and the training file. Check that they have the same scale"
                    + ("; 5% is read as 0.05." if "%" in (now, before) else "."),
                )
            )

    def numbers(self, name: str, numbers: NDArray[Any]) -> NDArray[Any]:
        infinite = np.isinf(numbers)
        if infinite.any():
            self.notes.append(
                column_note(
                    "infinite",
                    name,
                    ": ",
                    int(infinite.sum()),
                    f" of its cells were infinite and became "
                    f"missing, first on {self.cells.place(int(infinite.argmax()))}.",
                )
            )
        coded = (numbers == code for code in self._code_values(name))  # In the column's own type.
        if (absent := np.any([infinite, *coded], axis=0)).any():
            return np.where(absent, np.nan, numbers)
        if numbers.dtype == np.float64 and are_whole(numbers) and np.abs(numbers).max() <= 2**53:
            return numbers.astype(np.int64)
        return numbers

    def text(self, column: Column, literally: bool) -> Any:
        name = column.name
        stored, codes = self.stored.get(name), self.codes(name)
        digits = stored.digits if stored else None
        values, self.styles[name] = read_text(column, digits, codes, literally, self.notes)
        return values


def as_booleans(values: NDArray[Any]) -> Any:
    return pd.array(values, dtype="boolean") if np.isnan(values).any() else values == 1


def _with_strays(style: Style, column: Column, strays: NDArray[Any]) -> Style:
    """A style that reads the same words as missing again."""
    if not strays.any():
        return style
    is_common = column.counts >= RAREST_LEVEL
    common = list(compress(column.texts, strays & is_common))[:MOST_STRAYS]
    rare = list(compress(column.texts, strays & ~is_common))[:MOST_STRAYS]
    return replace(style, missing=common, rare=list(map(digest, rare)))


def are_whole(numbers: NDArray[Any]) -> Any:
    """For each column. Its first rows usually settle it."""
    with np.errstate(invalid="ignore"):
        whole = (numbers[:20] % 1 == 0).all(axis=0)
    return (numbers == np.floor(numbers)).all(axis=0) if whole.any() else whole
