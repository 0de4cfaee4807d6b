"""Text as tokens: hashes of its words, pairs of words and runs of characters.

Each is a slice of the normalised text, so one cumulative sum over the characters gives them all.
docs/export.md specifies them for other languages.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from deltarule.network.arrays import Array

MULTIPLIER = 0x9E3779B97F4A7C15  # Odd, so that it has an inverse modulo 2⁶⁴.
LONGEST_TEXT = 5000  # Characters of a cell that are read.
CHARACTERS_AT_A_TIME = 1 << 20
SPACE = ord(" ")


class Tokens(NamedTuple):
    """The distinct tokens of some texts: those of text i are values[starts[i]:starts[i + 1]]."""

    values: Array  # uint32, rising within each text.
    starts: Array

    def frequencies(self, repeats: Array) -> tuple[Array, Array]:
        """The different tokens, rising, and how many rows have each if each text `repeats` so."""
        places, tokens = pd.factorize(self.values, sort=True, size_hint=1 << 16)
        return tokens, np.bincount(places, np.repeat(repeats.astype(float), np.diff(self.starts)))


class _Spacing(dict[int, str]):
    """For `str.translate`. Chinese has no spaces, so there each character is a word."""

    def __missing__(self, code: int) -> str:
        kind = unicodedata.category(character := chr(code))
        stands_alone = kind[0] in "PS" or unicodedata.east_asian_width(character) == "W"
        self[code] = " " if kind == "Cc" else f" {character} " if stands_alone else character
        return self[code]


_SPACING = _Spacing()


def words(text: str) -> list[str]:
    return unicodedata.normalize("NFKC", text[:LONGEST_TEXT]).lower().translate(_SPACING).split()


def text_tokens(texts: Sequence[str], runs: Sequence[int]) -> Tokens:
    """Of the whole text, its words, its pairs of words, and its runs of so many characters."""
    return _tokens(texts, (1, 2), runs)


def whole_tokens(texts: Sequence[str]) -> Tokens:
    return _tokens(texts, (), ())


def _tokens(texts: Sequence[str], phrases: Sequence[int], runs: Sequence[int]) -> Tokens:
    values, counts = [np.empty(0, np.uint32)], [np.zeros(1, int)]
    for lot in _lots(texts):
        rows, found = _slices(lot, phrases, runs)
        keys = np.sort(rows.astype(np.uint64) << 32 | found)
        keys = keys[np.append(True, keys[1:] != keys[:-1])[: len(keys)]]
        values.append(keys.astype(np.uint32))
        counts.append(np.bincount((keys >> 32).astype(int), minlength=len(lot)))
    return Tokens(np.concatenate(values), np.cumsum(np.concatenate(counts)))


def _lots(texts: Sequence[str]) -> Iterator[list[str]]:
    """Normalised, with a space before and after every word."""
    lot, size = [], 0
    for text in texts:
        lot.append(" ".join(["", *words(text), ""]))
        if (size := size + len(lot[-1])) > CHARACTERS_AT_A_TIME:
            yield lot
            lot, size = [], 0
    if lot:
        yield lot


def _slices(texts: list[str], phrases: Sequence[int], runs: Sequence[int]) -> tuple[Array, Array]:
    """Each token's text and its hash, with repeats."""
    codes = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), np.uint32)
    lengths = np.array(list(map(len, texts)))
    rows, ends = np.repeat(np.arange(len(texts)), lengths), np.cumsum(lengths)
    spaces, every = np.flatnonzero(codes == SPACE), np.arange(len(codes))
    spans = [(ends - lengths, ends - 1)] + [(spaces[:-n], spaces[n:]) for n in phrases]
    spans += [(every[: max(0, len(codes) - n + 1)], every[n - 1 :]) for n in runs]
    first, last = map(np.concatenate, zip(*spans, strict=True))
    within = rows[first] == rows[last]
    first, last = first[within], last[within]
    powers, inverses = _powers(1 << len(codes).bit_length())
    sums = np.append(np.uint64(0), np.cumsum(codes * powers[: len(codes)]))
    return rows[first], ((sums[last + 1] - sums[first]) * inverses[first]) >> 32


@cache
def _powers(count: int) -> tuple[Array, Array]:
    """The multiplier to the powers 1, 2, ..., and its inverse to the powers 0, 1, ..."""
    up, down = (
        np.full(count, base, np.uint64) for base in (MULTIPLIER, pow(MULTIPLIER, -1, 2**64))
    )
    down[0] = 1
    return np.cumprod(up), np.cumprod(down)
