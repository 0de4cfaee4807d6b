"""Which columns of delimited text pandas can safely parse as numbers, judged from a sample."""

import re
from dataclasses import dataclass

import pandas as pd

from deltarule.tables.blocks import WIDE
from deltarule.tables.cells import Request
from deltarule.tables.layout.header import Layout, Row
from deltarule.tables.values.numbers import (
    GROUPED,
    NUMBERED,
    is_code,
    may_be_thousands,
    read_numbers,
)

PLAIN_NA = ["", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A"]
NO_MARK = "\x01"  # As pandas' decimal mark, this leaves every fraction for us to read.
_NUMERALS = re.compile(r"[-+0-9.,eE]+")


@dataclass(frozen=True)
class Plan:
    """How to parse each column, by its position."""

    width: int
    numeric: list[int]
    numerals: list[int]  # Text that pandas would take for numbers, such as 007.
    decimal: str | None
    unproven: list[int]  # Of the numeric ones, those whose points might yet mark thousands.


def make_plan(
    head: list[Row], layout: Layout, request: Request, data: bytes, separator: str
) -> Plan:
    # Inside its cells. Semicolons, too, suggest that commas are the decimal mark.
    may_have_commas = separator == ";" or (b'"' if separator == "," else b",") in data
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
