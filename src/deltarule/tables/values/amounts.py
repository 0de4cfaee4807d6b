"""What stands among a column's numbers: ranges (10-20), bounds (<10, 90+) and words (trace).

A range is its midpoint. A column with bounds or recurring words is *mixed*. It stays text, and
each cell has a number, a remark, or both: "<10" has the number 10 and the remark "<".
"""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltarule.tables.cells import Exact, spell_column
from deltarule.tables.schema import RULES, Rule, Style
from .distinct import Column, Mask
from .multipliers import are_multiplied, with_exponent
from .numbers import (
    GROUPED,
    LONGEST_NUMBER,
    OTHER_UNITS,
    PLAIN,
    Reading,
    are_codes,
    could_fit,
    has_currency_sign,
    parse_number,
    read_numbers,
    readings_of,
)
from .times import seconds

_RECURRING = 3  # Rows. A rarer word is a slip.
_MANY = 10  # Different numbers. Fewer may be grades or bands, which make good categories.
_CODE = r"EUR|USD|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|CZK|Rs|kr|zł|Kč"
_PRICE = re.compile(rf"({_CODE})\.? ?([-\d.,' e]+)|([-\d.,' e]+?) ?({_CODE})\.?")
_DASH = re.compile(r"[^\d\s-]{0,4}\s*[-–—]{1,2}\s*[^\d\s-]{0,4}")
_NO_CENTS = re.compile(r"(?<=\d[.,])[-–—]{1,2}(?!\d)")
_WITH_UNIT = re.compile(r"[\d.,]+ ?[^\W\d]\D*\d?")
_DIGIT = re.compile(r"\d")
_RANGE = re.compile(r"(\D{0,3}\d[\d., ]{0,24}?\D{0,8}?) ?(?:[-–—~〜]|to) ?(\D{0,3}\d[\d., ]*(\D*))")
_BOUNDS = {
    "<": (r"<=?|=<|[≤≦＜]|less than|under|below|up to|at most", r"or less|이하|미만|以下"),
    ">": (r">=?|=>|[≥≧＞]|more than|over|above|at least", r"\+|or more|이상|초과|以上"),
    "~": (r"[~≈]|about|approx\.?|ca\.", r"approx\.?"),
}
_BOUND_PATTERNS = {
    sign: re.compile(rf"(?:{before}) ?(.*\d.*)|(.*\d\D*?) ?(?:{after})", re.IGNORECASE)
    for sign, (before, after) in _BOUNDS.items()
}


def _split_bound(text: str) -> tuple[str, str]:
    """The sign of a bound, or "", and the rest of the cell."""
    if len(text) <= LONGEST_NUMBER and not PLAIN.fullmatch(text):
        for sign, pattern in _BOUND_PATTERNS.items():
            if found := pattern.fullmatch(text):
                return sign, found[1] or found[2]
    return "", text


def _split_range(text: str) -> tuple[str, str] | None:
    """Its two ends, each with the unit. Zeros in front mark a code, such as 12-0034."""
    if not (found := _RANGE.fullmatch(text)) or parse_number(text):
        return None
    low, high, unit = found.groups()
    if re.match(r"0\d", low) or re.match(r"0\d", high):
        return None
    return low + unit if low[-1].isdigit() else low, high


def _plain_price(text: str) -> str:
    """EUR 950 and 950EUR as "950 EUR". The dash of 950,- stands for no cents, and is no sign."""
    if found := _PRICE.fullmatch(text := _NO_CENTS.sub("", text)):
        return f"{found[2] or found[3]} {found[1] or found[4]}"
    return text


def is_word(text: str) -> bool:
    return not _DIGIT.search(text)


def remark(text: str) -> str:
    """What a mixed column's cell says besides a number: a bound's sign, a word, or nothing."""
    return text.casefold() if is_word(text) else bound(text)


def bound(text: str) -> str:
    """Its sign, or "" if the cell is no bound."""
    return _split_bound(text)[0]


def bounds(texts: Sequence[str]) -> Mask:
    return np.array([bool(bound(text)) for text in texts], bool)


def amount(text: str) -> float:
    """The number in a mixed column's cell, as `spell_amount` left it, or NaN."""
    number = _split_bound(text)[1]
    try:
        return float(number[:-1]) / 100 if number.endswith("%") else float(number)
    except ValueError:
        return math.nan


def spell_amount(text: str, value: float, style: Style) -> str:
    """A cell that `amount` reads as this value, and so does a model that expects this style."""
    unit, decimal = style.unit, style.decimal
    doubtful = decimal != "." and GROUPED.search(text)
    if amount(text) == value and not doubtful:
        return text
    number = f"{100 * value:.15g}" if unit == "%" else repr(value).removesuffix(".0")
    padding = "0" if decimal != "." and GROUPED.search(number) else ""  # 1.2340 is not 1234.
    return f"{bound(text)}{number}{padding}{'%' * (unit == '%')}"


def numerals(text: str, style: Style, rules: Collection[str]) -> Sequence[str]:
    """A cell's number, or the two ends of its range, in a form that `parse_number` may know."""
    if PLAIN.fullmatch(text) or type(text) is Exact or len(text) > LONGEST_NUMBER:
        return [text]
    if style.duration and not math.isnan(length := seconds(text, style.minutes)):
        return [Exact(length)]
    if _DASH.fullmatch(text) and Rule.ZERO_DASHES in rules and has_currency_sign(text):
        return [re.sub("[-–—]+", "0", text)]
    if Rule.RANGES not in rules:
        return [text]
    ends = _split_range(text) or [_split_bound(text)[1]]
    ends = list(map(with_exponent, ends)) if style.multiplied else ends
    return ends if ends[1:] else [_plain_price(ends[0])]


def read_amounts(
    texts: Sequence[str], expected: Style, rules: Collection[str] = RULES
) -> list[Reading]:
    """As `read_numbers`, but a range gives its midpoint and a bound its number."""
    lows, highs = list(texts), {}
    for at, text in enumerate(texts):
        lows[at], *high = numerals(text, expected, rules)
        if high:
            highs[at] = high[0]
    readings, ranges = read_numbers([*lows, *highs.values()], expected.unit), list(highs)
    rising = np.any([values[ranges] <= values[len(lows) :] for values, _ in readings], axis=0)

    def with_midpoints(values: NDArray[np.float64]) -> NDArray[np.float64]:
        values[ranges] = np.where(rising, (values[ranges] + values[len(lows) :]) / 2, np.nan)
        return values[: len(lows)]

    kept = {name: vars(expected)[name] for name in ("mixed", "multiplied", "duration", "minutes")}
    return [Reading(with_midpoints(values), replace(style, **kept)) for values, style in readings]


def as_numbers_or_mixed(column: Column) -> list[Reading]:
    """The ways to read a column that is mostly numbers; none if it is not."""
    expected = Style("number", mixed=True, multiplied=True)
    if not could_fit(column, partial(read_amounts, expected=expected)):
        return []
    expected = replace(expected, multiplied=are_multiplied(column.name, column.texts))
    if not (readings := readings_of(column, partial(read_amounts, expected=expected))):
        return []
    fits = ~np.isnan(readings[0].values)
    ranges, words, other_units = np.zeros((3, len(fits)), bool)
    for at, text in enumerate(column.texts):
        if not fits[at]:
            words[at], other_units[at] = is_word(text), bool(_WITH_UNIT.fullmatch(text))
        elif not PLAIN.fullmatch(text):
            ranges[at] = bool(_split_range(text))
    bounded = fits & bounds(column.texts)
    plain = fits & ~bounded & ~ranges
    few_numbers = plain.sum() <= _MANY
    if few_numbers and (ranges.sum() >= max(plain.sum(), 1) or column.share(ranges) >= 0.5):
        return []  # Bands, such as those of age.
    if few_numbers or column.share(other_units) > OTHER_UNITS:
        other_units[:] = False
    if words.any():
        words &= column.counts >= _RECURRING
    if not column.has_few(~fits & ~words & ~other_units) or are_codes(column.without_those(~fits)):
        return []
    if not (bounded.any() or words.any()):
        return [Reading(values, replace(style, mixed=False)) for values, style in readings]
    mostly_numbers = plain.sum() >= max(_MANY, 2 * words.sum()) and column.share(fits) > 0.5
    return readings if mostly_numbers or column.has_few(~fits | bounded) else []  # Not 1, 2, 3, 4+.


def mixed_numbers(parsed: pd.Series) -> pd.Series | None:
    """The numbers in a column that the reader found to be mixed; None for any other column."""
    if parsed.dtype.kind != "O" or isinstance(parsed.dtype, pd.CategoricalDtype):
        return None
    column = Column.of(str(parsed.name), spell_column(parsed), str).without([""])
    if not (column.texts and (readings := as_numbers_or_mixed(column)) and readings[0].style.mixed):
        return None
    return pd.Series(column.by_row(readings[0].values), name=parsed.name)
