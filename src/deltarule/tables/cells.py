"""What every format is turned into: a rectangle of cells whose meaning is still open."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import pandas as pd

from deltarule.tables.options import ReadOptions
from deltarule.tables.schema import Schema

# In any letter case these are gaps in every column. The words further down may be real
# categories, so they are gaps only among numbers, dates and truth values.
GAPS = frozenset(
    {"", "?", "na", "n/a", "nan", "null", "<na>", "\\n"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
GAPS_AMONG_VALUES = GAPS | {"none", "nat", "n.a.", "nil", "missing", "-", "--", "–", "—", ".", ".."}


class Exact(str):
    """A number that its file stores as a number, so that its point is surely a decimal point."""

    __slots__ = ()


@dataclass
class Request:
    """One reading of one file."""

    options: ReadOptions
    schema: Schema | None = None
    notes: list[str] = field(default_factory=list)
    empty_lines: list[int] = field(default_factory=list)  # Of rows of empty cells, above data.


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


def spell(value: object) -> str:
    """A typed value as the text that a spreadsheet would show."""
    if isinstance(value, str):
        return value
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return Exact(value).removesuffix(".0") if value % 1 == 0 else Exact(value)
    return str(value).removesuffix(" 00:00:00")


def spell_column(column: pd.Series) -> pd.Series:
    values = column.astype(object).where(column.notna(), None)
    return pd.Series([spell(value) for value in values], dtype=object)


def clean(cell: str) -> str:
    """Text without the differences that nobody can see."""
    if "\r" in cell:
        cell = cell.replace("\r\n", "\n")
    if cell.isascii():
        return cell if type(cell) is Exact else cell.strip()
    return unicodedata.normalize("NFC", cell).replace("\xa0", " ").replace("\ufeff", "").strip()
