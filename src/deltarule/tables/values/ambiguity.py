"""Columns that can be read in two ways, such as 1,234 and 02/07/2016."""

from itertools import compress

import pandas as pd

from deltarule.notes import column_note, quote
from deltarule.tables.cells import Cells, Request, spell
from deltarule.tables.options import AmbiguousColumnError
from deltarule.tables.schema import Schema, Style
from .distinct import Column, Mask
from .numbers import Reading, is_currency, may_be_thousands


def best(column: Column, readings: list[Reading], request: Request) -> list[Reading]:
    """Those that fit the most cells."""
    readings = sorted(readings, key=_count, reverse=True)
    for other in readings[1:]:
        lost = pd.isna(readings[0].values) & ~pd.isna(other.values)
        if lost.any() and other.style.convention != "ymd" != readings[0].style.convention:
            if request.options.date_order:
                return readings
            gained = pd.isna(other.values) & ~pd.isna(readings[0].values)
            raise AmbiguousColumnError(
                column.name,
                f"Column {quote(column.name)} mixes two orders of day and month: "
                f"{column.example(gained)} and {column.example(lost)}. Correct it, or give "
                '`date_order="dmy"` or `date_order="mdy"` to read the others as missing.',
            )
    return [reading for reading in readings if _count(reading) == _count(readings[0])]


def choose(
    column: Column,
    readings: list[Reading],
    styles: dict[str, Style],
    cells: Cells,
    request: Request,
) -> Reading:
    """Settle a doubt by a flag, the training file or the other columns' `styles`, or ask."""
    kind, options = readings[0].style.kind, request.options
    by_convention = {reading.style.convention: reading for reading in readings}
    if (given := options.decimal if kind == "number" else options.date_order) in by_convention:
        return by_convention[given]
    shown = {n: s.convention for n, s in styles.items() if s.kind == kind and s.convention}
    habits = {*shown.values(), cells.decimal if kind == "number" else None} - {None}
    stored = request.schema.columns if request.schema else {}
    before = {name: style.convention for name, style in stored.items()}
    unchanged = all(before.get(name) in (None, habit) for name, habit in shown.items())
    for reading in readings:
        if unchanged and _is_as_stored(column.name, reading.style, habits, cells, request.schema):
            return reading
    first, second = readings[0].values, readings[1].values
    differ = (first != second) & ~pd.isna(first)
    points_only = kind == "number" and not any("," in t for t in compress(column.texts, differ))
    if points_only and habits != {","}:
        unit, is_new = readings[0].style.unit, before.get(column.name) != "."
        if is_new and may_be_thousands(compress(column.texts, ~pd.isna(first)), unit):
            habits -= {"."}  # Prices are often pasted as written, beside a program's numbers.
        elif habits or not (cells.separator == ";" or (is_new and is_currency(unit))):
            return by_convention["."]
    if (
        kind == "date"
        and unchanged
        and all(map(before.get, shown))
        and before.get(column.name) not in (None, *habits)
    ):
        habits = set()  # It had an order of its own in training, so theirs says nothing of it.
    if len(habits) == 1 and (fitting := by_convention.get(habits.pop())):
        request.notes.append(
            column_note(
                "shared_style",
                column.name,
                f": read {column.example(differ)} as "
                f"{show(fitting, differ)}, in the style of the other columns.",
            )
        )
        return fitting
    option = "decimal" if kind == "number" else "date_order"
    choices = [f"`{option}={r.style.convention!r}` for {show(r, differ)}" for r in readings]
    raise AmbiguousColumnError(
        column.name,
        f"Column {quote(column.name)} is ambiguous: it has {column.example(differ)}. "
        f"Give {', or '.join(choices)}.",
    )


def _is_as_stored(
    name: str, style: Style, habits: set[str | None], cells: Cells, schema: Schema | None
) -> bool:
    stored = schema.columns.get(name) if schema else None
    if schema is None or stored is None or stored.convention != style.convention:
        return False
    if style.kind == "date":  # The same order, with the same mark between day and month.
        return str(style.date_format)[:5] == str(stored.date_format)[:5]
    return (
        (cells.in_memory or cells.separator == schema.separator)
        and style.thousands in (None, stored.thousands)
        and habits <= {other.decimal for other in schema.columns.values()}
    )


def _count(reading: Reading) -> int:
    return int((~pd.isna(reading.values)).sum())


def show(reading: Reading, among: Mask) -> str:
    value, is_date = reading.values[among][0], reading.style.kind == "date"
    return f"{pd.Timestamp(value):%d %B %Y}" if is_date else spell(float(value))
