"""Kernels check no bounds, so nothing reaches them without passing through here."""

import numpy as np

from deltarule.engines.interface import Inputs
from deltarule.network.arrays import Array
from .plan import Source


def check(array: Array | None, dtype: np.dtype, shape: tuple[int, ...]) -> None:
    if array is not None and not (
        array.dtype == dtype and array.shape == shape and array.flags.c_contiguous
    ):
        raise ValueError(f"Expected C-ordered {dtype} {shape}; got {array.dtype} {array.shape}.")


def checked_rows(rows: Array, inputs: Inputs) -> Array:
    if rows.size and not 0 <= rows.min() <= rows.max() < len(inputs):
        raise IndexError("A row number is outside the data.")
    return np.ascontiguousarray(rows, np.int64)


def source_of(inputs: Inputs, width: int, dtype: np.dtype) -> Source:
    X, shift, factor = inputs.X, inputs.shift, inputs.factor
    check(shift, dtype, (width,))
    check(factor, dtype, (width,))
    if isinstance(X, np.ndarray):
        check(X, dtype, (len(X), width))
        return Source(X, None, None, shift, factor, width)
    if X.shape[1] != width:
        raise ValueError(f"Expected {width} columns; got {X.shape[1]}.")
    values = np.ascontiguousarray(X.data, dtype)
    columns = np.ascontiguousarray(X.indices, np.int32)
    return Source(values, columns, np.ascontiguousarray(X.indptr, np.int64), shift, factor, width)
