"""A user's file as a data frame.

source      from a path to bytes, and to text
delimited, bulk, workbooks, records, arrays
            from each family of formats to `Cells`
layout, rows
            where the table lies, and which of its rows are data
names       what its columns are called
columns, distinct, numbers, dates
            what they hold
schema      what is remembered for the next file
"""

import logging
import os
from bisect import bisect
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from deltarule.files import PathLike
from deltarule.tables import arrays, records
from deltarule.tables.cells import Cells, Request, spell
from deltarule.tables.columns import ColumnReader
from deltarule.tables.delimited import read_delimited
from deltarule.tables.names import find_column, name_columns
from deltarule.tables.options import NoRowsError, ReadOptions, TableError
from deltarule.tables.schema import Schema
from deltarule.tables.source import read_bytes, to_utf8, unpack
from deltarule.tables.workbooks import read_workbook

__all__ = ["ReadOptions", "Table", "TableError", "find_column", "load_table", "read_table"]


@dataclass(frozen=True)
class Table:
    """A file that has been read.

    frame: unique names; columns of numbers, truth values, dates or text; the rows in order.
    notes: sentences for the user about everything that was guessed, skipped or made missing.
    schema: plain JSON to give to `load_table` with the next file of this kind.
    default_target: the label of an IDX or LIBSVM file, otherwise the last column.
    """

    frame: pd.DataFrame
    notes: list[str]
    schema: dict[str, Any]
    default_target: str
    _cells: Cells = field(repr=False)
    _positions: dict[str, int] = field(repr=False)
    _empty_lines: list[int] = field(repr=False)

    @property
    def n_rows(self) -> int:
        return len(self.frame)

    @property
    def empty_rows(self) -> list[int]:
        """For each row of empty cells that was left out, the position of the frame's next row."""
        return [bisect(self._cells.lines or (), line) for line in self._empty_lines]

    def written(self, column: str | int) -> pd.Series:
        """A column as the file spells it (00123, +1, TRUE, NA), without spaces around cells."""
        name = find_column(self._positions, column)
        (cells,) = self._cells.written([self._positions[name]]).values()
        return pd.Series([cell.strip() for cell in cells.to_numpy()], dtype="str", name=name)

    def place(self, row: int) -> str:
        """Where the frame's row is in the file, such as "line 12"."""
        return self._cells.place(row)


def read_table(path: PathLike, **options: Any) -> pd.DataFrame:
    """Read a table as people save it: CSV and its relatives, a workbook, Parquet, JSON Lines,
    LIBSVM, NumPy or IDX, packed or not. The path "-" is standard input.

    The options are the fields of `ReadOptions`. What was guessed or skipped is logged as a
    warning; where a guess could be wrong, a `TableError` names the option that settles it.
    """
    table = load_table(path, ReadOptions(**options))
    for note in table.notes:
        logging.getLogger("deltarule").warning("%s: %s", path, note)
    return table.frame


def load_table(
    path: PathLike,
    options: ReadOptions | None = None,
    *,
    schema: Mapping[str, Any] | None = None,
    target: str | None = None,
) -> Table:
    """Read a table, and report what was learnt about it.

    With the `schema` of a training file, columns get that file's names and kinds, whatever the
    dialect; any others are text. `target` names the column that a file without names may lack.
    """
    request = Request(options or ReadOptions(), Schema.from_json(schema) if schema else None)
    try:
        return _interpret(_read_cells(path, request), request, target)
    except TableError as error:
        source = "standard input" if os.fspath(path) == "-" else os.fspath(path)
        raise type(error)(f"Cannot read {source}. {error}") from None


def _read_cells(path: PathLike, request: Request) -> Cells:
    """The format is known by the content, since names mislead and standard input has none."""
    if not (data := unpack(stored := read_bytes(path))):
        raise NoRowsError("It is empty.")
    if arrays.IDX_MAGIC.match(data) or data.startswith(arrays.NUMPY_MAGIC):
        return arrays.read_array(data, path, request)
    if request.options.labels is not None:
        raise TableError("--labels goes with an IDX or NumPy file. Name a column with --target.")
    if data.startswith(b"PAR1\x15"):
        return arrays.read_parquet(data)
    if data.startswith(b"PK\x03\x04") and arrays.is_npz(data):
        return arrays.read_npz(data)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_workbook(data, request)
    data = to_utf8(data, request)
    if request.options.separator is None:
        if records.LOOKS_LIKE_JSON.match(data):
            return records.read_json(data, request)
        if records.looks_like_libsvm(data):
            return records.read_libsvm(data, request)
    on_disk = data is stored and os.fspath(path) != "-" and Path(path).is_file()
    return read_delimited(data, Path(path).absolute() if on_disk else None, request)


def _interpret(cells: Cells, request: Request, target: str | None) -> Table:
    if cells.frame.empty:
        raise NoRowsError("It has no rows of data.")
    stored, options = request.schema, request.options
    positions = name_columns(cells, request, target)
    known = stored.columns if stored else {}
    text = {ref if ref in known else find_column(positions, ref) for ref in options.text}
    missing = sorted(
        {*(str(spell(code)) for code in options.missing), *(stored.missing if stored else ())}
    )
    reader = ColumnReader(cells, request, missing)
    frame = reader.read(positions, set(map(str, text)))
    spare = len(cells.names) - 1 - max(positions.values())
    schema = Schema(reader.styles, cells.header_rows, cells.separator, spare, missing)
    labelled = (name for name, at in positions.items() if at == cells.label)
    default_target = next(labelled, list(positions)[-1])
    return Table(
        frame,
        request.notes,
        schema.to_json(),
        default_target,
        cells,
        positions,
        request.empty_lines,
    )
