"""CSV and its relatives. A sample decides how to read the file, and pandas reads the bulk."""

import csv
import io
import re
import warnings
from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import Any

import pandas as pd

from deltarule.tables.reading.cells import Cells, Request
from deltarule.tables.reading.layout import (
    Layout,
    Row,
    data_rows,
    find_layout,
    is_closing,
    sample_size,
    shape_of,
    usual_width,
)
from deltarule.tables.reading.numbers import is_code, read_numbers
from deltarule.tables.reading.options import (
    MAX_CELL_LENGTH,
    MAX_COLUMNS,
    TableError,
    check_shape,
)

_SEPARATORS = "\t;|, "  # A tie goes to the one that is rarest inside cells.
_GAPS = ["", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A"]
_NO_MARK = "\x01"  # As pandas' decimal mark, this leaves every fraction for us to read.
_LONGEST_LINE = 200 * MAX_COLUMNS


def read_delimited(data: bytes, request: Request) -> Cells:
    skip, separator = request.options.skip_lines, request.options.separator
    if declared := re.match(rb'"?sep=([ -~\t])"?[,;\t]* *\n', data, re.IGNORECASE):
        skip, separator = max(skip, 1), separator or declared[1].decode()
    separator = separator or _find_separator(data, skip, request)
    rows = _split(data, separator, skip)
    head = list(islice((row for row in rows if row.filled), sample_size(MAX_COLUMNS)))
    head += islice(rows, sample_size(usual_width(head)) - len(head))
    layout = find_layout(head, request)
    width = len(layout.names)
    sample = [
        row.cells for row in head if row.line >= layout.first_line and len(row.cells) == width
    ]
    decimal, numeric = _plain_numbers(sample, request)
    parse = partial(_parse, width=width, decimal=decimal)

    start = sum(map(len, islice(io.BytesIO(data), layout.first_line - 1)))
    body, mark, frame = data[start:], separator, None
    lines: Sequence[int] = range(layout.first_line, layout.first_line + _count_lines(body))
    if next(rows, None) and len(sample[0] if sample else ()) == width:
        check_shape(len(lines), width)
        with suppress(pd.errors.ParserError, pd.errors.ParserWarning, TableError):
            parsed = parse(body, mark, numeric)
            frame = parsed if _is_regular(parsed, body, mark, layout, len(lines)) else None
    if frame is None:
        body, lines = _rewrite(data_rows(_split(data, separator, skip), layout, request))
        mark = "\t"
        frame = parse(body, mark, numeric)

    def reread(positions: list[int]) -> pd.DataFrame:
        return parse(body, mark, [], usecols=positions)

    # A word far down a column of numbers leaves it half parsed.
    if mixed := [at for at in numeric if frame[at].dtype.kind not in "if"]:
        frame[mixed] = reread(mixed)
    header_rows = len(layout.header)
    return Cells(frame, layout.names, header_rows, lines, None, separator, decimal, reread)


def _split(data: bytes, separator: str, skip: int) -> Iterator[Row]:
    record: list[str] = []  # The lines of the row that is being read.
    stream, line = io.BytesIO(data), skip + 1

    def lines() -> Iterator[str]:
        for raw in islice(iter(partial(stream.readline, _LONGEST_LINE), b""), skip, None):
            if len(raw) == _LONGEST_LINE:
                raise TableError(f"Line {line} is longer than the limit of {len(raw):,} bytes.")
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
            line += len(record)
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
            return 1 + values if values else 0, False, 0, False
        if separator == " " and (
            2 * len(even) <= len(rows) or any(re.search("[,;|]", word) for word in words)
        ):
            return -1, False, 0, False
        return len(even), True, (len(words) < len(last)) + (not words), separator == stored

    present = [mark for mark in _SEPARATORS if mark.encode() in data]
    absent = [mark for mark in _SEPARATORS if mark not in present]
    if stored in absent:
        absent.insert(0, stored)
    return max(present + absent[:1], key=merit)


def _plain_numbers(sample: list[list[str]], request: Request) -> tuple[str | None, list[int]]:
    """The decimal mark that the sample shows, and the columns that pandas can safely parse."""
    stored = request.schema.columns.values() if request.schema else ()
    marks, columns = {style.decimal for style in stored}, {}
    for at, cells in enumerate(zip(*sample, strict=True)):
        texts = [text for text in set(map(str.strip, cells)) if text not in _GAPS]
        if texts and all(map(re.compile(r"[-+\d.,eE]+").fullmatch, texts)):
            columns[at] = texts
    shown = set()
    for texts in columns.values():
        readings = read_numbers(texts)
        if len(readings) == 1 and not pd.isna(readings[0].values).any():
            shown |= {readings[0].style.decimal} - {None}
    agreed = len(shown) == 1 and marks | {request.options.decimal} <= shown | {None}
    decimal = shown.pop() if agreed else None
    plain = re.compile(rf"[-+]?(\d+|\d*[{decimal or _NO_MARK}]\d+)([eE][-+]?\d{{1,3}})?")
    return decimal, [
        at
        for at, texts in columns.items()
        if all(map(plain.fullmatch, texts)) and not any(map(is_code, texts))
    ]


def _parse(
    body: bytes, separator: str, numeric: list[int], width: int, decimal: str | None, **more: Any
) -> pd.DataFrame:
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        warnings.simplefilter("error", pd.errors.ParserWarning)
        frame: pd.DataFrame = pd.read_csv(
            io.BytesIO(body),
            sep=separator,
            names=range(width),
            index_col=False,
            dtype=dict.fromkeys(set(range(width)).difference(numeric), object),
            decimal=decimal or _NO_MARK,
            keep_default_na=False,
            na_values=dict.fromkeys(numeric, _GAPS),
            skipinitialspace=True,
            **more,
        )
    return frame


def _end(body: bytes) -> int:
    """Where the line ends at the close of the file begin."""
    tail = body[-1000:]
    return len(body) - len(tail) + len(tail.rstrip(b"\n"))


def _count_lines(body: bytes) -> int:
    return body.count(b"\n", 0, _end(body)) + 1


def _is_regular(
    frame: pd.DataFrame, body: bytes, separator: str, layout: Layout, lines: int
) -> bool:
    """Whether each line was one whole row of data: pandas pads a short row without a word."""
    texts = [column.to_numpy() for _, column in frame.items() if column.dtype == object]
    end = _end(body)
    last = next(_split(body[body.rfind(b"\n", 0, end) + 1 : end], separator, 0))
    if len(frame) != lines or is_closing(last):
        return False
    separators = body.count(separator.encode())
    expected = lines * (len(layout.names) - 1)
    if separators > expected:  # Some may be inside quoted cells.
        quoted = (cell for column in texts for cell in column if type(cell) is str)
        separators -= "".join(quoted).count(separator)
    elif b'"' in body and any(separator in "".join(map(str, set(column))) for column in texts):
        return False
    empty, repeated = frame, frame if layout.header else frame[:0]
    for at, name in enumerate(layout.header[-1].cells if layout.header else ()):
        if len(repeated) and at < frame.shape[1]:
            repeated = repeated[repeated[at].to_numpy() == name]
    for at in sorted(frame, key=lambda at: frame[at].dtype == object):
        if len(empty):
            empty = empty[empty[at].isna() | (empty[at] == "")]
    return separators == expected and empty.empty and repeated.empty


def _rewrite(rows: Iterator[Row]) -> tuple[bytes, Sequence[int]]:
    """Rows as regular tab-separated text, which takes far less memory than lists of cells."""
    lines, output = array("q"), io.TextIOWrapper(io.BytesIO(), "utf-8", newline="")
    writer = csv.writer(output, delimiter="\t", lineterminator="\n")
    for line, cells in rows:
        lines.append(line)
        writer.writerow(cells)
    if not lines:
        raise TableError("It has no rows of data.")
    content = output.detach()
    return content.getvalue(), lines
