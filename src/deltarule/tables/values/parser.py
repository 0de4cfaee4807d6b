"""One column's cells, read as the training table's were: for files, frames and dicts alike.

A parser takes each cell on its own, and guesses nothing. A cell that needs a guess or a note, such
as a stray word or another decimal mark, is a `DepartureError`. Its table is then judged by its own
evidence, as a training table is, in `columns`.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from math import isinf, isnan, nan
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltarule.tables.cells import NA_IF_PARSED, NA_VALUES, clean, spell
from deltarule.tables.schema import Rule, Schema, digest
from . import amounts, dates, times
from .missing import code_values
from .numbers import PLAIN, may_be_thousands, parse_number, without_ending

BOOLEANS = dict.fromkeys(("true", "1", "1.0", "t", "y", "yes"), 1.0)
BOOLEANS |= dict.fromkeys(("false", "0", "0.0", "f", "n", "no"), 0.0)

_NUMBERS = int, float, np.integer, np.floating
_DURATIONS = timedelta, np.timedelta64
_ISO_DATE = re.compile(
    r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?)?", re.ASCII
)
_EARLIEST = np.datetime64("1000-01-01", "us")
_MANY_DATES = 100  # From here on, pandas makes up for the time that it takes to start.


class DepartureError(Exception):
    """A cell is not written as those of the training table were."""


class ColumnParser:
    """Its cells are Python's values, or text as it was written."""

    def __init__(self, name: str, schema: Schema) -> None:
        self.style = style = schema.columns[name]
        self.rules, self.separator = schema.rules, schema.separator
        self.gives_text = style.kind == "text" or style.mixed
        self._had_several_zones = not style.zone and "%z" in (style.date_format or "")
        day = re.sub("[ T]%[HI].*", "", style.date_format or "")  # It may have a time, or none.
        self._date_formats = [style.date_format or "", day, f"{day} %H:%M", f"{day} %H:%M:%S"]
        self._codes = {*schema.codes(name)}
        self._coded_values = {*code_values(schema.codes(name), style)}
        self._missing = self._codes if style.mixed else self._codes | {*style.missing}
        self._spellings = {text.casefold(): text for text in style.spellings}

    def texts(self, cells: Sequence[Any]) -> list[str]:
        """Of a column that `gives_text`, with "" for a missing value."""
        return list(map(self._mixed if self.style.mixed else self._text, cells))

    def values(self, cells: Sequence[Any]) -> NDArray[Any]:
        """Of any other: floats or times, with NaN or NaT for a missing value."""
        if self.style.kind == "date":
            return self._dates(cells)
        if self.style.decimal is None and len(cells) > 1 and self.style.kind == "number":
            written = (cell for cell in cells if type(cell) is str)
            if may_be_thousands(written, None):  # Training showed no mark, and these raise a doubt.
                raise DepartureError
        return np.array(list(map(self._value, cells)))

    def _text(self, cell: Any) -> str:
        text = clean(cell if type(cell) is str else spell(cell))
        if text in self._codes or (text.lower() in NA_VALUES and text not in self.style.literal):
            return ""
        if self.style.digits and text.isdecimal():  # A spreadsheet drops the zeros in front.
            text = text.zfill(self.style.digits)
        return self._spellings.get(text.casefold(), text) if self._spellings else text

    def _is_missing(self, text: str) -> bool:
        if text in self._missing or text.lower() in NA_IF_PARSED:
            return True
        return bool(self.style.rare) and not self.style.mixed and digest(text) in self.style.rare

    def _value(self, cell: Any) -> float:
        style = self.style
        if isinstance(cell, _DURATIONS):
            if style.kind == "boolean" or style.mixed:
                raise DepartureError
            value = pd.Timedelta(cell).total_seconds() / times.unit_seconds(style)
        elif isinstance(cell, _NUMBERS) and type(cell) is not bool and style.kind != "boolean":
            value = float(cell)
        elif style.kind == "empty" or self._is_missing(text := clean(spell(cell))):
            return nan
        elif isnan(value := _FROM_TEXT[style.kind](self, text)):
            raise DepartureError
        # Infinity gets a note, and a long code would lose its last digits.
        if abs(value) >= 2**53 and (isinf(value) or isinstance(cell, int | np.integer)):
            raise DepartureError
        return nan if value in self._coded_values else value

    def _mixed(self, cell: Any) -> str:
        text = clean(spell(cell))
        if isinstance(cell, str) and amounts.is_word(text) and not self._is_missing(text):
            numeral, *_ = amounts.numerals(text, self.style, self.rules)
            if not parse_number(numeral):  # As it would "inf", or a dash for 0.
                return text
        value = self._value(cell)
        return "" if isnan(value) else amounts.spell_amount(text, value, self.style)

    def _number(self, text: str) -> float:
        style = self.style
        if text in ("TRUE", "FALSE") and not (style.mixed or style.duration):
            return BOOLEANS[text.lower()]
        if not style.mixed and amounts.bound(text):
            return nan  # It is read as its number, but with a note.
        ends = [self._numeral(end) for end in amounts.numerals(text, style, self.rules)]
        if len(ends) == 1:
            return ends[0]
        return (ends[0] + ends[1]) / 2 if ends[0] <= ends[1] else nan

    def _numeral(self, text: str) -> float:
        style = self.style
        bare = without_ending(text, style.unit) if style.unit and style.unit != "%" else text
        if not (number := parse_number(bare)):
            return nan
        # A bare number among percentages may be one, or a fraction.
        if number.unit != (style.unit or "") and (
            number.unit or (style.unit == "%" and number.point)
        ):
            return nan
        if number.point != number.comma and not isnan(number.point + number.comma):
            is_grouped = ("." if style.decimal == "," else ",") in bare
            is_open = style.decimal is None and (style.unit or self.separator == ";")
            if is_open or (is_grouped and not style.thousands):
                return nan
        return number.comma if style.decimal == "," else number.point

    def _dates(self, cells: Sequence[Any]) -> NDArray[np.datetime64]:
        found: NDArray[Any] = np.full(len(cells), dates.NO_TIME)
        form = self.style.date_format
        left: Sequence[int] = range(len(cells))
        if len(cells) > _MANY_DATES:
            if form and all(type(cell) is str for cell in cells):
                found = dates.in_format(cells, form, self.style.zone)
            left = np.flatnonzero(np.isnat(found)).tolist()
        for at in left:
            found[at] = self._date(cells[at])
        if (found < _EARLIEST).any():  # It is a placeholder or a slip, such as 0001-01-01.
            raise DepartureError
        if self._coded_values:
            found[np.isin(dates.epoch_seconds(found), list(self._coded_values))] = None
        return found

    def _date(self, cell: Any) -> Any:
        if not isinstance(cell, date) or cell is pd.NaT:
            if self._is_missing(text := clean(spell(cell))):
                return None
            if PLAIN.fullmatch(text) and text.count(".") < 2:
                return self._day_number(text)
            cell = self._written_date(dates.with_hyphens(text))
        elif isinstance(cell, datetime) and cell.tzinfo and self._had_several_zones:
            raise DepartureError  # It may have been converted from the clocks that training took.
        if not (isinstance(cell, datetime) and cell.tzinfo):
            return cell
        local = pd.Timestamp(cell).tz_convert(self.style.zone) if self.style.zone else cell
        return local.replace(tzinfo=None)

    def _written_date(self, text: str) -> datetime:
        with suppress(ValueError):
            if _ISO_DATE.fullmatch(text):
                return datetime.fromisoformat(text)
        for form in self._date_formats:
            with suppress(ValueError):
                return datetime.strptime(text, form)
        raise DepartureError

    def _day_number(self, text: str) -> np.datetime64:
        if Rule.DAY_NUMBERS in self.rules and (number := parse_number(text)):
            (day,) = dates.from_day_numbers(np.array([number.point]))
            if not np.isnat(day):
                return np.datetime64(day)
        raise DepartureError


# Each gives NaN for a text that it cannot read.
_FROM_TEXT: dict[str, Callable[[ColumnParser, str], float]] = {
    "number": ColumnParser._number,
    "boolean": lambda _, text: BOOLEANS.get(text.lower(), nan),
    "time": lambda parser, text: times.hours(text, parser.style.minutes),
}
