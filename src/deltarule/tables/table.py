"""Reading a file or a frame as a table."""

import logging
import os
from bisect import bisect
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd

from deltarule.files import PathLike, is_path
from deltarule.notes import Note
from .cells import TEXT, Cells, Request
from .formats import arrays, records
from .formats.arff import LOOKS_LIKE_ARFF, read_arff
from .formats.delimited import read_delimited
from .formats.parquet import PARQUET_MAGIC, read_parquet
from .formats.source import read_bytes, to_utf8, unpack
from .formats.workbooks import WORKBOOK_MAGIC, read_workbook
from .frames import as_frame, frame_cells
from .names import find_column, name_columns
from .options import NoRowsError, ReadOptions, TableError
from .schema import Schema, Style
from .values.columns import ColumnReader
from .values.missing import missing_codes


@dataclass(frozen=True)
class Table:
    """A file or frame that has been read.

    `frame` has its rows in order, as numbers, booleans, dates or text. `notes` are sentences for
    the user about everything that was guessed, skipped or made missing.
    """

    frame: pd.DataFrame
    notes: list[Note]
    styles: Schema
    default_target: str  # The label of an IDX or LIBSVM file, otherwise the last column.
    _cells: Cells = field(repr=False)
    _positions: dict[str, int] = field(repr=False)
    _empty_lines: list[int] = field(repr=False)

    @property
    def schema(self) -> dict[str, Any]:
        """Plain JSON, to give to `load_table` with the next file of this kind."""
        return self.styles.to_json()

    @property
    def names(self) -> list[str]:
        return list(self._positions)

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
        return pd.Series([cell.strip() for cell in cells.to_numpy()], dtype=TEXT, name=name)

    @property
    def in_memory(self) -> bool:
        return self._cells.in_memory

    def given(self, name: str) -> pd.Series:
        """A column as the user gave it: a frame's own values, or a file's text."""
        original = self._cells.original
        return self.written(name) if original is None else original[self._positions[name]]

    def with_column(self, name: str, values: pd.Series, style: Style) -> Self:
        """The same table, with one of its columns read another way."""
        frame = self.frame.copy(deep=False)
        frame[name] = values.array
        styles = replace(self.styles, columns=self.styles.columns | {name: style})
        return replace(self, frame=frame, styles=styles)

    def place(self, row: int) -> str:
        """Where the frame's row is in the file, such as "line 12"."""
        return self._cells.place(row)


def read_table(path: PathLike, **options: Any) -> pd.DataFrame:
    """Read a table as people save it, into a pandas frame.

    Parameters
    ----------
    path : path
        CSV and its relatives, an Excel workbook, Parquet, JSON Lines, ARFF, LIBSVM, NumPy or
        IDX, compressed or not. The format is known by the content. "-" is standard input.
    **options
        `encoding`, `separator`, `sheet`, `skip_lines`, `header`, `header_rows`, `broken_lines`,
        `decimal`, `date_order`, `missing`, `text` and `labels`, which
        `deltarule.tables.ReadOptions` describes. Most files need none.

    Returns
    -------
    DataFrame
        Columns of numbers, booleans, dates or text. What was guessed or skipped is logged as a
        warning.

    Raises
    ------
    TableError
        A `ValueError`. Where a guess could be wrong, it names the option that settles it.

    Examples
    --------
    >>> sales = read_table("sales.csv", missing={"stock": -1}, date_order="dmy")
    """
    table = load_table(path, ReadOptions.of(options, "read_table"))
    for note in table.notes:
        logging.getLogger("deltarule").warning("%s: %s", path, note)
    return table.frame


def load_table(
    path: Any,
    options: ReadOptions | None = None,
    *,
    schema: Mapping[str, Any] | Schema | None = None,
    target: str | None = None,
) -> Table:
    """Read a table, and report what was learnt about it.

    Parameters
    ----------
    path : path, or a pandas, polars or Arrow frame, or dicts
        A frame's text is read like a file's, and its categorical columns stay text.
    options : ReadOptions, optional
    schema : the `schema` of a training table, optional
        Columns get that table's names, kinds and formats, whatever the dialect. Others are text.
    target : str, optional
        The column of the schema that a file without names may lack.
    """
    schema = Schema.from_json(schema) if isinstance(schema, Mapping) else schema
    request = Request(options or ReadOptions(), schema)
    if not is_path(path):
        return interpret(frame_cells(as_frame(path), schema), request, target)
    with named_in_errors(path):
        return interpret(read_cells(read_bytes(path), path, request), request, target)


@contextmanager
def named_in_errors(path: PathLike) -> Iterator[None]:
    try:
        yield
    except TableError as error:
        source = "standard input" if os.fspath(path) == "-" else os.fspath(path)
        error.args = *error.args[:-1], f"Cannot read {source}. {error}"
        raise


def read_cells(stored: bytes, path: PathLike, request: Request) -> Cells:
    """The format is known by the content, since names mislead and standard input has none."""
    if not (data := unpack(stored)):
        raise NoRowsError("It is empty.")
    if arrays.IDX_MAGIC.match(data) or data.startswith(arrays.NUMPY_MAGIC):
        return arrays.read_array(data, path, request)
    if request.options.labels is not None:
        raise TableError("`labels` goes with an IDX or NumPy file. Name a column with `target`.")
    if data.startswith(PARQUET_MAGIC):
        return read_parquet(data, request)
    if data.startswith(b"PK\x03\x04") and (cells := arrays.read_npz(data)):
        return cells
    if data.startswith(WORKBOOK_MAGIC):
        return read_workbook(data, request)
    data = to_utf8(data, request)
    if read := record_reader(data, request):
        return read(data, request)
    on_disk = data is stored and os.fspath(path) != "-" and Path(path).is_file()
    return read_delimited(data, Path(path).absolute() if on_disk else None, request)


def record_reader(text: bytes, request: Request) -> Callable[[bytes, Request], Cells] | None:
    """The reader for text that starts so, or None if it is delimited."""
    if request.options.separator is not None:
        return None
    if LOOKS_LIKE_ARFF.match(text):
        return read_arff
    if records.LOOKS_LIKE_JSON.match(text):
        return records.read_json
    return records.read_libsvm if records.looks_like_libsvm(text) else None


def interpret(
    cells: Cells, request: Request, target: str | None, only: Collection[str] | None = None
) -> Table:
    """With `only`, other columns are left out of the frame, and can be had only as written."""
    if cells.frame.empty:
        raise NoRowsError("It has no rows of data.")
    stored, options = request.schema, request.options
    positions = name_columns(cells, request, target)
    known = stored.columns if stored else {}
    text = {ref if ref in known else find_column(positions, ref) for ref in options.text}
    missing, codes = missing_codes(cells, request, positions)
    reader = ColumnReader(cells, _with_sparse_numbers(request, cells, positions), missing, codes)
    wanted = {name: at for name, at in positions.items() if only is None or name in only}
    frame = reader.read(wanted, set(map(str, text)))
    spare = len(cells.names) - 1 - max(positions.values())
    schema = Schema(reader.styles, cells.header_rows, cells.separator, spare, missing)
    labelled = (name for name, at in positions.items() if at == cells.label)
    default_target = next(labelled, list(positions)[-1])
    notes, empty_lines = request.notes, request.empty_lines
    return Table(frame, notes, schema, default_target, cells, positions, empty_lines)


def _with_sparse_numbers(request: Request, cells: Cells, positions: dict[str, int]) -> Request:
    """A column that a model does not use is read as text, which would make a sparse one dense."""
    if not (schema := request.schema):
        return request
    dtypes, columns, number = cells.frame.dtypes.tolist(), dict(schema.columns), Style("number")
    for name, at in positions.items():
        unused = name not in columns or columns[name].kind == "text"
        if unused and isinstance(dtypes[at], pd.SparseDtype) and dtypes[at].kind in "iuf":
            columns[name] = number
    return replace(request, schema=replace(schema, columns=columns))
