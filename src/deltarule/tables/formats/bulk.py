"""Regular delimited text, parsed by pandas."""

import csv
import io
import re
import warnings
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from deltarule.tables.blocks import consolidated, numeric_blocks
from deltarule.tables.cells import TEXT
from deltarule.tables.layout.header import Row
from .plan import NO_MARK, PLAIN_NA, Plan

# Past this many columns, pandas' pieces of a few rows, and its words for a missing value in each
# column, take more memory than the table.
_VAST = 4000


@dataclass(frozen=True)
class Bulk:
    """Rows of data after `skip` other lines, and the line of the file on which each starts."""

    data: bytes
    separator: str
    lines: Sequence[int]
    skip: int = 0

    @classmethod
    def rewrite(cls, rows: Iterable[Row]) -> Self:
        """Rows as regular text again, which takes far less memory than lists of cells."""
        lines, text = array("q"), io.TextIOWrapper(io.BytesIO(), "utf-8", newline="")
        writer = csv.writer(text, delimiter="\t")
        for line, cells in rows:
            lines.append(line)
            writer.writerow(cells)
        return cls(text.detach().getvalue(), "\t", lines)

    def parse(self, plan: Plan, path: Path | None = None) -> pd.DataFrame:
        """Given the path of a file with the same bytes, pandas can use several threads."""
        text, is_vast = dict.fromkeys(plan.numerals, "str"), plan.width > _VAST
        na = PLAIN_NA if is_vast else dict.fromkeys(plan.numeric, PLAIN_NA)
        settings = {"dtype": text or None, "decimal": plan.decimal or NO_MARK, "na_values": na}
        frame = self._read(path, low_memory=not is_vast, **settings)
        if frame.shape != (len(self.lines), plan.width):
            raise pd.errors.ParserError("The lines are not one row each.")
        # A word far down a column of numbers leaves it half parsed, and so does the reverse.
        numeric = set(plan.numeric)
        if mixed := [
            at
            for at, dtype in enumerate(frame.dtypes)
            if not (dtype.kind in "if" if at in numeric else _is_text_or_boolean(frame[at]))
            or (is_vast and at not in numeric and frame[at].hasnans)
        ]:
            frame = _replaced(frame, self.reread(mixed))
        if doubtful := _with_whole_thousandths(frame := consolidated(frame), plan.unproven):
            again = self.reread(doubtful)
            bare = [at for at, cells in again.items() if cells.str.fullmatch(r" *[1-9]\d* *").any()]
            frame = _replaced(frame, again[bare])
        return frame

    def reread(self, positions: list[int]) -> pd.DataFrame:
        """These columns as text."""
        return self._read(None, usecols=positions, dtype="str", low_memory=len(positions) <= _VAST)

    def _read(self, path: Path | None, **settings: Any) -> pd.DataFrame:
        # Skipping spaces slows pandas by half, and matters only before a quote or between spaces.
        padded = self.separator == " " or f'{self.separator} "'.encode() in self.data[: 2**20]
        settings |= {"sep": self.separator, "skiprows": self.skip, "skipinitialspace": padded}
        settings |= {"header": None, "compression": None, "keep_default_na": False}
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame: pd.DataFrame = pd.read_csv(path or io.BytesIO(self.data), **settings)
        return frame


def _is_text_or_boolean(column: pd.Series) -> bool:
    return column.dtype == bool or pd.api.types.is_string_dtype(column)


def _with_whole_thousandths(frame: pd.DataFrame, positions: list[int]) -> list[int]:
    """The columns that may have been written 950, 1.200 and 12.500: only their text can tell."""
    found: list[int] = []
    for places, block in numeric_blocks(frame, positions):
        if block.dtype.kind == "f":
            whole, size = block == np.floor(block), np.abs(block)
            unlike = (size >= 1000) | ((size < 1) & ~whole)
            both = (whole & (block > 0)).any(axis=0) & (~whole & (size > 1)).any(axis=0)
            found += compress(places, both & ~unlike.any(axis=0))
    return sorted(found)


def _replaced(frame: pd.DataFrame, columns: pd.DataFrame) -> pd.DataFrame:
    if columns.empty:
        return frame
    return pd.concat([frame.drop(columns=columns.columns), columns], axis=1)[frame.columns]


def count(data: bytes, character: str, start: int = 0, end: int | None = None) -> int:
    """Several times faster than `bytes.count`."""
    view, step = np.frombuffer(data, np.uint8)[start:end], 2**18
    pieces = (view[at : at + step] for at in range(0, len(view), step))
    return sum(int(np.count_nonzero(piece == ord(character))) for piece in pieces)


def is_regular(frame: pd.DataFrame, bulk: Bulk, start: int, header: list[Row]) -> bool:
    """Whether each line was one whole row of data: pandas pads a short row without a word."""
    if any(_has_row(frame, row.cells) for row in header):
        return False
    if not _matches(frame.iloc[:, -1], "").any():
        return True
    separators = count(bulk.data, bulk.separator, start)
    if bulk.data.find(b'"', start) >= 0:
        for at in frame.columns[frame.dtypes == TEXT]:
            cells = frame[at].value_counts(sort=False)
            in_each = cells.index.str.count(re.escape(bulk.separator)).to_numpy()
            separators -= int(in_each @ cells.to_numpy())
    whole = separators == len(frame) * (frame.shape[1] - 1)
    return whole and not _has_row(frame, [""] * frame.shape[1])


def _matches(column: pd.Series, cell: str) -> pd.Series:
    if column.dtype.kind == "O":
        return (column == cell) | (column == " " + cell)
    return column.isna() & (cell == "")


def _has_row(frame: pd.DataFrame, cells: list[str]) -> bool:
    alike = np.ones(len(frame), dtype=bool)
    for at, cell in zip(frame, cells, strict=False):
        alike &= _matches(frame[at], cell).to_numpy()
        if not alike.any():
            return False
    return True
