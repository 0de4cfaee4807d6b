"""Parquet files, whose values come with their types."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

import pandas as pd

from deltarule.extras import require
from deltarule.tables.cells import Cells, Request
from deltarule.tables.frames import arrow_frame, typed_cells
from deltarule.tables.nested import flatten, with_index_first
from deltarule.tables.options import TableError, check_shape, check_size
from deltarule.tables.schema import Rule

PARQUET_MAGIC = b"PAR1\x15"
_STREAMED = {"pre_buffer": False, "buffer_size": 2**16}


@dataclass
class _LaterCells(Cells):
    rows_above: int = 0

    def place(self, row: int) -> str:
        return super().place(self.rows_above + row)


def read_parquet(data: bytes, request: Request) -> Cells:
    with _opened(io.BytesIO(data), request) as (file, _):
        return _to_cells(with_index_first(file.read()), request)


def parquet_pieces(
    stream: IO[bytes], request: Request, most_rows: int, most_bytes: int
) -> Iterator[Cells]:
    with _opened(stream, request) as (file, size):
        import pyarrow as pa

        start, n_rows = 0, file.metadata.num_rows
        for batch in file.iter_batches(max(1, min(most_rows, n_rows * most_bytes // (size + 1)))):
            rows = slice(start, start := start + len(batch))
            cells = _to_cells(with_index_first(pa.table(batch), rows, n_rows), request)
            yield _LaterCells(cells.frame, cells.names, rows_above=rows.start)


@contextmanager
def _opened(stream: IO[bytes], request: Request) -> Iterator[tuple[Any, int]]:
    """The file, and about the bytes that its values take."""
    require("pyarrow", "parquet", "Reading Parquet")
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        metadata = pq.read_metadata(stream)
        check_shape(metadata.num_rows, metadata.num_columns)
        size, repetitive = _measure(stream, metadata)
        # Spark and Hive write INT96 times. As nanoseconds, those after 2262 would wrap round.
        unit = "us" if Rule.PARQUET_TYPES in request.rules else "ns"
        how = {"coerce_int96_timestamp_unit": unit, "read_dictionary": repetitive}
        yield pq.ParquetFile(stream, metadata=metadata, **how, **_STREAMED), size
    except (pa.ArrowException, OSError) as error:
        raise TableError(f"It is not a whole Parquet file ({error}). Save it again.") from None


def _measure(stream: IO[bytes], metadata: Any) -> tuple[int, list[str]]:
    """About the bytes of its values, and the columns whose text is best read as a dictionary.

    Text is counted without being kept, since one stored value may stand for millions.
    """
    import pyarrow.parquet as pq

    groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
    check_size(sum(group.total_byte_size for group in groups))
    text = {c.path: at for at, c in enumerate(metadata.schema) if c.physical_type == "BYTE_ARRAY"}
    coded = {  # Arrow cannot read the delta encodings as a dictionary.
        path
        for path, at in text.items()
        if not any("DELTA" in name for group in groups for name in group.column(at).encodings)
    }
    file = pq.ParquetFile(stream, metadata=metadata, read_dictionary=coded, **_STREAMED)
    sizes = Counter[str]()
    for path in text:
        for batch in file.iter_batches(2**16 if path in coded else 2**10, columns=[path]):
            sizes[path] += sum(map(_text_size, batch.columns))
            check_size(sizes.total())
    stored = {p: sum(g.column(text[p]).total_uncompressed_size for g in groups) for p in coded}
    repetitive = [path for path in coded if sizes[path] > 100 * stored[path]]
    return sizes.total() + 8 * metadata.num_rows * metadata.num_columns, repetitive


def _text_size(values: Any) -> int:
    """The bytes of an array, with each value of a dictionary counted wherever it stands."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if isinstance(values, pa.StructArray):
        return sum(map(_text_size, values.flatten()))
    if pa.types.is_nested(values.type):
        return _text_size(values.values)
    if isinstance(values, pa.DictionaryArray):
        lengths = pc.binary_length(values.dictionary).take(values.indices)
        return int(pc.sum(lengths, min_count=0).as_py())
    return int(values.nbytes)


def _to_cells(table: Any, request: Request) -> Cells:
    if Rule.PARQUET_TYPES not in request.rules:
        table = _with_reprs(table)
    names = (table := flatten(table)).column_names
    frame = arrow_frame(table).set_axis(pd.RangeIndex(len(names)), axis=1)
    return typed_cells(frame, names, request.schema)


def _with_reprs(table: Any) -> Any:
    """Structs, bytes and decimals as Python prints them."""
    for at, field in enumerate(table.schema):
        if re.match("struct|decimal|.*binary", str(field.type)):
            texts = ["" if cell is None else str(cell) for cell in table[at].to_pandas()]
            table = table.set_column(at, field.name, [texts])
    return table
