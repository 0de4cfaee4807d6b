"""Dask collections as lists of partitions that line up."""

import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import dask.array as da
import dask.base
import numpy as np
import pandas as pd
from dask.core import get_deps
from dask.delayed import Delayed, delayed

from deltarule.data.dataset import Dataset
from deltarule.network.arrays import Array
from deltarule.tables.frames import as_frame, check_two_dimensions, is_frame
from . import is_lazy

_NAMES = "y", "sample_weight", "groups", "time", "cv"


def row_ids(partition: int, places: Array) -> Array:
    """The partition's number × 2³², plus each row's place in it."""
    return (partition << 32) + places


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


def parts_of(X: Any, y: Any, *by_row: Any) -> list[Delayed]:
    """A `Dataset` for each partition of X. `by_row` are the weights, groups, times and folds.

    X and y are paired within one computation, since a merge may order its rows anew in each.
    """
    if isinstance(y, str):
        raise ValueError(f"y must hold the targets. Pass X.drop(columns={y!r}) and X[{y!r}].")
    check_two_dimensions(X)
    others = [_lined_up(name, given, X) for name, given in zip(_NAMES, (y, *by_row), strict=False)]
    by_part = zip(partitions(X), *others, strict=True)
    return [delayed(_part)(number, *each) for number, each in enumerate(by_part)]


def collected(X: Any, y: Any, sample_weight: Any, predict: Any = None) -> Dataset:
    """All the rows in memory or, given `predict`, what it makes of them in place of X."""
    parts = parts_of(X, y, sample_weight)
    if predict:
        task = delayed(lambda part: replace(part, X=predict(part.X)) if len(part) else part)
        parts = [task(part) for part in parts]
    return Dataset.concat(compute(*parts))


def _lined_up(name: str, given: Any, X: Any) -> list[Any]:
    pieces = partitions(X)
    if given is None or np.isscalar(given):
        return [given] * len(pieces)
    in_frames = all(is_lazy(each) and not isinstance(each, da.Array) for each in (X, given))
    if not in_frames and _shuffles(X) != _shuffles(given):
        raise ValueError(
            f"The rows of X and {name} cannot be paired: a merge or shuffle orders them anew in "
            "each computation. Give columns of one Dask frame, without .values, or persist() it."
        )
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


def _shuffles(collection: Any) -> set[Any]:
    """Its tasks that wait at a barrier, and so get their rows in whatever order those arrived."""
    dependents = get_deps(dict(partitions(collection)[0].dask))[1] if is_lazy(collection) else {}
    return {task for key, tasks in dependents.items() if "barrier" in str(key) for task in tasks}


def _known_lengths(collection: Any) -> tuple[int, ...] | None:
    known = isinstance(collection, da.Array) and not np.isnan(collection.shape[0])
    return collection.chunks[0] if known else None


def _lengths(collection: Any) -> tuple[int, ...]:
    return _known_lengths(collection) or compute(*map(delayed(len), partitions(collection)))


def _part(number: int, X: Any, *by_row: Any) -> Dataset:
    """Rows of no weight are left out."""
    if not isinstance(X, pd.DataFrame | np.ndarray):
        raise ValueError(f"Partitions must be pandas frames or dense arrays; got {type(X)}.")
    for name, given in zip(_NAMES, by_row, strict=False):
        if np.ndim(given) and len(given) != len(X):
            raise ValueError(
                f"Partition {number} of X has {len(X)} rows, but that of {name} has {len(given)}. "
                "Take both from one Dask frame, or give them the same chunks."
            )
    try:
        part = Dataset.of(as_frame(X) if is_frame(X) else X, *by_row)
    except ValueError as error:
        raise ValueError(f"Partition {number}: {error}") from None
    part = part if part.weights is None else part.take(np.flatnonzero(part.weights))
    # Rows are numbered by their content, so that each pass knows them in whatever order they come.
    places = np.empty(len(part), int)
    places[np.argsort(part.row_hashes(), kind="stable")] = np.arange(len(part))
    return replace(part, ids=row_ids(number, places))


def map_rows(function: Callable[[Any], Array], X: Any) -> Any:
    """A Dask array of `function` of each partition. It is tried on a few rows at once."""
    pieces = partitions(X)
    first_rows = delayed(lambda rows: (rows.iloc if is_frame(rows) else rows)[:100].copy())
    heads = (compute(first_rows(piece))[0] for piece in pieces)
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
