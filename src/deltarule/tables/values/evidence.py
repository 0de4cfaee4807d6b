"""The ways in which a column's own cells could be read, with any that training expects first."""

from collections.abc import Callable, Iterable, Sequence
from itertools import compress

import numpy as np
import pandas as pd

from deltarule.notes import quote
from deltarule.tables.cells import NA_IF_PARSED, NA_VALUES, Request
from deltarule.tables.options import TableError
from deltarule.tables.schema import Rule, Style, digest
from . import amounts
from .ambiguity import best
from .dates import (
    is_named_like_date,
    read_dates,
    read_dates_among_day_numbers,
    read_dates_or_day_numbers,
)
from .distinct import Column, Mask
from .numbers import (
    Reading,
    readings_of,
)
from .parser import BOOLEANS
from .times import read_durations, read_times

_BOOLEANS = {"true": 1.0, "false": 0.0}
_EMPTY = Reading(np.empty(0), Style("empty"))


def _read_booleans(texts: Sequence[str], words: dict[str, float] = _BOOLEANS) -> list[Reading]:
    return [Reading(np.array([words.get(t.lower(), np.nan) for t in texts]), Style("boolean"))]


_Reader = Callable[[Sequence[str]], list[Reading]]
_READERS: dict[str, _Reader] = {"boolean": _read_booleans, "date": read_dates}
_READERS |= {"duration": read_durations, "time": read_times}
# A model takes all three as numbers, so a later table may write one as another.
_ALSO_READ_AS = {"number": ["boolean", "time"], "time": ["number"]}


def find_readings(
    column: Column, codes: list[str], request: Request
) -> tuple[Column, list[Reading]]:
    """The column without missing cells, and the best ways to read it; none if it is text."""
    stored = request.schema.columns.get(column.name) if request.schema else None
    known = [
        *codes,
        *(stored.missing if stored and not stored.mixed else ()),
    ]
    if stored and stored.rare and not stored.mixed:
        known += [text for text in column.texts if digest(text) in stored.rare]
    filled = column.without(column.words_among(NA_IF_PARSED) + known)
    if stored and stored.kind == "empty":  # It taught the model nothing.
        return filled.without(filled.texts), [_EMPTY]
    if stored:
        return filled, _expected_readings(filled, stored, request)
    if not filled.texts:
        is_empty = len(column.words_among(NA_VALUES)) == len(column.texts)
        return filled, [_EMPTY] if is_empty else []
    dated = [read_dates_among_day_numbers] * is_named_like_date(column.name)
    return filled, (
        _first_that_fits(filled, dated, request)
        or amounts.as_numbers_or_mixed(filled)
        or _first_that_fits(filled, _READERS.values(), request)
    )


def _first_that_fits(column: Column, readers: Iterable[_Reader], request: Request) -> list[Reading]:
    for read in readers:
        readings = best(column, readings_of(column, read), request)
        if readings and column.has_few(pd.isna(readings[0].values)):
            return readings
    return []


def _expected_readings(column: Column, stored: Style, request: Request) -> list[Reading]:
    first_strays, rules = None, request.rules
    others = [] if stored.mixed or stored.duration else _ALSO_READ_AS.get(stored.kind, [])
    for kind in stored.kind, *others:
        if kind == "date":
            readings = [] if Rule.DAY_NUMBERS in rules else read_dates(column.texts, stored.zone)
            readings = readings or read_dates_or_day_numbers(column.texts, stored.zone)
        elif kind == stored.kind == "boolean":
            readings = _read_booleans(column.texts, BOOLEANS)
        elif kind == "number":
            readings = amounts.read_amounts(column.texts, stored, rules)
        elif kind == "time":
            readings = read_times(column.texts, stored)
        else:
            readings = _READERS[kind](column.texts)
        readings = best(column, readings, request)
        strays = stray_texts(column, readings[0]) if readings else np.ones(len(column.texts), bool)
        if column.share(strays) <= 0.5:
            return readings
        first_strays = strays if first_strays is None else first_strays
    assert first_strays is not None
    held = "durations, such as 2:30:00," if stored.duration else f"{stored.kind}s"
    raise TableError(
        f"Column {quote(column.name)} held {held} in training, but here it has "
        f"{column.example(first_strays)}. Correct it, or name it with `missing`."
    )


def stray_texts(column: Column, reading: Reading) -> Mask:
    """The texts that do not fit. In a mixed column, words do."""
    strays: Mask = pd.isna(reading.values)
    if reading.style.mixed:
        strays[strays] = [not amounts.is_word(text) for text in compress(column.texts, strays)]
    return strays
