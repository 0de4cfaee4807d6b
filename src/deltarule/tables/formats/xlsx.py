"""What an .xlsx sheet's XML shows before it is loaded: its extent, its text and its formulas.

calamine loads a sheet as a full rectangle, copies a shared text into each of its cells, and gives
a formula that was never calculated as an empty cell.
"""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import IO, Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from deltarule.tables.options import MAX_SHEET_CELLS, TableError, check_shape, check_size

_CELL = rb'<(?:\w+:)?c [^<>]*?\br="(%b)"[^<>]*(?<!/)>'
_FILLED = re.compile(rb'<(?:\w+:)?c\b[^<>]*? r="([A-Z]{1,3})(\d{1,9})"[^<>]*(?<!/)>(?!</)')
_SHARED = re.compile(rb' t="s"[^<>]*>\s*<(?:\w+:)?v>(\d{1,9})<')
_FORMULA = re.compile(
    rb"<(?:\w+:)?c ([^<>]*)>\s*<(?:\w+:)?f\b[^<>]*?(?:/>|>[^<]*<[^<>]*>)"
    rb"\s*(?:<(?:\w+:)?v\b[^<>]*(?<!/)>([^<]*))?"
)
_GAPS = 1000, 100  # So many empty rows, or columns, part a stray cell from the table.
_MOST_STRAYS = 10
_SMALL_SPAN, _THINNEST = 5_000_000, 100  # A larger span needs one filled cell in so many.


@dataclass
class SheetScan:
    """Of one sheet. Cells are named as in Excel, such as "B7"."""

    strays: list[str] = field(default_factory=list)
    uncalculated: dict[int, str] = field(default_factory=dict)  # The first formula, by row.


def scan(data: bytes) -> tuple[bytes, dict[str, SheetScan]]:
    """The workbook without stray cells, and what was found, by sheet. Refuses one too large."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return data, {}
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        stale = book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
        paths, lengths = _sheet_paths(archive, book), _shared_lengths(archive)
        found = {path: _scan_sheet(archive.open(path), lengths, stale) for path in paths.values()}
        if strays := {path: each.strays for path, each in found.items() if each.strays}:
            data = _without(archive, strays)
    return data, {name: found[path] for name, path in paths.items()}


def _sheet_paths(archive: zipfile.ZipFile, book: ElementTree.Element) -> dict[str, str]:
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): posixpath.join("/xl", link.get("Target", "")) for link in links}
    paths = {
        sheet.get("name", ""): posixpath.normpath(targets.get(link, "/"))[1:]
        for sheet in book.iterfind("{*}sheets/{*}sheet")
        for key, link in sheet.items()
        if key.endswith("}id")
    }
    return {name: path for name, path in paths.items() if path in archive.namelist()}


def _shared_lengths(archive: zipfile.ZipFile) -> NDArray[np.int64]:
    """About the bytes of each shared text, and then a 0 for any number past them."""
    lengths: list[int] = []
    for path in archive.namelist():
        if path.lower() == "xl/sharedstrings.xml":
            items = re.split(rb"<(?:\w+:)?si\b", archive.read(path))[1:]
            lengths = [len(item) for item in items]
    return np.array([*lengths, 0], np.int64)


def _pieces(sheet: IO[bytes]) -> Iterator[bytes]:
    """A few megabytes of whole rows at a time."""
    rest = b""
    while more := sheet.read(2**22):
        end = len(rest) + found + 4 if (found := more.rfind(b"row>")) >= 0 else 0
        rest += more
        yield rest[:end]
        rest = rest[end:]
    yield rest


def _scan_sheet(sheet: IO[bytes], lengths: NDArray[np.int64], stale: bool) -> SheetScan:
    places, size, result, values = [np.empty((2, 0), np.int32)], 0, SheetScan(), set[bytes]()
    zeros: dict[int, str] = {}
    for piece in _pieces(sheet):
        if cells := _FILLED.findall(piece):
            rows, columns = [int(r) for _, r in cells], [_column_number(c) for c, _ in cells]
            places.append(np.array([rows, columns], np.int32))
        if sum(each.shape[1] for each in places) > MAX_SHEET_CELLS:
            break
        shared = list(map(int, _SHARED.findall(piece)))
        check_size(size := size + int(lengths.take(shared, mode="clip").sum()))
        for attributes, value in _FORMULA.findall(piece) if re.search(rb"f[ >/]", piece) else ():
            values.add(value if value in (b"", b"0") else b"other")
            name = re.search(rb'\br="([A-Z]+(\d+))"', attributes)
            if name and (value == b"0" or not (value or b't="str"' in attributes)):
                (zeros if value else result.uncalculated).setdefault(int(name[2]), name[1].decode())
    if stale and b"other" not in values:  # XlsxWriter saves 0 for each, and asks for calculation.
        result.uncalculated |= zeros
    result.strays = _check_span(np.hstack(places))
    return result


def _check_span(places: NDArray[Any]) -> list[str]:
    """The stray cells among these (2, cells). The others must span a fair rectangle."""
    if not places.size:
        return []
    stray = _is_stray(places[0], _GAPS[0]) | _is_stray(places[1], _GAPS[1])
    table = places[:, ~stray] if not stray.all() else places
    height, width = int(np.ptp(table[0])) + 1, int(table[1].max())
    check_shape(height, width, MAX_SHEET_CELLS)
    if height * width > max(_SMALL_SPAN, _THINNEST * table.shape[1]):
        raise TableError(
            f"Only {table.shape[1]:,} of its cells are filled, but they reach row "
            f"{table[0].max():,} and column {_column_name(width)}. Delete those that lie far from "
            "the table."
        )
    return [f"{_column_name(column)}{row}" for row, column in places[:, stray].T.tolist()]


def _is_stray(positions: NDArray[Any], gap: int) -> NDArray[np.bool_]:
    """Which cells are among a last few that lie beyond a gap, each alone in its row or column."""
    filled, counts = np.unique(positions, return_counts=True)
    for at in np.flatnonzero(np.diff(filled) > gap) + 1:
        if len(filled) - at <= _MOST_STRAYS and counts[at:].max() == 1 < counts[:at].max():
            return np.asarray(positions >= filled[at])
    return np.zeros(len(positions), bool)


def _without(archive: zipfile.ZipFile, strays: dict[str, list[str]]) -> bytes:
    with zipfile.ZipFile(result := io.BytesIO(), "w") as copy:
        for path in dict.fromkeys(archive.namelist()):
            content = archive.read(path)
            if path in strays:
                cell = _CELL % "|".join(strays[path]).encode() + rb".*?</(?:\w+:)?c>"
                content = re.sub(cell, b"", content, flags=re.DOTALL)
            copy.writestr(path, content)
    return result.getvalue()


@cache
def _column_number(name: bytes) -> int:
    return sum(26**power * (letter - 64) for power, letter in enumerate(name[::-1]))


def _column_name(number: int) -> str:
    return _column_name((number - 1) // 26) + chr(65 + (number - 1) % 26) if number else ""
