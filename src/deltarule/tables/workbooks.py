"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from typing import TYPE_CHECKING

import pandas as pd

from .cells import Cells, Request, spell
from .layout import Row, find_layout, sample_size
from .names import find_column
from .options import MAX_SHEET_CELLS, NoRowsError, TableError, check_shape, quote
from .rows import data_rows
from .source import UNPACKING_ERRORS

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^<>]*?\br="([A-Z]+)(\d+)"[^<>]*(?<!/)>')


def read_workbook(data: bytes, request: Request) -> Cells:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if data.startswith(b"PK"):
            _check_extent(data)
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as workbook:
            values = _choose_sheet(workbook, request).to_python(skip_empty_area=False)
    except (CalamineError, *UNPACKING_ERRORS) as error:
        raise TableError(
            f"It cannot be opened as a workbook ({error}). Save it again without a password, "
            "or unpack it if it is an archive of several files."
        ) from None
    rows = [Row(line, [spell(value) for value in row]) for line, row in enumerate(values, 1)]
    rows = rows[request.options.skip_lines :]
    filled = [row for row in rows if row.filled]
    layout = find_layout(filled[: sample_size(len(values[0]) if values else 1)], request)
    rows = list(data_rows(rows, layout, request))
    frame = pd.DataFrame([row.cells for row in rows], dtype=object)
    return Cells(frame, layout.names, len(layout.header), [row.line for row in rows])


def _check_extent(data: bytes) -> None:
    """A sheet is loaded as a full rectangle, so one far-off cell could take all the memory."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for name in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, archive.namelist()):
            rows, columns = 0, set()
            with archive.open(name) as sheet:
                while piece := sheet.read(2**22) + sheet.readline(2**10):
                    found = _FILLED_CELL.findall(piece)
                    rows = max([rows, *(int(row) for _, row in found)])
                    columns |= {column for column, _ in found}
            widths = (sum(26**p * (c - 64) for p, c in enumerate(name[::-1])) for name in columns)
            check_shape(rows, max(widths, default=0), MAX_SHEET_CELLS)


def _choose_sheet(workbook: "CalamineWorkbook", request: Request) -> "CalamineSheet":
    """The sheet that was named, or the only one with a table; a page of notes is none."""
    from python_calamine import SheetVisibleEnum

    if request.options.sheet is None:
        names = [s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    else:
        names = [find_column(workbook.sheet_names, request.options.sheet, "sheet")]
    sheets = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    filled = [sheet for sheet in sheets if sheet.height]
    tables = [sheet for sheet in filled if sheet.height > 1 and sheet.width > 1] or filled
    if not tables:
        raise NoRowsError("It is empty.")
    if len(tables) > 1:
        listed = ", ".join(quote(sheet.name) for sheet in tables)
        raise TableError(f"Several sheets are filled: {listed}. Choose one with `sheet`.")
    if len(filled) > 1:
        request.notes.append(f"Read the sheet {quote(tables[0].name)}; the others hold no table.")
    return tables[0]
