"""From a path to bytes, and from bytes to text."""

import bz2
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

from deltarule.files import PathLike
from deltarule.tables.reading.cells import Request
from deltarule.tables.reading.options import MAX_BYTES, TableError, check_size, quote

_UNPACKERS: dict[bytes, Callable[[io.BytesIO], io.BufferedIOBase]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_PIECE = 2**27


def read_bytes(path: PathLike) -> bytes:
    """The content of a file, or of standard input for "-", unpacked."""
    if os.fspath(path) == "-":
        data = _read_stream(sys.stdin.buffer.read)
    else:
        with Path(path).expanduser().open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            check_size(size)
            data = file.read() if size else _read_stream(file.read)
    try:
        return _unpack(data)
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as e:
        raise TableError(f"It cannot be unpacked ({e}). Copy or save it again.") from None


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
        if data.startswith(magic):
            with unpacker(io.BytesIO(data)) as stream:
                if len(start := stream.read(_PIECE)) < _PIECE:
                    return start
                check_size(stream.seek(MAX_BYTES + 1))  # Seeking measures it without keeping it.
                stream.seek(0)
                return stream.read()
    return data


def to_utf8(data: bytes, request: Request) -> bytes:
    """Text in any encoding and with any line ends, as UTF-8 with line feeds."""
    given = request.options.encoding
    era = chardet.EncodingEra.MODERN_WEB
    encoding = (
        given
        or chardet.detect(data, encoding_era=era, max_bytes=len(data), prefer_superset=True)[
            "encoding"
        ]
    )
    if encoding is None:
        raise TableError("It is not a table in a known format. If it is text, give --encoding.")
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding).read()
    except LookupError:
        raise TableError(f"There is no encoding {quote(encoding)}; check --encoding.") from None
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise TableError(f"Line {line} is not {encoding} text. Give its --encoding.") from None
    guessed = not (given or encoding.lower().startswith("utf") or text.isascii())
    if guessed and (word := re.search(r"\w{0,20}[^\x00-\x7f]\w{0,20}", text)):
        request.notes.append(
            f"Guessed the encoding {encoding}. If {quote(word[0])} looks wrong, give --encoding."
        )
    return text.removeprefix("\ufeff").replace("\0", "").encode(errors="replace")
