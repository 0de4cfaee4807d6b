"""What a user may say about a file, and the limits that every file must keep."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

from deltarule.files import PathLike

MAX_BYTES = 4 * 2**30
MAX_COLUMNS = 50_000
MAX_CELLS = 500_000_000
MAX_SHEET_CELLS = 50_000_000  # A workbook's cell takes many times the memory of a number.
MAX_CELL_LENGTH = 100_000
QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""  # Text as `quote` writes it, or ARFF.

_CHOICES = {
    "decimal": (".", ","),
    "date_order": ("dmy", "mdy", "ymd"),
    "broken_lines": ("blank", "skip", "pad"),
}


class TableError(ValueError):
    """A file that cannot be read, or not without a guess that might be wrong."""


class AmbiguousColumnError(TableError):
    """A column whose numbers or dates could be read in two ways."""

    def __init__(self, column: str, message: str) -> None:
        super().__init__(column, message)
        self.column = column

    def __str__(self) -> str:
        return str(self.args[1])


class NoRowsError(TableError):
    """A file that holds no data."""


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table. Each is also the command's flag; None leaves it to the reader.

    Parameters
    ----------
    encoding : str
        The text's encoding, such as "cp1252".
    separator : str
        One character, or "tab" or "space".
    sheet : str or int
        A workbook's sheet, by name or by position from 1.
    skip_lines : int
        How many lines at the top to ignore.
    header : bool
        Whether the table starts with names.
    header_rows : int
        How many rows the names take. Their parts are joined.
    broken_lines : {"blank", "skip", "pad"}
        What becomes of a row with too few or too many cells: it is kept with every value
        missing, left out, or taken to lack its last cells.
    decimal : {".", ","}
        For numbers such as 1,234 that could have either.
    date_order : {"dmy", "mdy", "ymd"}
        For dates such as 02/07/2016 that could have several.
    missing : value, list or dict
        Codes for a missing value. -200 holds in every column; "pdays=-1" and {"pdays": -1} hold
        in one.
    text : column or list
        Columns to take as text whatever they look like, by name or by position from 1.
    labels : path
        An IDX or NumPy file with one label for each row.
    """

    encoding: str | None = None
    separator: str | None = None
    sheet: str | int | None = None
    skip_lines: int = 0
    header: bool | None = None
    header_rows: int | None = None
    broken_lines: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    missing: Any = ()
    text: Sequence[str | int] = ()
    labels: PathLike | None = None

    @classmethod
    def of(cls, options: Mapping[str, Any], function: str, others: Sequence[str] = ()) -> Self:
        """From the keywords of a public `function`, which takes the `others` too."""
        names = [each.name for each in fields(cls)]
        if unknown := [name for name in options if name not in names]:
            raise TypeError(
                f"{function}() got an unexpected keyword argument {unknown[0]!r}. Its options are "
                f"{', '.join([*others, *names])}."
            )
        return cls(**options)

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise TableError(f"`{name}` must be one of {choices}, not {value!r}.")
        missing = self.missing
        if isinstance(missing, Mapping):
            missing = [([name], code) for name, codes in missing.items() for code in listed(codes)]
        object.__setattr__(self, "missing", listed(missing))
        object.__setattr__(self, "text", listed(self.text))
        if self.separator is not None:
            mark = {"tab": "\t", "\\t": "\t", "space": " "}.get(self.separator, self.separator)
            if len(mark) != 1 or not mark.isascii() or mark in '"\r\n':
                raise TableError(f"`separator` must be one character, tab or space, not {mark!r}.")
            object.__setattr__(self, "separator", mark)
        if not isinstance(self.header, bool | None):
            raise TableError(f"`header` must be True, False or None, not {self.header!r}.")
        if self.skip_lines < 0 or (self.header_rows is not None and self.header_rows < 1):
            raise TableError("`skip_lines` must be 0 or more, and `header_rows` 1 or more.")


def listed(value: Any) -> list[Any]:
    """An option that takes one value or several, as a list."""
    several = isinstance(value, Iterable) and not isinstance(value, str)
    return list(value) if several else [] if value is None else [value]


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise TableError(
            f"Unpacked, it is larger than the limit of {MAX_BYTES / 2**30:g} GiB. "
            "Save a sample of its rows, or split it."
        )


def check_shape(rows: int, columns: int, max_cells: int = MAX_CELLS) -> None:
    if columns > MAX_COLUMNS:
        raise TableError(
            f"It has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Save fewer."
        )
    if rows * columns > max_cells:
        raise TableError(
            f"It spans {rows:,} rows and {columns:,} columns, and the limit is {max_cells:,} "
            "cells. Save a part of it, or remove any stray cells far from the table."
        )
