"""What every format is turned into: a rectangle of cells whose meaning is still open."""

import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deltarule.notes import Note, quote
from .options import ReadOptions
from .schema import RULES, Schema

# In any letter case these are missing in every column. The words further down may be real
# categories, so they are missing only among numbers, dates and booleans.
NA_VALUES = frozenset(
    {"", "?", "na", "n/a", "nan", "null", "<na>", "\\n"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
NA_IF_PARSED = NA_VALUES | {"none", "nat", "n.a.", "nil", "missing", "unknown", "no data"}
NA_IF_PARSED |= {"-", "--", "–", "—", ".", ".."}
_NUMERAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?", re.ASCII)
# What this pandas keeps text in: its `str`, or `object` before version 3.
TEXT: Any = pd.Series([""]).dtype


class Exact(str):
    """A number that its file stores as a number, so that its point is surely a decimal point."""

    __slots__ = ()


@dataclass
class Request:
    """One reading of one file."""

    options: ReadOptions
    schema: Schema | None = None
    notes: list[Note] = field(default_factory=list)
    empty_lines: list[int] = field(default_factory=list)  # Of rows of empty cells, above data.

    @property
    def rules(self) -> Collection[str]:
        """Those of `schema.Rule` that it is read by."""
        return self.schema.rules if self.schema else RULES


@dataclass
class Cells:
    """Columns are numbered from 0, and hold either text as written or values of a known type."""

    frame: pd.DataFrame
    names: list[str]  # "" where the file gives none.
    header_rows: int = 1
    lines: Sequence[int] | None = None  # Where each row starts in a text file or sheet.
    label: int | None = None  # The column that the format itself marks as the target.
    separator: str | None = None
    decimal: str | None = None  # The mark of those columns that were parsed in bulk.
    reread: Callable[[list[int]], pd.DataFrame] | None = None
    original: pd.DataFrame | None = None  # The user's frame, if they come from one.
    categorical: Collection[int] = ()  # Columns whose type says that they are text.
    declared: dict[int, dict[str, Any]] = field(default_factory=dict)  # Fields of their `Style`.

    @property
    def in_memory(self) -> bool:
        return self.original is not None

    def place(self, row: int) -> str:
        return f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"

    def written(self, positions: list[int]) -> dict[int, pd.Series]:
        """These columns as the file spells them."""
        parsed = [at for at in positions if self.frame[at].dtype.kind != "O"]
        if parsed and self.reread:
            again = self.reread(parsed)
        else:
            again = pd.DataFrame({at: spell_column(self.frame[at]) for at in parsed}, dtype=object)
        return {at: (again if at in again else self.frame)[at] for at in positions}


@dataclass(frozen=True, slots=True)
class Texts:
    """A column as each row's place in a list of texts. The last is "", for a missing value."""

    places: NDArray[np.intp]
    texts: list[str]

    dtype: ClassVar[np.dtype[Any]] = np.dtype(object)

    def __getitem__(self, rows: Any) -> "Texts":
        places, used = pd.factorize(self.places[rows])
        return Texts(places, [*(self.texts[at] for at in used.tolist()), ""])


def spell(value: object) -> str:
    """A typed value as the text that a spreadsheet would show."""
    if isinstance(value, str):
        return value
    if isinstance(value, np.number | np.bool_) and value.dtype.kind != "m":
        value = value.item()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, Decimal):
        return Exact(value)
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return Exact(value).removesuffix(".0") if value % 1 == 0 else Exact(value)
    return str(value).removesuffix(" 00:00:00")


def distinct_texts(column: pd.Series | Texts | NDArray[Any]) -> tuple[NDArray[np.intp], list[str]]:
    """Each row's place in a list of the column's values as text. The last is "", for missing."""
    if isinstance(column, Texts):
        return column.places, column.texts
    if isinstance(column, np.ndarray):  # A request's numbers, which are few.
        return np.arange(len(column)), [*(spell(x) if x == x else "" for x in column.tolist()), ""]
    try:
        places, values = column.array.factorize()
    except (TypeError, NotImplementedError):  # Some cells are lists, which cannot be hashed.
        places, values = pd.Series([_hashable(c, column.name) for c in column]).array.factorize()
    return np.where(places < 0, len(values), places), [*map(spell, values.tolist()), ""]


def _hashable(cell: Any, column: object) -> Any:
    if isinstance(cell, dict):
        raise TypeError(
            f"The column {quote(column)} holds dicts among other things: each argument must be a "
            "string or a number."
        )
    return spell(cell) if isinstance(cell, np.ndarray | list | set) else cell


def spell_column(column: pd.Series) -> pd.Series:
    places, texts = distinct_texts(column)
    return pd.Series(np.array(texts, object)[places], dtype=object)


def loose_key(text: str) -> str | Decimal:
    """The same for texts that differ only in letter case, or are one number, as 007, 7.0 and 7
    are, and TRUE and 1."""
    text = clean(text).casefold().removesuffix(" 00:00:00")
    text = {"true": "1", "false": "0"}.get(text, text)
    if text.startswith("["):  # NumPy prints a list without commas.
        return " ".join(text.replace(", ", " ").split())
    if not _NUMERAL.fullmatch(text):
        return text
    was_float32 = float(text) % 1 > 0 and float(np.float32(text)) == float(text)
    return Decimal(str(np.float32(text)) if was_float32 else text)  # 0.30000001192092896 is 0.3.


def clean(cell: str) -> str:
    """Text without the differences that nobody can see."""
    if "\r" in cell:
        cell = cell.replace("\r\n", "\n")
    if cell.isascii():
        return cell if type(cell) is Exact else cell.strip()
    return unicodedata.normalize("NFC", cell).replace("\xa0", " ").replace("\ufeff", "").strip()
