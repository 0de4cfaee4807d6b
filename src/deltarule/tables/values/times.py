"""Times of day, and durations."""

import math
import re
from collections.abc import Sequence

import numpy as np

from deltarule.tables.schema import Style
from .numbers import Reading

CLOCK = re.compile(r"(\d\d?):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?(?:([AaPp])[Mm])?")
# As pandas, Python and a stopwatch write them, and ISO 8601. 2:30 could be hours or minutes.
_WRITTEN = re.compile(r"(?:(-?\d{1,9}) days?,? ?\+?)?(?:(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?))?")
_ISO = re.compile(r"P(?:(-?\d+)D)?T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d+)?)S)?")


def read_times(texts: Sequence[str]) -> list[Reading]:
    return [Reading(np.array([hours(text) for text in texts]), Style("time"))]


def hours(text: str) -> float:
    """A time of day as the hours since midnight, or NaN."""
    if not (clock := CLOCK.fullmatch(text)):
        return math.nan
    hour, minute, second, half = clock.groups("")
    whole = int(hour) % 12 + 12 * (half in "Pp") if half else int(hour)
    return whole + int(minute) / 60 + float(second or 0) / 3600


def read_durations(texts: Sequence[str]) -> list[Reading]:
    """None if all are like "3 days", which is a number with a unit."""
    if not any(":" in text or text.startswith("P") for text in texts):
        return []
    return [Reading(np.array([seconds(text) for text in texts]), Style("number", duration=True))]


def seconds(text: str) -> float:
    """A duration, such as 2:30:00 or "1 days 02:30:00", or NaN."""
    found = _WRITTEN.fullmatch(text) or _ISO.fullmatch(text)
    if not (found and found.lastindex):
        return math.nan
    n_days, n_hours, n_minutes, n_seconds = map(float, found.groups("0"))
    return ((n_days * 24 + n_hours) * 60 + n_minutes) * 60 + n_seconds


def unit_seconds(style: Style) -> int:
    """A duration counts in seconds, or in hours in a column of times, as a workbook's do."""
    return 3600 if style.kind == "time" else 1
