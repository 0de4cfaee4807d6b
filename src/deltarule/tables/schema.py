"""What reading a table teaches about the next one like it."""

import hashlib
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto
from typing import Any, Self

from .options import TableError

KINDS = ("number", "boolean", "date", "time", "text", "empty")
RAREST_LEVEL = 3  # A text in fewer rows teaches nothing and may be private, so no model keeps it.


class Rule(StrEnum):
    """A way of reading cells that some release lacked.

    A schema lists those that its table was read by, and later tables are read by no others, so a
    saved model gets the cells that it learnt. A new rule needs only a new name here.
    """

    RANGES = auto()  # Ranges, bounds and currency codes are numbers.
    DAY_NUMBERS = auto()  # Among written dates, 20240131 and 45322 are dates too.
    MERGED_CELLS = auto()  # They are filled with their value.
    SHEET_TIMES = auto()  # A workbook's times and durations are spelt alike.
    PARQUET_TYPES = auto()  # Structs, bytes, decimals and far dates keep their values.
    ZERO_DASHES = auto()  # An accountant's "$ -" is 0.


RULES = tuple(map(str, Rule))
_NUMBERED_RULES = {  # Releases 0.1 and 0.2 saved only a number.
    1: (),
    2: ("ranges", "day_numbers", "merged_cells", "sheet_times", "parquet_types"),
}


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
    multiplied: bool = False  # A letter or word after a number multiplies it, as in 1.2M.
    duration: bool = False  # The numbers are seconds, which may be written as 2:30:00.
    minutes: bool = False  # Among those, 45:10 is minutes and seconds. Among times, it may be.
    largest_fraction: float | None = None  # Of percentages: larger bare numbers lack their %.
    date_format: str | None = None
    zone: str | None = None  # Times that have a zone are read by this one's clock.
    digits: int | None = None  # Codes are padded with zeros to this width.
    codes: list[str] = field(default_factory=list)  # The user's, for this column's missing values.
    missing: list[str] = field(default_factory=list)  # Words that were read as missing.
    rare: list[str] = field(default_factory=list)  # The `digest` of each that few rows had.
    literal: list[str] = field(default_factory=list)  # Words such as NA that were not.
    spellings: list[str] = field(default_factory=list)  # Of values written in several letter cases.
    order: list[str] = field(default_factory=list)  # The levels of an ordered category, rising.

    @property
    def convention(self) -> str | None:
        """The habit that one file's columns tend to share: a decimal mark or a date order."""
        if self.date_format is None:
            return self.decimal
        if "%b" in self.date_format.lower():  # A month's name shows no habit.
            return None
        return {"%d": "dmy", "%m": "mdy", "%y": "ymd"}.get(self.date_format[:2])


@dataclass(frozen=True)
class Schema:
    """A table's columns in order, and the little of its layout that a short file cannot show."""

    columns: dict[str, Style]
    header_rows: int = 1
    separator: str | None = None
    spare_columns: int = 0  # Empty ones, left by separators at the end of each line.
    missing: list[str] = field(default_factory=list)  # The user's codes for every column.
    rules: tuple[str, ...] = RULES

    @classmethod
    def of_numbers(cls, names: Collection[str]) -> Self:
        return cls(dict.fromkeys(names, Style("number")))

    def codes(self, column: str) -> list[str]:
        """All the user's codes for a missing value in this column."""
        return [*self.missing, *self.columns[column].codes]

    def redacted(self, inputs: Collection[str], parsed: Collection[str | None]) -> Self:
        """Without any cell of a column that is not an input.

        The `parsed` columns, such as the target, keep their format. Others keep only their name.
        """

        def kept(name: str, style: Style) -> Style:
            if name in inputs:
                return replace(style, order=[]) if style.order else style  # Its encoder has them.
            if name in parsed:
                return replace(style, missing=[], rare=[], spellings=[], order=[])
            return unread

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
        return vars(self) | {"columns": entries, "rules": list(self.rules)}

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
            rules = record.get("rules", 1)
            rules = _NUMBERED_RULES[rules] if isinstance(rules, int) else map(Rule, rules)
            return cls(**{**record, "columns": columns, "rules": tuple(map(str, rules))})
        except (KeyError, TypeError, ValueError) as error:
            raise TableError(f"The record of the model's columns is damaged: {error}.") from None


def _next_name(name: str) -> str | None:
    """pixel10 after pixel9."""
    numbered = re.search(r"[0-9]{1,9}\Z", name)
    return numbered and f"{name[: numbered.start()]}{int(numbered[0]) + 1}"
