"""What kind of thing a frame's column holds, and its values as numbers, times or text."""

from typing import Any

import numpy as np
import pandas as pd

from deltarule.network.arrays import Array

Column = Any  # A pandas Series.

_NUMERIC = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")
_DURATIONS = ("timedelta", "timedelta64")
_DATES = ("datetime", "datetime64", "date", "period")
_ISO_DATE = r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d\S*)?"
MISSING = ""  # The level of an empty category cell.

# The numbers that a date gives. "days" counts from 1970, with the time of day as a fraction.
DATE_PARTS = ("days", "weekday", "day_of_year", "hour")
MEAN_YEAR = 365.2425  # Days.
LEAP_CYCLE, CYCLE_START = 1461, -671  # The days in four years, and 1 March 1968.


def kind_of(column: Column) -> str:
    """A number, a date or a category. Text is a date only in ISO form, which is unambiguous."""
    found = pd.api.types.infer_dtype(column, skipna=True)
    if found == "complex":
        raise ValueError(f"Complex data not supported, in the column {column.name!r}.")
    if found in _NUMERIC + _DURATIONS:
        return "number"
    if found in _DATES:
        return "date"
    try:
        values = pd.Series(column.dropna().unique())
    except TypeError:
        raise TypeError(
            f"The column {column.name!r} holds lists or dicts: each argument must be a string or a "
            "number."
        ) from None
    if found == "string" and len(values) and values.str.fullmatch(_ISO_DATE).all():
        return "date" if _timestamps(values).notna().all() else "category"
    return "category"


def as_numbers(column: Column) -> Array:
    """Float64, with NaN for a missing or infinite value. Durations are in seconds."""
    if pd.api.types.infer_dtype(column, skipna=True) in _DURATIONS:
        column = column.astype("timedelta64[us]").dt.total_seconds()
    elif column.dtype.kind not in "biuf":
        cells = column.astype(object)
        column = _checked(column, pd.to_numeric(cells, errors="coerce"), "numbers")
    values: Array = column.to_numpy(np.float64, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def as_days(column: Column) -> Array:
    """Days since 1970, with NaN for a missing date. Times with a zone are taken in UTC."""
    stamps = _checked(column, _timestamps(column), "dates such as 2016-07-02")
    days: Array = (stamps.dt.tz_localize(None).to_numpy() - np.datetime64(0, "s")) / np.timedelta64(
        1, "D"
    )
    return days


def date_part(days: Array, part: str) -> Array:
    whole = np.floor(days)
    if part == "weekday":  # Monday is 0, and 1970 began on a Thursday.
        weekday: Array = (whole + 3) % 7
        return weekday
    if part == "day_of_year":  # By the mean year, so a day out at most.
        return (whole + 0.5) % MEAN_YEAR
    return (days - whole) * 24 if part == "hour" else days


def calendar_days(days: Array) -> Array:
    """0 for 1 March up to 365 for 29 February, from 1901 to 2099; and 366 for a missing date."""
    into_cycle = (np.floor(days) - CYCLE_START) % LEAP_CYCLE
    day = into_cycle - 365 * np.minimum(into_cycle // 365, 3)
    return np.where(np.isnan(day), 366, day).astype(int)


def as_levels(column: Column) -> tuple[Array, list[str]]:
    """Each row's place in a list of texts. 1 and 1.0 are one level, since a gap makes floats."""
    places, values = pd.factorize(column)
    texts = [
        str(int(value) if isinstance(value, float | np.floating) and value.is_integer() else value)
        for value in values.tolist()
    ]
    return np.where(places < 0, len(texts), places), [*texts, MISSING]


def grouping(frame: pd.DataFrame, groups: Any, time: Any) -> tuple[Array | None, Array | None]:
    """Codes for groups and for times, each given as a column's name or as a value for every row."""

    def by_row(given: Any, name: str) -> Column:
        if isinstance(given, str):
            if given not in frame:
                raise ValueError(f"There is no column {given!r} to use for {name}.")
            return frame[given]
        if np.shape(given) != (len(frame),):
            raise ValueError(f"{name} needs a column's name, or a value for all {len(frame)} rows.")
        return pd.Series(np.asarray(given), name=name)

    return (
        None if groups is None else group_codes(by_row(groups, "groups")),
        None if time is None else time_codes(by_row(time, "time")),
    )


def group_codes(column: Column) -> Array:
    """A number for each group. Rows that name no group make one between them."""
    codes: Array = pd.factorize(column, use_na_sentinel=False)[0]
    return codes


def as_times(column: Column) -> Array:
    """Dates or numbers, as numbers. Rows with no time count as the earliest."""
    kind = kind_of(column)
    if kind == "category":
        raise ValueError(f"The times in {column.name!r} must be dates or numbers.")
    times = as_days(column) if kind == "date" else as_numbers(column)
    return np.nan_to_num(times, nan=-np.inf)


def time_codes(column: Column) -> Array:
    """Each row's rank in time, shared by equal times."""
    return np.unique(as_times(column), return_inverse=True)[1]


def _timestamps(column: Column) -> Column:
    if column.dtype.kind != "M":
        column = column.astype("string")
    return pd.to_datetime(column, format="ISO8601", errors="coerce", utc=True)


def _checked(column: Column, converted: Column, expected: str) -> Column:
    lost = column[converted.isna() & column.notna()]
    lost = lost[lost.astype(str).str.strip() != ""]
    if len(lost):
        raise ValueError(
            f"The column {column.name!r} held {expected} in training, but has {lost.iloc[0]!r}."
        )
    return converted
