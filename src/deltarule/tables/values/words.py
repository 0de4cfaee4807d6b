"""Columns of text: which words are missing values, and which spellings are one category."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from deltarule.notes import Note, column_note, quote
from deltarule.tables.cells import NA_VALUES
from deltarule.tables.schema import Style
from .distinct import Column

_FEW = 100  # Distinct cells. A column with no more is surely a category.
_INITIALS = set("ynmft")  # Of yes, no, male, female or false, and true.
_ANSWERS = _INITIALS | {"yes", "no", "male", "female", "true", "false"}
# Words for a missing value that are real values when most others are written like this.
_WRITTEN_LIKE = {
    "NA": re.compile(r"[A-Z]{2}|EMEA|APAC|APJ|LATAM|MEA").fullmatch,  # Regions, or countries.
    "na": re.compile(r"[a-z]{2}").fullmatch,
} | dict.fromkeys(("Na", "Nan", "Null"), re.compile(r"[A-Z]").match)  # K and Ca, or names.


def read_text(
    column: Column, digits: int | None, codes: list[str], literally: bool, notes: list[Note]
) -> tuple[Any, Style]:
    """Its values and style. `codes` are the user's for a missing value, and `digits` the width of
    the codes that a model learnt."""
    words = set(column.words_among(NA_VALUES)) - {""}
    literal = words if literally else _literal_words(column.texts, words)
    absent = sorted(words - literal)
    column = column.without({"", *absent, *codes})
    texts = column.texts
    if digits:
        texts = [text.zfill(digits) if text.isdecimal() else text for text in texts]
    widths = set(map(len, texts)) if all(map(str.isdecimal, texts)) else set()
    digits = widths.pop() if len(widths) == 1 and min(texts)[0] == "0" else None
    usual = [] if literally else _usual_spellings(column)
    if by_case := {text.casefold(): text for text in usual}:
        texts = [by_case.get(text.casefold(), text) for text in texts]
    style = Style("text", digits=digits, missing=absent, literal=sorted(literal), spellings=usual)
    if not literally:
        notes += _notes_on_text(column, texts, absent)
    return column.text_by_row(texts), style


def _literal_words(texts: Sequence[str], words: set[str]) -> set[str]:
    """Those of these words for a missing value that are evidently values among the texts."""
    if not (words := words & _WRITTEN_LIKE.keys()):
        return words
    others = [text for text in texts if text.lower() not in NA_VALUES]
    if all(text.lower() in _ANSWERS for text in others):
        return set()
    return {w for w in words if 2 * sum(bool(_WRITTEN_LIKE[w](t)) for t in others) > len(others)}


def _usual_spellings(column: Column) -> list[str]:
    """The commonest spelling of each category that is written in several letter cases.

    Case has a meaning in identifiers, and in symbols such as Aa and aa, or mW and MW.
    """
    texts = column.texts
    if len(texts) > max(_FEW, len(column.written) / 2):
        return []
    keys = [text.casefold() for text in texts]
    if len(set(keys)) == len(set(texts)) or (max(map(len, keys)) <= 2 and set(keys) - _INITIALS):
        return []
    rows: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for key, text, count in zip(keys, texts, column.counts, strict=True):
        rows[key][text] += count
    return [str(each.most_common(1)[0][0]) for each in rows.values() if len(each) > 1]


def _notes_on_text(column: Column, texts: list[str], absent: list[str]) -> Iterator[Note]:
    """`texts` are the column's own as they were read, and `absent` the words that were missing."""
    name = quote(column.name)
    if texts != column.texts:
        before, after = next(p for p in zip(column.texts, texts, strict=True) if p[0] != p[1])
        yield column_note(
            "letter_case",
            column.name,
            f": ignored letter case, reading {quote(before)} as {quote(after)}. "
            f"If it matters, give `text={name}`.",
        )
    if word := next((word for word in absent if word in _WRITTEN_LIKE), None):
        yield column_note(
            "missing_word", column.name, f": read {quote(word)} as missing. `text={name}` keeps it."
        )
    spellings: dict[str, str] = {}
    for text in texts if len(texts) <= _FEW else ():
        key = unicodedata.normalize("NFKC", text).casefold().rstrip(".")
        key = re.sub(r"^(\d+\.\d+?)0+$", r"\1", key)
        if len(key) > 1 and (first := spellings.setdefault(key, text)) != text:
            yield column_note(
                "two_spellings",
                column.name,
                f" has both {quote(first)} and {quote(text)}, which count as different values.",
            )
            return
