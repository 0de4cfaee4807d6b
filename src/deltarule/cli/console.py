"""Text for the terminal. Results go to standard output, progress and notes to standard error.

Nothing here reads markup, and control characters are spelt out, so a user's text stays text.
"""

import json
import logging
import re
import shlex
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TextIO

from deltarule.text import printable

# The library names an option as Python does, such as `date_order="dmy"`. Quoted cells are skipped.
_RENAMED = {"pos_label": "positive"}
_OPTION = re.compile(r"""(?<!\w)'(?:[^'\\]|\\.)*'|`(\w+)(?:=([^`]+))?`""")
FLAGS: set[str] = set()  # The keywords that are flags too.


def with_flags(message: object) -> str:
    """A message of the library's, with each keyword as the flag that the user would type."""

    def flag(found: re.Match[str]) -> str:
        if (keyword := _RENAMED.get(found[1], found[1])) not in FLAGS:
            return found[0]
        name, value = keyword.replace("_", "-"), found[2]
        if value in (None, "True", "False"):
            return f"--no-{name}" if value == "False" else f"--{name}"
        return f"--{name} {shlex.quote(json.loads(value)) if value[0] == chr(34) else value}"

    return _OPTION.sub(flag, str(message))


def _write(stream: TextIO, lines: Sequence[object]) -> None:
    text, encoding = "".join(f"{printable(line)}\n" for line in lines), stream.encoding or "utf-8"
    stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
    stream.flush()


def show(*lines: object) -> None:
    """Lines of a result."""
    _write(sys.stdout, lines)


def note(*lines: object) -> None:
    """Lines about the work."""
    _write(sys.stderr, lines)


def tell(*messages: object) -> None:
    """The library's notes and errors."""
    note(*map(with_flags, messages))


def cause(error: Exception) -> str:
    """An error as a sentence."""
    if isinstance(error, MemoryError) and not isinstance(error, ValueError):  # Not one of ours.
        return "There is not enough memory. Use fewer rows or columns, or a smaller network."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error)


def show_json(result: object) -> None:
    sys.stdout.write(json_text(result))


def json_text(result: object) -> str:
    return json.dumps(result, indent=2, allow_nan=False, default=_plain) + "\n"


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


class _NoteOnce(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def say(self, message: object, *_: object) -> None:
        if str(message) not in self._said:
            self._said.add(str(message))
            tell(message)

    def emit(self, record: logging.LogRecord) -> None:
        self.say(record.getMessage())


@contextmanager
def library_messages() -> Iterator[None]:
    """Show what the library logs or warns of as notes, each once."""
    logger, handler = logging.getLogger("deltarule"), _NoteOnce()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = handler.say  # type: ignore[assignment]
            yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
