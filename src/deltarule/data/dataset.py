"""The one container for labelled rows."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from deltarule.network.arrays import Array
from deltarule.notes import quote
from deltarule.tables.frames import as_frame, column_names, is_frame, usable
from deltarule.tables.schema import Schema
from deltarule.tables.table import load_table
from deltarule.tables.values.dates import epoch_seconds

_BY_ROW = "X", "y", "ids", "weights", "groups", "times", "folds", "copies"


class ZeroWeightError(ValueError):
    """No row has any weight."""


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows with their targets, and all else that a fit or a score may be given."""

    X: Any  # A pandas frame, an array or a CSR matrix.
    # Class numbers (N,), or else numbers or indicators (N, C). As given, while there is no `task`.
    y: Array
    ids: Array  # Where each row was in its source.
    weights: Array | None = None  # Sample weights.
    groups: Array | None = None
    times: Array | None = None  # As numbers.
    folds: Array | None = None  # The user's own, by any names.
    copies: Array | None = None  # A number that only a row's copies share: see `repeats`.
    task: str = ""  # "classification", "multilabel" or "regression": see `targets`.
    labels: Array | None = None  # The classes.
    columns: list[str] | None = None  # The names of X's columns, if it had any.
    schema: Schema | None = None  # How X was read, if it was read as a table.
    target: str | None = None  # The name of y.
    output_names: list[str] = field(default_factory=list)  # Of the classes or of several targets.
    weight_column: str | None = None
    exposure: str | None = None  # The column of X that y is proportional to.
    time_column: str | None = None  # The column of X that holds the `times`, if it is known.
    copy_columns: Array | None = None  # The positions of those in which `copies` agree.
    trusted: tuple[str, ...] = ()  # Columns that the user says to take as they are.

    is_partitioned: ClassVar[bool] = False  # Whether these rows are only a sample of the data.

    @classmethod
    def of(
        cls,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        time: Any = None,
        folds: Any = None,
    ) -> Self:
        """From the arguments of `fit`. The last three are values, or columns' names.

        A column of groups or folds is no input, so it is taken out of X.
        """
        y, sample_weight, groups, time, folds = map(usable, (y, sample_weight, groups, time, folds))
        n_rows, name, names = X.shape[0], getattr(y, "name", None), column_names(y) or []
        group_of = None if groups is None else by_row(X, groups, "groups").to_numpy()
        times = None if time is None else as_times(by_row(X, time, "time"))
        fold_of = None if folds is None else by_row(X, folds, "cv").to_numpy()
        if named := {each for each in (groups, folds) if isinstance(each, str)}:
            X = as_frame(X).drop(columns=list(named))
        target = name if isinstance(name, str) and name else None
        y, weights = _target_array(y, n_rows), _sample_weights(sample_weight, n_rows)
        data = cls(
            X, y, np.arange(n_rows), weights, group_of, times, fold_of, columns=column_names(X)
        )
        return replace(data, target=target, output_names=names if len(names) > 1 else [])

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        def joined(values: list[Any]) -> Any:
            if is_frame(values[0]):
                return pd.concat(values, ignore_index=True)
            return None if values[0] is None else np.concatenate(values)

        parts = [part for part in parts if len(part)] or parts[:1]
        return replace(parts[0], **{n: joined([getattr(p, n) for p in parts]) for n in _BY_ROW})

    def __len__(self) -> int:
        return len(self.y)

    @property
    def n_rows(self) -> int:
        """How many a fit trains on. Of data in partitions, `len` counts only those in memory."""
        return len(self)

    @property
    def names(self) -> list[str]:
        """Of X's columns. An array's are "0", "1", ..."""
        return self.columns or [str(j) for j in range(self.X.shape[1])]

    @property
    def n_outputs(self) -> int:
        """The number of classes, labels or targets."""
        return self.y.shape[1] if self.labels is None else len(self.labels)

    @property
    def target_names(self) -> list[str]:
        """Of y's columns, if they had any."""
        return [self.target] if self.target else self.output_names

    def take(self, rows: Array) -> Self:
        given = {name: value for name in _BY_ROW if (value := getattr(self, name)) is not None}
        return replace(self, **{n: getattr(v, "iloc", v)[rows] for n, v in given.items()})

    def in_memory(self) -> "Dataset":
        """Just these rows, even if they are a sample."""
        return Dataset(**{each.name: getattr(self, each.name) for each in fields(Dataset)})

    def without(self, held_out: Array) -> Self:
        """The rows to train on, when these are kept for validation or for a score."""
        return self.take(np.delete(np.arange(len(self)), held_out))

    def prior(self, weights: Array | None, rows: Array | slice = slice(None)) -> Array:
        """Each class's or label's share of the rows, or each target's mean."""
        y, weights = self.y[rows], None if weights is None else weights[rows]
        if self.task != "classification":
            return np.array(np.average(y, axis=0, weights=weights), float)
        counts = np.bincount(y, weights, minlength=self.n_outputs)
        return np.asarray(counts / counts.sum())

    def row_hashes(self) -> Array:
        """A number for each row that depends on its content alone. X must be dense."""
        parts = self.X, self.y, self.weights, self.groups, self.times, self.folds, self.copies
        given = (pd.DataFrame(part, copy=False) for part in parts if part is not None)
        frames = [frame.reset_index(drop=True) for frame in given]
        return pd.util.hash_pandas_object(pd.concat(frames, axis=1), index=False).to_numpy()

    def fingerprint(self) -> str:
        """A hash of the content, by which a checkpoint or a search knows its data again."""
        digest, dense = hashlib.sha256(repr(self.n_rows).encode()), self
        if hasattr(self.X, "tocsr"):
            for array in self.X.data, self.X.indices, self.X.indptr:
                digest.update(array.tobytes())
            dense = replace(self, X=None)
        digest.update(dense.row_hashes().tobytes())
        return digest.hexdigest()


def as_numbers(column: "pd.Series[Any] | Array") -> Array:
    """A parsed column as float64, with NaN where it is missing. Dates are seconds since 1970."""
    if isinstance(column, np.ndarray):
        return epoch_seconds(column) if column.dtype.kind == "M" else column
    if column.dtype.kind == "M":
        clock = column if isinstance(column.dtype, np.dtype) else column.dt.tz_localize(None)
        return epoch_seconds(clock.to_numpy())
    return column.to_numpy(np.float64, na_value=np.nan)


def as_times(column: "pd.Series[Any]") -> Array:
    """Dates or numbers, as numbers. Rows with no time count as the earliest."""
    if not len(column):
        return np.empty(0)
    parsed = load_table(column.to_frame("time")).frame["time"]
    if parsed.dtype.kind not in "biufM":
        raise ValueError(f"The times in {quote(column.name)} must be dates or numbers.")
    return np.nan_to_num(as_numbers(parsed), nan=-np.inf)


def by_row(X: Any, given: Any, name: str) -> "pd.Series[Any]":
    """The argument of this `name`, which is a column's name or a value for each row."""
    if isinstance(given, str):
        if given not in (frame := as_frame(X)):
            raise ValueError(f"There is no column {given!r} to use for {name}.")
        return frame[given]
    if np.shape(given) != X.shape[:1]:
        raise ValueError(f"{name} needs a column's name, or a value for all {X.shape[0]} rows.")
    return pd.Series(given if isinstance(given, pd.Series) else np.asarray(given), name=name)


def _target_array(y: Any, n_rows: int) -> Array:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    array = np.asarray(y.toarray() if hasattr(y, "toarray") else y)
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported, in y.")
    if array.ndim not in (1, 2) or 0 in array.shape[1:]:
        raise ValueError(f"y must have a value, or several, for each row; got {array.shape}.")
    if len(array) != n_rows:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: X has {n_rows} rows and "
            f"y has {len(array)}."
        )
    if missing := int(pd.isna(array).sum()):
        raise ValueError(f"Input y contains NaN: {missing} targets are missing. Drop those rows.")
    return array


def _sample_weights(sample_weight: Any, n_rows: int) -> Array | None:
    if sample_weight is None:
        return None
    if isinstance(sample_weight, str):
        raise ValueError("sample_weight takes a weight for each row, and not a column's name.")
    weights = np.array(sample_weight, np.float64)
    weights = np.full(n_rows, weights) if weights.ndim == 0 else weights
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected {(n_rows,)}.")
    if not np.isfinite(weights).all() or (weights < 0).any():
        raise ValueError("Each sample_weight must be finite and not negative.")
    return weights
