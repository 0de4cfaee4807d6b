"""A steady trend in time, kept outside the networks, which would not carry it past their rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.stats import linregress

from deltarule.data.encoders import MEAN_YEAR, SECONDS_A_DAY
from deltarule.network.arrays import Array, Namespace, Tensor

PERIODS, LATEST_PERIODS, FEWEST_ROWS = 20, 6, 40
YEAR = MEAN_YEAR * SECONDS_A_DAY
# The share of the variance between periods that a line must explain, for none of its slope to be
# kept and for all. It must be straight within a year, where a season would pass for a trend, and
# unless a forecast is wanted.
STEADY, STRAIGHT = (0.3, 0.7), (0.85, 0.95)
TIME_PROXY = 0.7  # A column that correlates with time so much, such as the year, is the trend too.


@dataclass(frozen=True, eq=False)
class Trend:
    """A network's output o becomes (o − zero) exp(rate τ) + zero + slope τ.

    τ is the time from `centre` in spans of the training rows, up to one span past either end.
    """

    column: str
    centre: float
    span: float
    zero: Array  # (outputs,): the scaled target that is 0 in its own units.
    rate: Array  # Of those that grow in proportion,
    slope: Array  # and of the others.

    def __post_init__(self) -> None:
        if not (self.span > 0 and self.zero.shape == self.rate.shape == self.slope.shape):
            raise ValueError("The trend is not valid.")

    @classmethod
    def fit(
        cls,
        column: str,
        times: Array,
        is_date: bool,
        t: Array,
        zero: Array,
        covariates: Array,
        is_wanted: bool,
        is_amount: bool = False,
    ) -> Self | None:
        """From rows that have a time, and their scaled targets t. None if nothing is steady.

        Amounts change only in proportion, since a log link could not take a negative one.
        """
        if len(times) < FEWEST_ROWS or len(np.unique(times)) < 3:
            return None
        centre, span = (times.min() + times.max()) / 2, np.ptp(times)
        tau, has_seasons = (times - centre) / span, is_date and span > 1.1 * YEAR
        varied = covariates[:, covariates.std(axis=0) > 0]
        standard = (varied - varied.mean(axis=0)) / varied.std(axis=0)
        is_proxy = np.abs(tau @ standard) > TIME_PROXY * tau.std() * len(tau)
        seasons = [f(2 * np.pi * k * times / YEAR) for k in (1, 2) for f in (np.sin, np.cos)]
        X = np.column_stack([tau, tau**0, standard[:, ~is_proxy], *seasons * bool(has_seasons)])
        steady = STEADY if has_seasons and is_wanted else STRAIGHT
        rate, slope = np.zeros((2, t.shape[1]))
        for c, amounts in enumerate((t - zero).T):
            if amounts.any() and (is_amount or _grows_in_proportion(amounts, tau)):
                rate[c] = _steady_slope(X, _logarithms(X, amounts), steady)
            else:
                slope[c] = _steady_slope(X, amounts, steady)
        return cls(column, centre, span, zero, rate, slope) if (rate + slope).any() else None

    def added(self, xp: Namespace, outputs: Tensor, times: Tensor) -> Tensor:
        """`times` are a column (N, 1)."""
        tau = self._tau(xp, times)
        return (outputs - self.zero) * xp.exp(tau * self.rate) + self.zero + tau * self.slope

    def removed(self, t: Array, times: Array) -> Array:
        tau = self._tau(np, times)
        return np.asarray((t - tau * self.slope - self.zero) / np.exp(tau * self.rate) + self.zero)

    def growth(self, xp: Namespace, c: int, times: Tensor) -> Tensor:
        """How many times as large output c has grown since the end of training, at least 1."""
        return xp.exp(xp.maximum(self._tau(xp, times) - 0.5, 0) * max(self.rate[c], 0))

    def _tau(self, xp: Namespace, times: Tensor) -> Tensor:
        known = xp.where(xp.isfinite(times), times, self.centre)
        return xp.clip((known - self.centre) / self.span, -1.5, 1.5)


def _grows_in_proportion(amounts: Array, tau: Array) -> bool:
    """Whether the steps from row to row change with the level, by about its square root or more."""
    halves = np.array_split(amounts[np.argsort(tau, kind="stable")], 2)
    if amounts.min() < -1e-6 or not all(half.sum() > 0 for half in halves):
        return False
    early, late = (np.log([half.mean(), np.abs(np.diff(half)).mean() + 1e-9]) for half in halves)
    level, spread = late - early
    return bool(spread * level > 0.4 * level**2)


def _logarithms(X: Array, amounts: Array) -> Array:
    """After adding a tenth of the level at each time, which keeps zeros from ruling a fit."""
    growth = np.zeros(len(X))
    for _ in range(5):
        level = np.exp(growth) * np.mean(amounts / np.exp(growth))
        logs = np.log(np.maximum(amounts, 0) + level / 10)
        growth = _least_squares(X, logs)[0] * X[:, 0]
    return np.asarray(logs)


def _steady_slope(X: Array, y: Array, steady: tuple[float, float]) -> float:
    """Of X's first column, time. It is shrunk by how far the periods stray from the line, and to
    what the latest periods allow, since a trend may have ended or been a single step."""
    weights, tau = _least_squares(X, y), X[:, 0]
    periods = (pd.Series(tau).rank(method="min") * PERIODS // (len(y) + 1)).to_numpy()
    strays = pd.Series(y - X @ weights).groupby(periods).transform("mean").var()
    explained = np.var((slope := weights[0]) * tau)
    kept = np.interp(explained / (explained + strays + 1e-300), steady, (0, 1))
    is_late = periods >= PERIODS - LATEST_PERIODS
    if kept and len(np.unique(periods[is_late])) > 3:
        # The line may bend there, so that the seasons need not stand in for a bend.
        late = np.maximum(tau - tau[is_late].min(), 0)
        bent = _least_squares(X := np.column_stack([X, late]), y)
        rows = pd.DataFrame({"tau": tau, "y": y - X @ bent})[is_late]
        off = linregress(*rows.groupby(periods[is_late]).mean().to_numpy().T)
        latest = bent[0] + bent[-1] + off.slope
        kept = np.clip(latest / slope + 2 * off.stderr / abs(slope), 0, kept)
    return float(slope * kept)


def _least_squares(X: Array, y: Array) -> Array:
    return np.linalg.solve(X.T @ X + 1e-3 * np.eye(X.shape[1]), X.T @ y)
