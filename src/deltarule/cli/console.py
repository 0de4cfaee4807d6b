"""Text for the terminal. Results go to standard output, progress and notes to standard error.

Nothing here reads markup, and control characters are spelt out, so a user's text stays text.
"""

import json
import logging
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TextIO

from deltarule.text import printable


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


def show_json(result: object) -> None:
    sys.stdout.write(json_text(result))


def json_text(result: object) -> str:
    return json.dumps(result, indent=2, allow_nan=False, default=_plain) + "\n"


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def aligned(rows: Sequence[Sequence[object]], left: int = 1) -> list[str]:
    """Rows as the lines of a table. The first `left` columns are flush left, the others right."""
    from rich.cells import cell_len

    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def padded(at: int, cell: str) -> str:
        space = " " * (widths[at] - cell_len(cell))
        return cell + space if at < left else space + cell

    return ["  ".join(padded(*pair) for pair in enumerate(row)).rstrip() for row in cells]


class _NoteOnce(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def say(self, message: object, *_: object) -> None:
        if str(message) not in self._said:
            self._said.add(str(message))
            note(message)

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
