"""ARFF, the format of Weka and OpenML. liac-arff splits its rows, dense or sparse."""

import io
import re
from array import array
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, groupby, islice
from typing import Any

import arff
import numpy as np
import pandas as pd

from deltarule.notes import quote
from deltarule.tables.cells import Cells, Request
from deltarule.tables.options import QUOTED, NoRowsError, TableError, check_shape
from .records import is_sparse, keeps_broken_line

LOOKS_LIKE_ARFF = re.compile(rb"(?:\s*+%.*+)*+\s*+@relation\s", re.IGNORECASE)
_NUMERIC = r"(?P<numeric>numeric|real|integer)"
_NOMINAL = rf"\{{\s*(?P<first>{QUOTED}|[^,}}]*)"
_DATE = r"date\s*(?P<pattern>.*)"
_ATTRIBUTE = re.compile(
    rf"@attribute\s+(?P<name>{QUOTED}|[^\s{{]++)\s*(?:{_NUMERIC}|{_NOMINAL}|{_DATE}|string)",
    re.IGNORECASE,
)
_DATE_FIELDS = {"yyyy": "%Y", "yy": "%y", "MM": "%m", "dd": "%d"}
_DATE_FIELDS |= {"HH": "%H", "mm": "%M", "ss": "%S", "Z": "%z"}


def read_arff(data: bytes, request: Request) -> Cells:
    """Nominal and string attributes are text, whatever they look like."""
    texts = ((line, _without_comment(raw.decode())) for line, raw in enumerate(io.BytesIO(data), 1))
    filled = ((line, text) for line, text in texts if text)
    attributes = list(_attributes(islice(filled, 1, None)))
    if not (rows := list(filled)):
        raise NoRowsError("It has no rows of data.")
    check_shape(len(rows), len(attributes))
    lines: list[int] = []
    values: list[Any] = [(array("i"), array("d") if a["numeric"] else []) for a in attributes]
    missing = [np.nan if attribute["numeric"] else "" for attribute in attributes]
    for line, row in _decode(rows, attributes, request):
        for at, value in row:
            places, cells = values[at]
            places.append(len(lines))
            cells.append(missing[at] if value is None else value)
        lines.append(line)
    thin = is_sparse((len(lines), len(attributes)), sum(len(places) for places, _ in values))
    columns = {at: _column(a, values[at], len(lines), thin) for at, a in enumerate(attributes)}
    names = [_unquote(attribute["name"]) for attribute in attributes]
    text = {at for at, a in enumerate(attributes) if not a["numeric"] and a["pattern"] is None}
    return Cells(pd.DataFrame(columns, copy=False), names, lines=lines, categorical=text)


def _without_comment(line: str) -> str:
    """Nor a comma at its end, which Weka passes over. A % in mid-word is kept, as in 5%."""
    if "%" in line:
        line = re.sub(rf"({QUOTED})|(?<!\S)%.*", lambda found: found[1] or "", line)
    return line.strip().removesuffix(",")


def _attributes(lines: Iterator[tuple[int, str]]) -> Iterator[re.Match[str]]:
    """The library's own reading of these has no dates, and hangs on a long list with a slip."""
    for line, text in lines:
        if text.lower().startswith("@data"):
            return
        if not (attribute := _ATTRIBUTE.match(text)):
            raise TableError(
                f"Line {line} ({quote(text)}) is neither @data nor an ARFF attribute that is "
                "numeric, nominal, a string or a date. Correct it."
            )
        yield attribute


def _decode(
    rows: list[tuple[int, str]], attributes: list[re.Match[str]], request: Request
) -> Iterator[tuple[int, Iterable[tuple[int, Any]]]]:
    """Each row's line, and its values by position. A sparse row gives only some."""
    kinds = ("numeric" if attribute["numeric"] else "string" for attribute in attributes)
    header = ["@relation r", *(f"@attribute {at} {kind}" for at, kind in enumerate(kinds)), "@data"]
    for sparse, alike in groupby(rows, lambda row: row[1].startswith("{")):
        left, form = deque(alike), arff.LOD_GEN if sparse else arff.DENSE_GEN
        while left:  # The library stops at a broken line, so it starts again after each.
            try:
                texts = chain(header, (left[0][1] for _ in range(len(left))))
                for row in arff.load(texts, return_type=form)["data"]:
                    yield left.popleft()[0], row.items() if sparse else enumerate(row)
            except (arff.ArffException, ValueError):
                line, text = left.popleft()
                expected = f"one value of its type for each of the {len(attributes):,} attributes"
                if keeps_broken_line(line, text, expected, request):
                    yield line, enumerate([None] * len(attributes))


def _column(attribute: re.Match[str], given: tuple[Any, Any], n_rows: int, thin: bool) -> Any:
    """A value that a sparse row leaves out is 0, or a nominal attribute's first."""
    places, values = given
    if attribute["numeric"]:
        numbers = np.zeros(n_rows)
        numbers[places] = values
        thin = thin and 2 * len(values) < n_rows
        return pd.arrays.SparseArray(numbers, fill_value=0.0) if thin else numbers
    cells = np.full(n_rows, _unquote(attribute["first"] or ""), object)
    cells[places] = values
    if pattern := _unquote(attribute["pattern"] or ""):  # Java's. Others are read like any date.
        form = re.sub(r"([yMdHmsZ])\1*", lambda field: _DATE_FIELDS.get(field[0], "?"), pattern)
        with suppress(ValueError):
            return pd.to_datetime(cells, format=form.replace("'", "")).as_unit("us")
    return pd.Series(cells, dtype=object)


def _unquote(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text[1:-1]) if re.fullmatch(QUOTED, text) else text.strip()
