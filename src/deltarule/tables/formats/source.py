"""From a path to bytes, and from bytes to text."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from statistics import mode
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import chardetng_py
import numpy as np

from deltarule.files import PathLike
from deltarule.notes import Note, quote
from deltarule.tables.cells import Request
from deltarule.tables.options import MAX_CELLS, TableError, check_size
from .bulk import count

UNPACKING_ERRORS = OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile
_SURELY_SMALL = 2**27
_PIECE, _LONGEST_PIECE = 2**20, 2**25
_MARKS = dict.fromkeys((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32")
_MARKS |= dict.fromkeys((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16")
_WINDOWS_SUPERSETS = {"euc-kr": "cp949", "shift_jis": "cp932", "big5": "cp950"}
_POUNDS = re.compile(rb"(?<![\w\x80-\xff])\xa3(?= ?[\d)\]]|$)", re.MULTILINE)
_CELL_ENDS = bytes.maketrans(b",;\t", b"\n\n\n")
_SAMPLE = 500  # Lines, and different cells, that are not ASCII.


def _unzip(file: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    check_size(sum(member.file_size for member in archive.infolist()))
    names = [name for name in archive.namelist() if not re.match("__MACOSX|.*/$", name)]
    file.seek(0)
    return archive.open(names[0]) if len(names) == 1 else file


_UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"PK\x03\x04": _unzip,
}


@contextmanager
def opened(path: PathLike) -> Iterator[IO[bytes]]:
    """A file that can be read again. A pipe, or standard input for "-", is copied to make one."""
    with ExitStack() as stack:
        piped = os.fspath(path) == "-"
        file: IO[bytes] = sys.stdin.buffer if piped else stack.enter_context(Path(path).open("rb"))
        if piped or not os.fstat(file.fileno()).st_size:
            pipe, file = file, stack.enter_context(SpooledTemporaryFile(_LONGEST_PIECE))
            while file.write(pipe.read(_PIECE)):
                check_size(file.tell())
        check_size(size := file.seek(0, os.SEEK_END))
        if size > MAX_CELLS:
            check_extent(file)
        file.seek(0)
        yield file


def read_bytes(path: PathLike) -> bytes:
    with opened(path) as file:
        return file.read()


def unpack(data: bytes) -> bytes:
    with unpacked(packed := io.BytesIO(data)) as stream:
        if stream is packed:
            return data
        if len(start := stream.read(_SURELY_SMALL)) < _SURELY_SMALL:
            return start
        check_extent(stream)
        stream.seek(0)
        return stream.read()


@contextmanager
def unpacked(file: IO[bytes]) -> Iterator[IO[bytes]]:
    """The content of a compressed file or of an archive's only file, or else `file` itself."""
    file.seek(0)
    start = file.read(8)
    file.seek(0)
    if not (unpacker := next((u for m, u in _UNPACKERS.items() if re.match(m, start)), None)):
        yield file
        return
    try:
        yield unpacker(file)
    except UNPACKING_ERRORS as error:
        raise TableError(f"It cannot be unpacked ({error}). Copy or save it again.") from None


def check_extent(stream: IO[bytes]) -> int:
    """Its size. Its bytes, and the cells of delimited text, are counted without being kept."""
    stream.seek(0)
    separator, width = _rough_width(piece := stream.read(_PIECE))
    ending, lines, separators = "\n" if b"\n" in piece else "\r", 0, 0
    while piece:
        check_size(stream.tell())
        lines, separators = lines + count(piece, ending), separators + count(piece, separator)
        # Quoted cells and blank lines add to either count, so the smaller is nearer the truth.
        rows = min(lines, separators // (width - 1)) if width > 1 else lines
        if (rows - 1) * width > MAX_CELLS:
            raise TableError(
                f"It has {width:,} column{'s' * (width > 1)} and over {MAX_CELLS // width:,} rows, "
                f"and the limit is {MAX_CELLS:,} cells. Save a sample of its rows, or split it."
            )
        piece = stream.read(_PIECE)
    return stream.tell()


def _rough_width(start: bytes) -> tuple[str, int]:
    """The first separator that gives most of the lines one width above 1, and that width."""
    lines = [line for line in re.sub(rb'"[^"]*"', b"x", start).splitlines()[:1000] if line]
    for mark in "\t;|, ":
        widths = [len(line.split(mark.strip(" ").encode() or None)) for line in lines]
        if widths and (width := mode(widths)) > 1 and 2 * widths.count(width) > len(widths):
            return mark, width
    return ",", 1


def _split_lines(data: bytes) -> list[memoryview]:
    """Views of about a megabyte of whole lines each."""
    pieces, start = [], 0
    while start < len(data):
        stop = data.find(b"\n", start + _PIECE) + 1 or len(data)
        pieces.append(memoryview(data)[start:stop])
        start = stop
    return pieces


def to_utf8(data: bytes, request: Request) -> bytes:
    """Text in any encoding as UTF-8, each line ending in a line feed."""
    pieces = _split_lines(data)
    foreign = list(filter(_is_foreign, pieces))
    encoding = request.options.encoding or _detect(bytes((foreign or pieces)[0]))
    try:
        if codecs.lookup(encoding).name in ("utf-8", "ascii" if foreign else "cp1252"):
            for piece in foreign:  # These bytes need only be checked, not copied.
                str(piece, encoding)
        else:
            data = data.decode(encoding).encode(errors="replace")
    except LookupError:
        raise TableError(f"There is no encoding {quote(encoding)}; check `encoding`.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, data.find(error.object) + error.start) + 1
        raise TableError(f"Line {line} is not {encoding} text. Give its `encoding`.") from None
    if foreign:
        _note_guess(encoding, bytes(foreign[0]), request)
    return _tidy(data.removeprefix(codecs.BOM_UTF8))


def find_encoding(stream: IO[bytes], request: Request) -> str:
    """The one that `to_utf8` would take for its content."""
    stream.seek(0)
    pieces = iter(lambda: stream.read(_PIECE) + stream.readline(_LONGEST_PIECE), b"")
    foreign = next(filter(_is_foreign, chain([first := next(pieces)], pieces)), b"")
    encoding = request.options.encoding or _detect(foreign or first)
    _note_guess(encoding, foreign, request)
    return encoding


def utf8_blocks(stream: IO[bytes], encoding: str, size: int) -> Iterator[bytes]:
    """What `to_utf8` gives, in blocks of whole lines of about `size` bytes."""
    stream.seek(0)
    decoder, rest, mark = codecs.getincrementaldecoder(encoding)(), "", "\ufeff"
    is_last = False
    while not is_last:
        is_last = len(raw := stream.read(size)) < size
        text, mark = rest + decoder.decode(raw, is_last).removeprefix(mark), ""
        end = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1  # A last \r may precede a \n.
        text, rest = (text, "") if is_last else (text[:end], text[end:])
        if block := _tidy(text.encode(errors="replace")):
            yield block


def _is_foreign(piece: bytes | memoryview) -> bool:
    return bool(np.frombuffer(piece, np.uint8).max() > 127)


def _note_guess(encoding: str, foreign: bytes, request: Request) -> None:
    guessed = not (request.options.encoding or encoding.lower().startswith("utf"))
    if guessed and (word := re.search(r"\w{0,20}[^\x00-\x7f]\w{0,20}", foreign.decode(encoding))):
        request.notes.append(
            Note(
                "encoding",
                f"Guessed the encoding {encoding}. "
                f"If {quote(word[0])} looks wrong, give `encoding`.",
            )
        )


def _tidy(data: bytes) -> bytes:
    data = data.replace(b"\0", b"") if b"\0" in data else data
    return re.sub(rb"\r(?!\n)", b"\n", data) if b"\r" in data else data


def _detect(piece: bytes) -> str:
    """The encoding that a byte order mark declares, or else that which a browser would take."""
    if declared := next((name for mark, name in _MARKS.items() if piece.startswith(mark)), None):
        return declared
    if piece.isascii():
        return "utf-8"
    # Each cell counts once, or a word on every line would outweigh all the others.
    lines = [line for line in piece.splitlines() if not line.isascii()][:_SAMPLE]
    cells = dict.fromkeys(b"\n".join(lines).translate(_CELL_ENDS).split(b"\n"))
    sample = b"\n".join([cell for cell in cells if not cell.isascii()][:_SAMPLE])
    country = b"uk" if _POUNDS.search(sample) else None  # Unprompted, it takes £ for a Polish Ł.
    found: str = chardetng_py.detect(sample, allow_utf8=True, tld=country).lower()
    if found != "utf-8" and b"\0" in piece:
        raise TableError("It is not a table in a known format. If it is text, give `encoding`.")
    return _WINDOWS_SUPERSETS.get(found, found)
