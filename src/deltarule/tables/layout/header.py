"""Where the table lies among the rows: its titles, its header and its width."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_high
from typing import NamedTuple

from deltarule.notes import Note, quote
from deltarule.tables.cells import NA_IF_PARSED, Request, clean
from deltarule.tables.names import fold
from deltarule.tables.options import NoRowsError, TableError, check_shape
from deltarule.tables.values.dates import LOOKS_LIKE_DATE
from deltarule.tables.values.numbers import parse_number
from deltarule.tables.values.times import CLOCK
from .units import is_unit

REMARK = re.compile(r"#|//|```")
_RULE = re.compile(r"[-=][-=:]*")
_EVIDENCE = 30  # Rows below a possible header that show what its columns hold.
_MOST_COLUMNS = 1000  # That are looked at, of a wider table.


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in map(str.strip, self.cells) if cell]

    @property
    def reach(self) -> int:
        """The number of cells up to the last filled one."""
        return next((at for at in range(len(self.cells), 0, -1) if self.cells[at - 1].strip()), 0)

    def __str__(self) -> str:
        return f"line {self.line} ({quote(' | '.join(self.filled))})"


@dataclass(frozen=True)
class Layout:
    names: list[str]  # One for each cell of a row; "" where there is none.
    header: list[Row]
    first_line: int  # Of the data.
    units: Row | None = None  # Below the header.


def sample_size(width: int) -> int:
    """How many rows are enough to show a file's layout and habits."""
    return max(2 * _EVIDENCE, min(1000, 10_000 // max(width, 1)))


def shape_of(cell: str) -> str:
    """Roughly what a cell holds: "missing", or a "number", "date", "boolean" or "word"."""
    cell = clean(cell)
    if cell.lower() in NA_IF_PARSED or _RULE.fullmatch(cell):
        return "missing"
    if parse_number(cell):
        return "number"
    if LOOKS_LIKE_DATE.fullmatch(cell) or CLOCK.fullmatch(cell):
        return "date"
    return "boolean" if cell.lower() in ("true", "false") else "word"


def usual_width(rows: list[Row]) -> int:
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    return max(widths, key=lambda width: (widths[width], width), default=1)


def find_layout(head: list[Row], request: Request) -> Layout:
    rows = [row for row in head if row.filled]
    if not rows:
        raise NoRowsError("It is empty.")
    check_shape(1, max(len(row.cells) for row in rows))
    start, count = _stored_header(rows, request) or _guess_header(rows, request)
    header, body = rows[start : start + count], rows[start + count :]
    if start:
        more = f" and {start - 1} more" if start > 1 else ""
        request.notes.append(Note("title_rows", f"Skipped {rows[0]}{more} above the table."))
    units = None
    if header and not request.options.header_rows and _has_units(rows[start + count - 1 :]):
        request.notes.append(
            Note("units_row", f"Skipped {(units := body.pop(0))}: a row of units.")
        )
    if header and body and _RULE.fullmatch("".join(body[0].filled)):
        request.notes.append(Note("rule_row", f"Skipped {body.pop(0)} below the header."))
    if not body:
        raise NoRowsError("It has a header and no rows. If that line is data, give `header=False`.")
    width = usual_width(body)
    if not header:
        return Layout([""] * width, [], body[0].line)
    names = _join(header)
    if request.schema and set(_join(header[:1])) & set(request.schema.columns) - set(names):
        names = _join(header[:1])  # The training file had no second row, such as one of units.
    if _has_row_names(names, body):
        request.notes.append(
            Note("row_names", "The header is one name short: took the first column for row names.")
        )
        names.insert(0, "")
    # Separators at the ends of lines may be in the header alone, or in the rows alone.
    named = Row(0, names).reach
    if width < named or any(row.reach > len(names) for row in body if len(row.cells) == width):
        width = len(names)
    return Layout((names + [""] * width)[:width], header, body[0].line, units)


def _join(header: list[Row]) -> list[str]:
    """Names from one row or several; a merged cell above lends its text to those on its right."""
    width = max(len(row.cells) for row in header)
    *groups, last = ([*map(clean, row.cells), *[""] * (width - len(row.cells))] for row in header)
    for group in groups:
        for at in range(1, width):
            group[at] = group[at] or (group[at - 1] if last[at] else "")
    names = [" ".join(filter(None, parts)) for parts in zip(*groups, last, strict=True)]
    names[0] = names[0].removeprefix("# ") if "# of" not in names[0] else names[0]
    return names


def _has_row_names(names: list[str], body: list[Row]) -> bool:
    """R leaves the first column out of the header."""
    if len(body) < 3 or any(len(row.cells) != len(names) + 1 for row in body):
        return False
    firsts = [row.cells[0] for row in body]
    named = len(set(firsts)) == len(body) and (firsts[0] == "1" or shape_of(firsts[0]) == "word")
    return named and any(row.cells[-1].strip() for row in body)


def _stored_header(rows: list[Row], request: Request) -> tuple[int, int] | None:
    """The start and the number of the rows that give the training file's names."""
    schema, options = request.schema, request.options
    if schema is None or not schema.header_rows or options.header is False:
        return None
    known = {fold(name) for name in schema.columns}

    def matches(place: tuple[int, int]) -> int:
        names = [fold(name) for name in _join(rows[place[0] : sum(place)]) if name]
        found = known.intersection(names)
        if not any(shape_of(name) == "word" for name in found):  # Data could match by chance.
            return len(found) if len(found) == len(names) >= len(known) - 1 else 0
        return len(found) if 2 * len(found) > min(len(names), len(known)) else 0

    counts = [options.header_rows] if options.header_rows else sorted({1, schema.header_rows})
    places = [(start, count) for count in counts for start in range(min(len(rows), _EVIDENCE))]
    if len(counts) == 1 and matches(places[0]) >= max(len(known) - 1, _MOST_COLUMNS):
        del places[1:]  # A wide table's rows are slow to compare.
    start, count = max(places, key=matches)
    if not matches((start, count)):
        return None
    if not options.header_rows:
        _refuse_second_header(rows[start + count - 1 :], least=2)
    return start, count


def _guess_header(rows: list[Row], request: Request) -> tuple[int, int]:
    """The start of the table, and the number of its header rows."""
    options, width = request.options, usual_width(rows)
    usual = median_high(len(row.filled) for row in rows[len(rows) // 2 :])
    least = min(usual, 2) if (options.header_rows or 1) > 1 else usual // 2 + 1
    start = next(at for at, row in enumerate(rows) if len(row.filled) >= least)
    while start + 2 < len(rows) and _is_preamble(rows[start:], width):
        start += 1
    if options.header or options.header_rows:
        return start, options.header_rows or 1
    if options.header is None and _is_header(rows[start:], request):
        _refuse_second_header(rows[start:], least=1)
        return start, 1
    # With no header to mark the start, a thin row may be data: skip only what is surely not.
    start = next(at for at, row in enumerate(rows) if at == start or not _is_title(row, width))
    if options.header is None and not (request.schema and not request.schema.header_rows):
        request.notes.append(
            Note(
                "no_header",
                f"No header: {rows[start]} is data. If it holds the names, give `header=True`.",
            )
        )
    return start, 0


def _is_preamble(rows: list[Row], width: int) -> bool:
    """Whether a long first row is a remark or a title all the same."""
    first = rows[0]
    remark = bool(REMARK.match(first.cells[0]))
    if remark and len(first.cells) != width:
        return True
    if not remark and (len(first.cells) == width or first.reach == rows[1].reach):
        return False
    unlike, like = _compare(rows[1:])
    return not like and (unlike > 0 or _is_title(rows[1], width))


def _is_title(row: Row, width: int) -> bool:
    """Whether a row is a remark, or a lone piece of text where a table's row would have more."""
    if len(row.cells) != width and REMARK.match(row.cells[0]):
        return True
    return len(row.cells) == 1 < width and shape_of(row.cells[0]) == "word"


def _compare(rows: list[Row]) -> tuple[int, int]:
    """How many cells of the first row are unlike the values below them, and how many are like."""
    unlike = like = 0
    below = rows[1:_EVIDENCE]
    for at, cell in list(enumerate(rows[0].cells))[:: len(rows[0].cells) // _MOST_COLUMNS + 1]:
        if (shape := shape_of(cell)) == "missing":
            continue
        shapes = Counter(shape_of(row.cells[at]) for row in below if at < len(row.cells))
        del shapes["missing"]
        usual = max(shapes, key=lambda s: (shapes[s], s != "word"), default="word")
        if usual != "word" and (shape == usual or shapes[shape] <= 2):
            like, unlike = like + (shape == usual), unlike + (shape != usual)
    return unlike, like


def _is_header(rows: list[Row], request: Request) -> bool:
    first, (unlike, like) = rows[0], _compare(rows)
    series = len(rows) > 1 and _is_series(first) and not _is_series(rows[1])
    if unlike and (unlike >= like or series):
        return True
    if unlike or series:
        raise TableError(
            f"Cannot tell whether {first} holds names or data. "
            "Give `header=True` or `header=False`."
        )
    if like or (request.schema and not request.schema.header_rows):
        return False
    # Text above text: a name does not come back among its column's values.
    others = [row.cells for row in rows[1:] if row.cells != first.cells]
    returns = any(a == b != "" for row in others for a, b in zip(first.cells, row, strict=False))
    return not returns and all(shape_of(cell) in ("word", "missing") for cell in first.filled)


def _is_series(row: Row) -> bool:
    """Whether a row's numbers run like names: 0, 1, 2, or years, or many rising wavelengths."""
    numbers = [number.point for number in map(parse_number, row.filled) if number]
    steps = [after - before for before, after in pairwise(numbers)]
    if not (steps and all(step > 0 for step in steps)):
        return False
    years = all(number % 1 == 0 and 1900 <= number <= 2100 for number in numbers)
    counts = set(steps) == {1} and numbers[0] in (0, 1) and len(numbers) > 2
    return years or counts or len(numbers) >= 8


def _has_units(rows: list[Row]) -> bool:
    """Whether the second row gives the units of the columns that the first one names."""
    if len(rows) < 3:
        return False
    above_values, above_text, n_text = list[str](), list[str](), 0
    names, below = [*map(clean, rows[0].cells)], rows[2:_EVIDENCE]
    for at, cell in enumerate(map(clean, rows[1].cells)):
        if (shape := shape_of(cell)) not in ("word", "missing"):
            return False
        cells = [clean(row.cells[at]) for row in below if at < len(row.cells)]
        shapes = [each for each in map(shape_of, cells) if each != "missing"]
        is_text = 2 * shapes.count("word") > len(shapes)
        n_text += is_text
        if shape == "word" and (cell in cells or names[at : at + 1] in ([], [""])):
            return False  # It is a value, or a name below a merged cell.
        if shape == "word" and shapes:
            (above_text if is_text else above_values).append(cell)
    if not above_values or len(set(rows[0].filled)) < len(rows[0].filled):
        return False
    if n_text and not above_text:  # Words for just the columns of values can only be units.
        return True
    known = sum(map(is_unit, above_values))
    return 2 * known > len(above_values) and (known > 1 or all(map(is_unit, above_text)))


def _refuse_second_header(rows: list[Row], least: int) -> None:
    if len(rows) < 3 or _has_units(rows):
        return
    unlike, like = _compare(rows[1:])
    if unlike >= least and not like and (unlike > 1 or len(rows[1].filled) == 1):
        raise TableError(
            f"Both {rows[0]} and {rows[1]} look like a header. Give `header_rows=2` to join "
            f"them, `skip_lines={rows[0].line}` to use the second, or `header_rows=1` if the "
            "second is data."
        )
