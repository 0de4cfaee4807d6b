"""The user's own codes for a missing value: which columns each is for, and what it stands for."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from deltarule.tables.cells import Cells, Request, spell
from deltarule.tables.names import find_column, listed_columns
from deltarule.tables.options import TableError
from deltarule.tables.schema import Style
from .dates import epoch_seconds, read_dates
from .numbers import parse_number
from .times import read_times


def missing_codes(
    cells: Cells, request: Request, names: Collection[str]
) -> tuple[list[str], dict[str, list[str]]]:
    """The codes for every column, and those for single columns, the stored ones included."""
    stored = request.schema.columns if request.schema else {}
    everywhere = set(request.schema.missing if request.schema else ())
    by_column = defaultdict(set, {name: {*s.codes} for name, s in stored.items() if s.codes})
    known = [*names, *(name for name in stored if name not in names)]
    for code in request.options.missing:
        references, text = code if isinstance(code, tuple) else _split(str(spell(code)))
        try:
            columns = [find_column(known, each) for each in listed_columns(known, references)]
        except TableError:
            if isinstance(code, tuple) or not (cells.frame == code).any(axis=None):
                raise
            columns, text = [], code  # It names no column, but is a cell such as "n=0".
        for codes in [by_column[name] for name in columns] or [everywhere]:
            codes.add(str(spell(text)))
    return sorted(everywhere), {name: sorted(codes) for name, codes in by_column.items()}


def _split(code: str) -> tuple[list[str], str]:
    """pdays=-1 as its column and its value. A code such as <=5 has no column."""
    columns, _, value = code.rpartition("=")
    return ([columns], value) if value and re.search(r"\w", columns) else ([], code)


def code_values(codes: Sequence[str], style: Style) -> list[float]:
    """The numbers that the codes stand for in a column of this style; for dates, in seconds."""
    if not codes:
        return []
    values: list[float] = []
    if style.kind == "number":
        numbers = filter(None, map(parse_number, codes))
        values = [n.comma if np.isnan(n.point) else n.point for n in numbers]
        # Stored in float32, -999.9 is -999.90002. But 99999999 is 1e8, which may be a real value.
        rounded = {float(np.float32(v)) for v in values if abs(v) < 3.4e38} - {*values}
        values += sorted(v for v in rounded if v % 1 or abs(v) > 2**53)
    elif style.kind == "time":
        values = read_times(codes)[0].values.tolist()
    elif style.kind == "date":
        for readings in filter(None, (read_dates([code], style.zone) for code in codes)):
            best = max(readings, key=lambda each: each.style.convention == style.convention)
            values += epoch_seconds(best.values).tolist()
    return [value for value in values if np.isfinite(value)]
