"""The separator of delimited text, and its lines split into rows."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice

from deltarule.tables.cells import Request
from deltarule.tables.layout.header import (
    Row,
    shape_of,
    usual_width,
)
from deltarule.tables.options import MAX_CELL_LENGTH, MAX_COLUMNS, TableError
from .ditto import DittoMarks

_SEPARATORS = "\t;|, "  # A tie goes to the one that is rarest inside cells.
_DECLARATION = re.compile(rb'"?sep=([ -~\t])"?[,;\t]* *\r?\n', re.IGNORECASE)
_LONGEST_LINE = 200 * MAX_COLUMNS


def find_dialect(data: bytes, request: Request) -> tuple[str, int]:
    """The separator, and how many lines to skip."""
    skip, separator = request.options.skip_lines, request.options.separator
    if declared := _DECLARATION.match(data):
        skip, separator = max(skip, 1), separator or declared[1].decode()
    return separator or _find_separator(data, skip, request), skip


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
