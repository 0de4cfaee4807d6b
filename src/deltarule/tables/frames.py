"""Tables in memory (pandas, polars and Arrow frames, arrays and dicts) as pandas frames."""

import datetime
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from deltarule.notes import quote
from .cells import Cells, Exact, clean, spell, spell_column
from .names import fold, stored_spelling, with_same_keys
from .nested import flat_record, flatten
from .schema import Schema, Style
from .values.times import clock, unit_seconds

_ANY = Style("number")
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns")


def from_dicts(X: Any) -> Any:
    """A frame for one row as a dict, a list of those, or a dict of columns. Others are unchanged.

    Nested keys are joined with dots, as in a JSON file, and so are the fields of a frame's structs.
    """
    if is_frame(X):
        return flatten(_with_usable_types(X) if isinstance(X, pd.DataFrame) else X)
    if isinstance(X, Mapping) and not hasattr(X, "shape"):  # One kind of sparse matrix is a dict.
        return flatten(pd.DataFrame(dict(X))) if is_by_column(X) else from_dicts([X])
    if not (isinstance(X, list | tuple) and X and isinstance(X[0], Mapping)):
        return X
    # As objects, or a missing value would make floats of codes.
    return pd.DataFrame(flat_rows(X), dtype=object)


def is_by_column(X: Mapping[Any, Any]) -> bool:
    """Whether a dict holds columns, and not the cells of one row."""
    return bool(X) and all(map(_is_column, X.values()))


def _is_column(value: Any) -> bool:
    return isinstance(value, list | tuple) or (not np.isscalar(value) and np.ndim(value) == 1)


def flat_rows(rows: Iterable[Mapping[Any, Any]]) -> list[dict[Any, Any]]:
    """With nested keys joined and placed last, and with each key spelt one way."""

    def nested_last(row: Mapping[Any, Any]) -> dict[Any, Any]:
        if not isinstance(row, Mapping):
            raise ValueError(f"The first row is a dict, so all must be; got {quote(row)}.")
        if dict not in map(type, row.values()):
            return dict(row)
        return flat_record(dict(sorted(row.items(), key=lambda item: type(item[1]) is dict)))

    return with_same_keys(list(map(nested_last, rows)))


def as_rows(X: Any) -> Any:
    """Anything with a `shape`. Lists become arrays of objects, or one text would make all text."""
    rows = X if hasattr(X := from_dicts(X), "shape") else np.asarray(X, object)
    if len(rows.shape):
        return rows
    raise ValueError(f"Expected a 2D array, a frame in memory or dicts; got a {type(X).__name__}.")


def column_names(X: Any) -> list[str] | None:
    if not is_frame(X):
        return None
    names = X.column_names if hasattr(X, "column_names") else X.columns  # Arrow's are its values.
    return [str(name) for name in names]


def as_frame(X: Any) -> pd.DataFrame:
    """Any table as a pandas frame whose names are text. An array's are "0", "1", ..."""
    if hasattr(X, "tocsr"):
        raise TypeError("Sparse input is for the MLPs and the perceptron. Pass X.toarray() here.")
    if (names := column_names(X := as_rows(X))) is None:
        array = np.asarray(X)
        check_two_dimensions(array)
        return pd.DataFrame(array).rename(columns=str)
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"Two columns are named {twice[0]!r}. Rename one of them.")
    if hasattr(X, "column_names"):
        X = arrow_frame(X)
    if isinstance(X, pd.DataFrame):
        return X if list(X.columns) == names else X.set_axis(names, axis=1)
    table = nw.from_native(X, eager_only=True)
    return pd.DataFrame({name: _pandas_column(table[name]) for name in names})


def _with_usable_types(frame: pd.DataFrame) -> pd.DataFrame:
    if not any(map(_is_view, frame.dtypes.tolist())):
        return frame
    columns: list[pd.Series] = [usable(column) for _, column in frame.items()]
    return pd.concat(columns, axis=1)


def usable(column: Any) -> Any:
    """The same column, unless it has a type that NumPy lacks or pandas can do nothing with."""
    if _is_view(dtype := getattr(column, "dtype", None)):
        cells = column.array.__arrow_array__().to_pylist()
        return pd.Series(cells, column.index, object, column.name)
    if nw.dependencies.is_polars_series(column) and str(dtype) in ("Int128", "UInt128"):
        return pd.Series(column.to_list(), name=column.name, dtype=object).infer_objects()
    return column


def _is_view(dtype: Any) -> bool:
    return isinstance(dtype, pd.ArrowDtype) and "_view" in str(dtype)


def arrow_frame(table: Any) -> pd.DataFrame:
    for at, field in enumerate(table.schema):  # pandas refuses a null among the categories.
        chunks = getattr(table[at], "chunks", [table[at]])
        if any(hasattr(c, "dictionary") and c.dictionary.null_count for c in chunks):
            values = table[at].cast(field.type.value_type)
            table = table.set_column(at, field.name, values.dictionary_encode())
    frame: pd.DataFrame = table.to_pandas(ignore_metadata=True, integer_object_nulls=True)
    return frame


def _pandas_column(column: "nw.Series[Any]") -> Any:
    """NumPy alone would lose categories, zones, and the last digits of long codes."""
    dtype = column.dtype
    if dtype in (nw.Categorical, nw.Enum):
        levels = dtype.categories if isinstance(dtype, nw.Enum) else None
        return pd.Categorical(column.cast(nw.String).to_numpy(), levels, levels is not None)
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        utc = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
        return pd.DatetimeIndex(utc, tz="UTC").tz_convert(dtype.time_zone)
    if dtype in (nw.Int128, nw.UInt128):
        return np.array(column.to_list(), object)
    if dtype.is_integer() and column.null_count():
        return pd.array(column.to_list())
    if dtype == nw.Array:  # NumPy would make a matrix of it.
        return list(column.to_numpy())
    return column.to_numpy()


def select_columns(X: Any, columns: list[str], needed: list[str], in_order: bool) -> pd.DataFrame:
    """Those of `columns` that are `needed`: by name, in any letter case, or else by position."""
    frame = as_frame(X)
    if in_order or not is_frame(X):
        check_width(frame.shape[1], len(columns))
        frame = frame.set_axis(columns, axis=1)
    elif not set(frame.columns).issuperset(needed):
        frame = frame.set_axis(stored_spelling(list(frame.columns), columns), axis=1)
        frame = with_implied_columns(frame, needed)
        check_columns(frame, needed)
    return frame if list(frame.columns) == needed else frame[needed]


def with_implied_columns(frame: pd.DataFrame, needed: Collection[str]) -> pd.DataFrame:
    """With those that are its index, as after `read_parquet`, or fields of a null struct."""
    for name in [name for name in needed if name not in frame]:
        parents = [name[:at] for at, letter in enumerate(name) if letter == "."]
        if name in frame.index.names:
            frame = frame.assign(**{name: frame.index.get_level_values(name)})
        elif any(parent in frame and frame[parent].isna().all() for parent in parents):
            frame = frame.assign(**{name: None})
    return frame


def check_columns(frame: pd.DataFrame, needed: Collection[str]) -> None:
    if lacking := [name for name in needed if name not in frame]:
        listed = ", ".join(map(quote, lacking[:10])) + (", ..." if len(lacking) > 10 else "")
        which, them = ("a column", "it") if len(lacking) == 1 else ("columns", "them")
        raise ValueError(
            f"The data lacks {which} that the model needs: {listed}. Add or rename {them}."
        )


def check_two_dimensions(X: Any) -> None:
    if len(X.shape) != 2:
        raise ValueError(
            f"Expected rows of columns, a 2D array; got dim {len(X.shape)}, shape {X.shape}. "
            "Reshape your data: X.reshape(1, -1) is one row, and X.reshape(-1, 1) one column."
        )


def check_width(found: int, expected: int, model: str = "the model") -> None:
    if found != expected:
        counts = f"{found} features, but {model} is expecting {expected} features"
        raise ValueError(f"X has {counts} as input.")


def frame_cells(frame: pd.DataFrame, schema: Schema | None) -> Cells:
    """A frame as the cells of a file, so that it is read with the same care."""
    frame = with_implied_columns(frame, schema.columns if schema else ())
    given = frame.reset_index(drop=True).set_axis(range(frame.shape[1]), axis=1)
    categorical = [at for at, dtype in enumerate(given.dtypes) if _is_categorical(dtype)]
    cells = typed_cells(given.copy(deep=False), list(frame.columns), schema)
    cells.original, cells.categorical = given, categorical
    cells.reread = lambda positions: given[positions].apply(spell_column)
    return cells


def typed_cells(frame: pd.DataFrame, names: list[str], schema: Schema | None) -> Cells:
    """With what its types say beyond their values: which are durations, and the levels' order."""
    declared: dict[int, dict[str, Any]] = {}
    for at, dtype in enumerate(() if schema else frame.dtypes):
        is_ordered = getattr(getattr(dtype, "pyarrow_dtype", dtype), "ordered", False)
        if is_ordered:
            declared[at] = {"order": [clean(spell(level)) for level in _levels(frame[at])]}
        elif dtype.kind in "mO" and "timedelta" in pd.api.types.infer_dtype(frame[at]):
            declared[at] = {"duration": True}
    return Cells(usual_types(frame, names, schema), names, declared=declared)


def _levels(column: Any) -> list[Any]:
    if isinstance(column.dtype, pd.ArrowDtype):
        column = column.array.__arrow_array__().to_pandas()
    return list(column.cat.categories)


def _is_categorical(dtype: Any) -> bool:
    return str(dtype.name).startswith(("category", "dictionary"))


def usual_types(
    frame: pd.DataFrame, names: list[str] | None = None, schema: Schema | None = None
) -> pd.DataFrame:
    """Numbers, booleans and dates in NumPy's types, and anything else as text, in place.

    Durations are seconds, unless the `schema` expects times or another unit.
    """
    stored = schema.columns if schema else {}
    styles = {fold(n): s for n, s in stored.items() if s.kind == "time" or s.unit}
    for at, dtype in enumerate(frame.dtypes):
        if not (isinstance(dtype, np.dtype) and dtype.kind in "iufb"):
            name = names[at] if names else str(at + 1)
            frame[at] = _usual_type(frame[at].rename(name), styles.get(fold(name), _ANY))
    return frame


def _usual_type(column: pd.Series, expected: Style = _ANY) -> pd.Series:
    if _is_categorical(column.dtype):
        return spell_column(column)
    found, has_missing = pd.api.types.infer_dtype(column, skipna=True), column.hasnans
    if found == "complex":
        raise ValueError(f"Complex data not supported, in the column {quote(column.name)}.")
    if found == "string":
        return column.where(column.notna(), "")
    if found in _NUMBERS:
        whole = found == "integer" and not has_missing and abs(column).max() < 2**63
        values = column.to_numpy(int) if whole else column.to_numpy(float, na_value=np.nan)
        return pd.Series(values)
    if found == "boolean" and not has_missing:
        return column.astype(bool)
    if found in ("timedelta", "timedelta64"):
        return column.astype("timedelta64[us]").dt.total_seconds() / unit_seconds(expected)
    if found == "period":
        return pd.Series(pd.PeriodIndex(column).to_timestamp())
    if column.dtype.kind == "M":
        return pd.Series(pd.DatetimeIndex(column).as_unit("us"))
    if found == "datetime":  # Objects become a column of one zone, if they have only one.
        dates = column.infer_objects()
        return _usual_type(dates) if dates.dtype.kind == "M" else spell_column(column)
    if found.startswith("mixed") or column.dtype.type is list:
        cells = [_plain(cell, expected) for cell in column.to_numpy()]
        column = pd.Series(cells, dtype=object, name=column.name)
    return spell_column(column)


def _plain(cell: Any, expected: Style) -> Any:
    """A duration stays a number beside a stray word, and a list or an Arrow map is text."""
    if isinstance(cell, datetime.timedelta | np.timedelta64):
        return pd.Timedelta(cell).total_seconds() / unit_seconds(expected)
    if expected.kind == "time" and isinstance(cell, Real) and 0 <= float(cell) < 100:
        return clock(3600 * float(cell))  # Hours, among cells that are written as a clock.
    if expected.unit == "%" and isinstance(cell, Real) and cell == cell:
        return Exact(float(cell))  # Unlike a text, it has not merely lost its % sign.
    return str(cell) if isinstance(cell, np.ndarray | list) else cell
