"""What reading a table teaches about the next one like it."""

import hashlib
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from .options import TableError

KINDS = ("number", "boolean", "date", "time", "text", "empty")
RAREST_LEVEL = 3  # A text in fewer rows teaches nothing and may be private, so no model keeps it.


def digest(text: str) -> str:
    """A hash by which a text is known again."""
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()


@dataclass(frozen=True)
class Style:
    """How the values of one column are written."""

    kind: str
    decimal: str | None = None
    thousands: str | None = None
    unit: str | None = None
    mixed: bool = False  # Bounds or words stood among the numbers, so the column stays text.
    largest_fraction: float | None = None  # Of percentages: larger bare numbers lack their %.
    date_format: str | None = None
    zone: str | None = None  # Times that have a zone are read by this one's clock.
    digits: int | None = None  # Codes are padded with zeros to this width.
    codes: list[str] = field(default_factory=list)  # The user's, for this column's missing values.
    missing: list[str] = field(default_factory=list)  # Words that were read as missing.
    rare: list[str] = field(default_factory=list)  # The `digest` of each that few rows had.
    literal: list[str] = field(default_factory=list)  # Words such as NA that were not.
    spellings: list[str] = field(default_factory=list)  # Of values written in several letter cases.

    @property
    def convention(self) -> str | None:
        """The habit that one file's columns tend to share: a decimal mark or a date order."""
        if self.date_format is None:
            return self.decimal
        return {"%d": "dmy", "%m": "mdy", "%y": "ymd"}.get(self.date_format[:2])


@dataclass(frozen=True)
class Schema:
    """A table's columns in order, and the little of its layout that a short file cannot show."""

    columns: dict[str, Style]
    header_rows: int = 1
    separator: str | None = None
    spare_columns: int = 0  # Empty ones, left by separators at the end of each line.
    missing: list[str] = field(default_factory=list)  # The user's codes for every column.
    rules: int = 2  # The version of the rules for reading cells. Older models keep theirs.

    def codes(self, column: str) -> list[str]:
        """All the user's codes for a missing value in this column."""
        return [*self.missing, *self.columns[column].codes]

    def redacted(self, inputs: Collection[str], parsed: Collection[str | None]) -> Self:
        """Without any cell of a column that is not an input.

        The `parsed` columns, such as the target, keep their format. Others keep only their name.
        """

        def kept(name: str, style: Style) -> Style:
            if name in inputs:
                return style
            return replace(style, missing=[], rare=[], spellings=[]) if name in parsed else unread

        inputs, unread = set(inputs), Style("text")
        return replace(self, columns={n: kept(n, style) for n, style in self.columns.items()})

    def to_json(self) -> dict[str, Any]:
        """Columns go in a list, since JSON objects may be stored with their keys sorted. A run of
        like ones with numbered names, such as an image's pixels, is its first with a `count`."""
        entries: list[dict[str, Any]] = []
        last: tuple[str | None, Style] | None = None
        for name, style in self.columns.items():
            if (name, style) == last:
                entries[-1]["count"] = entries[-1].get("count", 1) + 1
            else:
                entries.append({"name": name} | {k: v for k, v in vars(style).items() if v})
            last = _next_name(name), style
        return vars(self) | {"columns": entries}

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Self:
        try:
            columns = {}
            for entry in map(dict, record["columns"]):
                name, count, style = entry.pop("name"), entry.pop("count", 1), Style(**entry)
                if style.kind not in KINDS or count > 10**6:
                    raise ValueError("unknown kind or count of column")
                for _ in range(count):
                    columns[str(name)], name = style, _next_name(name)
            return cls(**{"rules": 1, **record, "columns": columns})
        except (KeyError, TypeError, ValueError) as error:
            raise TableError(f"The record of the model's columns is damaged: {error}.") from None


def _next_name(name: str) -> str | None:
    """pixel10 after pixel9."""
    numbered = re.search(r"[0-9]{1,9}\Z", name)
    return numbered and f"{name[: numbered.start()]}{int(numbered[0]) + 1}"
