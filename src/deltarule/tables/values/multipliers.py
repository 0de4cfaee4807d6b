"""Thousands and millions, as in 546.70K and $1.2bn, told apart from units, as in 300 K."""

import re
from collections.abc import Sequence

from deltarule.tables.names import words_of
from .numbers import LONGEST_NUMBER, has_currency_sign

_LETTERS = {"k": 3, "m": 6, "b": 9, "t": 12, "cr": 7}  # Powers of ten.
_WORDS = {"thousand": 3, "lakh": 5, "lac": 5, "mn": 6, "mio": 6, "million": 6, "crore": 7}
_WORDS |= {"bn": 9, "billion": 9, "tn": 12, "trillion": 12}
_POWERS = _LETTERS | _WORDS
_MULTIPLIER = re.compile(rf"(?<=\d)( ?)((?ai:{'|'.join(_POWERS)}))(?:(?<=[a-z]{{3}})s)?\b(?!/)")
_TEMPERATURE = re.compile(r"\btemp|kelvin")
_FEW = 10  # Different cells. So few may be names, as 4K and 8K are.


def with_exponent(text: str) -> str:
    """1.2M as 1.2e6."""
    return _MULTIPLIER.sub(lambda found: f"e{_POWERS[found[2].lower()]}", text, count=1)


def are_multiplied(name: str, texts: Sequence[str]) -> bool:
    """Whether the letters after a column's numbers multiply them.

    They do in sums of money, and where they differ with the size. One letter throughout is a unit
    if it has a space before it, as kelvins and moles have, or if it is that of metres or tonnes.
    """
    found = [m for text in texts if len(text) <= LONGEST_NUMBER and (m := _MULTIPLIER.search(text))]
    endings = {each[2].lower() for each in found}
    if not found or _TEMPERATURE.search(words_of(name)):
        return False
    if endings & _WORDS.keys() or any(has_currency_sign(each.string) for each in found):
        return True
    has_fractions = any(re.search(r"\d[.,]\d", each.string) for each in found)
    if len(texts) <= _FEW and not has_fractions:
        return False
    if len(endings) > 1:
        return has_fractions or "k" in endings
    is_unit = any(each[1] or each[2] in "mtT" for each in found)
    return not is_unit and (has_fractions or endings == {"k"})
