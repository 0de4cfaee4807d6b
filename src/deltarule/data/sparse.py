"""A vast table of few values, such as a LIBSVM file, as one sparse matrix.

pandas keeps each sparse column apart, so that even taking some rows of 50,000 takes seconds.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from deltarule.network.arrays import Array
from deltarule.tables.blocks import is_plain_number

FEWEST_VALUES = 5  # Other than 0, for a column to be worth a look.
_CELLS = 2**19  # That are dense at a time.
_SPARSE = pd.SparseDtype(float, 0)


def sparse_matrix(frame: pd.DataFrame) -> Any:
    """A frame of numbers that has sparse columns, as a CSR matrix. None for any other frame."""
    dtypes = set(frame.dtypes)
    if not any(isinstance(d, pd.SparseDtype) for d in dtypes) or not all(map(_is_number, dtypes)):
        return None
    uniform: Any = frame if dtypes == {_SPARSE} else frame.astype(_SPARSE)
    return uniform.sparse.to_coo().tocsr()


def _is_number(dtype: Any) -> bool:
    return is_plain_number(dtype) and getattr(dtype, "fill_value", 0) == 0


def dense_columns(X: Any, names: list[str], wanted: list[str]) -> pd.DataFrame:
    """Some columns of a frame, or of a sparse matrix whose columns have these `names`."""
    if not hasattr(X, "tocsr"):
        return X[wanted]  # type: ignore[no-any-return]
    places = pd.Index(names).get_indexer(pd.Index(wanted))
    return pd.DataFrame(X.tocsr()[:, places].toarray("F"), columns=wanted, copy=False)


def sparse_blocks(X: Any) -> Iterator[tuple[Array, Array]]:
    """The positions and values of a few columns at a time, but for those all but empty."""
    counts = np.diff((X := X.tocsc()).indptr)
    filled = np.flatnonzero(counts >= min(FEWEST_VALUES, counts.max()))
    for places in np.array_split(filled, 1 + len(filled) * X.shape[0] // _CELLS):
        yield places, X[:, places].toarray()


def missing_cells(X: Any) -> Array:
    """The row and column of each, in a frame or a CSR matrix."""
    if not hasattr(X, "tocsr"):
        return np.argwhere(X.isna().to_numpy())
    cells = X.tocoo()
    return np.compress(np.isnan(cells.data), np.column_stack([cells.row, cells.col]), axis=0)


def well_filled(frame: pd.DataFrame) -> list[str]:
    """The columns that are dense, or have enough values other than 0."""
    if not any(isinstance(dtype, pd.SparseDtype) for dtype in frame.dtypes):
        return list(frame.columns)
    counts = {name: getattr(column.array, "npoints", np.inf) for name, column in frame.items()}
    return [str(name) for name, count in counts.items() if count >= FEWEST_VALUES]
