"""What each column holds: numbers, booleans, dates, times or text.

A column that can be read in two ways waits for the others, which may show the file's habit.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from deltarule.notes import column_note, quote
from deltarule.tables.blocks import consolidated, numeric_blocks
from deltarule.tables.cells import Cells, Request, spell
from deltarule.tables.options import TableError
from deltarule.tables.schema import Style
from .ambiguity import choose
from .dates import (
    from_day_numbers,
    is_named_like_date,
    zone_name,
)
from .distinct import Column
from .evidence import find_readings
from .finishing import Finisher, are_whole, as_booleans
from .parser import ColumnParser, DepartureError

READY_TYPES = {"number": "iuf", "time": "iuf", "boolean": "b", "date": "M"}  # Of NumPy, by kind.


class ColumnReader:
    """Reads the columns of one file, and keeps the style of each in `styles`."""

    def __init__(
        self, cells: Cells, request: Request, missing: list[str], codes: Mapping[str, list[str]]
    ) -> None:
        """The user's codes for a missing value are `missing` everywhere, and `codes` by column."""
        self.cells, self.request, self.notes = cells, request, request.notes
        self.stored = request.schema.columns if request.schema else {}
        self.missing, self.codes = missing, codes
        self.finish = Finisher(cells, request, missing, codes)
        self.styles = self.finish.styles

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
                values[name] = self.finish.text(column, literally=name in text)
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
        try:
            return {column.name: self._parsed(column) for column in columns}
        except DepartureError:
            for column in columns:
                self.styles.pop(column.name, None)
            return None

    def _parsed(self, column: Column) -> Any:
        assert self.request.schema is not None
        style = self.styles[column.name] = self.stored[column.name]
        coded = {column.name: replace(style, codes=self.finish.codes(column.name))}
        parser = ColumnParser(column.name, replace(self.request.schema, columns=coded))
        if parser.gives_text:
            texts = parser.texts(column.texts)
            is_missing = np.array([not text for text in texts])
            return column.without_those(is_missing).text_by_row(list(filter(None, texts)))
        values = column.by_row(parser.values(column.texts))
        if style.kind == "boolean":
            return as_booleans(values)
        return self.finish.numbers(column.name, values) if style.kind == "number" else values

    def _by_evidence(self, columns: list[Column]) -> dict[str, Any]:
        values, waiting = {}, []
        for column in columns:
            filled, readings = find_readings(column, self.finish.codes(column.name), self.request)
            if len(readings) > 1:
                waiting.append((filled, readings))
            elif readings:
                values[column.name] = self.finish.reading(filled, readings[0])
            else:
                values[column.name] = self.finish.text(column, literally=False)
        chosen = [
            (column, choose(column, readings, self.styles, self.cells, self.request))
            for column, readings in waiting
        ]
        return values | {
            column.name: self.finish.reading(column, reading) for column, reading in chosen
        }

    def _already_final(self, positions: dict[str, int]) -> Iterator[str]:
        """The columns of numbers that need no change, found in bulk, since a table may be wide."""
        names = {at: name for name, at in positions.items() if self._takes_any_number(name)}
        styles = {False: Style("number"), True: Style("number", self.cells.decimal)}
        dtypes = self.cells.frame.dtypes.tolist()
        for places, block in numeric_blocks(self.cells.frame, names):
            is_float = block.dtype.kind == "f"
            final = (np.fmax.reduce(block) < 2.0**53) & (np.fmin.reduce(block) > -(2.0**53))
            if block.dtype == np.float64 and isinstance(dtypes[places[0]], np.dtype):
                final &= ~are_whole(block)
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
            return self.finish.dates(name, times.dt.tz_localize(None).to_numpy(), column)
        if kind != "number":
            return None
        if not self.cells.in_memory:  # A frame's numbers may well be those that we read.
            self.finish.compare_units(name)
        if column.dtype.kind != "f" and not self.finish.codes(name):
            return None
        numbers = column.to_numpy()
        final = self.finish.numbers(name, numbers)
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


def _kind_of(column: pd.Series) -> str | None:
    return next((kind for kind, types in READY_TYPES.items() if column.dtype.kind in types), None)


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
