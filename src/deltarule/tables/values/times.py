"""Times of day, and durations."""

import math
import re
from collections.abc import Sequence

import numpy as np

from deltarule.tables.schema import Style
from .numbers import Reading, unit_key

CLOCK = re.compile(r"(\d\d?):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?(?:([AaPp])[Mm])?")
# As pandas, Python and a stopwatch write them, and ISO 8601. 2:30 could be hours or minutes.
_WRITTEN = re.compile(r"(?:(-?\d{1,9}) days?,? ?\+?)?(?:(\d+):([0-5]?\d):([0-5]\d(?:\.\d+)?))?")
_ISO = re.compile(r"P(?:(-?\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d+)?)S)?)?")
_LETTERED = re.compile(r"(?:(\d+)d ?)?(?:(\d+)h ?)?(?:(\d+)m(?:in)? ?)?(?:(\d+)s)?")
_SHOWS_A_DURATION = re.compile(r":|^P.*T|\d[dhm](in)? ?\d")  # Unlike "3 days", "P1D" and "5m".
_MINUTES = re.compile(r"[0-5]?\d:[0-5]\d(\.\d+)?")
_SECOND_HOUR = re.compile(r"0?1:[0-5]\d:[0-5]\d(\.\d+)?")
_UNIT_SECONDS = {"ms": 0.001, "min": 60, "minute": 60, "h": 3600, "hr": 3600, "hour": 3600}
_UNIT_SECONDS |= {"d": 86_400, "day": 86_400, "week": 604_800}


def read_times(texts: Sequence[str], stored: Style | None = None) -> list[Reading]:
    minutes = stored.minutes if stored else _may_be_minutes(texts)
    values = np.array([hours(text, minutes) for text in texts])
    return [Reading(values, Style("time", minutes=minutes))]


def hours(text: str, minutes: bool) -> float:
    """A time of day as the hours since midnight, or NaN. If a column's 45:10 may be `minutes`, a
    later 1:07:14 shows that it is, and so counts as 67:14."""
    if not (found := CLOCK.fullmatch(text)):
        return math.nan
    hour, minute, second, half = found.groups("")
    # A longer cell does not go on from 59:59. It is likelier to be 5:30 as a spreadsheet saves it.
    if minutes and second and not half and int(hour) < 2:
        return seconds(text, minutes) / 60
    whole = int(hour) % 12 + 12 * (half in "Pp") if half else int(hour)
    return whole + int(minute) / 60 + float(second or 0) / 3600


def clock(length: float) -> str:
    """Seconds as a clock that runs past 24 hours."""
    text = f"{length // 3600:02.0f}:{length // 60 % 60:02.0f}:{length % 60:09.6f}"
    return text.removesuffix(".000000")


def read_durations(texts: Sequence[str]) -> list[Reading]:
    """None unless they are more than times of day, or numbers with a unit."""
    minutes = _may_be_minutes(texts) and any(_SECOND_HOUR.fullmatch(text) for text in texts)
    others = (t for t in texts if _SHOWS_A_DURATION.search(t) and not CLOCK.fullmatch(t))
    if not (minutes or any(not math.isnan(seconds(text, False)) for text in others)):
        return []
    values = np.array([seconds(text, minutes) for text in texts])
    return [Reading(values, Style("number", duration=True, minutes=minutes))]


def _may_be_minutes(texts: Sequence[str]) -> bool:
    """Whether many cells such as 45:10 are no time of day. They are minutes and seconds if longer
    ones go on from an hour, as 1:07:14 does."""
    firsts = [int(text.partition(":")[0]) for text in texts if _MINUTES.fullmatch(text)]
    return 10 * sum(first > 24 for first in firsts) > len(firsts)


def seconds(text: str, minutes: bool) -> float:
    """A duration, such as 2:30:00, "1 days 02:30:00" or "2h 30m", or NaN."""
    if minutes and _MINUTES.fullmatch(text):
        text = f"0:{text}"
    found = _WRITTEN.fullmatch(text) or _ISO.fullmatch(text) or _LETTERED.fullmatch(text)
    if not (found and found.lastindex):
        return math.nan
    n_days, n_hours, n_minutes, n_seconds = map(float, found.groups("0"))
    return ((n_days * 24 + n_hours) * 60 + n_minutes) * 60 + n_seconds


def unit_seconds(style: Style) -> float:
    """A duration counts in its column's unit, and in hours among times, as a workbook's do."""
    return 3600 if style.kind == "time" else _UNIT_SECONDS.get(unit_key(style.unit or ""), 1)
