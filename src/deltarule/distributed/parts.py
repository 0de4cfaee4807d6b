"""Dask collections as lists of partitions that line up."""

import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import dask.array as da
import dask.base
import numpy as np
import pandas as pd
from dask.delayed import Delayed, delayed

from deltarule.data.targets import sample_weights, weighs_nothing
from deltarule.estimators.lazy import is_lazy
from deltarule.network.arrays import Array

_NAMES = "y", "sample_weight", "groups", "time"


class Part(NamedTuple):
    """Some rows of the arguments of `fit`."""

    X: Any  # A pandas frame or an array.
    y: Array
    weights: Array | None
    groups: Array | None
    time: Array | None
    ids: Array

    def take(self, rows: Array) -> Self:
        taken: list[Any] = [None if v is None else getattr(v, "iloc", v)[rows] for v in self]
        return type(self)(*taken)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        filled = [part for part in parts if len(part.ids)] or parts[:1]
        return cls._make(_joined(values) for values in zip(*filled, strict=True))


def row_ids(partition: int, length: int) -> Array:
    """The partition's number × 2³², plus each row's place in it."""
    return (partition << 32) + np.arange(length)


def _joined(values: Sequence[Any]) -> Any:
    if isinstance(values[0], pd.DataFrame):
        return pd.concat(values, ignore_index=True)
    return None if values[0] is None else np.concatenate(values)


def active_client() -> Any:
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].default_client()
    except ValueError:
        return None


def compute(*tasks: Any) -> tuple[Any, ...]:
    """On the active cluster; or else here, one task at a time, so that memory stays bounded."""
    scheduler = active_client() or "synchronous"
    results: tuple[Any, ...] = dask.base.compute(*tasks, scheduler=scheduler)
    return results


def partitions(collection: Any) -> list[Delayed]:
    """Runs of whole rows. Dask's optimiser is kept out, since it merges those of X but not of y."""
    if isinstance(collection, da.Array) and collection.ndim == 2:
        collection = collection.rechunk({1: -1})
    pieces = collection.to_delayed(optimize_graph=False)
    return pieces if isinstance(pieces, list) else list(pieces.ravel())


def parts_of(X: Any, *by_row: Any) -> list[Delayed]:
    """A `Part` for each partition of X. `by_row` are y, the weights, the groups and the times."""
    pieces = partitions(X)
    others = [_lined_up(name, given, X) for name, given in zip(_NAMES, by_row, strict=True)]
    return [delayed(_part)(i, *each) for i, each in enumerate(zip(pieces, *others, strict=True))]


def _lined_up(name: str, given: Any, X: Any) -> list[Any]:
    pieces = partitions(X)
    if given is None or np.isscalar(given):
        return [given] * len(pieces)
    if is_lazy(given) and len(its := partitions(given)) == len(pieces):
        known = _known_lengths(given), _known_lengths(X)
        if None in known or known[0] == known[1]:
            return its
    lengths = _lengths(X)
    if isinstance(given, da.Array):
        array = given if _known_lengths(given) else given.copy().compute_chunk_sizes()
    elif is_lazy(given):
        array = given.to_dask_array(_lengths(given), optimize=False)
    else:
        array = da.from_array(np.asarray(given), chunks=-1, name=False)
    if len(array) != sum(lengths):
        raise ValueError(f"X has {sum(lengths)} rows, but {name} has {len(array)}.")
    return partitions(array.rechunk({0: lengths}))


def _known_lengths(collection: Any) -> tuple[int, ...] | None:
    known = isinstance(collection, da.Array) and not np.isnan(collection.shape[0])
    return collection.chunks[0] if known else None


def _lengths(collection: Any) -> tuple[int, ...]:
    return _known_lengths(collection) or compute(*map(delayed(len), partitions(collection)))


def _part(number: int, X: Any, *by_row: Any) -> Part:
    """Rows of no weight are left out."""
    if not isinstance(X, pd.DataFrame | np.ndarray):
        raise ValueError(f"Partitions must be pandas frames or dense arrays; got {type(X)}.")
    y, weights, groups, time = by_row
    groups, time = (X[given] if isinstance(given, str) else given for given in (groups, time))
    weights = np.full(len(X), weights) if np.isscalar(weights) else weights
    arrays = [None if given is None else np.asarray(given) for given in (y, weights, groups, time)]
    for name, array in zip(_NAMES, arrays, strict=True):
        if array is not None and array.shape[:1] != (len(X),):
            raise ValueError(
                f"Partition {number} of X has {len(X)} rows, but that of {name} has {len(array)}. "
                "Take both from one Dask frame, or give them the same chunks."
            )
    part = Part._make([X, *arrays, row_ids(number, len(X))])
    if pd.isna(part.y).any():
        raise ValueError(f"Input y contains NaN, in partition {number}. Drop those rows.")
    if part.weights is None or not len(X):
        return part
    if not weighs_nothing(part.weights):
        part = part._replace(weights=sample_weights(part.weights, len(X)))
    return part if np.all(part.weights) else part.take(np.flatnonzero(np.asarray(part.weights)))


def map_rows(function: Callable[[Any], Array], X: Any) -> Any:
    """A Dask array of `function` of each partition. It is tried on one row at once."""
    pieces = partitions(X)
    heads = (compute(delayed(_first_row)(piece))[0] for piece in pieces)
    head = next((head for head in heads if len(head)), None)
    if head is None:
        raise ValueError("X has no rows.")
    none = function(head)[:0]
    shared = delayed(lambda rows: function(rows) if len(rows) else none)
    lengths = _known_lengths(X) or [np.nan] * len(pieces)
    blocks = [
        da.from_delayed(shared(piece), (length, *none.shape[1:]), meta=none)
        for piece, length in zip(pieces, lengths, strict=True)
    ]
    return da.concatenate(blocks)


def _first_row(rows: Any) -> Any:
    return getattr(rows, "iloc", rows)[:1].copy()
