"""Which rows below the header are data, and what becomes of broken ones."""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from deltarule.notes import Note
from deltarule.tables.cells import Request
from deltarule.tables.options import TableError
from deltarule.tables.values.numbers import read_numbers
from .header import REMARK, Layout, Row, sample_size, shape_of

_TOTAL = re.compile(
    r"((grand |sub)?totals?|sum|average|mean|summe|gesamt|totale|итого|合計|合计|합계):?", re.I
)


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
            Note(
                "broken_lines",
                f"{done[str(request.options.broken_lines)]} {len(broken):,} broken "
                f"line{'s' * (len(broken) > 1)}, first line {broken[0]}.",
            )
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
    width, n_sampled = len(layout.names), sample_size(len(layout.names))
    above = [*layout.header, *filter(None, [layout.units])]
    sample: list[Row] = []  # The first rows of data, which a total would add up.
    headers = [row.filled for row in above if "word" in map(shape_of, row.filled)]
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
            if len(sample) < n_sampled and len(row.cells) >= width:
                sample.append(row)
            yield row
    totals = set() if totals_are_data else _possible_totals(held, sample, width)
    for at, row in enumerate(held):
        if not row.filled or (row.line in totals and _sums_up(row, sample, width)):
            skipped += [footnote for footnote in held[at:] if footnote.filled]
            break
        sample += [row] if len(row.cells) >= width else []
        yield row
    if skipped:
        more = f" and {len(skipped) - 1:,} more" if len(skipped) > 1 else ""
        request.notes.append(
            Note("skipped_rows", f"Skipped {skipped[0]}{more}: a title, header, remark or total.")
        )
    _record_empty_rows(empty, layout, request)


def record_empty_rows_above(rows: Iterable[Row], layout: Layout, request: Request) -> None:
    """For a file that has none among its data, so that only its top need be split."""
    above = takewhile(lambda row: row.line < layout.first_line, rows)
    _record_empty_rows([row for row in above if not row.filled], layout, request)


def _record_empty_rows(rows: list[Row], layout: Layout, request: Request) -> None:
    """Predictions are laid beside the rows. A row of empty cells is one; a blank line is not."""
    top = layout.header[-1].line if layout.header else layout.first_line
    rows = [row for row in rows if row.line > top]
    request.empty_lines = [row.line for row in rows if len(row.cells) > 1]
    if request.schema and (blank := [row.line for row in rows if len(row.cells) <= 1]):
        request.notes.append(
            Note("blank_lines", f"Skipped blank lines: {len(blank):,}, first line {blank[0]}.")
        )


def _is_lone_word(filled: list[str], row: Row, width: int) -> bool:
    lone = len(filled) == 1 and (width > 2 or len(row.cells) < width)
    return lone and shape_of(filled[0]) == "word"


def _is_total(filled: list[str]) -> bool:
    return bool(filled and _TOTAL.fullmatch(filled[0]))


def _possible_totals(closing: list[Row], sample: list[Row], width: int) -> set[int]:
    """Their lines. A row with a missing value is no total if more rows of its brand follow."""
    lines, brands = set(), set()
    for row in reversed(closing):
        if _is_total(row.filled) and row.filled[0] not in brands:
            lines.add(row.line)
            brands |= set() if _sums_up(row, sample, width) else {row.filled[0]}
    return lines


def _sums_up(total: Row, rows: list[Row], width: int) -> bool:
    """Whether a row that says "Total" is one, and not a row of the brand: it lacks a cell that
    the others have, or it has their sum."""
    if len(total.cells) < width or re.search("^grand|:$", total.filled[0], re.IGNORECASE):
        return True
    for at, cell in enumerate(total.cells[:width]):
        cells = [row.cells[at].strip() for row in rows if shape_of(row.cells[at]) != "missing"]
        if shape_of(cell) == "missing":
            if len(cells) == len(rows):
                return True
        elif any(_is_sum(r.values[0], r.values[1:]) for r in read_numbers([cell.strip(), *cells])):
            return True
    return False


def _is_sum(total: float, terms: NDArray[np.float64]) -> bool:
    """Of many terms, which may be only the first rows, it is enough that it dwarfs them."""
    n_rows, terms = len(terms), terms[np.isfinite(terms) & (terms != 0)]
    if len(terms) >= 10 and abs(total) > max(np.abs(terms).sum() / 2, 3 * np.abs(terms).max()):
        return True
    return len(terms) >= min(2, n_rows) > 0 and bool(np.isclose(total, terms.sum(), 0.01))
