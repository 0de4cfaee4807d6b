"""Rows in memory, parsed for a model that knows its columns.

A request of a few rows goes from its cells to their parsers and never becomes a pandas frame, one
call on which takes longer than a prediction.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from deltarule.notes import Note
from .cells import Texts, distinct_texts
from .frames import flat_rows, is_by_column
from .names import stored_spelling
from .schema import Schema
from .table import load_table
from .values.columns import READY_TYPES
from .values.parser import ColumnParser, DepartureError

SHORT_FRAME = 64  # Rows. More are quicker a column at a time.


@dataclass(frozen=True)
class ParsedRows:
    """Like a frame, it gives a column for a name, and rows for a slice or for positions."""

    columns: dict[str, Any]  # `Texts`, or an array or Series of numbers, booleans or times.
    n_rows: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_rows, len(self.columns)

    def __len__(self) -> int:
        return self.n_rows

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return self.columns[key]
        some = {name: getattr(each, "iloc", each)[key] for name, each in self.columns.items()}
        return ParsedRows(some, len(range(self.n_rows)[key] if isinstance(key, slice) else key))


class RowParser:
    """Parses the columns of these `names`."""

    def __init__(self, schema: Schema, names: list[str]) -> None:
        self.schema = schema
        self.parsers = {name: ColumnParser(name, schema) for name in names}

    def request(self, X: Any, notes: list[Note]) -> ParsedRows | None:
        """Of dicts or a short frame. None for anything else, or if the rows lack a column."""
        if (cells := self._cells(X)) is None:
            return None
        places, columns = np.arange(len(cells[0])), dict[str, Any]()
        has_departed = False
        for (name, parser), own in zip(self.parsers.items(), cells, strict=True):
            try:
                if parser.gives_text:
                    columns[name] = Texts(places, [*parser.texts(own), ""])
                else:
                    columns[name] = parser.values(own)
            except DepartureError:
                columns[name], has_departed = None, True
        if has_departed:
            # What has departed may show a habit that other written numbers and dates share.
            doubtful = {
                name: pd.Series(own, dtype=object)
                for (name, parser), own in zip(self.parsers.items(), cells, strict=True)
                if columns[name] is None or (parser.style.kind != "text" and str in map(type, own))
            }
            frame = self.with_values(pd.DataFrame(doubtful), notes)
            columns |= {name: frame[name] for name in doubtful}
        return ParsedRows(columns, len(places))

    def with_values(self, frame: pd.DataFrame, notes: list[Note]) -> pd.DataFrame:
        """A frame of these columns, with its numbers, booleans and dates read. Text is as given."""
        unread = [str(name) for name, t in frame.dtypes.items() if self._needs_parsing(name, t)]
        if not (unread and len(frame)):
            return frame
        table = load_table(frame[unread].reset_index(drop=True), schema=self.schema)
        notes += table.notes
        frame = frame.copy(deep=False)
        frame[unread] = table.frame[unread].set_axis(frame.index)
        return frame

    def with_texts(self, frame: pd.DataFrame) -> ParsedRows:
        """What `with_values` has given, with each distinct text read too."""
        columns: dict[str, Any] = dict(frame.items())  # type: ignore[arg-type]
        for name, parser in self.parsers.items():
            if parser.gives_text and (columns[name].dtype.kind == "O" or not parser.style.mixed):
                places, texts = distinct_texts(columns[name])
                columns[name] = Texts(places, texts if parser.style.mixed else parser.texts(texts))
        return ParsedRows(columns, len(frame))

    def _needs_parsing(self, name: Any, dtype: Any) -> bool:
        if (kind := self.schema.columns[name].kind) == "text":
            return False
        ready = isinstance(dtype, np.dtype) and dtype.kind in READY_TYPES.get(kind, "")
        return bool(self.schema.codes(name)) or not ready

    def _cells(self, X: Any) -> list[Sequence[Any]] | None:
        """Each column's."""
        if type(X) is dict:
            return None if is_by_column(X) else self._cells_of_dicts([X])
        if isinstance(X, list | tuple) and X and all(type(row) is dict for row in X):
            return self._cells_of_dicts(X)
        if isinstance(X, pd.DataFrame) and 0 < len(X) <= SHORT_FRAME and X.columns.is_unique:
            try:
                cells = X.to_numpy(object).T.tolist()
            except NotImplementedError:  # Some of Arrow's types.
                return None
            by_name = dict(zip(X.columns.tolist(), cells, strict=True))
            return [by_name[n] for n in self.parsers] if by_name.keys() >= {*self.parsers} else None
        return None

    def _cells_of_dicts(self, rows: Sequence[Mapping[Any, Any]]) -> list[Sequence[Any]] | None:
        try:
            return [[row[name] for row in rows] for name in self.parsers]
        except KeyError:
            rows = flat_rows(rows)
        keys = list({key: None for row in rows for key in row})
        names = stored_spelling(list(map(str, keys)), self.schema.columns)
        key_of = dict(zip(names, keys, strict=True))
        if not key_of.keys() >= self.parsers.keys():
            return None
        return [[row.get(key_of[name]) for row in rows] for name in self.parsers]
