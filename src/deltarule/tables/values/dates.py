"""Dates in any order and spelling."""

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timezone
from itertools import compress
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

from deltarule.tables.names import words_of
from deltarule.tables.schema import Style
from .numbers import Reading

# 2024년 1월 31일, 2024年1月31日 and 2024. 1. 31., perhaps with the Korean for AM or PM and a time.
_EAST_ASIAN = re.compile(
    r"(\d{4})(?:[년年] ?|\. )(\d\d?)[월月.] ?(\d\d?)[일日.]?(?: (?:(오전|오후) )?(\d[\d:]+))?"
)
# A quarter or a week, as pandas writes them. Each stands for its first day.
_PERIOD = re.compile(r"(\d{4})-?Q([1-4])|(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d")
_OFFSET = re.compile(r"([+-])(\d\d):?(\d\d)?$")
LOOKS_LIKE_DATE = re.compile(
    r"(?:[A-Za-z]{3,9},? )?"  # A weekday.
    r"(?:\d{1,4}([-/.])\d\d?\1\d{1,4}|[12]\d{3}[-/]\d\d|\d\d?/\d{4}"
    r"|(?:\d{1,4}[- /])?[A-Za-z]{3,9}[- /](?:\d\d?,? )?\d{4}|\d\d?([- /])[A-Za-z]{3}\2\d\d)"
    r"(?:,?[ T]\d.{0,30})?|" + _EAST_ASIAN.pattern
)
_SHORT_YEAR = re.compile(r"^(\d\d?([-/. ])(?:\d\d?|[A-Za-z]{3})\2)\d\d\b")
_FAR_YEAR = r"\b(?!1[7-9]|2[01])\d{4}"
_TWELVE_HOURS = re.compile(r"\b\d\d?(:[\d:]+ ?)[AaPp][Mm]")
_LATE_YEAR = re.compile(r"\b(?:2[2-9]|[3-9]\d)\d\d\b")
_CAPITAL_MONTH = re.compile(r"(?<=\d[- /])[A-Z]{3,9}(?=[- /]\d)")
_DAY_AND_MONTH = re.compile(r"^%[dm](\W)%[dm]")
# Where several zones fit a column, these are the names that people know.
_USUAL_ZONES = {"America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles"}
_USUAL_ZONES |= {"Europe/London", "Europe/Berlin", "Europe/Athens", "Australia/Sydney"}
_DATE_NAME = re.compile(
    r"date(?:time)?\d*\b|\bdate|\b(?:dt|dob|birthday|deadline|timestamp|fecha|tarih)\b|datum\b"
    r"|ed (?:at|on)$|^(?:day|week|month|created|updated|born|hired)$"
    r"|날짜|일자|일시|년월일|日付|日期|дата"
)
_NO_DATE_NAME = re.compile(
    r"\b(?:days|age|count|diff|since|until|\w+ to date|(?:up|candi|man|vali)date)\b(?! date)"
)
_SERIAL_DAYS = 2_500, 80_000  # From 1906 to 2119, as a spreadsheet counts them.
_DAY_ZERO, _EPOCH = np.datetime64("1899-12-30", "s"), np.datetime64(0, "s")
_SECOND, NO_TIME = np.timedelta64(1, "s"), np.datetime64("NaT", "us")
_ATTEMPTS = 8  # A column may mix a few formats, such as days with and without a time.


def epoch_seconds(times: NDArray[Any]) -> NDArray[np.float64]:
    """Seconds since 1970, with NaN for a missing time."""
    seconds: NDArray[np.float64] = (times - _EPOCH) / _SECOND
    return seconds


def zone_name(dtype: Any) -> str | None:
    """Such as "Asia/Tokyo" or "UTC+09:00"; None for times that have no zone."""
    if (zone := getattr(dtype, "tz", None)) is None:
        return None
    if (offset := zone.utcoffset(None)) is not None:
        return str(timezone(offset))
    return getattr(zone, "key", None) or getattr(zone, "zone", None)


def read_dates(texts: Sequence[str], zone: str | None = None) -> list[Reading]:
    """One reading for each order of day, month and year that gives other dates.

    A time that has an offset from UTC is read by the clock of `zone`, or else by its own.
    """
    if any(_EAST_ASIAN.fullmatch(text) or _PERIOD.fullmatch(text) for text in texts[:_ATTEMPTS]):
        texts = list(map(with_hyphens, texts))
    cells = pd.Series(texts, dtype=object)
    readings = [_read_in_order(cells, "dmy", zone)]
    if readings[0].style.date_format is None or not _is_plain(cells, readings[0]):
        readings.append(_read_in_order(cells, "mdy", zone))
        if any(re.match(r"\d\d-\d\d-\d\d\b", text) for text in texts[:_ATTEMPTS]):
            readings.append(_read_in_order(cells, "ymd", zone))
    distinct = {reading.values.tobytes(): reading for reading in reversed(readings)}
    if len(distinct) == 1 and readings[0].style.convention and len(readings) > 1:
        style = replace(readings[0].style, date_format=None)  # 01/01/2020 proves no order.
        return [Reading(readings[0].values, style)]
    return [reading for reading in reversed(distinct.values()) if reading.style.date_format]


def with_hyphens(text: str) -> str:
    if period := _PERIOD.fullmatch(text):
        return period[3] or f"{period[1]}-{3 * int(period[2]) - 2:02}-01"
    if not (found := _EAST_ASIAN.fullmatch(text)):
        return text
    year, month, day, half, time = found.groups("")
    half = {"오전": "AM", "오후": "PM"}.get(half, "")
    return f"{year}-{month:0>2}-{day:0>2} {time} {half}".strip()


def _is_plain(cells: pd.Series, reading: Reading) -> bool:
    """Whether every date starts with its year, so that no other order need be tried."""
    return str(reading.style.date_format).startswith("%Y") and not pd.isna(reading.values).any()


def _read_in_order(cells: pd.Series, order: str, zone: str | None) -> Reading:
    values = np.full(len(cells), NO_TIME)
    formats, offsets, left = [], [], cells
    for _ in range(_ATTEMPTS):
        if left.empty:
            break
        if form := _guess_format(left.iloc[0], order):
            parsed = _utc_times(left, form)
            fits = parsed.notna().to_numpy()
            values[left.index[fits]] = local = _local(parsed[fits], left[fits], form, zone)
            if "%z" in form.lower() and not zone:
                utc = pd.DatetimeIndex(parsed[fits])
                offsets.append(pd.Series(local - utc.tz_localize(None).to_numpy(), utc))
            formats += [form] if fits.any() else []
            left = left[~fits] if fits[0] else left[~fits].iloc[1:]
        else:
            left = left.iloc[1:]
    ordered = [form for form in formats if _DAY_AND_MONTH.match(form) or form[:2] == "%y"]
    zone = zone or (_zone_with(pd.concat(offsets)) if offsets else None)
    form = next(iter(ordered + formats), None)
    return Reading(values, Style("date", date_format=form, zone=zone))


def in_format(texts: Sequence[str], form: str, zone: str | None) -> NDArray[np.datetime64]:
    """NaT for those in another."""
    cells = pd.Series(texts, dtype=object)
    return _local(_utc_times(cells, form), cells, form, zone)


def _local(times: pd.Series, cells: pd.Series, form: str, zone: str | None) -> NDArray[Any]:
    """Times in UTC by the clock of `zone`, or else by that which their `cells` show."""
    if "%z" in form.lower():
        times = times.dt.tz_convert(zone) if zone else times + _offsets(cells)
    return np.array(times.dt.tz_localize(None), "datetime64[us]")


def _utc_times(cells: pd.Series, form: str) -> pd.Series:
    """NaT for those in another format. pandas 2 cannot parse far dates, such as 9999-12-31."""
    times = pd.to_datetime(cells, format=form, errors="coerce", utc=True, cache=False)
    times, failed = times.astype("datetime64[us, UTC]"), cells[times.isna()]
    for at, text in failed[failed.str.contains(_FAR_YEAR)].items():
        with suppress(ValueError, OverflowError):
            time = datetime.strptime(text, form)
            times.at[at] = time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)
    return times


def _offsets(times: pd.Series) -> pd.Series:
    """Each time's offset from UTC."""

    def minutes(ending: str) -> int:
        sign, hours, rest = found.groups("0") if (found := _OFFSET.search(ending)) else "+00"
        return int(f"{sign}1") * (60 * int(hours) + int(rest))

    endings = times.str[-6:]
    by_ending = {ending: minutes(ending) for ending in endings.unique()}
    return pd.to_timedelta(endings.map(by_ending).astype(int), "min")


def _zone_with(offsets: pd.Series) -> str | None:
    """A zone that has these offsets at these times: one with daylight saving, if there are two."""
    times, firsts = pd.DatetimeIndex(offsets.index), offsets.drop_duplicates()
    if len(firsts) == 1:
        return str(timezone(firsts.iloc[0].to_pytimedelta()))
    examples = list(zip(pd.DatetimeIndex(firsts.index), firsts, strict=True))
    for name in sorted(available_timezones(), key=lambda name: (name not in _USUAL_ZONES, name)):
        if all(time.astimezone(ZoneInfo(name)).utcoffset() == own for time, own in examples):
            shifts = times.tz_convert(name).tz_localize(None) - times.tz_localize(None)
            if (shifts == offsets.to_numpy()).all():
                return name
    return None


def _guess_format(text: str, order: str) -> str | None:
    if not LOOKS_LIKE_DATE.fullmatch(text):
        return None
    # pandas guesses neither a year of two digits, nor APR, nor every hour of a twelve-hour clock.
    text = _TWELVE_HOURS.sub(r"11\1AM", text)
    text = _LATE_YEAR.sub("2000", text)  # Nor does pandas 2 guess from 9999-12-31.
    text = _CAPITAL_MONTH.sub(lambda month: month[0].title(), text)
    full = _SHORT_YEAR.sub(r"\g<1>2000", text)
    with warnings.catch_warnings(action="ignore"):  # pandas warns of the order that it finds.
        form = guess_datetime_format(full)
    if full != text and order == "ymd":
        return "%y-%m-%d" + (form or "")[8:]
    if form is None or "%Y" not in form:
        return None
    form = _DAY_AND_MONTH.sub(r"%m\1%d" if order == "mdy" else r"%d\1%m", form)
    return form if full == text else form.replace("%Y", "%y")


def is_named_like_date(name: str) -> bool:
    return bool(_DATE_NAME.search(words := words_of(name)) and not _NO_DATE_NAME.search(words))


def from_day_numbers(numbers: NDArray[np.float64]) -> NDArray[np.datetime64]:
    """20240131, or a spreadsheet's count of days, as a date; NaT for any other number."""
    dates = np.full(len(numbers), NO_TIME)
    is_serial = (numbers >= _SERIAL_DAYS[0]) & (numbers <= _SERIAL_DAYS[1])
    dates[is_serial] = _DAY_ZERO + np.rint(numbers[is_serial] * 86_400).astype("timedelta64[s]")
    compact = np.flatnonzero((numbers >= 15e6) & (numbers < 1e8) & (numbers == np.floor(numbers)))
    rest, day = np.divmod(numbers[compact].astype(np.int64), 100)
    year, month = np.divmod(rest, 100)
    months = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
    days = months + (day - 1).astype("timedelta64[D]")
    is_real = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    dates[compact[is_real]] = days[is_real]
    return dates


def read_dates_or_day_numbers(texts: Sequence[str], zone: str | None = None) -> list[Reading]:
    """For a column known to hold dates, in which a number is a day's or a year's."""
    numbers = pd.to_numeric(pd.Series(texts, dtype=object), errors="coerce")
    numbers = numbers.mask(numbers.between(1500, 2200), numbers * 10_000 + 101)
    days = from_day_numbers(numbers.to_numpy(float))
    readings = read_dates(list(compress(texts, written := np.isnat(days))), zone)

    def with_days(dates: NDArray[Any]) -> NDArray[Any]:
        (values := days.copy())[written] = dates
        return values

    return [Reading(with_days(v), style) for v, style in readings] or [Reading(days, Style("date"))]


def read_dates_among_day_numbers(texts: Sequence[str]) -> list[Reading]:
    """Only if some are written as dates: a column that has none may hold codes or numbers."""
    return [reading for reading in read_dates_or_day_numbers(texts) if reading.style.date_format]
