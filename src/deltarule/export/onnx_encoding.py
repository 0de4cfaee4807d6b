"""A table's encoding and the embedded input stage, as ONNX operators."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from deltarule.data.columns import CYCLE_START, LEAP_CYCLE, MEAN_YEAR
from deltarule.data.encoding import (
    ONE_HOT_HEIGHT,
    SOFT_LIMIT,
    Calendar,
    Category,
    Encoding,
    Number,
)
from deltarule.export.graph import Graph, Value, joined
from deltarule.export.inputs import SECONDS_A_DAY, input_names
from deltarule.network.activations import SATURATED
from deltarule.network.architecture import BIN_WIDTH, LEVEL_WIDTH, Embedding
from deltarule.network.arrays import Array

_ABOUT = {
    "number": "A number; 1 or 0 for true or false; NaN if missing.",
    "date": "Seconds since 1970-01-01 UTC; NaN if missing.",
    "category": "The category as text; empty if missing.",
}


class Encoded(NamedTuple):
    """What every member of an ensemble starts from."""

    plain: list[Value]  # Each (N, columns), float64.
    shares: Value | None  # (binned columns, N, bins): how much of each bin lies below x.
    codes: Value | None  # (N, embedded categories)


def encode(graph: Graph, encoding: Encoding) -> Encoded:
    cells = {}
    for column, name in input_names(encoding).items():
        kind = encoding.kinds[column]
        dtype = object if kind == "category" else float
        cells[column] = graph.input(name, dtype, ["N"], _ABOUT[kind]).along("Unsqueeze", 1)
    plain, shares = _numbers(encoding, cells) if encoding.numbers else ([], None)
    codes = []
    for category in encoding.categories:
        code = _code(category, cells[category.column])
        if category.embedded:
            codes.append(code)
        else:
            hot = code.op("Equal", 1 + np.arange(len(category.levels)), gives=bool).cast(float)
            plain.append(hot * ONE_HOT_HEIGHT if encoding.embedded else hot)
    codes += [_calendar_code(c, cells[c.column]) for c in encoding.calendars]
    return Encoded(plain, shares, joined(codes) if codes else None)


def _code(category: Category, text: Value) -> Value:
    table = {"keys_strings": category.levels, "values_int64s": range(1, len(category.levels) + 1)}
    return text.op("LabelEncoder", gives=np.int64, domain="ai.onnx.ml", default_int64=0, **table)


def _numbers(encoding: Encoding, cells: Mapping[str, Value]) -> tuple[list[Value], Value | None]:
    numbers = encoding.numbers
    medians = [number.median for number in numbers]
    x = joined([_part(cells[number.column], number.part) for number in numbers])
    missing = x.op("IsNaN", gives=bool).op("Or", x.op("IsInf", gives=bool))
    x = x.like(medians).where(missing, x)
    gappy = [j for j, number in enumerate(numbers) if number.has_gaps]
    gaps = [missing.cast(float).pick(gappy, axis=1)] if gappy else []
    if not encoding.embedding:
        return [x, *gaps], None
    u = ((x - medians) / [number.spread for number in numbers]).op("Clip", -SATURATED, SATURATED)
    clipped = u / (u * u / SOFT_LIMIT**2 + 1).op("Sqrt")
    stepped = [j for j, number in enumerate(numbers) for _ in number.steps]
    thresholds = np.concatenate([number.steps for number in numbers])
    steps = [(x.pick(stepped, axis=1) > thresholds).cast(float)] if stepped else []
    return [clipped, *gaps, *steps], _shares(x, numbers, encoding.embedding)


def _part(cell: Value, part: str) -> Value:
    if part == "value":
        return cell
    days = cell / SECONDS_A_DAY
    if part == "days":
        return days
    whole = days.op("Floor")
    if part == "hour":
        return (days - whole) * 24
    start, period = (3, 7) if part == "weekday" else (0.5, MEAN_YEAR)
    return _remainder(whole + start, period)


def _remainder(x: Value, period: float) -> Value:
    """Mod would give a negative one for dates before 1970."""
    return x - (x / period).op("Floor") * period


def _calendar_code(calendar: Calendar, seconds: Value) -> Value:
    into_cycle = _remainder((seconds / SECONDS_A_DAY).op("Floor") - CYCLE_START, LEAP_CYCLE)
    day = into_cycle - (into_cycle / 365).op("Floor").op("Min", 3) * 365
    day = day.like(366).where(day.op("IsNaN", gives=bool), day).cast(np.int64)
    return day.like(calendar.codes).pick(day)


def _shares(x: Value, numbers: list[Number], stage: Embedding) -> Value | None:
    binned = {j: number.edges for j, number in enumerate(numbers) if number.edges is not None}
    if not binned:
        return None
    starts = np.zeros((stage.n_binned, 1, stage.n_bins))
    widths = np.full(starts.shape, np.inf)  # No share of a bin that a column lacks is ever below x.
    for c, edges in enumerate(binned.values()):
        starts[c, 0, : len(edges) - 1], widths[c, 0, : len(edges) - 1] = edges[:-1], np.diff(edges)
    columns = x.pick(list(binned), axis=1).op("Transpose").along("Unsqueeze", 2)
    return ((columns - starts) / widths).cast(np.float32).op("Clip", 0, 1)


def embed(encoded: Encoded, stage: Embedding, member: Mapping[str, Array]) -> Value:
    """The values that reach one member's first layer."""
    dtype = member["gains"].dtype
    parts = [part.cast(dtype) for part in encoded.plain]
    if encoded.shares:
        V = member["bins"].reshape(stage.n_bins, stage.n_binned, BIN_WIDTH).transpose(1, 0, 2)
        binned = encoded.shares.cast(dtype).op("MatMul", V) - member["bin_means"].T[:, None] @ V
        by_row = binned.op("Transpose", perm=[1, 0, 2])
        parts.append(by_row.along("Reshape", -1, stage.n_binned * BIN_WIDTH))
    if encoded.codes:
        table = encoded.codes.graph.constant(member["levels"], dtype)
        rows = table.pick(encoded.codes + np.cumsum([0, *stage.levels[:-1]]))
        parts.append(rows.along("Reshape", -1, len(stage.levels) * LEVEL_WIDTH))
    return joined(parts) * member["gains"]
