"""Which rows below the header are data, and what becomes of broken ones."""

import re
from collections.abc import Iterable, Iterator

from .cells import Request
from .layout import REMARK, Layout, Row, shape_of
from .options import TableError

_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|totale|итого|合計|合计|합계):?", re.I)


def is_closing(row: Row) -> bool:
    """Whether a row at the end of a file might be a total or a footnote."""
    return len(filled := row.filled) < 2 or _is_total(filled)


def data_rows(rows: Iterable[Row], layout: Layout, request: Request) -> Iterator[Row]:
    """The rows that are data, each with as many cells as the layout has names."""
    width, named, broken = len(layout.names), Row(0, layout.names).reach, []
    for row in _without_asides(rows, layout, request):
        count = len(row.cells)
        if count == width:
            yield row
        elif 0 < named == row.reach == count or (count > width and count - 1 == width == row.reach):
            yield Row(row.line, (row.cells + [""] * width)[:width])
        else:
            broken.append(row.line)
            yield from _mend(row, width, request.options.broken_lines)
    if broken:
        done = {"blank": "Blanked", "skip": "Skipped", "pad": "Padded"}
        request.notes.append(
            f"{done[str(request.options.broken_lines)]} {len(broken):,} broken "
            f"line{'s' * (len(broken) > 1)}, first line {broken[0]}."
        )


def _mend(row: Row, width: int, remedy: str | None) -> Iterator[Row]:
    if remedy == "blank":
        yield Row(row.line, [""] * width)
    elif remedy == "pad" and row.reach <= width:
        yield Row(row.line, (row.cells + [""] * width)[:width])
    elif remedy != "skip":
        pad = ", pad if its last cells are the absent ones" if len(row.cells) < width else ""
        raise TableError(
            f"Expected {width} cells but found {len(row.cells)} on {row}. Correct it, or give "
            f"`broken_lines`: blank to keep the row with its values missing{pad}, or skip to "
            "leave it out."
        )


def _without_asides(rows: Iterable[Row], layout: Layout, request: Request) -> Iterator[Row]:
    """Leave out empty rows, remarks, repeated headers with their titles, totals and footnotes."""
    width = len(layout.names)
    headers = [row.filled for row in layout.header if "word" in map(shape_of, row.filled)]
    held: list[Row] = []  # Empty rows, lone words and totals: what follows shows what they are.
    skipped, empty, has_data, totals_are_data = [], [], False, False
    for row in rows:
        if row.line < layout.first_line:
            empty += [] if row.filled else [row]
            continue
        filled = row.filled
        if filled and len(row.cells) != width and REMARK.match(filled[0]):
            skipped.append(row)
        elif filled in headers:
            skipped += [*(title for title in held if title.filled), row]
            held = []
        elif not filled or (has_data and (_is_lone_word(filled, row, width) or _is_total(filled))):
            held.append(row)
        else:
            for inner in held:
                if inner.filled or width == 1:  # In a single column, an empty line is a value.
                    yield Row(inner.line, inner.cells or [""])
                else:
                    empty.append(inner)
            totals_are_data |= _is_total(filled) or any(_is_total(inner.filled) for inner in held)
            held, has_data = [], True
            yield row
    for at, row in enumerate(held):
        if not row.filled or (_is_total(row.filled) and not totals_are_data):
            skipped += [footnote for footnote in held[at:] if footnote.filled]
            break
        yield row
    if skipped:
        more = f" and {len(skipped) - 1:,} more" if len(skipped) > 1 else ""
        request.notes.append(f"Skipped {skipped[0]}{more}: a title, header, remark or total.")
    record_empty_rows(empty, layout, request)


def record_empty_rows(rows: list[Row], layout: Layout, request: Request) -> None:
    """Predictions are laid beside the rows. A row of empty cells is one; a blank line is not."""
    top = layout.header[-1].line if layout.header else layout.first_line
    rows = [row for row in rows if row.line > top]
    request.empty_lines = [row.line for row in rows if len(row.cells) > 1]
    if request.schema and (blank := [row.line for row in rows if len(row.cells) <= 1]):
        request.notes.append(f"Skipped blank lines: {len(blank):,}, first line {blank[0]}.")


def _is_lone_word(filled: list[str], row: Row, width: int) -> bool:
    lone = len(filled) == 1 and (width > 2 or len(row.cells) < width)
    return lone and shape_of(filled[0]) == "word"


def _is_total(filled: list[str]) -> bool:
    return bool(filled and _TOTAL.fullmatch(filled[0]))
