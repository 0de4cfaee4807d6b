"""CSV and its relatives. A sample decides how to read the file, and pandas reads the bulk."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import Any

import pandas as pd

from .blocks import WIDE
from .bulk import NO_MARK, PLAIN_NA, Bulk, Plan, count, is_regular
from .cells import Cells, Request
from .ditto import DittoMarks
from .layout import Layout, Row, find_layout, sample_size, shape_of, usual_width
from .numbers import GROUPED, NUMBERED, is_code, may_be_thousands, read_numbers
from .options import MAX_CELL_LENGTH, MAX_COLUMNS, TableError, check_shape
from .rows import data_rows, is_closing, record_empty_rows

_SEPARATORS = "\t;|, "  # A tie goes to the one that is rarest inside cells.
_DECLARATION = re.compile(rb'"?sep=([ -~\t])"?[,;\t]* *\r?\n', re.IGNORECASE)
_NUMERALS = re.compile(r"[-+0-9.,eE]+")
_LONGEST_LINE = 200 * MAX_COLUMNS


def read_delimited(data: bytes, path: Path | None, request: Request) -> Cells:
    """`path` is that of a file with exactly these bytes, if there is one."""
    skip, separator = request.options.skip_lines, request.options.separator
    if declared := _DECLARATION.match(data):
        skip, separator = max(skip, 1), separator or declared[1].decode()
    separator = separator or _find_separator(data, skip, request)
    filled = (row for row in _split(data, separator, skip) if row.filled)
    head = list(islice(filled, sample_size(MAX_COLUMNS)))
    head += islice(filled, sample_size(usual_width(head)) - len(head))
    layout = find_layout(head, request)
    plan = _plan(head, layout, request, _may_have_commas(data, separator))
    # A long file is tried in one go; only if that shows anything odd is it read row by row.
    if parsed := next(filled, None) and _parse_as_it_is(data, path, separator, layout, plan):
        above = takewhile(lambda row: row.line < layout.first_line, _split(data, separator, skip))
        record_empty_rows([row for row in above if not row.filled], layout, request)
    else:
        bulk = Bulk.rewrite(data_rows(_split(data, separator, skip), layout, request))
        parsed = bulk, bulk.parse(plan)
    bulk, frame = parsed
    how: Any = {"separator": separator, "decimal": plan.decimal, "reread": bulk.reread}
    return Cells(frame, layout.names, len(layout.header), bulk.lines, **how)


def _parse_as_it_is(
    data: bytes, path: Path | None, separator: str, layout: Layout, plan: Plan
) -> tuple[Bulk, pd.DataFrame] | None:
    start, end = sum(map(len, islice(io.BytesIO(data), layout.first_line - 1))), len(data)
    while data[end - 1] in b"\r\n":
        end -= 1
    lines = range(layout.first_line, layout.first_line + count(data, "\n", start, end) + 1)
    bulk = Bulk(data, separator, lines, layout.first_line - 1)
    with suppress(pd.errors.ParserError, pd.errors.EmptyDataError, TableError):
        check_shape(len(lines), plan.width)
        if not is_closing(next(_split(data[data.rfind(b"\n", 0, end) + 1 : end], separator, 0))):
            frame = bulk.parse(plan, path)
            return (bulk, frame) if is_regular(frame, bulk, start, layout.header) else None
    return None


def _split(data: bytes, separator: str, skip: int) -> Iterator[Row]:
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
            rows.extend(islice((row for row in _split(data, separator, skip) if row.filled), 50))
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


def _may_have_commas(data: bytes, separator: str) -> bool:
    """Inside its cells. Semicolons, too, suggest that they are the decimal mark."""
    return separator == ";" or (b'"' if separator == "," else b",") in data


def _plan(head: list[Row], layout: Layout, request: Request, may_have_commas: bool) -> Plan:
    """The decimal mark that the sample shows, and the columns that pandas can safely parse."""
    width = len(layout.names)
    rows = [row.cells for row in head if row.line >= layout.first_line and len(row.cells) == width]
    numerals, shown, unproven = {}, set(), []
    for at, cells in enumerate(zip(*rows, strict=True)):
        texts = [text for text in dict.fromkeys(map(str.strip, cells)) if text not in PLAIN_NA]
        if _NUMERALS.fullmatch("".join(texts)):
            numerals[at] = texts
            if all(GROUPED.fullmatch(text.lstrip("-")) for text in texts if "." in text):
                unproven.append(at)
            shown |= _marks_shown(texts[:20], may_have_commas)
    stored = request.schema.columns.values() if request.schema else ()
    expected = {request.options.decimal, *(style.decimal for style in stored)} - {None}
    decimal = shown.pop() if len(shown) == 1 and expected <= shown else None
    plain = re.compile(rf"[-+]?(\d+|\d*[{decimal or NO_MARK}]\d+)([eE][-+]?\d{{1,3}})?")
    numeric = {
        at
        for at, texts in numerals.items()
        if all(map(plain.fullmatch, texts)) and not _may_be_codes(texts, width)
    }
    numeric -= {at for at in unproven if may_be_thousands(numerals[at], None)}
    unproven = [at for at in unproven if at in numeric and decimal == "."]
    return Plan(width, sorted(numeric), sorted(numerals.keys() - numeric), decimal, unproven)


def _marks_shown(texts: list[str], may_have_commas: bool) -> set[str]:
    if not re.search("[.,]", "".join(texts)):
        return set()
    if not may_have_commas and all(text.count(".") < 2 for text in texts):
        return {"."}
    readings = read_numbers(texts)
    is_clear = len(readings) == 1 and not pd.isna(readings[0].values).any()
    return {mark} if is_clear and (mark := readings[0].style.decimal) else set()


def _may_be_codes(texts: list[str], width: int) -> bool:
    """Such as 007; or 1.1, which may be a label that a 1.10 further down differs from."""
    if any(map(is_code, filter(str.isdecimal, texts))):
        return True
    if not all(map(NUMBERED.fullmatch, texts)):
        return False
    if any(re.search(r"\.\d+0$", text) for text in texts):
        return True
    return width <= WIDE and len(texts) <= 30 and any(re.search(r"\.[1-9]", t) for t in texts)
