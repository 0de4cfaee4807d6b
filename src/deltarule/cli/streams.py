"""Standard streams on which a result is never cut short in silence, and a note never fails."""

import errno
import io
import os
import select
import sys
from typing import Any, TextIO


def prepare() -> None:
    """Call this before any file is opened, or one could take the number of a closed stream."""
    for number, name in enumerate(["stdin", "stdout", "stderr"]):
        if getattr(sys, name) is None:  # Closed. Its stand-in reads as empty, and takes no writes.
            descriptor = os.open(os.devnull, os.O_RDONLY)
            setattr(sys, name, open(descriptor, "w" if number else "r"))  # noqa: SIM115
    sys.stdout, sys.stderr = _buffered(sys.stdout, _Results), _buffered(sys.stderr, _Notes)


class _Notes(io.RawIOBase):
    """A stream that drops all that follows a failure, so that the work goes on."""

    def __init__(self, stream: Any) -> None:
        self._stream, self._failed = stream, False  # Dropping the stream would close its file.
        self._raw = getattr(stream.buffer, "raw", stream.buffer)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return int(self._raw.fileno())

    def isatty(self) -> bool:
        return bool(self._raw.isatty())

    def write(self, data: Any) -> int:
        if self._failed:
            return len(data)
        try:
            while (count := self._raw.write(data)) is None:  # A pipe that was left non-blocking.
                select.select([], [self._raw], [])
            return int(count)
        except OSError as error:
            self._failed = True
            self._report(error)
            return len(data)

    def _report(self, error: OSError) -> None:
        pass


class _Results(_Notes):
    """A stream whose first failure is an error that names it."""

    def _report(self, error: OSError) -> None:
        cause = "It is closed" if error.errno == errno.EBADF else error.strerror
        message = f"Could not write the whole result to standard output: {cause}"
        raise OSError(error.errno, message) from None


def _buffered(stream: TextIO, kind: type[_Notes]) -> TextIO:
    """A buffer carries on after a short write. Under PYTHONUNBUFFERED, Python drops the rest."""
    if not isinstance(stream, io.TextIOWrapper):  # Such as a notebook's.
        return stream
    buffer = io.BufferedWriter(kind(stream))
    encoding = stream.encoding if stream.isatty() else "utf-8"  # Windows would use a code page.
    return io.TextIOWrapper(buffer, encoding, stream.errors, line_buffering=True)
