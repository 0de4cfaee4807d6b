"""Many columns of numbers at a time, since on a wide table a call to pandas for each is slow."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_CELLS = 2**19  # Of a block, unless one column has more.
WIDE = 200  # Columns.


def is_plain_number(dtype: Any) -> bool:
    """Whether a column of this type holds NumPy's integers or floats, densely or sparsely."""
    return isinstance(dtype, np.dtype | pd.SparseDtype) and dtype.kind in "iuf"


def numeric_blocks(
    frame: pd.DataFrame, positions: Iterable[int] | None = None
) -> Iterator[tuple[list[int], NDArray[Any]]]:
    """The positions of some columns of one type of number, and their values (rows, columns).

    Sparse columns are dense only within their block. Other types of column are passed over.
    """
    dtypes, groups = frame.dtypes.tolist(), defaultdict(list)
    for at in range(len(dtypes)) if positions is None else positions:
        if is_plain_number(dtype := dtypes[at]):
            groups[dtype].append(at)
    for group in groups.values():
        yield from ((places, block.to_numpy()) for places, block in _blocks(frame, group))


def float_blocks(frame: pd.DataFrame) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    """The same for numbers and booleans of every type, all as float64."""
    numeric = [at for at, dtype in enumerate(frame.dtypes) if dtype.kind in "biuf"]
    for places, block in _blocks(frame, numeric):
        yield np.array(places), block.to_numpy(np.float64, na_value=np.nan)


def _blocks(frame: pd.DataFrame, positions: list[int]) -> Iterator[tuple[list[int], pd.DataFrame]]:
    width = max(1, _CELLS // max(1, len(frame)))
    for start in range(0, len(positions), width):
        places = positions[start : start + width]
        # A slice is a view, where a list would be a copy.
        adjacent = places[-1] - places[0] == len(places) - 1 and places == sorted(places)
        yield places, frame.iloc[:, slice(places[0], places[-1] + 1) if adjacent else places]


def consolidated(frame: pd.DataFrame) -> pd.DataFrame:
    """A wide frame with its columns of each type in one array, which pandas' copy arranges."""
    return frame.copy() if frame.shape[1] > WIDE else frame
