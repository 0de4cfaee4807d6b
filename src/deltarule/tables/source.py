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
from collections.abc import Callable
from pathlib import Path

import chardet
import numpy as np

from deltarule.files import PathLike
from .cells import Request
from .options import MAX_BYTES, TableError, check_size, quote

UNPACKING_ERRORS = OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile
_UNPACKERS: dict[bytes, Callable[[io.BytesIO], io.BufferedIOBase]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_SURELY_SMALL = 2**27
_PIECE = 2**20


def read_bytes(path: PathLike) -> bytes:
    """The content of a file, or of standard input for "-"."""
    if os.fspath(path) == "-":
        return _read_stream(sys.stdin.buffer.read)
    with Path(path).open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        check_size(size)
        return file.read() if size else _read_stream(file.read)


def unpack(data: bytes) -> bytes:
    try:
        return _unpack(data)
    except UNPACKING_ERRORS as error:
        raise TableError(f"It cannot be unpacked ({error}). Copy or save it again.") from None


def _read_stream(read: Callable[[int], bytes]) -> bytes:
    content = io.BytesIO()
    while content.write(read(2**20)):
        check_size(content.tell())
    return content.getvalue()


def _unpack(data: bytes) -> bytes:
    if data.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            check_size(sum(member.file_size for member in archive.infolist()))
            files = [name for name in archive.namelist() if not re.match("__MACOSX|.*/$", name)]
            return archive.read(files[0]) if len(files) == 1 else data
    for magic, unpacker in _UNPACKERS.items():
        if re.match(magic, data):
            with unpacker(io.BytesIO(data)) as stream:
                if len(start := stream.read(_SURELY_SMALL)) < _SURELY_SMALL:
                    return start
                check_size(stream.seek(MAX_BYTES + 1))  # Seeking measures it without keeping it.
                stream.seek(0)
                return stream.read()
    return data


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
    foreign = [piece for piece in pieces if np.frombuffer(piece, np.uint8).max() > 127]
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
    guessed = foreign and not (request.options.encoding or encoding.lower().startswith("utf"))
    if guessed and (word := re.search(r"\w{0,20}[^\x00-\x7f]\w{0,20}", str(foreign[0], encoding))):
        request.notes.append(
            f"Guessed the encoding {encoding}. If {quote(word[0])} looks wrong, give `encoding`."
        )
    data = data.removeprefix(codecs.BOM_UTF8)
    data = data.replace(b"\0", b"") if b"\0" in data else data
    return re.sub(rb"\r(?!\n)", b"\n", data) if b"\r" in data else data


def _detect(sample: bytes) -> str:
    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(sample, encoding_era=era, max_bytes=len(sample), prefer_superset=True)
    if found["encoding"] is None:
        raise TableError("It is not a table in a known format. If it is text, give `encoding`.")
    return found["encoding"]
