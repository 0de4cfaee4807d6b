"""Excel and OpenDocument workbooks."""

import datetime
import io
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any
from xml.etree.ElementTree import ParseError

import pandas as pd

from deltarule.notes import Note, quote
from deltarule.tables.cells import Cells, Request, spell
from deltarule.tables.layout.header import Layout, Row, find_layout, sample_size
from deltarule.tables.layout.rows import data_rows
from deltarule.tables.names import find_column
from deltarule.tables.options import NoRowsError, TableError
from deltarule.tables.schema import Rule
from deltarule.tables.values.times import CLOCK, clock
from . import ods, xlsx
from .source import UNPACKING_ERRORS

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

WORKBOOK_MAGIC = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_DAY_ZERO = datetime.datetime(1899, 12, 31)  # Excel's times count from here.


def read_workbook(data: bytes, request: Request) -> Cells:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        data, scans = xlsx.scan(data) if data.startswith(b"PK") else (data, {})
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as workbook:
            is_ods = ods.is_ods(data)
            sheet = _choose_sheet(workbook, request, with_merged=not is_ods)
        merged = list(ods.merged_ranges(data, sheet.name)) if is_ods else sheet.merged_cell_ranges
    except (CalamineError, ParseError, KeyError, *UNPACKING_ERRORS) as error:
        raise TableError(
            f"It cannot be opened as a workbook ({error}). Save it again without a password, "
            "or unpack it if it is an archive of several files."
        ) from None
    scan = scans.get(sheet.name, xlsx.SheetScan())
    if scan.strays:
        request.notes.append(
            Note("stray_cells", f"Skipped {', '.join(scan.strays)}, far from the table.")
        )
    every = [row for row in _rows(sheet, request) if row.line > request.options.skip_lines]
    try:
        filled = [row for row in every if row.filled]
        layout = find_layout(filled[: sample_size(len(every[0].cells) if every else 1)], request)
    except NoRowsError:
        _check_formulas(scan, request.options.skip_lines, set())
        raise
    rows = list(data_rows(every, layout, request))
    asides = {row.line for row in filled} - {row.line for row in rows}
    _check_formulas(scan, layout.header[-1].line if layout.header else 0, asides)
    if merged and Rule.MERGED_CELLS in request.rules:
        _fill_merged(merged, rows, layout)
    frame = pd.DataFrame([row.cells for row in rows], dtype=object)
    return Cells(frame, layout.names, len(layout.header), [row.line for row in rows])


def _rows(sheet: "CalamineSheet", request: Request) -> list[Row]:
    """From the first that is filled, with every column from A."""
    top, left = sheet.start or (0, 0)
    filled, empty = dict(_filled_rows(sheet)), [""] * (left + sheet.width)
    values = filled.values()
    for at in range(sheet.width) if Rule.SHEET_TIMES in request.rules else ():
        if not {datetime.time, datetime.timedelta}.isdisjoint({type(row[at]) for row in values}):
            for row, cell in zip(values, _spell_times([row[at] for row in values]), strict=True):
                row[at] = cell
    return [
        Row(line, [*empty[:left], *map(spell, filled[line])] if line in filled else empty)
        for line in range(top + 1, top + sheet.height + 1)
    ]


def _filled_rows(sheet: "CalamineSheet") -> Iterator[tuple[int, list[Any]]]:
    """Each with its line, and with one copy of each text however many cells hold it."""
    seen: dict[str, str] = {}
    for line, row in enumerate(sheet.iter_rows(), 1):
        if row.count("") < len(row):
            yield line, [seen.setdefault(cell, cell) if type(cell) is str else cell for cell in row]


def _spell_times(column: list[Any]) -> list[Any]:
    """Times and durations as a clock that runs past 24 hours; as hours, if no clock shows one."""
    seconds = {at: value for at, cell in enumerate(column) if (value := _seconds(cell)) is not None}
    clocks = {at: clock(value) for at, value in seconds.items()}
    if not all(map(CLOCK.fullmatch, clocks.values())):
        clocks = {at: spell(value / 3600) for at, value in seconds.items()}
    return [clocks.get(at, cell) for at, cell in enumerate(column)]


def _seconds(cell: Any) -> float | None:
    """In the format h:mm, a day or more comes as a date early in 1900."""
    if isinstance(cell, datetime.time):
        cell = datetime.datetime.combine(_DAY_ZERO, cell)
    if isinstance(cell, datetime.date) and cell.year <= 1900:
        cell = pd.Timestamp(cell) - _DAY_ZERO
    return cell.total_seconds() if isinstance(cell, datetime.timedelta) else None


def _check_formulas(scan: xlsx.SheetScan, top: int, asides: set[int]) -> None:
    """Those in titles and totals do no harm."""
    for line, cell in sorted(scan.uncalculated.items()):
        if line > top and line not in asides:
            raise TableError(
                f"The formula in {cell} has no saved value, as when a program writes a workbook. "
                "Open it in Excel or LibreOffice and save it again, or write values instead."
            )


def _fill_merged(ranges: list[ods.Range], rows: list[Row], layout: Layout) -> None:
    """Give each cell of a merged range, among the rows of data, the value that the range shows."""
    lines = [row.line for row in rows]
    # A column that only widens its neighbour stays empty, and a heading across a row is no value.
    used = [at for at, name in enumerate(layout.names) if name or any(r.cells[at] for r in rows)]
    headings = {row.line for row in rows if len(row.filled) == 1}
    for (top, left), (bottom, right) in ranges:
        covered = rows[bisect_left(lines, top + 1) : bisect_right(lines, bottom + 1)]
        if covered and covered[0].line == top + 1 and not (right > left and top + 1 in headings):
            for at in used[bisect_left(used, left) : bisect_right(used, right)]:
                for row in covered:
                    row.cells[at] = row.cells[at] or covered[0].cells[left]


def _choose_sheet(
    workbook: "CalamineWorkbook", request: Request, with_merged: bool
) -> "CalamineSheet":
    """The sheet that was named, or the only one with a table; a page of notes is none."""
    from python_calamine import SheetVisibleEnum

    if request.options.sheet is None:
        names = [s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    else:
        names = [find_column(workbook.sheet_names, request.options.sheet, "sheet")]
    sheets = [workbook.get_sheet_by_name(name, load_merged_cells=with_merged) for name in names]
    filled = [sheet for sheet in sheets if sheet.height]
    tables = [sheet for sheet in filled if sheet.height > 1 and sheet.width > 1] or filled
    if not tables:
        raise NoRowsError("It is empty.")
    if len(tables) > 1:
        listed = ", ".join(quote(sheet.name) for sheet in tables)
        raise TableError(f"Several sheets are filled: {listed}. Choose one with `sheet`.")
    if len(filled) > 1:
        request.notes.append(
            Note("sheet", f"Read the sheet {quote(tables[0].name)}; the others hold no table.")
        )
    return tables[0]
