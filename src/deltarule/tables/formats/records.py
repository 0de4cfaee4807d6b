"""Text formats in which each line names its own values: JSON Lines and LIBSVM."""

import io
import json
import re
from array import array
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from deltarule.notes import Note, quote
from deltarule.tables.cells import Cells, Exact, Request, spell
from deltarule.tables.names import with_same_keys
from deltarule.tables.nested import flat_record
from deltarule.tables.options import MAX_SHEET_CELLS, TableError, check_shape
from .bulk import count

_ASIDE = rb"(?:[ \t\r]*(?:(?://|#|```).*)?\n){0,100}+[ \t]*"
LOOKS_LIKE_JSON = re.compile(_ASIDE + rb'(?P<array>\[\s*)?\{\s*["}]')
_PAIRS = rb"(?:[ \t]*\d+:[-+.\deE]+(?=\s|$))"
_LIBSVM_LINE = re.compile(rb"(?:[-+.\w]+[ \t]+)?(?:qid:\d+)?" + _PAIRS + rb"++\s*(?:#.*)?\s*")
_DECODER = json.JSONDecoder(parse_float=Exact, parse_int=Exact)
_SMALL_TABLE, _THIN = 2**22, 10  # Cells, and cells for each value.


def _lines(data: bytes, request: Request, first_line: int) -> Iterator[tuple[int, str]]:
    skip = max(0, request.options.skip_lines + 1 - first_line)
    for line, raw in islice(enumerate(io.BytesIO(data), first_line), skip, None):
        if (text := raw.decode().strip()) and not text.startswith(("#", "//", "```")):
            yield line, text


def _rough_rows(data: bytes, mark: str) -> int:
    """For a file whose rows have this mark, so that one over the limit is refused at once."""
    return min(count(data, "\n") - data.count(b"\n\n") - data.count(b"\n\r\n"), count(data, mark))


def keeps_broken_line(line: int, text: str, expected: str, request: Request) -> bool:
    """Refuse a line that cannot be read, or say whether it is to be kept as a blank row."""
    if request.options.broken_lines not in ("blank", "skip"):
        raise TableError(
            f"Line {line} ({quote(text)}) is not {expected}. Correct it, or give `broken_lines`: "
            "blank to keep the row with its values missing, or skip to leave it out."
        )
    blank = request.options.broken_lines == "blank"
    request.notes.append(
        Note("broken_line", f"{'Blanked' if blank else 'Skipped'} the broken line {line}.")
    )
    return blank


def is_json_array(data: bytes) -> bool:
    return bool((start := LOOKS_LIKE_JSON.match(data)) and start["array"])


def read_json(data: bytes, request: Request, first_line: int = 1) -> Cells:
    """One object on each line, or one array of objects. Nested keys are joined with dots."""
    lines: list[int] | None = None
    if (start := LOOKS_LIKE_JSON.match(data)) and start["array"]:
        try:
            records = [_flatten(r) for r in _DECODER.decode(data[start.start("array") :].decode())]
        except (ValueError, RecursionError) as error:
            raise TableError(f"It is not a JSON array of objects: {error}.") from None
    else:
        records, lines, n_rows = [], [], _rough_rows(data, "{")
        for line, text in _lines(data, request, first_line):
            try:
                records.append(_flatten(_DECODER.decode(text.removesuffix(","))))
            except (ValueError, RecursionError):
                if not keeps_broken_line(line, text, "one whole JSON object", request):
                    continue
                records.append({})
            check_shape(n_rows, len(records[-1]), MAX_SHEET_CELLS)
            lines.append(line)
    records = with_same_keys(records)
    names = list({name: None for record in records for name in record})
    check_shape(len(records), len(names), MAX_SHEET_CELLS)
    columns = {at: [record.get(name, "") for record in records] for at, name in enumerate(names)}
    return Cells(pd.DataFrame(columns, dtype=object), names, lines=lines)


def _flatten(record: Any) -> dict[str, str]:
    if not isinstance(record, dict):
        raise ValueError(f"{quote(record)} is not an object")
    return {
        key: str(value).lower() if isinstance(value, bool) else spell(value)
        for key, value in flat_record(record).items()
    }


def is_sparse(shape: tuple[int, int], n_values: int) -> bool:
    """Whether a table is too large to hold dense for the few values that its file gives."""
    return shape[0] * shape[1] > max(_SMALL_TABLE, _THIN * n_values)


def looks_like_libsvm(data: bytes) -> bool:
    """Whether the first lines are index:value pairs, and not all times of day such as 10:15."""
    lines = [line for line in islice(io.BytesIO(data), 20) if b":" in line.partition(b"#")[0]]
    clocks = re.compile(rb"(?:\S+\s+)?(?:[0-2]?\d:[0-5]\d\s*)+")
    first = re.match(_ASIDE + rb"([-+.\d]+\s|\d+:)", data)
    return (
        bool(first and lines)
        and 2 * sum(bool(_LIBSVM_LINE.fullmatch(line)) for line in lines) > len(lines)
        and not all(map(clocks.fullmatch, lines))
    )


def read_libsvm(data: bytes, request: Request) -> Cells:
    """A label, then index:value for each feature that is not zero. The label may be absent."""
    lines: list[int] = []
    labels, blank, n_rows = [], [], _rough_rows(data, ":")
    counts, indices, values = array("q"), array("q"), array("d")
    for line, text in _lines(data, request, 1):
        words = [word for word in text.partition("#")[0].split() if not word.startswith("qid:")]
        label = words.pop(0) if words and ":" not in words[0] else ""
        try:
            pairs = {int(index): float(value) for index, value in (w.split(":") for w in words)}
            if len(pairs) < len(words) or min(pairs, default=0) < 0:
                raise ValueError
        except ValueError:
            if not keeps_broken_line(line, text, "a label and index:value pairs", request):
                continue
            label, pairs = "", {}
            blank.append(len(lines))
        check_shape(n_rows, max(pairs, default=0))
        labels.append(label)
        lines.append(line)
        counts.append(len(pairs))
        indices.extend(pairs)
        values.extend(pairs.values())
    stored = request.schema.columns if request.schema else ()
    known = [int(name[1:]) for name in stored if re.fullmatch(r"x\d{1,5}", name)]
    if stored and not known:
        raise TableError("It is a LIBSVM file, and the model's was not. Give the same columns.")
    features = range(min([1, *known, *indices]), max([0, *known, *indices]) + 1)
    check_shape(len(lines), len(features))
    places = np.repeat(np.arange(len(lines)), counts), np.array(indices) - features.start
    frame = _matrix_frame(np.array(values), places, (len(lines), len(features)), blank)
    names = [f"x{index}" for index in features]
    if not any(labels):
        return Cells(frame, names, lines=lines)
    frame.columns = pd.RangeIndex(1, len(names) + 1)
    frame.insert(0, 0, pd.Series(labels, dtype=object))
    return Cells(frame, ["label", *names], lines=lines, label=0)


def _matrix_frame(
    values: Any, places: Any, shape: tuple[int, int], blank: list[int]
) -> pd.DataFrame:
    """Zeros, but for these values and for `blank` rows. Its columns are sparse if it is vast."""
    from scipy.sparse import csc_array

    matrix, missing = csc_array((values, places), shape), np.zeros((shape[0], 1))
    if blank:
        missing[blank] = np.nan
        matrix += csc_array(missing) @ csc_array(np.ones((1, shape[1])))
    if not is_sparse(shape, matrix.nnz):
        return pd.DataFrame(matrix.toarray(order="C"), copy=False)
    frame = pd.DataFrame.sparse.from_spmatrix(matrix)  # type: ignore[attr-defined]
    if frame[0].dtype.fill_value != 0:  # pandas 3.0 fills with NaN.
        zeros = partial(pd.arrays.SparseArray, fill_value=0.0)
        arrays = {at: column.array for at, column in frame.items()}
        frame = {at: zeros(a.sp_values, sparse_index=a.sp_index) for at, a in arrays.items()}
    return pd.DataFrame(frame, copy=False)
