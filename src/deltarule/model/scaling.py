"""Standardising columns, kept apart from the weights."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from deltarule.engines.interface import Inputs
from deltarule.network.arrays import Array

NEARLY_CONSTANT = 0.8  # The share of equal values above which a deviation says little.
FEW_ROWS = 10  # Two rows of a first batch may agree closely by chance.


@dataclass(frozen=True, eq=False)
class Scaling:
    """Scaled values are (x − shift) / scale, or 0 in a column that has no scale."""

    shift: Array | None  # None for sparse input, which centring would make dense.
    scale: Array = field(metadata={"key": "spread"})  # Programs that read the file use that name.
    provisional: Array  # Columns whose first rows showed too little, so that later ones may widen.

    def __post_init__(self) -> None:
        parts = [self.scale, self.provisional, *([] if self.shift is None else [self.shift])]
        if any(part.shape != (self.scale.size,) for part in parts) or (self.scale < 0).any():
            raise ValueError("The scaling needs a shift and a scale of 0 or more for each column.")

    @classmethod
    def fit(cls, X: Any, rows: Array, name: str = "X") -> "Scaling":
        if not isinstance(X, np.ndarray):
            check_finite(X, name)
            return cls(None, np.zeros(X.shape[1]), np.ones(X.shape[1], bool)).widened(X, rows, True)
        from deltarule.engines.cpu.summary import summarise

        mean, deviation, reach, sameness = summarise(X, rows)
        if not np.isfinite(mean + deviation).all():
            raise not_finite(X[rows], name)
        # A corner pixel is almost always 0, and dividing by its deviation would blow up the rest.
        # A target that is mostly 0 is another matter: shrinking it would shrink the loss under tol.
        nearly_constant = (sameness > NEARLY_CONSTANT) & (name == "X")
        scale = np.where(nearly_constant, np.maximum(deviation, reach / 2), deviation)
        scale[_is_rounding_error(reach, mean)] = 0
        # A shift that float32 can hold lets the engine centre float32 rows without a copy.
        with np.errstate(over="ignore"):
            short = mean.astype(np.float32)
        shift = np.where(np.abs(short - mean) <= scale * 1e-4, short, mean)
        shift = short.astype(float) if X.dtype == np.float32 else shift
        if len(rows) < FEW_ROWS:
            return cls(shift, np.zeros(len(shift)), np.ones(len(shift), bool)).widened(X, rows)
        return cls(shift, scale, scale == 0)

    def widened(self, X: Any, rows: Array, settle: bool = False) -> "Scaling":
        """Let provisional columns cover these rows too. Their shift stays as it is."""
        if not self.provisional.any():
            return self
        columns = np.flatnonzero(self.provisional)
        part = X if len(rows) == X.shape[0] else X[rows]
        ends = [_dense(end)[columns].astype(float) for end in (part.min(axis=0), part.max(axis=0))]
        centre = np.zeros(len(columns)) if self.shift is None else self.shift[columns]
        reach, scale = np.abs(ends - centre).max(axis=0), self.scale.copy()
        reach[_is_rounding_error(reach, centre)] = 0
        scale[columns] = np.maximum(scale[columns], reach)
        return Scaling(self.shift, scale, scale == 0 if settle else self.provisional)

    @cached_property
    def factor(self) -> Array:
        usable = self.scale > 1e-30  # The factor must fit a float32.
        return np.divide(1, self.scale, out=np.zeros(len(self.scale)), where=usable)

    def apply(self, X: Array) -> Array:
        return (X if self.shift is None else X - self.shift) * self.factor

    def restore(self, scaled: Array) -> Array:
        return np.asarray(scaled * self.scale + (0 if self.shift is None else self.shift))

    def given_scale(self, columns: Array) -> "Scaling":
        """The same, but with a scale of 1 in those of `columns` that have none."""
        return replace(self, scale=np.where(columns & (self.scale == 0), 1.0, self.scale))

    @cached_property
    def _in_precision(self) -> dict[np.dtype[Any], tuple[Array | None, Array, bool]]:
        """The shift and the factor by dtype, and whether that holds the shift exactly."""
        found = {}
        with np.errstate(over="ignore"):
            for dtype in np.dtype(np.float32), np.dtype(np.float64):
                shift = None if self.shift is None else self.shift.astype(dtype)
                exact = shift is None or bool((shift == self.shift).all())
                found[dtype] = shift, self.factor.astype(dtype), exact
        return found


def _is_rounding_error(reach: Array, centre: Array) -> Array:
    return reach <= 4 * np.spacing(np.abs(centre))


def as_inputs(X: Any, scaling: Scaling | None, dtype: np.dtype[Any]) -> Inputs:
    """A numeric array or sparse matrix as an engine takes it, with one copy at most."""
    shift, factor, exact = scaling._in_precision[dtype] if scaling else (None, None, True)
    dense = isinstance(X, np.ndarray)
    if dense and exact and X.dtype == dtype and X.flags.c_contiguous:
        return Inputs(X, shift, factor)
    with np.errstate(over="ignore", invalid="ignore"):  # Whoever uses the result checks it.
        if not dense:
            return Inputs(_canonical(X, dtype), shift, factor)
        if scaling is None or scaling.shift is None:
            return Inputs(np.ascontiguousarray(X, dtype), None, factor)
        # Centre in float64: an hour of Unix seconds has only 29 float32 values.
        centred = np.empty(X.shape, dtype)
        np.subtract(X, scaling.shift, out=centred, casting="unsafe")
        return Inputs(centred, None, factor)


def _canonical(X: Any, dtype: np.dtype[Any]) -> Any:
    X = X.tocsr()
    X.check_format(full_check=True)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X.astype(dtype, copy=False)


def _dense(row: Any) -> Array:
    return np.ravel(row if isinstance(row, np.ndarray) else row.toarray())


def check_finite(X: Any, name: str = "X") -> None:
    values = X if isinstance(X, np.ndarray) else X.data
    # The extremes need no array of flags as large as the data, and NaN passes through both.
    if values.size and not (np.isfinite(values.min()) and np.isfinite(values.max())):
        raise not_finite(X, name)


def not_finite(X: Any, name: str = "X") -> ValueError:
    """The error for input that gave a result that is not finite."""
    values = X if isinstance(X, np.ndarray) else X.data
    if np.isnan(values).any():
        remedy = " The Tabular models take missing values; so do others, with categorical=[]."
        return ValueError(f"Input {name} contains NaN.{remedy if name == 'X' else ''}")
    return ValueError(f"Input {name} contains infinity, or a value too large to compute with.")
