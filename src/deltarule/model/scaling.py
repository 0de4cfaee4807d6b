"""Standardising columns, kept apart from the weights."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from deltarule.caches import Cacheless
from deltarule.data import outliers
from deltarule.data.dataset import Dataset
from deltarule.data.encoding import Encoding
from deltarule.data.outliers import Limits
from deltarule.engines.interface import Inputs
from deltarule.engines.summary import summarise
from deltarule.network.arrays import Array

NEARLY_CONSTANT = 0.8  # The share of equal values above which a deviation says little.
FEW_ROWS = 10  # Two rows of a first batch may agree closely by chance.
# Distances from the shift, in scales: of all the rows so far, at which the scaling is out of date;
# the most that they are let reach; and the most that one value counts for, in case of outliers.
DRIFT, SLACK, FAR = 1.05, 3, 10
EXTREME = 1e30  # Float32 may not hold the values, or the factor, of a scale that far from 1.


@dataclass(frozen=True, eq=False)
class Scaling(Cacheless):
    """Scaled values are (x − shift) / scale, or 0 in a column that has no scale."""

    shift: Array | None  # None for sparse input, which centring would make dense.
    scale: Array = field(metadata={"key": "spread"})  # Programs that read the file use that name.
    provisional: Array  # Columns whose first rows showed too little, so that later ones may widen.
    # After a later fit, the mean and mean square (2, columns) of all the scaled rows so far.
    moments: Array | None = None

    def __post_init__(self) -> None:
        parts = [self.scale, self.provisional, *([] if self.shift is None else [self.shift])]
        if any(part.shape != (self.scale.size,) for part in parts) or (self.scale < 0).any():
            raise ValueError("The scaling needs a shift and a scale of 0 or more for each column.")
        if self.moments is not None and self.moments.shape != (2, self.scale.size):
            raise ValueError("The scaling needs two moments for each column.")

    @classmethod
    def fit(cls, X: Any, rows: Array, y: Array | None = None, summary: Any = None) -> "Scaling":
        """Of inputs, given their targets y, or else of targets. `summary` is that of these rows."""
        name = "y" if y is None else "X"
        if not isinstance(X, np.ndarray):
            check_finite(X, name)
            return cls(None, np.zeros(X.shape[1]), np.ones(X.shape[1], bool)).widened(X, rows, True)
        mean, deviation, reach, sameness = summary = summary or summarise(X, rows)
        if not np.isfinite(mean + deviation).all():
            raise not_finite(X[rows], name)
        # A corner pixel is almost always 0, and dividing by its deviation would blow up the rest.
        # A target that is mostly 0 is another matter: shrinking it would shrink the loss under tol.
        nearly_constant = (sameness > NEARLY_CONSTANT) & (name == "X")
        scale = np.where(nearly_constant, np.maximum(deviation, reach / 2), deviation)
        scale[_is_constant(reach, mean)] = 0
        scale[[] if y is None else _rounding_errors(X, rows, summary, y)] = 0
        shift = _shortened(mean, np.inf if X.dtype == np.float32 else scale)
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
        reach[_could_be_rounding(reach, centre)] = 0
        scale[columns] = np.maximum(scale[columns], reach)
        return replace(self, scale=scale, provisional=scale == 0 if settle else self.provisional)

    def updated(self, X: Any, rows: Array, share: float, summary: Any = None) -> "Scaling":
        """For a later fit, whose rows are this share of all that have been trained on.

        The first rows of a sorted stream say little of the rest, so the scaling follows the running
        mean and deviation. But each change upsets the network: while the stream is still moving
        away, a scale grows just enough to keep up. No scale shrinks.
        """
        if not isinstance(X, np.ndarray):
            reach = np.minimum(_dense(abs(X).max(axis=0)), 2 * self.scale)  # It may be an outlier.
            scale = np.where(reach > DRIFT * self.scale, reach, self.scale)
            return replace(self, scale=scale).widened(X, rows)
        mean, deviation, reach, _ = summary or summarise(X, rows)
        if (own := self.widened(X, rows)).shift is None:
            return own
        offset = own.apply(mean)
        now = np.array([offset, offset**2 + (deviation * own.factor) ** 2])
        if len(far := np.flatnonzero(np.abs(offset) + reach * own.factor > FAR)):
            z = ((X[np.ix_(rows, far)] - own.shift[far]) * own.factor[far]).clip(-FAR, FAR)
            now[:, far] = z.mean(axis=0), np.square(z).mean(axis=0)
        before = np.array([[0.0], [1.0]]) if own.moments is None else own.moments
        mean, square = moments = before + share * (now - before)
        if square.max() <= DRIFT**2:
            return replace(own, moments=moments)
        is_due = (square > DRIFT**2) & (now[0] * mean <= mean**2 / 2)  # The stream has come back.
        centre = mean * is_due
        growth = np.sqrt(np.maximum(np.where(is_due, square - mean**2, square / SLACK**2), 1))
        shift, scale = own.shift + centre * own.scale, own.scale * growth
        moments = np.array([(mean - centre) / growth, (square - centre**2) / growth**2])
        return Scaling(_shortened(shift, scale), scale, own.provisional, moments)

    @cached_property
    def factor(self) -> Array:
        usable = self.scale > 1e-300
        return np.divide(1, self.scale, out=np.zeros(len(self.scale)), where=usable)

    def apply(self, X: Array) -> Array:
        return (X if self.shift is None else X - self.shift) * self.factor

    def restore(self, scaled: Any) -> Any:
        """Of an array, or of a value in an export's graph."""
        return scaled * self.scale + (0 if self.shift is None else self.shift)

    def scales_like(self, other: "Scaling") -> bool:
        shifts: Any = self.shift, other.shift
        return np.array_equal(*shifts) and np.array_equal(self.scale, other.scale)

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

    @cached_property
    def _is_extreme(self) -> bool:
        return bool(np.maximum(self.factor, self.scale).max(initial=0) > EXTREME)


def summarised(
    X: Any, rows: Array, encoding: Encoding, data: Dataset, known: Scaling | None = None
) -> tuple[Any, Any, list[Limits]]:
    """The matrix with any slips clipped; the summary of its rows, if it is dense; and the limits.

    One slip would set its column's scale, and leave the other rows all but equal. `known` is the
    scaling of any earlier fits.
    """
    if not isinstance(X, np.ndarray):
        return X, None, []
    summary = summarise(X, rows)
    is_suspect = outliers.could_hold_slips(summary.reach, summary.deviation, len(rows))
    is_suspect &= (1 - summary.sameness) * len(rows) > outliers.FEWEST_OTHERS
    if known:
        is_suspect &= summary.reach * known.factor > FAR
    suspects = np.flatnonzero(is_suspect).tolist()
    if suspects and data.trusted:
        sources = encoding.sources
        suspects = [at for at in suspects if sources[at] not in data.trusted]
    limits = outliers.input_slips(X, suspects, data.y if data.task == "regression" else None)
    if not limits:
        return X, summary, []
    X = outliers.clipped(X, limits)
    return X, summarise(X, rows), limits


def rounded(values: Array, dtype: type[np.floating], tolerance: Array | float) -> Array:
    """Each value as `dtype` would hold it, unless that would move it by more than `tolerance`."""
    with np.errstate(over="ignore"):
        short = values.astype(dtype)
    return np.where(np.abs(short - values) <= tolerance, short, values)


def _shortened(shift: Array, scale: Array | float) -> Array:
    """A shift that float32 can hold lets the engine centre float32 rows without a copy."""
    return rounded(shift, np.float32, scale * 1e-4)


def _is_constant(reach: Array, centre: Array) -> Array:
    return reach <= 4 * np.spacing(np.abs(centre))


def _could_be_rounding(reach: Array, centre: Array) -> Array:
    """Whether a column's variation is as small as that of a constant that was computed, such as
    (1.2 p − p) / p, in either precision."""
    return reach <= np.where(reach < 1e-3, 2e-6, 1e-14) * np.abs(centre)


def _rounding_errors(X: Array, rows: Array, summary: Any, y: Array) -> list[int]:
    """Those columns, and sums that should be 0, unless the target follows them.

    Scaling their errors up to ±1 would make any real change, later, a trillion times as large.
    """
    mean, _, reach, sameness = summary
    near_zero, found = (reach + np.abs(mean) < 1e-4), []
    for at in np.flatnonzero((reach > 0) & (near_zero | _could_be_rounding(reach, mean))):
        x = X[rows, at].astype(float)
        # What cancellation leaves is often exactly 0, or has few bits.
        cancelled = sameness[at] > 0.3 or not (np.frexp(x)[0] * 2**8 % 1).any()
        if (cancelled or not near_zero[at]) and not _are_related(x, y[rows]):
            found.append(int(at))
    return found


def _are_related(x: Array, y: Array) -> bool:
    """By a chi-squared test on their quartiles."""
    from scipy.stats import chi2_contingency, rankdata

    a, *others = (rankdata(v) * 4 // (len(x) + 1) for v in (x, *y.reshape(len(x), -1).T))
    return any(chi2_contingency(pd.crosstab(a, b)).pvalue < 1e-4 for b in others)


def as_inputs(X: Any, scaling: Scaling | None, dtype: np.dtype[Any]) -> Inputs:
    """A numeric array or sparse matrix as an engine takes it, with one copy at most."""
    shift, factor, exact = scaling._in_precision[dtype] if scaling else (None, None, True)
    dense = isinstance(X, np.ndarray)
    if scaling and scaling._is_extreme:
        return as_inputs(scaling.apply(X) if dense else X.multiply(scaling.factor), None, dtype)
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
