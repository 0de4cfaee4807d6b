"""Reading a long file a piece at a time, with the values and notes that the whole would give.

What a column means can hang on any of its cells: one 25/07 settles every 02/07. So a first pass
reads each piece and keeps only its styles and notes. If those agree, a second pass gives the
pieces. If not, the file is read whole.
"""

import os
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import IO, TypeVar

from deltarule.files import PathLike
from deltarule.notes import Note
from .cells import Cells, Request
from .formats.arrays import IDX_MAGIC, NUMPY_MAGIC
from .formats.bulk import count
from .formats.delimited import DelimitedReader, IrregularError, NeedsWholeError
from .formats.parquet import PARQUET_MAGIC, parquet_pieces
from .formats.records import is_json_array, read_json
from .formats.source import check_extent, find_encoding, opened, unpacked, utf8_blocks
from .formats.workbooks import WORKBOOK_MAGIC
from .options import ReadOptions, TableError
from .schema import Schema
from .table import Table, interpret, named_in_errors, read_cells, record_reader
from .values.numbers import unit_key

PIECE_ROWS, PIECE_BYTES = 2**15, 2**24  # At most, or about that.
_OTHER_MAGIC = NUMPY_MAGIC, *WORKBOOK_MAGIC

Prepared = TypeVar("Prepared")
_Source = Callable[[Request], Iterator[Cells]]  # It notes the rows that it leaves out.


def load_pieces(
    path: PathLike,
    options: ReadOptions,
    schema: Schema | None,
    target: str | None,
    only: Collection[str] | None,
    prepare: Callable[[Table], Prepared],
) -> Iterator[tuple[Table, Prepared]]:
    """As `load_table`, but in pieces for delimited text, JSON Lines and Parquet.

    Each comes with `prepare(piece)`, which may add to its notes. The first has those of the whole
    file, and comes only after every piece has been read and prepared without an error.
    """

    def read(cells: Cells, request: Request | None = None) -> Table:
        return interpret(cells, request or Request(options, schema), target, only)

    with named_in_errors(path), opened(path) as file, unpacked(file) as stream:
        size = file.seek(0, os.SEEK_END) if stream is file else check_extent(stream)
        try:
            source, whole = _choose_source(stream, size, Request(options, schema), read, prepare)
        except NeedsWholeError:
            file.seek(0)
            request = Request(options, schema)
            table = read(read_cells(file.read(), path, request), request)
            yield table, prepare(table)
            return
        notes, empty = whole.notes, whole.empty_lines
        for cells in source(Request(options, schema)):
            above = bisect(empty, cells.lines[-1]) if cells.lines else 0
            table = read(cells, Request(options, schema, empty_lines=empty[:above]))
            yield replace(table, notes=notes), prepare(table)
            notes, empty = [], empty[above:]


def _choose_source(
    stream: IO[bytes],
    size: int,
    request: Request,
    read: Callable[[Cells], Table],
    prepare: Callable[[Table], object],
) -> tuple[_Source, Request]:
    """The quickest way to get the pieces, and the notes and empty lines of the whole file."""
    for source in _sources(stream, size, request):
        whole = replace(request, notes=list(request.notes))
        habits, notes = defaultdict[object, set[object]](set), list[list[Note]]()
        with suppress(IrregularError):
            for cells in source(whole):
                try:
                    table = read(cells)
                except TableError:  # The other pieces may settle it, or outnumber its strays.
                    raise NeedsWholeError from None
                for subject, habit in _habits(table, request.schema):
                    habits[subject] |= {habit} - {None}
                    if len(habits[subject]) > 1:
                        raise NeedsWholeError
                prepare(table)
                notes.append(table.notes)
            if notes:
                return source, replace(whole, notes=whole.notes + _merged(notes))
    raise NeedsWholeError


def _sources(stream: IO[bytes], size: int, request: Request) -> list[_Source]:
    """None for a short file, or for a format that has to be read whole."""
    stream.seek(0)
    start = stream.read(2**20)
    if not start or request.options.labels is not None:
        return []
    if start.startswith(PARQUET_MAGIC):
        return [partial(parquet_pieces, stream, most_rows=PIECE_ROWS, most_bytes=PIECE_BYTES)]
    block = min(PIECE_BYTES, PIECE_ROWS * (line := len(start) // len(start.splitlines())))
    if size < 2 * block or IDX_MAGIC.match(start) or start.startswith(_OTHER_MAGIC):
        return []

    def blocks() -> Iterator[bytes]:
        try:
            yield from utf8_blocks(stream, encoding, block)
        except (UnicodeError, LookupError):
            raise NeedsWholeError from None

    try:
        encoding = find_encoding(stream, request)
    except (UnicodeError, LookupError):
        return []
    if read := record_reader(start := next(blocks(), b""), request):
        is_json_lines = read is read_json and not is_json_array(start)
        return [partial(_json_pieces, blocks)] if is_json_lines else []
    reader = DelimitedReader(blocks, request)
    return [reader.in_bulk, partial(reader.by_row, n_rows=block // line)]


def _json_pieces(blocks: Callable[[], Iterator[bytes]], request: Request) -> Iterator[Cells]:
    line = 1
    for block in blocks():
        if is_json_array(block):  # A broken line, which only its place in the file shows.
            raise NeedsWholeError
        yield read_json(block, request, line)
        line += count(block, "\n")


def _habits(table: Table, schema: Schema | None) -> Iterator[tuple[object, object]]:
    """What must be the same in every piece, with None where this one shows nothing."""
    yield "names", tuple(table.names)
    for name in table.frame.columns[table.frame.count() > 0]:
        style = table.styles.columns[name]
        if schema is None and style.kind == "text":  # Its spellings depend on all of its cells.
            raise NeedsWholeError
        stored = schema.columns.get(name, style) if schema else style
        yield (name, "kind"), (style.kind, style.mixed, style.date_format is None)
        yield (name, "convention"), style.convention or stored.convention
        yield (name, "unit"), style.unit and unit_key(style.unit)


def _merged(by_piece: list[list[Note]]) -> list[Note]:
    """Each note with its first example, and its counts added up.

    A note that counts nothing tells of a guess, which holds only if every piece made it.
    """
    alike = defaultdict(list)
    for note in chain.from_iterable(by_piece):
        alike[note.code, note.column].append(note)
    merged = []
    for notes in alike.values():
        if notes[0].n_counted is not None:
            merged.append(notes[0].with_count(sum(note.n_counted or 0 for note in notes)))
        elif len(notes) == len(by_piece):
            merged.append(notes[0])
        else:
            raise NeedsWholeError
    return merged
