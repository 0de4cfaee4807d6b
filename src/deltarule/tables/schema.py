"""What reading a file teaches about the next one like it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from deltarule.tables.options import TableError

KINDS = ("number", "boolean", "date", "time", "text", "empty")


@dataclass(frozen=True)
class Style:
    """How the values of one column are written."""

    kind: str
    decimal: str | None = None
    thousands: str | None = None
    unit: str | None = None
    date_format: str | None = None
    digits: int | None = None  # Codes are padded with zeros to this width.
    missing: list[str] = field(default_factory=list)  # Words that were read as missing.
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
    header_rows: int
    separator: str | None
    spare_columns: int  # Empty ones, left by separators at the end of each line.
    missing: list[str]  # The user's own codes.

    def to_json(self) -> dict[str, Any]:
        # Columns go in a list, since JSON objects may be stored with their keys sorted.
        columns = [
            {"name": name} | {key: value for key, value in vars(style).items() if value}
            for name, style in self.columns.items()
        ]
        return asdict(self) | {"columns": columns}

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Self:
        try:
            entries = [dict(entry) for entry in record["columns"]]
            names = [str(entry.pop("name")) for entry in entries]
            styles = [Style(**entry) for entry in entries]
            if not all(style.kind in KINDS for style in styles):
                raise ValueError("unknown kind of column")
            return cls(**{**record, "columns": dict(zip(names, styles, strict=True))})
        except (KeyError, TypeError, ValueError) as error:
            raise TableError(f"The record of the model's columns is damaged: {error}.") from None
