"""Columns of text: which words are missing values, and which spellings are one category."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from .cells import NA_VALUES
from .distinct import Column
from .options import quote

_FEW = 100  # Distinct cells. A column with no more is surely a category.
_INITIALS = set("ynmft")  # Of yes, no, male, female or false, and true.
_ANSWERS = _INITIALS | {"yes", "no", "male", "female", "true", "false"}
# Words for a missing value that are real values when most others are written like this.
_WRITTEN_LIKE = {
    "NA": re.compile(r"[A-Z]{2}").fullmatch,  # EU and AS, or DE and FR.
    "na": re.compile(r"[a-z]{2}").fullmatch,
} | dict.fromkeys(("Na", "Nan", "Null"), re.compile(r"[A-Z]").match)  # K and Ca, or names.


def literal_words(texts: Sequence[str], words: set[str]) -> set[str]:
    """Those of these words for a missing value that are evidently values among the texts."""
    if not (words := words & _WRITTEN_LIKE.keys()):
        return words
    others = [text for text in texts if text.lower() not in NA_VALUES]
    if all(text.lower() in _ANSWERS for text in others):
        return set()
    return {w for w in words if 2 * sum(bool(_WRITTEN_LIKE[w](t)) for t in others) > len(others)}


def usual_spellings(column: Column) -> list[str]:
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


def notes_on_text(column: Column, texts: list[str], absent: list[str]) -> Iterator[str]:
    """`texts` are the column's own as they were read, and `absent` the words that were missing."""
    name = quote(column.name)
    if texts != column.texts:
        before, after = next(p for p in zip(column.texts, texts, strict=True) if p[0] != p[1])
        yield (
            f"Column {name}: ignored letter case, reading {quote(before)} as {quote(after)}. "
            f"If it matters, give `text={name}`."
        )
    if word := next((word for word in absent if word in _WRITTEN_LIKE), None):
        yield f"Column {name}: read {quote(word)} as missing. `text={name}` keeps it."
    spellings: dict[str, str] = {}
    for text in texts if len(texts) <= _FEW else ():
        key = unicodedata.normalize("NFKC", text).casefold().rstrip(".")
        key = re.sub(r"^(\d+\.\d+?)0+$", r"\1", key)
        if len(key) > 1 and (first := spellings.setdefault(key, text)) != text:
            yield (
                f"Column {name} has both {quote(first)} and {quote(text)}, "
                "which count as different values."
            )
            return
