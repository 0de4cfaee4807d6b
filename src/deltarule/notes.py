"""Notes for the user, as data: no code needs to read a sentence to know what it says."""

import inspect
import warnings
from typing import Any, Self


class Note(str):
    """A sentence, with a `code` for its kind, and the `column` that it is about, if any.

    It is made of `parts`. One may be a number: the `n_counted` cells or rows that it tells of.
    """

    code: str
    parts: tuple[str | int, ...]
    column: str | None

    def __new__(cls, code: str, *parts: str | int, column: str | None = None) -> Self:
        text = "".join(part if isinstance(part, str) else f"{part:,}" for part in parts)
        note = super().__new__(cls, text)
        note.code = code
        note.parts = parts
        note.column = column
        return note

    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return (self.code, *self.parts), {"column": self.column}

    @property
    def n_counted(self) -> int | None:
        return next((int(part) for part in self.parts if not isinstance(part, str)), None)

    def with_count(self, count: int) -> "Note":
        parts = (part if isinstance(part, str) else count for part in self.parts)
        return Note(self.code, *parts, column=self.column)

    def within(self, source: str) -> "Note":
        """After the name of the file that it is about."""
        return Note(self.code, f"{source}: ", *self.parts, column=self.column)


def column_note(code: str, column: str, *parts: str | int) -> Note:
    """A note that begins with its column's name."""
    return Note(code, f"Column {quote(column)}", *parts, column=column)


def warn_user(message: str, category: type[Warning]) -> None:
    """Warn at the nearest line outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("deltarule."):
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)


def quote(value: object) -> str:
    """A user's text for a message: short, and with control characters escaped."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def in_words(items: list[str], conjunction: str = "and") -> str:
    """Such as "a, b, c, d and 3 more"."""
    shown = items if len(items) <= 4 else [*items[:4], f"{len(items) - 4:,} more"]
    return f" {conjunction} ".join(filter(None, (", ".join(shown[:-1]), shown[-1])))
