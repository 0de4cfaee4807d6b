"""Thousands and millions, as in 546.70K and $1.2bn, told apart from units, as in 300 K."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from deltarule.tables.names import words_of
from .numbers import LONGEST_NUMBER, has_currency_sign, parse_number

_LETTERS = {"k": 3, "m": 6, "b": 9, "t": 12, "mm": 6, "mn": 6, "cr": 7}  # Powers of ten.
_WORDS = {"thousand": 3, "lakh": 5, "lac": 5, "mio": 6, "million": 6, "crore": 7}
_WORDS |= {"bn": 9, "billion": 9, "tn": 12, "trillion": 12}
_POWERS = _LETTERS | _WORDS
_MULTIPLIER = re.compile(rf"(?<=\d)( ?)((?ai:{'|'.join(_POWERS)}))(?:(?<=[a-z]{{3}})s)?\b(?!/)")
_NUMERAL = re.compile(r"\d[\d.,]*")
_TEMPERATURE = re.compile(r"\btemp(erature)?s?\b|kelvin|^t$")
_WIDEST_GAP = 100  # Times, from the largest number of one ending to the smallest of the next.


def with_exponent(text: str) -> str:
    """1.2M as 1.2e6."""
    return _MULTIPLIER.sub(lambda found: f"e{_POWERS[found[2].lower()]}", text, count=1)


def are_multiplied(name: str, texts: Sequence[str]) -> bool:
    """Whether the letters after a column's numbers multiply them.

    Where there are several, or plain numbers too, the sizes tell: multiplied out, 980K is just
    below 1.02M, but a credit of 12.50CR is nowhere near the other amounts.
    """
    texts = [text for text in texts if len(text) <= LONGEST_NUMBER]
    if not re.search("[A-Za-z]", "".join(texts)):  # It spares a search in each.
        return False
    found = list(filter(None, map(_MULTIPLIER.search, texts)))
    endings = {each[0] for each in found}
    if not found or endings == {" K"} or _TEMPERATURE.search(words_of(name)):
        return False
    if any(each[2].lower() in _WORDS for each in found):
        return True
    sizes = _sizes_by_power(texts)
    if len(sizes) > 1:
        ends = [(min(sizes[p]) * 10**p, max(sizes[p]) * 10**p) for p in sorted(sizes)]
        return all(above[0] <= _WIDEST_GAP * below[1] for below, above in pairwise(ends))
    if any(has_currency_sign(each.string) for each in found):
        return sizes.keys() <= {3, 6, 9}
    # One letter throughout may be a unit or a label, as in 5000K, 0.5 M, 7.5m and 12B.
    numbers = np.array(next(iter(sizes.values()), [0]))
    is_usual = numbers.max() < 1000 and (endings <= {"k", "K"} or numbers.min() >= 1)
    return bool(is_usual and endings <= ({*"kKMB"} if (numbers % 1).any() else {*"kK"}))


def _sizes_by_power(texts: Sequence[str]) -> dict[int, list[float]]:
    """Of the first number in each text, before it is multiplied. Zeros are left out."""
    sizes = defaultdict(list)
    for text in texts:
        numeral, ending = _NUMERAL.search(text), _MULTIPLIER.search(text)
        number = parse_number(numeral[0]) if numeral else None
        if number and (size := number.comma if np.isnan(number.point) else number.point):
            sizes[_POWERS[ending[2].lower()] if ending else 0].append(size)
    return sizes
