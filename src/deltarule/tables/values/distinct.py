"""A column of text as its distinct cells, so that each is parsed once however often it occurs."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltarule.notes import quote
from deltarule.tables.cells import TEXT, clean
from deltarule.tables.options import MAX_CELL_LENGTH, TableError

Mask = NDArray[np.bool_]  # Over a column's texts.


@dataclass(frozen=True)
class Column:
    name: str
    written: pd.Series
    place: Callable[[int], str]
    spellings: list[str]  # The distinct cells as written, in the order of their first rows.
    texts: list[str]  # The same, cleaned, and without missing values.
    kept: Mask  # Which spellings are among the texts.

    @classmethod
    def of(cls, name: str, written: pd.Series, place: Callable[[int], str]) -> Self:
        spellings = np.asarray(written.unique()).tolist()
        texts = [clean(cell) for cell in spellings]
        return cls(name, written, place, spellings, texts, np.ones(len(texts), dtype=bool))

    def check_length(self) -> None:
        if max(map(len, self.texts)) > MAX_CELL_LENGTH:
            long = np.array([len(text) > MAX_CELL_LENGTH for text in self.texts])
            raise TableError(
                f"Column {quote(self.name)} has a cell longer than the limit of "
                f"{MAX_CELL_LENGTH:,} characters: {self.example(long)}. Shorten it, or remove "
                "the column."
            )

    @cached_property
    def codes(self) -> NDArray[np.intp]:
        """Each row's position among the texts, or -1 if it is missing."""
        codes = self.written.factorize()[0]
        return codes if self.kept.all() else np.where(self.kept, self.kept.cumsum() - 1, -1)[codes]

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        """How many rows have each text."""
        return np.bincount(self.codes + 1, minlength=len(self.texts) + 1)[1:]

    def words_among(self, words: Collection[str]) -> list[str]:
        return [text for text in self.texts if len(text) < 8 and text.lower() in words]

    def without(self, missing: Collection[str]) -> Self:
        if not (missing := set(missing).intersection(self.texts)):
            return self
        return self.without_those(np.array([text in missing for text in self.texts]))

    def without_those(self, among: Mask) -> Self:
        if not among.any():
            return self
        kept = self.kept.copy()
        kept[self.kept] = ~among
        return replace(self, texts=list(compress(self.texts, ~among)), kept=kept)

    def by_row(self, values: NDArray[Any]) -> Any:
        """From a value for each text to one for each row."""
        return pd.api.extensions.take(values, self.codes, allow_fill=True)

    def text_by_row(self, texts: list[str]) -> Any:
        if texts == self.spellings and self.written.dtype == "str":
            return self.written
        plain: Any = list(map(str, texts))
        return pd.array(plain, dtype=TEXT).take(self.codes, allow_fill=True)

    def rows(self, among: Mask) -> int:
        """How many rows have one of these texts."""
        return int(self.counts[among].sum()) if among.any() else 0

    def share(self, among: Mask) -> float:
        """The same, as a share of the rows that are not missing."""
        return self.rows(among) / self.rows(np.ones_like(among)) if among.any() else 0.0

    def has_few(self, strays: Mask) -> bool:
        """Whether these texts are slips, or a few among many different values."""
        slips = self.share(strays) <= (0.25 if self.rows(strays) == 1 else 0.01)
        return bool(slips or 10 * strays.sum() <= (~strays).sum())

    def example(self, among: Mask) -> str:
        first = int(among.argmax())
        return f"{quote(self.texts[first])} on {self.place(int((self.codes == first).argmax()))}"
