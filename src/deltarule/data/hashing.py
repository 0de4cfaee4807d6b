"""Hashes of rows, by their values."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from deltarule.network.arrays import Array
from deltarule.tables.blocks import float_blocks
from deltarule.tables.frames import is_frame
from .dataset import as_numbers

CELLS_AT_A_TIME = 1 << 21
TELLING_COLUMNS = 50


def row_keys(X: Any, y: Array) -> Array:
    """A hash of each row's values, whatever types hold them."""
    return np.asarray(hashes(X) + mixed(hashes(y)))


def input_keys(X: Any) -> Array:
    """Equal for equal rows. Most rows of a wide table differ in a few columns, which saves time."""
    if X.shape[1] <= TELLING_COLUMNS or hasattr(X, "tocsr"):
        return hashes(X)
    keys = hashes(select(X, np.linspace(0, X.shape[1] - 1, TELLING_COLUMNS).astype(int)))
    if len(alike := np.flatnonzero(sharing(keys))):
        keys[alike] = hashes(getattr(X, "iloc", X)[alike])
    return keys


def content_order(X: Any, y: Array, *by_row: Array | None) -> Array:
    """An order of the rows that looks random, and depends on nothing but what they hold."""
    keys = input_keys(X)
    if len(pd.unique(keys)) == len(keys):
        return np.argsort(keys)
    others = [pd.factorize(each, sort=True)[0] for each in by_row if each is not None]
    return np.lexsort([*others, *y.reshape(len(y), -1).T, keys])


def sharing(keys: Array) -> Array:
    """How many others have each one's key."""
    numbers = pd.factorize(keys)[0]
    return np.asarray(np.bincount(numbers)[numbers] - 1)


def first_places(known: Array, keys: Array) -> Array:
    """Where each of the keys first stands among the `known`, or −1."""
    first = np.flatnonzero(~pd.Index(known).duplicated())
    return np.append(first, -1)[pd.Index(known[first]).get_indexer(pd.Index(keys))]


def select(X: Any, columns: Array) -> Any:
    return X if len(columns) == X.shape[1] else getattr(X, "iloc", X)[:, columns]


def hashable_blocks(X: Any) -> Iterator[tuple[Array, Array]]:
    """A dense table's columns with their positions: numbers as finite floats, others as hashes."""
    for places, block in float_blocks(X) if is_frame(X) else [(np.arange(X.shape[1]), X)]:
        yield places, np.nan_to_num(block.astype(float, copy=False), nan=-1e300) + 0.0  # −0 is 0.
    for at in np.flatnonzero([dtype.kind not in "biuf" for dtype in getattr(X, "dtypes", ())]):
        column = X.iloc[:, at]
        codes, found = pd.factorize(as_numbers(column) if column.dtype.kind == "M" else column)
        hashes = np.append(pd.util.hash_array(np.asarray(found, object)), np.uint64(1))
        yield np.array([at]), hashes[codes, None]


def hashes(X: Any, first: int = 0) -> Array:
    """For each row, the sum of a hash of each cell and its column, counted from `first`."""
    salts = mixed(np.arange(first + 1, first + 1 + (X.shape[1:] or (1,))[0], dtype=np.uint64)) | 1
    if hasattr(X, "tocsr"):
        cells = mixed((X.data + 0.0).astype(float).view(np.uint64)) * salts[X.indices]
        return np.asarray(np.diff(np.append(np.uint64(0), np.cumsum(cells))[X.indptr]))
    X = X if is_frame(X) else X.reshape(len(X), -1)
    total, step = np.zeros(len(X), np.uint64), 1 + CELLS_AT_A_TIME // max(1, X.shape[1])
    step = max(1, len(X)) if is_frame(X) else step  # A frame lies in memory by columns.
    for start in range(0, len(X), step):
        for places, block in hashable_blocks(getattr(X, "iloc", X)[start : start + step]):
            total[start : start + step] += mixed(block.view(np.uint64)) @ salts[places]
    return total


def mixed(bits: Array) -> Array:
    """Each bit of the result depends on many of the input's, and 0 stays 0."""
    bits = (bits ^ (bits >> 32)) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray(bits ^ (bits >> 29))
