"""What each column holds: numbers, booleans, dates, times or text.

A column that can be read in two ways waits for the others, which may show the file's habit.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltarule.notes import column_note, quote
from deltarule.tables.blocks import consolidated, numeric_blocks
from deltarule.tables.cells import NA_IF_PARSED, NA_VALUES, Cells, Exact, Request, spell
from deltarule.tables.options import TableError
from deltarule.tables.schema import RAREST_LEVEL, Rule, Style, digest
from . import amounts
from .ambiguity import best, choose, show
from .dates import (
    epoch_seconds,
    from_day_numbers,
    is_named_like_date,
    read_dates,
    read_dates_among_day_numbers,
    read_dates_or_day_numbers,
    zone_name,
)
from .distinct import Column, Mask
from .missing import code_values
from .multipliers import with_exponent
from .numbers import (
    Reading,
    largest_fraction,
    readings_of,
    unit_key,
)
from .parser import BOOLEANS, ColumnParser, DepartureError
from .times import read_durations, read_times
from .words import read_text

_BOOLEANS = {"true": 1.0, "false": 0.0}
_EMPTY = Reading(np.empty(0), Style("empty"))


def _read_booleans(texts: Sequence[str], words: dict[str, float] = _BOOLEANS) -> list[Reading]:
    return [Reading(np.array([words.get(t.lower(), np.nan) for t in texts]), Style("boolean"))]


_Reader = Callable[[Sequence[str]], list[Reading]]
_READERS: dict[str, _Reader] = {"boolean": _read_booleans, "date": read_dates}
_READERS |= {"duration": read_durations, "time": read_times}
MOST_STRAYS = 20  # Words of a column that its style remembers.
READY_TYPES = {"number": "iuf", "time": "iuf", "boolean": "b", "date": "M"}  # Of NumPy, by kind.
# A model takes all three as numbers, so a later table may write one as another.
_ALSO_READ_AS = {"number": ["boolean", "time"], "time": ["number"]}


class ColumnReader:
    """Reads the columns of one file, and keeps the style of each in `styles`."""

    def __init__(
        self, cells: Cells, request: Request, missing: list[str], codes: Mapping[str, list[str]]
    ) -> None:
        """The user's codes for a missing value are `missing` everywhere, and `codes` by column."""
        self.cells, self.request, self.notes = cells, request, request.notes
        self.stored = request.schema.columns if request.schema else {}
        self.missing, self.codes = missing, codes
        self.styles: dict[str, Style] = {}

    def read(self, positions: dict[str, int], text: Collection[str]) -> pd.DataFrame:
        frame = self.cells.frame
        if self.request.schema:  # Nothing is guessed about a column that the model never saw.
            text = {*text, *(positions.keys() - self.stored.keys())}
        typed = {name: at for name, at in positions.items() if name not in text}
        values = dict.fromkeys(self._already_final(typed))
        for name, at in typed.items():
            if name not in values and self._is_ready(name, frame[at]):
                values[name] = self._finish_typed(name, frame[at])
        unread = {name: at for name, at in positions.items() if name not in values}
        written = self.cells.written(list(unread.values()))
        columns = {n: Column.of(n, written[at], self.cells.place) for n, at in unread.items()}
        for column in () if self.cells.in_memory else columns.values():
            column.check_length()
        undecided = []
        for name, column in columns.items():
            if name in text or (unread[name] in self.cells.categorical and name not in self.stored):
                values[name] = self._finish_text(column, literally=name in text)
            elif name in self.stored and self.stored[name].kind == "text":
                values[name] = self._parsed(column)
            else:
                undecided.append(column)
        values |= self._as_in_training(undecided) or self._by_evidence(undecided)
        for name in filter(is_named_like_date, () if self.stored else positions):
            given = frame[positions[name]] if values[name] is None else values[name]
            if (dates := self._numbered_days(name, pd.Series(given))) is not None:
                values[name] = dates
        self.styles = {name: self.styles[name] for name in positions}
        for name in self.codes.keys() & positions.keys():
            self.styles[name] = replace(self.styles[name], codes=self.codes[name])
        for name, at in typed.items() if self.cells.declared else ():
            self.styles[name] = replace(self.styles[name], **self.cells.declared.get(at, {}))
        return _assembled(frame, positions, values)

    def _as_in_training(self, columns: list[Column]) -> dict[str, Any] | None:
        """None if anything shows that this table is written otherwise."""
        schema, options = self.request.schema, self.request.options
        if not schema or options.decimal or options.date_order:
            return None
        marks = {None, *(style.decimal or "." for style in self.stored.values())}
        is_alike = self.cells.in_memory or self.cells.separator == schema.separator
        if not (is_alike and self.cells.decimal in marks):
            return None
        styles = dict(self.styles)
        try:
            return {column.name: self._parsed(column) for column in columns}
        except DepartureError:
            self.styles = styles
            return None

    def _parsed(self, column: Column) -> Any:
        assert self.request.schema is not None
        style = self.styles[column.name] = self.stored[column.name]
        coded = {column.name: replace(style, codes=self._codes(column.name))}
        parser = ColumnParser(column.name, replace(self.request.schema, columns=coded))
        if parser.gives_text:
            texts = parser.texts(column.texts)
            is_missing = np.array([not text for text in texts])
            return column.without_those(is_missing).text_by_row(list(filter(None, texts)))
        values = column.by_row(parser.values(column.texts))
        if style.kind == "boolean":
            return _as_booleans(values)
        return self._finish_numbers(column.name, values) if style.kind == "number" else values

    def _by_evidence(self, columns: list[Column]) -> dict[str, Any]:
        values, waiting = {}, []
        for column in columns:
            filled, readings = self._readings(column)
            if len(readings) > 1:
                waiting.append((filled, readings))
            elif readings:
                values[column.name] = self._finish(filled, readings[0])
            else:
                values[column.name] = self._finish_text(column, literally=False)
        chosen = [
            (column, choose(column, readings, self.styles, self.cells, self.request))
            for column, readings in waiting
        ]
        return values | {column.name: self._finish(column, reading) for column, reading in chosen}

    def _already_final(self, positions: dict[str, int]) -> Iterator[str]:
        """The columns of numbers that need no change, found in bulk, since a table may be wide."""
        names = {at: name for name, at in positions.items() if self._takes_any_number(name)}
        styles = {False: Style("number"), True: Style("number", self.cells.decimal)}
        dtypes = self.cells.frame.dtypes.tolist()
        for places, block in numeric_blocks(self.cells.frame, names):
            is_float = block.dtype.kind == "f"
            final = (np.fmax.reduce(block) < 2.0**53) & (np.fmin.reduce(block) > -(2.0**53))
            if block.dtype == np.float64 and isinstance(dtypes[places[0]], np.dtype):
                final &= ~_are_whole(block)
            for at in compress(places, final):
                self.styles[names[at]] = styles[is_float]
                yield names[at]

    def _takes_any_number(self, name: str) -> bool:
        stored = self.stored.get(name)
        expected = not stored or (stored.kind == "number" and not (stored.mixed or stored.unit))
        return expected and not (self.missing or name in self.codes)

    def _is_ready(self, name: str, column: pd.Series) -> bool:
        """Whether the column already holds values, and of the kind that is expected."""
        kind = _kind_of(column)
        if stored := self.stored.get(name):
            if stored.mixed or (stored.largest_fraction and not self.cells.in_memory):
                return False
            return column.dtype.kind in READY_TYPES.get(stored.kind, "")
        if kind == "number" and self.cells.reread and not self.cells.in_memory:
            values = column.to_numpy()  # Huge ones may be identifiers that lost their last digits.
            return not (np.fmax.reduce(values) >= 2**53 or np.fmin.reduce(values) <= -(2**53))
        return kind is not None

    def _codes(self, name: str) -> list[str]:
        return [*self.missing, *self.codes.get(name, ())]

    def _code_values(self, name: str) -> list[float]:
        return code_values(self._codes(name), self.stored.get(name, self.styles[name]))

    def _finish_typed(self, name: str, column: pd.Series) -> Any:
        """The column's final values, or None where it has them already."""
        kind = _kind_of(column) or "text"
        decimal = self.cells.decimal if column.dtype.kind == "f" else None
        zone = self.stored[name].zone if name in self.stored else zone_name(column.dtype)
        self.styles[name] = Style(kind, decimal, zone=zone)
        if kind == "date":
            had_offsets = name in self.stored and "%z" in str(self.stored[name].date_format)
            if had_offsets and not zone and zone_name(column.dtype) == "UTC":
                raise TableError(
                    f"Column {quote(name)} had several zones in training, and took each time by "
                    "its own clock. Here all are in UTC. Give them as text, or as local times."
                )
            times = column.dt.tz_convert(zone) if zone and column.dt.tz else column
            return self._finish_dates(name, times.dt.tz_localize(None).to_numpy(), column)
        if kind != "number":
            return None
        if not self.cells.in_memory:  # A frame's numbers may well be those that we read.
            self._compare_units(name)
        if column.dtype.kind != "f" and not self._codes(name):
            return None
        numbers = column.to_numpy()
        final = self._finish_numbers(name, numbers)
        if isinstance(column.dtype, pd.SparseDtype):
            return pd.arrays.SparseArray(final, fill_value=column.dtype.fill_value)
        return None if final is numbers else final

    def _numbered_days(self, name: str, column: pd.Series) -> pd.Series | None:
        """A column that is named like a date, as dates if its numbers all stand for days."""
        style = self.styles[name]
        if style.kind != "number" or style.unit or style.mixed or not column.count():
            return None
        dates = pd.Series(from_day_numbers(column.to_numpy(float)))
        filled = column[column != 0].count()
        if dates.count() < max(filled, column.count() / 2) or not dates.median().year > 1927:
            return None
        zeros = ["0"] * bool(filled < column.count())  # What a formula makes of an empty cell.
        self.styles[name] = Style("date", missing=style.missing + zeros)
        first = int(dates.notna().argmax())
        self.notes.append(
            column_note(
                "serial_dates",
                name,
                f": read its numbers as dates, such as "
                f"{spell(column[first])} as {dates[first]:%d %B %Y}.",
            )
        )
        return dates

    def _readings(self, column: Column) -> tuple[Column, list[Reading]]:
        """The column without missing cells, and the best ways to read it; none if it is text."""
        stored = self.stored.get(column.name)
        known = [
            *self._codes(column.name),
            *(stored.missing if stored and not stored.mixed else ()),
        ]
        if stored and stored.rare and not stored.mixed:
            known += [text for text in column.texts if digest(text) in stored.rare]
        filled = column.without(column.words_among(NA_IF_PARSED) + known)
        if stored and stored.kind == "empty":  # It taught the model nothing.
            return filled.without(filled.texts), [_EMPTY]
        if stored:
            return filled, self._expected_readings(filled, stored)
        if not filled.texts:
            is_empty = len(column.words_among(NA_VALUES)) == len(column.texts)
            return filled, [_EMPTY] if is_empty else []
        dated = [read_dates_among_day_numbers] * is_named_like_date(column.name)
        return filled, (
            self._first_that_fits(filled, dated)
            or amounts.as_numbers_or_mixed(filled)
            or self._first_that_fits(filled, _READERS.values())
        )

    def _first_that_fits(self, column: Column, readers: Iterable[_Reader]) -> list[Reading]:
        for read in readers:
            readings = best(column, readings_of(column, read), self.request)
            if readings and column.has_few(pd.isna(readings[0].values)):
                return readings
        return []

    def _expected_readings(self, column: Column, stored: Style) -> list[Reading]:
        first_strays, rules = None, self.request.rules
        others = [] if stored.mixed or stored.duration else _ALSO_READ_AS.get(stored.kind, [])
        for kind in stored.kind, *others:
            if kind == "date":
                readings = (
                    [] if Rule.DAY_NUMBERS in rules else read_dates(column.texts, stored.zone)
                )
                readings = readings or read_dates_or_day_numbers(column.texts, stored.zone)
            elif kind == stored.kind == "boolean":
                readings = _read_booleans(column.texts, BOOLEANS)
            elif kind == "number":
                readings = amounts.read_amounts(column.texts, stored, rules)
            else:
                readings = _READERS[kind](column.texts)
            readings = best(column, readings, self.request)
            strays = _strays(column, readings[0]) if readings else np.ones(len(column.texts), bool)
            if column.share(strays) <= 0.5:
                return readings
            first_strays = strays if first_strays is None else first_strays
        assert first_strays is not None
        held = "durations, such as 2:30:00," if stored.duration else f"{stored.kind}s"
        raise TableError(
            f"Column {quote(column.name)} held {held} in training, but here it has "
            f"{column.example(first_strays)}. Correct it, or name it with `missing`."
        )

    def _finish(self, column: Column, reading: Reading) -> Any:
        strays, kind = _strays(column, reading), reading.style.kind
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
            self._compare_units(column.name)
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
            return _as_booleans(values)
        if kind == "date":
            return self._finish_dates(column.name, values)
        if kind == "number" and column.texts:
            return self._finish_numbers(column.name, values)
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
            _strays(column, reading) | np.isinf(values) | np.isin(values, self._code_values(name))
        )
        column = column.without_those(absent)
        return column.text_by_row(
            [
                text if np.isnan(value) else amounts.spell_amount(text, value, style)
                for text, value in zip(column.texts, values[~absent].tolist(), strict=True)
            ]
        )

    def _finish_dates(self, name: str, clock: NDArray[Any], typed: pd.Series | None = None) -> Any:
        """A column of one offset keeps it. With a schema, times are by the stored zone's clock."""
        times, zone = pd.Series(clock), self.styles[name].zone
        if zone and name not in self.stored and (typed is not None or zone.startswith("UTC")):
            times = times.dt.tz_localize(zone) if typed is None else typed
        codes = self._code_values(name)
        return times.mask(np.isin(epoch_seconds(clock), codes)) if codes else times

    def _compare_units(self, name: str) -> None:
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

    def _finish_numbers(self, name: str, numbers: NDArray[Any]) -> NDArray[Any]:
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
        if numbers.dtype == np.float64 and _are_whole(numbers) and np.abs(numbers).max() <= 2**53:
            return numbers.astype(np.int64)
        return numbers

    def _finish_text(self, column: Column, literally: bool) -> Any:
        name = column.name
        stored, codes = self.stored.get(name), self._codes(name)
        digits = stored.digits if stored else None
        values, self.styles[name] = read_text(column, digits, codes, literally, self.notes)
        return values


def _as_booleans(values: NDArray[Any]) -> Any:
    return pd.array(values, dtype="boolean") if np.isnan(values).any() else values == 1


def _kind_of(column: pd.Series) -> str | None:
    return next((kind for kind, types in READY_TYPES.items() if column.dtype.kind in types), None)


def _with_strays(style: Style, column: Column, strays: NDArray[Any]) -> Style:
    """A style that reads the same words as missing again."""
    if not strays.any():
        return style
    is_common = column.counts >= RAREST_LEVEL
    common = list(compress(column.texts, strays & is_common))[:MOST_STRAYS]
    rare = list(compress(column.texts, strays & ~is_common))[:MOST_STRAYS]
    return replace(style, missing=common, rare=list(map(digest, rare)))


def _strays(column: Column, reading: Reading) -> Mask:
    """The texts that do not fit. In a mixed column, words do."""
    strays: Mask = pd.isna(reading.values)
    if reading.style.mixed:
        strays[strays] = [not amounts.is_word(text) for text in compress(column.texts, strays)]
    return strays


def _are_whole(numbers: NDArray[Any]) -> Any:
    """For each column. Its first rows usually settle it."""
    with np.errstate(invalid="ignore"):
        whole = (numbers[:20] % 1 == 0).all(axis=0)
    return (numbers == np.floor(numbers)).all(axis=0) if whole.any() else whole


def _assembled(
    frame: pd.DataFrame, positions: dict[str, int], values: dict[str, Any]
) -> pd.DataFrame:
    """The columns in order. Those whose values are None are the frame's own, and stay in blocks."""
    kept = {name: at for name, at in positions.items() if values[name] is None}
    same = frame.iloc[:, list(kept.values())].set_axis(list(kept), axis=1)
    if len(kept) == len(positions):
        return same
    changed = pd.DataFrame({n: values[n] for n in positions if n not in kept}, copy=False)
    return pd.concat([same, consolidated(changed)], axis=1)[list(positions)]
