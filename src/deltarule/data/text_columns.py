"""What a column of text is: an identifier, a category, free text, or a category with words in it.

The target has no say in this.
"""

import re
import unicodedata
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

from deltarule.tables.cells import distinct_texts
from deltarule.tables.names import words_of
from deltarule.tables.schema import RAREST_LEVEL
from .encoders import MOST_LEVELS, Column
from .tokens import words

FEWEST_TEXTS = 30  # Fewer different ones are a plain category.
FEW_ROWS = 20  # Of a level.
FEWEST_CODES = 100
LONGEST_LABEL = 60  # Characters, on average. Longer texts are no category, even if they recur.
LEFT_OUT = 0.05  # The share of the rows that a category's own levels may fail to cover.
SAMPLE = 500  # Texts that are enough to judge by.

_BETWEEN_WORDS = re.compile(r"[\s,;|]+")  # A list of ticked boxes may have no spaces.
ID_NAME = re.compile(r"(.* )?(id|uuid|guid|key)|id .*|index|idx|row( number)?|unnamed 0")
SERIAL_NAME = re.compile(r"(.* )?(number|num|no|nr|code)|\d+")  # Digits: a column without a name.


class Use(NamedTuple):
    """How a model takes the column. With none of these, it is an identifier."""

    category: bool = False  # Its common levels are one-hot or embedded.
    text: bool = False  # Its words and runs of characters are scored.
    levels: bool = False  # Every level is scored, however rare.
    runs: bool = True  # Without runs of characters, a serial number in it cannot be learnt.

    def __str__(self) -> str:
        return " and ".join(["category"] * self.category + ["text"] * self.text)


def use_of(
    column: Column, embedded: bool, is_wanted: bool = False, is_category: bool = False
) -> Use:
    """`embedded` is for a Tabular model. The other two are what the user says of the column."""
    places, texts = distinct_texts(column)
    counts = np.bincount(places, minlength=len(texts))[:-1]
    if len(counts) < FEWEST_TEXTS:
        return Use(category=True)
    sample, variety = texts[: -1 : 1 + len(counts) // SAMPLE], len(counts) / counts.sum()
    is_named_id = ID_NAME.fullmatch(words_of(column.name))
    is_prose = not is_named_id and _is_prose(sample)
    if (
        is_prose
        and not is_category
        and (variety > 0.5 or np.mean(list(map(len, sample))) > LONGEST_LABEL)
    ):
        return Use(text=True)
    if variety >= 0.9:
        has_levels = bool(counts.max() >= RAREST_LEVEL)
        if not (is_wanted or is_named_id) and _has_telling_words(sample):
            return Use(has_levels, text=True, runs=False)
        return Use(has_levels, is_wanted)
    kept = np.sort(counts[counts >= RAREST_LEVEL])[-MOST_LEVELS[embedded] :]
    is_cut = bool(kept.sum() < (1 - LEFT_OUT) * counts.sum())
    # A level of many rows speaks for itself. Words help those of few.
    is_thin = embedded and counts[counts < FEW_ROWS].sum() > LEFT_OUT * counts.sum()
    # Rare levels are put to the test from far fewer rows, so that a few more or less change little.
    has_rare = is_cut or bool(embedded and kept.sum() < (1 - LEFT_OUT / 5) * counts.sum())
    return Use(True, bool(is_cut or (is_prose and is_thin)) and not is_category, has_rare)


def could_be_codes(column: Column) -> bool:
    """Whether its numbers are whole, and too many for bins to tell apart, yet repeat."""
    values = column.dropna().to_numpy(float) if column.dtype.kind in "iuf" else np.empty(0)
    return not (values % 1).any() and FEWEST_CODES <= len(pd.unique(values)) <= len(values) / 2


def _is_prose(texts: list[str]) -> bool:
    """Whether they have several words each, and not just the few of a template."""

    def n_words(text: str) -> float:
        spaced = sum(any(map(str.isalpha, chunk)) for chunk in _BETWEEN_WORDS.split(text))
        # A script without capitals may have no spaces either.
        return spaced + sum(unicodedata.category(c) == "Lo" for c in text) / 4

    starts = [text[:200] for text in texts]
    seen = {w for text in starts for w in words(text) if w[0].isalpha() and not _digit(w)}
    return bool(np.mean(list(map(n_words, starts))) >= (1.5 if len(seen) >= 5 else 5))


def _has_telling_words(texts: list[str]) -> bool:
    """Whether some word is in many of them and not in all, as in addresses and paths."""
    counts = Counter(w for text in texts for w in {*words(text)} if len(w) > 1 and w.isalpha())
    return any(RAREST_LEVEL <= count < len(texts) for count in counts.values())


_digit = re.compile(r"\d").search
