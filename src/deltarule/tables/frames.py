"""Whatever holds a user's rows, as a pandas frame or a numeric array."""

from collections import Counter
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns")


def as_frame(X: Any, columns: list[str] | None = None, by_position: bool = False) -> pd.DataFrame:
    """A pandas or polars frame, or an array, with text for its column names.

    Given `columns`, it has just those, found by name in a frame and by position in an array.
    """
    if hasattr(X, "tocsr"):
        raise TypeError("Sparse input is for the MLPs and the perceptron. Pass X.toarray() here.")
    if isinstance(X, pd.DataFrame):
        frame = X.set_axis([str(name) for name in X.columns], axis=1)
    elif is_frame(X):
        table = nw.from_native(X, eager_only=True)
        frame = pd.DataFrame({name: table[name].to_numpy() for name in table.columns})
    else:
        array = np.asarray(X, object if isinstance(X, list | tuple) else None)
        _check_two_dimensions(array)
        frame, by_position = pd.DataFrame(array).rename(columns=str), True
    if twice := [name for name, count in Counter(frame.columns).items() if count > 1]:
        raise ValueError(f"Two columns are named {twice[0]!r}. Rename one of them.")
    if columns is None:
        return frame
    if by_position:
        _check_width(frame.shape[1], len(columns))
        return frame.set_axis(columns, axis=1)
    if absent := [name for name in columns if name not in frame]:
        listed = ", ".join(map(repr, absent[:10])) + (", …" if len(absent) > 10 else "")
        raise ValueError(f"The data lacks a column that the model needs: {listed}.")
    return frame[columns]


def numeric_matrix(X: Any, columns: list[str] | None, width: int) -> Any:
    """An array or sparse matrix of the given width, from either of those or from a frame."""
    if is_frame(X):
        frame = as_frame(X, columns)
        for name, dtype in frame.dtypes.items():
            if dtype.kind not in "biuf":
                raise ValueError(f"The column {name!r} must hold numbers for this model.")
        X = frame.to_numpy()
        X = X if X.dtype.kind in "biuf" else frame.to_numpy(float, na_value=np.nan)
    _check_two_dimensions(X)
    _check_width(X.shape[1], width)
    return X


def _check_two_dimensions(X: Any) -> None:
    if X.ndim != 2:
        raise ValueError(
            f"Expected rows of columns, a 2D array; got shape {X.shape}. "
            "Reshape your data: X.reshape(1, -1) is one row, and X.reshape(-1, 1) one column."
        )


def _check_width(found: int, expected: int) -> None:
    if found != expected:
        raise ValueError(f"X has {found} features, but the model is expecting {expected}.")
