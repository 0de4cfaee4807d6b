"""What a Tabular regression does about dates past its training rows'."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from deltarule.data.dataset import Dataset
from deltarule.data.encoders import covariates
from deltarule.data.timeline import Timeline
from deltarule.model.calibration import error_quantiles
from deltarule.model.errors import Horizon
from deltarule.model.evaluation import Evaluation
from deltarule.model.record import Model
from deltarule.model.trend import Trend

ROWS_FOR_A_TREND = 50_000
ROWS_FOR_A_BACKTEST = 20
FORECAST_SHARE = 0.4  # Of the rows. A fifth is often one calm season, and promises too much.


def trend(data: Dataset, timeline: Timeline, model: Model) -> Trend | None:
    encoding, scaling, column = model.encoding, model.output.scaling, timeline.column
    assert scaling is not None
    rows = np.flatnonzero(timeline.is_usual)[:: 1 + len(data) // ROWS_FOR_A_TREND]
    data, is_date = data.in_memory().take(rows), encoding.kind(column) == "date"
    others = [e for e in encoding.encoders if e.column != column and not e.is_fitted_to_target]
    targets = scaling.apply(data.y), scaling.apply(np.zeros(data.n_outputs))
    given = covariates(others, data.X), data.times is not None
    is_amount = not (model.output.floors.any() or np.any(scaling.shift))
    return Trend.fit(column, timeline.times[rows], is_date, *targets, *given, is_amount)


def backtest(data: Dataset, timeline: Timeline, fit: Callable[[Dataset], Model]) -> Horizon | None:
    """A model of the earlier rows forecasts the later ones. It might have erred either way, so only
    the sizes of its errors are kept."""
    known = timeline.times[timeline.is_usual]
    if len(known) < ROWS_FOR_A_BACKTEST or not np.ptp(known):
        return None
    start = min(np.quantile(known, 1 - FORECAST_SHARE), known[known < known.max()].max())
    data = replace(data.in_memory(), groups=None, times=None)
    later = np.flatnonzero(timeline.times > start)
    try:
        model = fit(data.without(later))
    except ValueError:  # The earlier rows are too few, or all alike.
        return None
    forecast = Evaluation(model, rows := data.take(later)).estimates
    errors = error_quantiles(forecast, np.abs(rows.y - forecast), rows)
    return Horizon(timeline.column, float(known.max()), float(known.max() - start), errors)
