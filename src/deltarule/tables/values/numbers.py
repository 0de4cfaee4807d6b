"""Numbers as people write them: 1,234.5 and 1.234,5, (12) and 12-, $5 and 5%."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import compress
from statistics import mode
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltarule.tables.cells import Exact
from deltarule.tables.schema import Style
from .distinct import Column


class Reading(NamedTuple):
    """One way to understand a column's distinct cells; NaN or NaT where a cell does not fit."""

    values: NDArray[Any]
    style: Style


class _Number(NamedTuple):
    """A cell's value under each decimal mark."""

    point: float
    comma: float
    unit: str = ""


LONGEST_NUMBER = 64  # Characters.
_TRIAL = 100  # Distinct cells.
OTHER_UNITS = 0.2  # The share of a column of numbers that may be in another unit, and missing.
_NO_NUMBER = _Number(math.nan, math.nan)
_CASED_UNITS = {"mW", "mWh", "mV", "mJ", "mPa", "mHz", "Mg", "Mm", "kb", "Kb", "Mb", "Gb"}
PLAIN = re.compile(r"-?[0-9.,]+")
_ONE_MEANING = re.compile(r"[+-]?(\d{1,64}|inf(inity)?)", re.IGNORECASE | re.ASCII)
_UNIT = re.compile(r"\s*((?:[A-Z]{2} |[A-Z]{0,3})[$¥]|^Rp\.?|[€£₹₩₽₺₫₪₱₴₦฿원円元%])\s*")
_CURRENCY = re.compile(r".*[$€£¥₹₩₽₺₫₪₱₴₦฿원円元]|eur|euros?|usd|gbp|chf|rp\.?|kr|zł|kč|tl|lei")
GROUPED = re.compile(r"(?<![\d.,])[1-9]\d{0,2}\.\d{3}(?![\d.,])")  # 1.200 may be 1200.
NUMBERED = re.compile(r"\d{1,4}(?:\.(0|[1-9]\d{0,2}))?")  # Like a section or a version.
# Without a space only a well-known unit counts, since 12A is a seat.
_MEASURE = re.compile(
    r"([-+]?[\d.,]+(?:e\d+)?)(?: |(?=(?:[mk]g|[mck]m|m[lL]|lbs?|°[CF]?|K)$))"
    r"((?:[^\W\d]|°)[\w/]{0,7})"
)
_NEGATIVE = re.compile(r"\((.+)\)|(.+)-")
_MARKS = str.maketrans({"−": "-", "–": "-", "’": " ", "'": " "})


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    # Groups of two digits are Indian: 12,34,567.
    grouped = rf"[1-9]\d{{0,2}}(?:(?:[{thousands}]\d{{3}})+|(?: \d{{3}})+)"
    indian = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if thousands == "," else ""
    whole, mark = rf"(?:\d+|{grouped}{indian})", f"[{decimal}]"
    return re.compile(rf"[+-]?(?:{whole}(?:{mark}\d*)?|{mark}\d+)(?:[eE][+-]?\d{{1,3}})?", re.ASCII)


_POINT, _COMMA = _pattern(".", ","), _pattern(",", ".")


def parse_number(cell: str) -> _Number | None:
    if type(cell) is Exact or _ONE_MEANING.fullmatch(cell):
        return _Number(value := float(cell), value)
    if len(cell) > LONGEST_NUMBER:
        return None
    unit = ""
    if not PLAIN.fullmatch(cell):
        cell = unicodedata.normalize("NFKC", cell).translate(_MARKS)
        if found := _UNIT.search(cell):
            unit, cell = found[1], cell.replace(found[0], "", 1)
        if negative := _NEGATIVE.fullmatch(cell):
            cell = "-" + (negative[1] or negative[2])
    point, comma = _POINT.fullmatch(cell), _COMMA.fullmatch(cell)
    if not (point or comma):
        return None
    digits, scale = cell.replace(" ", ""), 100 if unit == "%" else 1
    return _Number(
        float(digits.replace(",", "")) / scale if point else math.nan,
        float(digits.replace(".", "").replace(",", ".")) / scale if comma else math.nan,
        unit,
    )


def read_numbers(texts: Sequence[str], unit: str | None = None) -> list[Reading]:
    """One reading, or two where the column does not show which mark is the decimal one.

    A cell in the expected `unit` is read whatever the others hold.
    """
    texts, words = _without_unit(texts, unit)
    numbers = [parse_number(text) or _NO_NUMBER for text in texts]
    units = words | {number.unit for number in numbers} - {""}
    if unit and units == {"$"} and unit.endswith("$"):  # The country goes without saying.
        units = {unit}
    if len(units) > 1:  # Dollars and euros cannot be compared.
        marked = [number.unit for number in numbers if number.unit]
        usual = unit if unit and unit in units else mode(marked)
        if usual != unit and (words or marked.count(usual) < (1 - OTHER_UNITS) * len(marked)):
            return []
        fitting = ("", usual, "$") if usual.endswith("$") else ("", usual)
        numbers, units = [n if n.unit in fitting else _NO_NUMBER for n in numbers], {usual}
    point, comma = np.array([number[:2] for number in numbers]).reshape(-1, 2).T
    only = {".": np.isnan(comma) & ~np.isnan(point), ",": np.isnan(point) & ~np.isnan(comma)}
    proven = [mark for mark in ".," if only[mark].any()]
    doubtful = (point < comma) | (point > comma)

    def reading(mark: str | None) -> Reading:
        values = np.array(comma if mark == "," else point, dtype=float)
        other = "." if mark == "," else ","
        grouped = mark and any(other in text for text in compress(texts, ~np.isnan(values)))
        style = Style("number", mark, other if grouped else None, min(units, default=None))
        return Reading(np.where(np.isnan(values), np.fmax(point, comma), values), style)

    if doubtful.any() and len(proven) != 1:
        return [reading("."), reading(",")]
    return [reading(proven[0] if len(proven) == 1 else None)]


def could_fit(column: Column, read: Callable[[Sequence[str]], list[Reading]]) -> bool:
    """False if a sample of the texts rules this kind of value out, before all are parsed."""
    trial = column.texts[:: len(column.texts) // _TRIAL + 1]
    return any(4 * (~pd.isna(reading.values)).sum() >= len(trial) for reading in read(trial))


def readings_of(column: Column, read: Callable[[Sequence[str]], list[Reading]]) -> list[Reading]:
    if len(column.texts) < _TRIAL:  # They are their own sample, and are read only once.
        readings = read(column.texts)
        return readings if could_fit(column, lambda _: readings) else []
    return read(column.texts) if could_fit(column, read) else []


def unit_key(unit: str) -> str:
    """KG is kg and days are a day, but MW is not mW."""
    if unit in _CASED_UNITS:
        return unit
    return unit.casefold().removesuffix("s" if len(unit) > 2 and unit.isalpha() else "")


def without_ending(text: str, unit: str) -> str:
    """The text without this unit, in any letter case, if it ends with it."""
    key = unit_key(unit)
    for cut in -len(key), -len(key) - 1:
        if unit_key(text[cut:]) == key:
            return text[:cut].rstrip()
    return text


def has_currency_sign(text: str) -> bool:
    return bool((found := _UNIT.search(text)) and found[1] != "%")


def _without_unit(texts: Sequence[str], expected: str | None) -> tuple[Sequence[str], set[str]]:
    """Take off a unit, as in "39.1 mm": the expected one, or else one that most cells have."""
    if expected and not _UNIT.fullmatch(expected):
        bare = [without_ending(text, expected) for text in texts]
        if any(a != b and parse_number(a) for a, b in zip(bare, texts, strict=True)):
            return bare, {expected}
    measures = list(map(_MEASURE.fullmatch, texts))
    keys = [unit_key(measure[2]) for measure in measures if measure]
    usual = mode(keys) if keys else None
    if keys.count(usual or "") <= max(len(texts) / 2, (1 - OTHER_UNITS) * len(keys)):
        return texts, set()
    measures = [m if m and unit_key(m[2]) == usual else None for m in measures]
    unit = next(filter(None, measures))[2]
    return [m[1] if m else text for m, text in zip(measures, texts, strict=True)], {unit}


def is_code(cell: str) -> bool:
    """Whether digits would lose something as a number: zeros in front, or their last places."""
    if not (cell.isdecimal() and len(cell) > 2):
        return False
    return cell[0] == "0" or len(cell) > 16 or int(cell) > 2**53


def are_codes(column: Column) -> bool:
    """Whether a column's cells, which all read as numbers, would lose something by it."""
    texts = column.texts
    if all(map(str.isdecimal, texts)):
        return any(map(is_code, texts))
    return _are_numbered(column)


def _are_numbered(column: Column) -> bool:
    """Whether 1.10 follows 1.9 here, and is not another spelling of the 1.1 beside it."""
    if not all(type(text) is not Exact and NUMBERED.fullmatch(text) for text in column.texts):
        return False
    rows = Counter[str]()
    for text, count in zip(column.texts, column.counts.tolist(), strict=True):
        rows[text] += count
    twins = [min(rows[t], rows[t[:-1]]) for t in rows if re.search(r"\.\d+0$", t)]
    seconds = {int(text.partition(".")[2] or 0) for text in rows}
    if max(seconds, default=0) < max(20, 2 * len(seconds)):  # They count up from 1.
        return any(twins) or any(t.endswith(".10") and f"{t[:-2]}9" in rows for t in rows)
    return len(rows) <= 10 and min(filter(None, twins), default=0) > 1


def may_be_thousands(texts: Iterable[str], unit: str | None) -> bool:
    """Whether points that are each followed by three digits are unlike those of measurements.

    Those are written 950.000 and 1.200, or 950 and 1.2, but not 950 and 1.200.
    """
    numerals = [numeral for text in texts for numeral in re.findall(r"-?\d+(?:[.,]\d+)*", text)]
    pointed = [numeral.lstrip("-") for numeral in numerals if "." in numeral]
    wholes = [numeral for numeral in numerals if numeral.isdecimal()]
    wholes = [whole for whole in wholes if not re.fullmatch("0+|99+", whole)]  # Placeholders.
    if not (pointed and all(map(GROUPED.fullmatch, pointed))) or unit == "%":
        return False
    padded = sum(numeral.endswith("0") for numeral in pointed)
    if not wholes:
        return bool(unit) and 2 * padded > len(pointed)
    largest = max(map(float, wholes))
    return largest < 1000 and (padded > 0 or largest > 10 * min(map(float, pointed)))


def is_currency(unit: str | None) -> bool:
    return bool(unit and _CURRENCY.fullmatch(unit.casefold()))


def largest_fraction(marked: NDArray[np.float64]) -> float | None:
    """Beside these percentages, a bare number above this is one too, and not a fraction."""
    if not len(sizes := np.abs(marked[np.isfinite(marked) & (marked != 0)])):
        return None
    return float(f"{max(2 * sizes.max(), min(1, 10 * np.median(sizes))):.2g}")
