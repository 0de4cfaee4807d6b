"""CSV and its relatives. A sample decides how to read the file, and pandas reads the bulk.

The text comes in blocks of lines. A file that is read whole is one block.
"""

import io
import math
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import pandas as pd

from deltarule.tables.cells import Cells, Request
from deltarule.tables.layout.header import Layout, Row, find_layout, sample_size, usual_width
from deltarule.tables.layout.rows import data_rows, is_closing, record_empty_rows_above
from deltarule.tables.options import MAX_COLUMNS, NoRowsError, TableError, check_shape
from .bulk import Bulk, count, is_regular
from .dialect import find_dialect, split_rows
from .plan import Plan, make_plan


class IrregularError(Exception):
    """Not every line is one plain row of data."""


class NeedsWholeError(Exception):
    """Only the whole file can show what it means, or what is wrong with it."""


def read_delimited(data: bytes, path: Path | None, request: Request) -> Cells:
    """`path` is that of a file with exactly these bytes, if there is one."""
    reader = DelimitedReader(lambda: iter([data]), request)
    try:
        pieces = list(reader.in_bulk(request, path))
    except IrregularError:
        pieces = list(reader.by_row(request))
    if not pieces:
        raise NoRowsError("It has no rows of data.")
    return pieces[0]


class DelimitedReader:
    """The first rows settle the layout. The rest go `in_bulk` or, if any is odd, `by_row`."""

    def __init__(self, blocks: Callable[[], Iterator[bytes]], request: Request) -> None:
        """Each call of `blocks` starts at the top, and ends the earlier call's iteration."""
        firsts = list(islice(blocks(), 2))
        self.blocks, self.is_whole, start = blocks, len(firsts) == 1, b"".join(firsts)
        least = request.options.skip_lines + sample_size(MAX_COLUMNS)
        if not self.is_whole and count(start, "\n") < least:
            raise NeedsWholeError
        self.separator, self.skip = find_dialect(start, request)
        filled = (row for row in self._rows() if row.filled)
        head = _first_rows(filled)
        self.layout = find_layout(head, request)
        self.plan = make_plan(head, self.layout, request, start, self.separator)
        self.is_short = next(filled, None) is None

    def in_bulk(self, request: Request, path: Path | None = None) -> Iterator[Cells]:
        """A block at a time, by pandas. Raises `IrregularError` where it would have to guess."""
        if self.is_short:  # All its rows have been split already, and any odd ones seen.
            raise IrregularError
        first = self.layout.first_line
        line, due = 1, first  # Those of the next block, and of the next row.
        for block in self.blocks():
            n_breaks = count(block, "\n")
            offset, line = line - 1, line + n_breaks + (not block.endswith(b"\n"))
            if line <= first or not re.search(rb"[^\r\n]", block):
                continue
            layout = replace(self.layout, first_line=max(first - offset, 1))
            parsed = _parse_if_regular(block, n_breaks, path, self.separator, layout, self.plan)
            if not parsed or offset + layout.first_line != due:  # Or blank lines lay between.
                raise IrregularError
            bulk, frame = parsed
            yield self._cells(replace(bulk, lines=range(due, due := due + len(frame))), frame)
        record_empty_rows_above(self._rows(), self.layout, request)

    def by_row(self, request: Request, n_rows: int = sys.maxsize) -> Iterator[Cells]:
        """One stream of rows runs through all the pieces, so only the last has a footer."""
        rows = data_rows(self._rows(), self.layout, request)
        for first in rows:
            bulk = Bulk.rewrite(chain([first], islice(rows, n_rows - 1)))
            yield self._cells(bulk, bulk.parse(self.plan))

    def _cells(self, bulk: Bulk, frame: pd.DataFrame) -> Cells:
        cells = Cells(frame, self.layout.names, len(self.layout.header), bulk.lines)
        cells.separator, cells.decimal = self.separator, self.plan.decimal
        cells.reread = bulk.reread
        return cells

    def _rows(self) -> Iterator[Row]:
        """A block's rows are split with the next block in sight, since the last may run into it."""
        if self.is_whole:
            yield from split_rows(next(self.blocks()), self.separator, self.skip)
            return
        text, line, skip, width = b"", 1, self.skip, 1  # `text` starts a row, on this line.
        for block in chain(self.blocks(), [b""]):
            n_ready, text = count(text, "\n") if block else math.inf, text + block
            # A lead row tells the splitter the width, by which it knows a ditto mark.
            lead = b"" if line == 1 else self.separator.join("x" * width).encode() + b"\n"
            n_done, n_lead = 0, lead.count(b"\n")
            try:
                for row in islice(split_rows(lead + text, self.separator, skip), n_lead, None):
                    if (n_done := row.line - 1 - n_lead) >= n_ready:
                        break
                    width = len(row.cells) if len(row.cells) > 1 else width
                    yield Row(line + n_done, row.cells)
                else:  # The last row took all of the next block, so there may be more of it.
                    if block and n_ready:
                        raise NeedsWholeError
            except TableError:  # Its message counts lines from this text's start.
                raise NeedsWholeError from None
            if n_ready and block:
                text, line, skip = text.split(b"\n", n_done)[-1], line + n_done, 0


def _first_rows(filled: Iterator[Row]) -> list[Row]:
    """Enough of them to show the layout, which is fewer in a wide table."""
    head = list(islice(filled, sample_size(MAX_COLUMNS)))
    return [*head, *islice(filled, sample_size(usual_width(head)) - len(head))]


def _parse_if_regular(
    data: bytes, n_breaks: int, path: Path | None, separator: str, layout: Layout, plan: Plan
) -> tuple[Bulk, pd.DataFrame] | None:
    start, end = sum(map(len, islice(io.BytesIO(data), layout.first_line - 1))), len(data)
    while data[end - 1] in b"\r\n":
        end -= 1
    lines = range(layout.first_line, n_breaks - data.count(b"\n", end) + 2)
    bulk = Bulk(data, separator, lines, layout.first_line - 1)
    with suppress(pd.errors.ParserError, pd.errors.EmptyDataError, TableError):
        check_shape(len(lines), plan.width)
        if not is_closing(
            next(split_rows(data[data.rfind(b"\n", 0, end) + 1 : end], separator, 0))
        ):
            frame = bulk.parse(plan, path)
            return (bulk, frame) if is_regular(frame, bulk, start, layout.header) else None
    return None
