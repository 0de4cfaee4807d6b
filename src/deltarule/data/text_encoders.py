"""Encoders that turn a cell's tokens into a few scores: a linear model's predictions of the target.

They hold hashes and weights, and no text. `text_scores` fits them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from deltarule.network.arrays import Array, Namespace, Tensor
from deltarule.tables.cells import distinct_texts
from .encoders import Column, Encoder
from .tokens import Tokens, text_tokens, whole_tokens, words

FEW_TOKENS = 2000  # For more, pandas and SciPy make up for the time that they take to start.
NO_TOKEN = -1  # Pads the rows of an export's input.
LEAST_LENGTH = 1e-6  # So that a cell with no known token scores 0.


@dataclass(frozen=True, eq=False)
class TextEncoder(Encoder):
    """A score is Σ idf × weight / √Σ idf², over a cell's known tokens: a linear model of tf-idf."""

    kind = "text"
    reads = ()
    is_fitted_to_target = True

    tokens: Array = field(default_factory=lambda: np.empty(0, np.uint32))  # Rising.
    idf: Array = field(default_factory=lambda: np.empty(0))
    weights: Array = field(default_factory=lambda: np.empty((0, 0)))  # (tokens, scores)
    runs: list[int] = field(default_factory=list)  # The lengths of its runs of characters.

    def __post_init__(self) -> None:
        super().__post_init__()
        shapes = {self.tokens.shape, self.idf.shape, self.weights.shape[:-1]}
        if shapes != {(self.tokens.size,)} or (self.tokens[1:] <= self.tokens[:-1]).any():
            raise ValueError(f"The tokens of the column {self.column!r} are not valid.")

    @property
    def name(self) -> str:
        return f"{self.column} (tokens)"

    @property
    def description(self) -> str:  # type: ignore[override]
        runs = f", with runs of {' and '.join(map(str, self.runs))} characters" * bool(self.runs)
        return f"the text's distinct tokens{runs}, padded with {NO_TOKEN}"

    @property
    def no_cells(self) -> Array:
        return np.empty((self.weights.shape[-1], 0))

    @cached_property
    def _index(self) -> Any:
        return pd.Index(self.tokens)

    def tokenise(self, texts: Sequence[str]) -> Tokens:
        return text_tokens(texts, self.runs)

    def places(self, tokens: Array) -> Array:
        """Of each among the known ones, or −1."""
        if len(tokens) > FEW_TOKENS or not len(self.tokens):
            return np.asarray(self._index.get_indexer(pd.Index(tokens, copy=False)))
        places = self.tokens.searchsorted(tokens)
        return np.where(self.tokens.take(places, mode="clip") == tokens, places, -1)

    @cached_property
    def table(self) -> Array:
        """Each token's idf², and its idf × weights; and a last row of zeros, for unknown ones."""
        idf = self.idf[:, None]
        return np.pad(np.hstack([idf**2, idf * self.weights]), [(0, 1), (0, 0)])

    def tf_idf(self, found: Tokens) -> Any:
        """A sparse row of unit length for each text (texts, known tokens)."""
        places = self.places(found.values).astype(np.int32)
        idf = np.append(self.idf, 0).astype(np.float32)[places]  # An unknown token's place is −1.
        shape = len(found.starts) - 1, len(self.tokens)
        A = csr_array((idf, places.clip(min=0), found.starts.astype(np.int32)), shape)
        A.eliminate_zeros()
        lengths = np.sqrt(A.power(2) @ np.ones(shape[1], np.float32)) + LEAST_LENGTH
        A.data /= np.repeat(lengths, np.diff(A.indptr))
        return A

    def cells(self, column: Column) -> Array:
        """(scores, N)"""
        places, texts = distinct_texts(column)
        sums = self._sums(self.tokenise(texts))
        return np.asarray(sums[:, 1:] / (np.sqrt(sums[:, :1]) + LEAST_LENGTH))[places].T

    def word_shares(self, column: Column) -> tuple[Array, Array, Array]:
        """For each distinct word of each cell: its row, the word, and its share of the cell's
        scores (words, scores). That is of its own tokens, and half of each pair that it is in."""
        places, texts = distinct_texts(column)
        found = pd.Series([words(texts[at]) for at in places], dtype=object).explode().dropna()
        rows, spelt = found.index.to_numpy(), found.to_numpy()

        def sums(tokenise: Callable[[Sequence[str]], Tokens], phrases: Array) -> Array:
            codes, distinct = pd.factorize(phrases)
            return self._sums(tokenise(distinct.tolist()))[codes, 1:]

        is_first = ~pd.MultiIndex.from_arrays([rows, spelt]).duplicated()
        shares = sums(self.tokenise, spelt) * is_first[:, None]
        pairs = np.flatnonzero(rows[1:] == rows[:-1])
        halves = sums(whole_tokens, spelt[pairs] + " " + spelt[pairs + 1]) / 2
        shares[pairs] += halves
        shares[pairs + 1] += halves
        lengths = np.sqrt(self._sums(self.tokenise(texts))[places, :1]) + LEAST_LENGTH
        by_word = pd.DataFrame(shares / lengths[rows]).groupby([rows, spelt], sort=False).sum()
        rows, spelt = (by_word.index.get_level_values(at).to_numpy() for at in (0, 1))
        return rows.astype(int), spelt, by_word.to_numpy()

    def _sums(self, found: Tokens) -> Array:
        """Of the `table`'s rows for each text's tokens."""
        rows, starts = self.places(found.values), found.starts
        if len(rows) <= FEW_TOKENS:
            return np.add.reduceat(self.table[rows], starts[:-1], dtype=float)
        rows[rows < 0] = len(self.tokens)
        picked = csr_array((np.ones(len(rows)), rows, starts), (len(starts) - 1, len(self.table)))
        return np.asarray(picked @ self.table)

    def padded_tokens(self, column: Column) -> Array:
        """(N, most tokens), as an export takes them."""
        places, texts = distinct_texts(column)
        values, starts = self.tokenise(texts)
        counts = np.diff(starts)
        padded = np.full((len(texts), max(1, counts.max())), NO_TOKEN, np.int64)
        padded[np.arange(padded.shape[1]) < counts[:, None]] = values
        return np.asarray(padded[places])

    def parts(self, xp: Namespace, cells: Tensor) -> dict[str, Tensor]:
        return {f"{self.kind} score {at + 1}": scores for at, scores in enumerate(cells)}


@dataclass(frozen=True, eq=False)
class LevelEncoder(TextEncoder):
    """Target encoding, for a category with levels too rare to be embedded: a cell is one token."""

    kind = "level"

    @property
    def name(self) -> str:
        return f"{self.column} (level)"

    @property
    def description(self) -> str:  # type: ignore[override]
        return "the token of the whole text"

    def tokenise(self, texts: Sequence[str]) -> Tokens:
        return whole_tokens(texts)


TEXT_ENCODERS: list[type[Encoder]] = [TextEncoder, LevelEncoder]
