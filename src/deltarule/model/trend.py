"""A steady trend in time, kept outside the networks, which would not carry it past their rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from deltarule.data.encoders import MEAN_YEAR, SECONDS_A_DAY
from deltarule.network.arrays import Array, Namespace, Tensor

PERIODS, FEWEST_ROWS = 20, 40
YEAR = MEAN_YEAR * SECONDS_A_DAY
# The share of the variance between periods that a line must explain, for none of its slope to be
# kept and for all. Within a year, a season passes for a trend unless it is very straight.
STEADY, STEADY_WITHIN_A_YEAR = (0.3, 0.7), (0.85, 0.95)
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
        cls, column: str, times: Array, is_date: bool, t: Array, zero: Array, covariates: Array
    ) -> Self | None:
        """From rows that have a time, and their scaled targets t. None if nothing is steady."""
        if len(times) < FEWEST_ROWS or len(np.unique(times)) < 3:
            return None
        centre, span = (times.min() + times.max()) / 2, np.ptp(times)
        tau, has_seasons = (times - centre) / span, is_date and span > 1.1 * YEAR
        varied = covariates[:, covariates.std(axis=0) > 0]
        standard = (varied - varied.mean(axis=0)) / varied.std(axis=0)
        is_proxy = np.abs(tau @ standard) > TIME_PROXY * tau.std() * len(tau)
        seasons = [f(2 * np.pi * k * times / YEAR) for k in (1, 2) for f in (np.sin, np.cos)]
        X = np.column_stack([tau, tau**0, standard[:, ~is_proxy], *seasons * bool(has_seasons)])
        steady = STEADY if has_seasons else STEADY_WITHIN_A_YEAR
        rate, slope = np.zeros((2, t.shape[1]))
        for c, amounts in enumerate((t - zero).T):
            if _grows_in_proportion(amounts, tau):  # The offset keeps zeros from ruling the fit.
                offset = amounts.mean() / 10
                rate[c] = _steady_slope(X, np.log(amounts + offset), steady)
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

    def _tau(self, xp: Namespace, times: Tensor) -> Tensor:
        known = xp.where(xp.isfinite(times), times, self.centre)
        return xp.clip((known - self.centre) / self.span, -1.5, 1.5)


def _grows_in_proportion(amounts: Array, tau: Array) -> bool:
    """Whether its spread about a line changes with its level, by at least the square root."""
    halves = tau > np.median(tau), tau <= np.median(tau)
    if amounts.min() < -1e-6 or not all(amounts[rows].sum() > 0 for rows in halves):
        return False
    off_line = amounts - np.polyval(np.polyfit(tau, amounts, 1), tau)
    late, early = (np.log([amounts[rows].mean(), off_line[rows].std() + 1e-9]) for rows in halves)
    level, spread = late - early
    return bool(spread * level > level**2 / 2)


def _steady_slope(X: Array, y: Array, steady: tuple[float, float]) -> float:
    """Of X's first column, time, shrunk by how far the periods stray from the line."""
    weights = np.linalg.solve(X.T @ X + 1e-3 * np.eye(X.shape[1]), X.T @ y)
    periods = pd.Series(X[:, 0]).rank(method="min") * PERIODS // (len(y) + 1)
    strays = pd.Series(y - X @ weights).groupby(periods).transform("mean").var()
    explained = np.var(weights[0] * X[:, 0])
    return float(weights[0] * np.interp(explained / (explained + strays + 1e-300), steady, (0, 1)))
