"""Frames as plain columns: a struct's fields each get one, and a stored index comes first."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd


def flatten(X: Any) -> Any:
    """A frame of the same library, with the field b of a struct a as the column "a.b".

    It is X itself where there is nothing to change.
    """
    if isinstance(X, pd.DataFrame):
        return _flatten_pandas(X)
    if hasattr(X, "column_names"):
        return _flatten_arrow(with_index_first(X))
    return _flatten_polars(X) if nw.dependencies.is_polars_dataframe(X) else X


def flat_record(record: dict[Any, Any], prefix: str = "") -> dict[str, Any]:
    """The same for one row."""
    flat: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat |= flat_record(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def with_index_first(table: Any, rows: slice = slice(None), n_rows: int | None = None) -> Any:
    """An Arrow table with the named levels of its pandas index in front, and without the others.

    pandas stores them last, where one would be taken for the target. The table may be some `rows`
    of the `n_rows` that were stored.
    """
    levels, names = (table.schema.pandas_metadata or {}).get("index_columns", []), []
    for level in levels:
        if isinstance(level, str):
            names += [level] * (level in table.column_names)
        elif level["name"] is not None and str(level["name"]) not in table.column_names:
            steps = range(level["start"], level["stop"], level["step"])  # Kept as just these three.
            if len(steps) == (n_rows or len(table)):
                names.append(str(level["name"]))
                table = table.append_column(names[-1], [np.array(steps[rows], np.int64)])
    if not names:
        return table
    index = [name for name in names if not name.startswith("__index_level_")]
    others = [at for at, name in enumerate(table.column_names) if name not in names]
    return table.select([*index, *others]).replace_schema_metadata()


def _flatten_arrow(table: Any) -> Any:
    import pyarrow as pa

    while any(map(pa.types.is_struct, table.schema.types)):
        table = pa.table(table).flatten()
    return table


def _flatten_polars(frame: Any) -> Any:
    if not any(hasattr(dtype, "fields") for dtype in frame.dtypes):
        return frame
    columns = []
    for column in frame:
        if hasattr(column.dtype, "fields"):
            columns += [f.alias(f"{column.name}.{f.name}") for f in column.struct.unnest()]
        else:
            columns.append(column)
    return _flatten_polars(type(frame)(columns))


def _flatten_pandas(frame: pd.DataFrame) -> pd.DataFrame:
    maybe = [at for at, dtype in enumerate(frame.dtypes) if dtype.type in (np.object_, dict)]
    if not (structs := {at for at in maybe if _holds_dicts(frame.iloc[:, at])}):
        return frame
    parts = []
    for at, (name, column) in enumerate(frame.items()):
        if at in structs:
            records = [cell if isinstance(cell, dict) else {} for cell in column.tolist()]
            parts.append(pd.DataFrame(records, frame.index, dtype=object).add_prefix(f"{name}."))
        else:
            parts.append(column.to_frame())
    return _flatten_pandas(pd.concat(parts, axis=1))


def _holds_dicts(column: pd.Series) -> bool:
    """Whether it has some, and nothing else. Its first value mostly shows that it has not."""
    found = False
    for cell in column:
        if isinstance(cell, dict):
            found = True
        elif pd.isna(cell) is not True:
            return False
    return found
