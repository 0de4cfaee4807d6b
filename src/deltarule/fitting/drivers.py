"""Finding the numbers that move with time and that the target follows, such as its own lags."""

from dataclasses import replace

import numpy as np

from deltarule.data.encoders import ROWS_FOR_A_COVARIATE
from deltarule.data.timeline import FEWEST_PERIODS
from deltarule.model.trend import Cells, Driver
from deltarule.network.arrays import Array
from .trends import Design, Evidence, best_design


def fit_drivers(rows: Evidence, numbers: Cells) -> list[Driver]:
    """Those of the `numbers` that move with time, if they explain most of what the trend leaves."""
    times = rows.timeline.times
    if not numbers or len(np.unique(times)) < FEWEST_PERIODS:
        return []
    without = best_design(rows)
    every = (_candidate(name, x.ravel(), rows, without) for name, x in numbers.items())
    drivers = [each for each in every if each is not None]
    if not 0 < len(drivers) <= len(times) // ROWS_FOR_A_COVARIATE:
        return []
    cells = {**numbers, rows.timeline.column: times[:, None]}
    cells[str(without.series.column)] = without.series.codes[:, None]
    X = np.hstack([each.distance(np, cells) for each in drivers])
    # In these units, the ridge hardly shrinks even one that is close to a line in time.
    units = np.array([np.std(x - without.lines(x)) + 1e-3 * x.std() for x in X.T])
    design = replace(without, others=np.hstack([X / units, without.others]))
    effects = np.zeros((len(drivers), rows.y.shape[1]))
    for c, y in enumerate(rows.y.T):
        before, after = (each.weights @ (y - each.fitted(y)) ** 2 for each in (without, design))
        if after < before / 2:
            effects[:, c] = design.coefficients(y)[: len(drivers)] / units
    return [replace(d, effect=e) for d, e in zip(drivers, effects, strict=True) if e.any()]


def _candidate(name: str, x: Array, rows: Evidence, design: Design) -> Driver | None:
    """With no effect as yet. None unless x moves with time, and is more than a measure of it."""
    if (is_known := np.isfinite(x)).mean() < 0.5:
        return None
    low, high = np.quantile(x[is_known], [0.01, 0.99])
    centre, reach = (low + high) / 2, 1.5 * (high - low)
    x = np.where(is_known, x, centre).clip(centre - reach, centre + reach)
    design = replace(design, weights=design.weights * is_known)
    if not design.moves_with_time(x) or design.is_a_clock(x):
        return None
    levels, slopes = (each[:, None] for each in design.line_terms(x))
    pace = slopes / np.ptp(rows.timeline.times)
    start, series = levels - pace * rows.centre, design.series.column
    return Driver(name, rows.timeline.column, start, pace, centre, reach, np.zeros(0), series)
