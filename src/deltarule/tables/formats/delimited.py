"""CSV and its relatives. A sample decides how to read the file, and pandas reads the bulk."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from deltarule.tables.cells import Cells, Request
from deltarule.tables.layout.header import (
    Layout,
    Row,
    find_layout,
    sample_size,
    shape_of,
    usual_width,
)
from deltarule.tables.layout.rows import data_rows, is_closing, record_empty_rows_above
from deltarule.tables.options import MAX_CELL_LENGTH, MAX_COLUMNS, TableError, check_shape
from .bulk import Bulk, count, is_regular
from .ditto import DittoMarks
from .plan import Plan, make_plan

_SEPARATORS = "\t;|, "  # A tie goes to the one that is rarest inside cells.
_DECLARATION = re.compile(rb'"?sep=([ -~\t])"?[,;\t]* *\r?\n', re.IGNORECASE)
_LONGEST_LINE = 200 * MAX_COLUMNS


def read_delimited(data: bytes, path: Path | None, request: Request) -> Cells:
    """`path` is that of a file with exactly these bytes, if there is one."""
    separator, skip = find_dialect(data, request)
    filled = (row for row in split_rows(data, separator, skip) if row.filled)
    head = first_rows(filled)
    layout = find_layout(head, request)
    plan = make_plan(head, layout, request, data, separator)
    # A long file is tried in one go; only if that shows anything odd is it read row by row.
    if parsed := next(filled, None) and parse_if_regular(data, path, separator, layout, plan):
        record_empty_rows_above(split_rows(data, separator, skip), layout, request)
    else:
        bulk = Bulk.rewrite(data_rows(split_rows(data, separator, skip), layout, request))
        parsed = bulk, bulk.parse(plan)
    return to_cells(*parsed, layout, separator, plan)


def find_dialect(data: bytes, request: Request) -> tuple[str, int]:
    """The separator, and how many lines to skip."""
    skip, separator = request.options.skip_lines, request.options.separator
    if declared := _DECLARATION.match(data):
        skip, separator = max(skip, 1), separator or declared[1].decode()
    return separator or _find_separator(data, skip, request), skip


def first_rows(filled: Iterator[Row]) -> list[Row]:
    """Enough of them to show the layout, which is fewer in a wide table."""
    head = list(islice(filled, sample_size(MAX_COLUMNS)))
    return [*head, *islice(filled, sample_size(usual_width(head)) - len(head))]


def to_cells(bulk: Bulk, frame: pd.DataFrame, layout: Layout, separator: str, plan: Plan) -> Cells:
    how: Any = {"separator": separator, "decimal": plan.decimal, "reread": bulk.reread}
    return Cells(frame, layout.names, len(layout.header), bulk.lines, **how)


def parse_if_regular(
    data: bytes, path: Path | None, separator: str, layout: Layout, plan: Plan
) -> tuple[Bulk, pd.DataFrame] | None:
    start, end = sum(map(len, islice(io.BytesIO(data), layout.first_line - 1))), len(data)
    while data[end - 1] in b"\r\n":
        end -= 1
    lines = range(layout.first_line, layout.first_line + count(data, "\n", start, end) + 1)
    bulk = Bulk(data, separator, lines, layout.first_line - 1)
    with suppress(pd.errors.ParserError, pd.errors.EmptyDataError, TableError):
        check_shape(len(lines), plan.width)
        if not is_closing(
            next(split_rows(data[data.rfind(b"\n", 0, end) + 1 : end], separator, 0))
        ):
            frame = bulk.parse(plan, path)
            return (bulk, frame) if is_regular(frame, bulk, start, layout.header) else None
    return None


def split_rows(data: bytes, separator: str, skip: int) -> Iterator[Row]:
    record: list[str] = []  # The lines of the row that is being read.
    stream, line, width = io.BytesIO(data), skip + 1, 1
    ditto_marks = DittoMarks(data, separator)

    def lines() -> Iterator[str]:
        for raw in islice(iter(partial(stream.readline, _LONGEST_LINE), b""), skip, None):
            if len(raw) == _LONGEST_LINE:
                raise TableError(f"Line {line} is longer than the limit of {len(raw):,} bytes.")
            if not record and b'"' in raw:
                raw = ditto_marks.escaped(raw, stream.tell() - len(raw), width)
            text = raw.decode()
            if separator == " ":
                text = text.replace("\t", " ").strip() + "\n"
                text = text.replace("# ", "#\xa0", 1) if text.startswith("# ") else text
            record.append(text)
            yield text

    split = partial(csv.reader, delimiter=separator, skipinitialspace=True)
    try:
        for cells in split(lines()):
            if len(record) > 1 or (cells and "\n" in cells[-1]):
                list(split(record, strict=True))  # A stray quote would swallow the rows after it.
            yield Row(line, cells)
            line, width = line + len(record), len(cells) if len(cells) > 1 else width
            record.clear()
    except csv.Error:
        raise TableError(
            f"Line {line} has a quotation mark that is not closed, or a cell longer than the "
            f"limit of {MAX_CELL_LENGTH:,} characters. Correct that line."
        ) from None


def _find_separator(data: bytes, skip: int, request: Request) -> str:
    """The separator that gives the most rows of one width."""
    stored = request.schema.separator if request.schema else None

    def merit(separator: str) -> tuple[int, bool, int, bool]:
        rows: list[Row] = []
        with suppress(TableError):  # The rows before a fault still count.
            rows.extend(
                islice((row for row in split_rows(data, separator, skip) if row.filled), 50)
            )
        width = usual_width(rows)
        even = [row.cells for row in rows if len(row.cells) == width]
        last = list(chain.from_iterable(cells[:50] for cells in even[-5:]))
        words = [cell for cell in last if shape_of(cell) == "word"]
        if width == 1:  # A single column, perhaps with decimal commas.
            values = sum(shape_of(cells[0]) != "word" for cells in even[1:])
            named = values and not re.search(r"[,;|\t]", even[0][0])
            return 1 + values if named else 0, False, 0, False
        if separator == " ":  # Spaces also part words, so they need more proof.
            uneven = len(even) <= (len(rows) - 1 if words == last else len(rows) // 2)
            if uneven or any(re.search("[,;|]", word) for word in words):
                return -1, False, 0, False
        return len(even), True, (len(words) < len(last)) + (not words), separator == stored

    present = [mark for mark in _SEPARATORS if mark.encode() in data]
    absent = [mark for mark in _SEPARATORS if mark not in present]
    if stored in absent:
        absent.insert(0, stored)
    return max(present + absent[:1], key=merit)
