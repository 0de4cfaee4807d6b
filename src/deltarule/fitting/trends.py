"""Fitting a trend, and putting it to backtests before it may be carried on.

One linear model of time has a level and a slope for each series, beside the seasons and the other
columns. What those last leave is averaged over a few periods, on which the backtests are run. τ is
the time in spans of the rows, S the number of series and P that of periods.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.stats import rankdata

from deltarule.data.encoders import MEAN_YEAR, SECONDS_A_DAY
from deltarule.data.timeline import FEWEST_PERIODS, Timeline, rises_with_time
from deltarule.model.trend import Trend
from deltarule.network.arrays import Array
from .sizes import Series, is_proportional

PERIODS = 20
ORIGINS = 0.6, 0.75, 0.9  # Of the backtests, as shares of the periods.
DAMPINGS = {"none": 0.0, "damped": 0.5, "full": 1.0}
YEAR = MEAN_YEAR * SECONDS_A_DAY
FEWEST_ROWS = 8
EXPLOSIVE_GROWTH = 100  # Times, in a span.


class Evidence(NamedTuple):
    """The rows that a trend is fitted to."""

    timeline: Timeline
    is_date: bool
    y: Array  # (N, C)
    weights: Array
    covariates: Array
    series: list[Series]  # The categories that may name series.

    @property
    def centre(self) -> float:
        return float(self.timeline.times.min() + self.timeline.times.max()) / 2

    @property
    def years(self) -> float | None:
        return float(np.ptp(self.timeline.times)) / YEAR if self.is_date else None


def fit_trend(rows: Evidence, must_be_proportional: bool, is_forced: bool) -> Trend | None:
    """None if no target has one that its backtests bear out. If it `is_forced`, there are none."""
    times = rows.timeline.times
    if len(np.unique(times)) < FEWEST_PERIODS or (len(times) < FEWEST_ROWS and not is_forced):
        return None
    design = best_design(rows)
    rate, slope = np.zeros((2, design.series.n_codes, rows.y.shape[1]))
    damping = np.zeros(rows.y.shape[1])
    for c, y in enumerate(rows.y.T):
        periods, is_rate = _periods_on_best_scale(design, y, must_be_proportional)
        damping[c] = 1 if is_forced else _damping(periods, rows.years)
        if damping[c] and is_rate:
            rate[:, c] = np.minimum(
                periods.slopes(), np.inf if is_forced else _most_rate(design, y)
            )
        elif damping[c]:
            slope[:, c] = periods.slopes()
    if not damping.any():
        return None
    has_own = np.ptp(rate + slope, axis=0).any()
    rate, slope = (table if has_own else table[:1] for table in (rate, slope))
    series = design.series.column if has_own else None
    return Trend(rows.timeline.column, rows.centre, np.ptp(times), rate, slope, damping, series)


@dataclass(frozen=True)
class Design:
    """Weighted least squares on a line in τ for each series, and on some other columns."""

    tau: Array
    weights: Array
    series: Series
    others: Array
    bends: Array  # Curves in τ, fitted so that the seasons need not stand in for a bend.

    def line_terms(self, z: Array) -> tuple[Array, Array]:
        """Each series' own best line: its value where τ is 0, and its slope."""
        series, weights = self.series, self.weights
        middles = series.means(self.tau, weights)
        tau = self.tau - middles[series.codes]
        slopes = series.sums(weights * tau * z) / (series.sums(weights * tau**2) + 1e-9)
        return series.means(z, weights, default=z.mean()) - slopes * middles, slopes

    def lines(self, z: Array) -> Array:
        levels, slopes = (each[self.series.codes] for each in self.line_terms(z))
        return np.asarray(levels + slopes * self.tau)

    def moves_with_time(self, x: Array) -> bool:
        """Whether the lines explain most of how x varies within the series."""
        within = x - self.series.means(x, self.weights)[self.series.codes]
        is_varied = self.weights @ within**2 > 1e-9 * len(x) * x.var()
        left = self.weights @ (x - self.lines(x)) ** 2
        return bool(is_varied and left < self.weights @ within**2 / 2)

    def is_a_clock(self, x: Array) -> bool:
        """A column that only ever moves one way, such as the year, is the trend itself."""
        return rises_with_time(x, self.tau) or rises_with_time(-x, self.tau)

    def coefficients(self, z: Array) -> Array:
        """Those of the `others`."""
        return np.asarray(self._solver[: self.others.shape[1]] @ z)

    def other_effects(self, z: Array) -> Array:
        return np.asarray(self.others @ self.coefficients(z))

    def fitted(self, z: Array) -> Array:
        effects = np.hstack([self.others, self.bends]) @ (self._solver @ z)
        return np.asarray(effects + self.lines(z - effects))

    @cached_property
    def _solver(self) -> Array:
        """By Frisch and Waugh: the other columns are taken about the series' lines."""
        columns = [*self.others.T, *self.bends.T]
        rest = np.array([x - self.lines(x) for x in columns]).reshape(-1, len(self.tau))
        weighted = rest * self.weights
        return np.linalg.solve(weighted @ rest.T + np.eye(len(rest)), weighted)


def best_design(rows: Evidence) -> Design:
    """Its series are those of the category whose lines fit best, by the Bayesian criterion."""
    times, years = rows.timeline.times, rows.years
    tau = (times - rows.centre) / np.ptp(times)
    seasons = bends = np.empty((len(tau), 0))
    if years and years > 1.1:
        bends = legvander(2 * tau, min(int(2 * years) - 1, 5))[:, 2:]
        angles = 2 * np.pi * years * tau[:, None] * [1, 2]
        seasons = np.hstack([np.sin(angles), np.cos(angles)])
    whole = Series(None, np.zeros(len(tau), int), 1)
    weights = rows.weights / rows.weights.mean()

    def criterion(design: Design) -> float:
        errors = [np.average((y - design.lines(y)) ** 2, weights=weights) for y in rows.y.T]
        misfit = len(tau) * np.log(np.add(errors, np.finfo(float).tiny)).mean()
        return float(misfit + 2 * design.series.n_codes * np.log(len(tau)))

    designs = (Design(tau, weights, series, seasons, bends) for series in [whole, *rows.series])
    best = min(designs, key=criterion)
    # The trend stands in for a column that moves with time, unless that is a driver.
    steady = [
        (x - x.mean()) / x.std()
        for x in rows.covariates.T
        if np.ptp(x) and not (best.moves_with_time(x) or best.is_a_clock(x))
    ]
    return replace(best, others=np.column_stack([*steady, seasons]))


def _periods_on_best_scale(
    design: Design, y: Array, must_be_proportional: bool
) -> tuple["Periods", bool]:
    """Of the target, or else of its logarithm if a gamma regression fits better; and whether so."""
    if y.min() >= 0 and y.any():
        unit = np.average(y, weights=design.weights)
        z = np.log((y / unit + 1) / 2)
        for _ in range(6):
            logs = design.fitted(z).clip(-20, 20)
            z = logs + np.minimum(y / unit / np.exp(logs), 20) - 1
        as_sum, as_product = design.fitted(y), unit * np.exp(logs)
        if must_be_proportional or is_proportional(y, design.weights, as_sum, as_product):
            return Periods.of(design, y / np.exp(design.other_effects(z))).logarithms(), True
    return Periods.of(design, y - design.other_effects(y)), False


@dataclass(frozen=True)
class Periods:
    """Each series' total weight, mean time and mean value in each period (S, P)."""

    weights: Array
    tau: Array
    z: Array

    @classmethod
    def of(cls, design: Design, z: Array) -> Self:
        ranks = rankdata(design.tau, "min") * PERIODS // (len(z) + 1)
        periods = np.unique(ranks, return_inverse=True)[1]
        shape = design.series.n_codes, periods.max() + 1
        cells = Series(None, design.series.codes * shape[1] + periods, shape[0] * shape[1])
        means = (cells.means(values, design.weights) for values in (design.tau, z))
        return cls(*(each.reshape(shape) for each in (cells.sums(design.weights), *means)))

    def logarithms(self) -> "Periods":
        """A period that is all 0, as before a launch, says nothing of a rate."""
        is_filled = self.z > 0
        return Periods(self.weights * is_filled, self.tau, np.log(np.where(is_filled, self.z, 1)))

    def during(self, periods: slice | Array) -> "Periods":
        return Periods(self.weights[:, periods], self.tau[:, periods], self.z[:, periods])

    def since(self, origin: float) -> "Periods":
        """Those after this share of them, and at least two."""
        n_periods = self.z.shape[1]
        return self.during(slice(min(int(origin * n_periods), n_periods - 2), None))

    def centred(self, values: Array) -> Array:
        totals = self.weights.sum(axis=1, keepdims=True)
        means = (self.weights * values).sum(axis=1, keepdims=True) / np.where(totals, totals, 1)
        return np.asarray((values - means) * (self.weights > 0))

    @cached_property
    def leverage(self) -> Array:
        """How much each series says about its slope."""
        return np.asarray((self.weights * self.centred(self.tau) ** 2).sum(axis=1) + 1e-12)

    @cached_property
    def own_slopes(self) -> Array:
        products = self.weights * self.centred(self.tau) * self.centred(self.z)
        return np.asarray(products.sum(axis=1) / self.leverage)

    @cached_property
    def residuals(self) -> Array:
        return np.asarray(self.centred(self.z - self.own_slopes[:, None] * self.tau))

    def slopes(self) -> Array:
        """Each series', shrunk towards the common one as far as they differ by chance."""
        common = np.average(self.own_slopes, weights=self.leverage)
        n_series = np.count_nonzero(self.weights.any(axis=1))
        freedom = max(1, np.count_nonzero(self.weights) - 2 * n_series)
        noise = (self.weights * self.residuals**2).sum() / freedom
        differences = self.own_slopes - common
        real = (self.leverage @ differences**2 - 2 * n_series * noise) / self.leverage.sum()
        if real <= 0 or n_series == 1:
            return np.full(len(differences), common)
        return np.asarray(common + differences * real / (real + noise / self.leverage))

    def along(self, slopes: Array, values: Array) -> Array:
        """One value for each period (P,): how far in τ the series' `values` are along their slopes.

        A shock that all the series share thus counts once, and not once for each.
        """
        weights = self.weights * slopes[:, None]
        return np.asarray((weights * values).sum(axis=0) / (slopes @ weights + 1e-300))


def _most_rate(design: Design, y: Array) -> Array:
    """Explosive growth would err without bound, so it counts only as far as the latest targets
    show it. They are taken as they are, since a season can stand in for a launch or a bend."""
    latest = Periods.of(design, y).logarithms().since(ORIGINS[-1])
    return np.asarray(np.maximum(latest.own_slopes, np.log(EXPLOSIVE_GROWTH)))


def _damping(periods: Periods, years: float | None) -> float:
    """The largest of the `DAMPINGS` that has all but come true after a few recent dates, and that
    none of them clearly rules out."""
    periods = periods.during(np.flatnonzero(periods.weights.sum(axis=0)))
    n_periods, slopes = periods.z.shape[1], periods.slopes()
    if n_periods < FEWEST_PERIODS or not slopes.any():
        return 0.0
    # A line has taken two degrees of freedom out of the strays.
    strays = periods.along(slopes, periods.residuals) * np.sqrt(n_periods / (n_periods - 2))
    # The trend moves by 1 over the span, which must be well beyond what a random walk would, whose
    # steps were like the strays'. Steps over several periods tell a walk from mere noise.
    lag = max(1, n_periods // 5)
    if np.mean((strays[lag:] - strays[:-lag]) ** 2) * n_periods / lag > 0.55:
        return 0.0
    noise = np.sqrt(np.mean(np.diff(strays, 2) ** 2) / 6)  # Unlike a residual, it ignores a bend.
    shares, bounds = [], []
    if years and years <= 1.1 and _could_be_a_season(periods, years):
        bounds.append(np.cos(1.2 * np.pi * years))  # What is left of a wave's slope soon after.
    for origin in ORIGINS:
        later = periods.since(origin)
        pulls = slopes * later.leverage
        shares.append(pulls @ later.own_slopes / (pulls @ slopes + 1e-300))
        reach = (pulls @ slopes) / (slopes**2 @ later.weights.mean(axis=1) + 1e-300)
        bounds.append(shares[-1] + 2 * noise / np.sqrt(reach + 1e-300))
    share = min(float(np.median(shares)), *bounds)
    return max((d for d in DAMPINGS.values() if share >= 0.8 * d), default=0.0)


def _could_be_a_season(periods: Periods, years: float) -> bool:
    """Within a year, only a line that fits clearly better than a yearly wave is a trend."""
    even = np.ones(len(periods.z))
    tau, z = periods.along(even, periods.tau), periods.along(even, periods.centred(periods.z))
    angles = 2 * np.pi * years * tau
    line, wave = (
        np.var(z - X @ np.linalg.lstsq(X, z)[0])
        for X in (np.c_[tau**0, tau], np.c_[tau**0, np.sin(angles), np.cos(angles)])
    )
    return bool(wave < 2 * line)
