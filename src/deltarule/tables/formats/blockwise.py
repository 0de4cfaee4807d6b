"""Delimited text that comes in blocks of lines, as the cells that the whole of it would give."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, islice

import pandas as pd

from deltarule.tables.cells import Cells, Request
from deltarule.tables.layout.header import Row, find_layout, sample_size
from deltarule.tables.layout.rows import data_rows, record_empty_rows_above
from deltarule.tables.options import MAX_COLUMNS, TableError
from .bulk import Bulk, count
from .delimited import find_dialect, first_rows, parse_if_regular, split_rows, to_cells
from .plan import make_plan


class IrregularError(Exception):
    """Not every line is one plain row of data."""


class NeedsWholeError(Exception):
    """Only the whole file can show what it means, or what is wrong with it."""


class BlockReader:
    """The first rows settle the layout. Then there are two ways on, as in `read_delimited`."""

    def __init__(self, blocks: Callable[[], Iterator[bytes]], request: Request) -> None:
        """Each call of `blocks` starts at the top, and ends the earlier call's iteration."""
        self.blocks, start = blocks, b"".join(islice(blocks(), 2))
        if count(start, "\n") < request.options.skip_lines + sample_size(MAX_COLUMNS):
            raise NeedsWholeError
        self.separator, self.skip = find_dialect(start, request)
        head = first_rows(row for row in self._rows() if row.filled)
        self.layout = find_layout(head, request)
        self.plan = make_plan(head, self.layout, request, start, self.separator)

    def in_bulk(self, request: Request) -> Iterator[Cells]:
        """A block at a time, by pandas. Raises `IrregularError` where it would have to guess."""
        first = self.layout.first_line
        record_empty_rows_above(self._rows(), self.layout, request)
        line, due = 1, first  # Those of the next block, and of the next row.
        for block in self.blocks():
            offset, line = line - 1, line + count(block, "\n") + (not block.endswith(b"\n"))
            if line <= first or not block.strip(b"\r\n"):
                continue
            layout = replace(self.layout, first_line=max(first - offset, 1))
            parsed = parse_if_regular(block, None, self.separator, layout, self.plan)
            if not parsed or offset + layout.first_line != due:  # Or blank lines lay between.
                raise IrregularError
            bulk, frame = parsed
            yield self._cells(replace(bulk, lines=range(due, due := due + len(frame))), frame)

    def by_row(self, request: Request, n_rows: int) -> Iterator[Cells]:
        """One stream of rows runs through all the pieces, so only the last has a footer."""
        rows = data_rows(self._rows(), self.layout, request)
        for first in rows:
            bulk = Bulk.rewrite(chain([first], islice(rows, n_rows - 1)))
            yield self._cells(bulk, bulk.parse(self.plan))

    def _cells(self, bulk: Bulk, frame: pd.DataFrame) -> Cells:
        return to_cells(bulk, frame, self.layout, self.separator, self.plan)

    def _rows(self) -> Iterator[Row]:
        """A block's rows are split with the next block in sight, since the last may run into it."""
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
