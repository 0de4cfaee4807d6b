"""What is taken out of a regression's targets before its networks learn them."""

from dataclasses import replace

import numpy as np

from deltarule.data.dataset import Dataset
from deltarule.data.encoders import covariates
from deltarule.data.encoding import Encoding
from deltarule.data.timeline import Timeline
from deltarule.model.plan import Choice, FitPlan
from deltarule.model.target import TargetTransform
from deltarule.model.trend import Driver, Trend
from deltarule.network.losses import LOSSES
from deltarule.notes import in_words, quote
from .drivers import fit_drivers
from .sizes import Series, fit_sizes, is_told_by_a_number, series_of
from .trends import DAMPINGS, Evidence, fit_trend

ROWS_FOR_A_TREND = 50_000


def fit_adjustments(
    plan: FitPlan, rates: Dataset, encoding: Encoding
) -> tuple[FitPlan, TargetTransform]:
    """The sizes of any series, and then the drivers and the trend in what those leave."""
    has_log_link = LOSSES[plan.loss].has_log_link
    weights = np.ones(len(rates)) if rates.weights is None else rates.weights.astype(float)
    series = series_of(rates, encoding)
    transform = TargetTransform(encoding)
    sizes = [] if has_log_link else fit_sizes(rates.y, weights, series)
    # Outside a panel, new levels are to be expected, and only a number could tell their size.
    if sizes and (plan.time_column or not is_told_by_a_number(sizes, rates, encoding)):
        transform = replace(transform, sizes=sizes)
        columns = list(dict.fromkeys(each.column for each in sizes))
        text = (
            f"Sizes: the target is learnt relative to its usual size for each "
            f"{in_words([quote(name) for name in columns])}, since those differ widely."
        )
        plan = plan.decided(Choice("sizes", text, columns[0]), size_columns=columns)
    if plan.time_column is None or plan.trend == "none":
        return plan, transform
    return _fit_in_time(plan, replace(rates, weights=weights), transform, series)


def _fit_in_time(
    plan: FitPlan, rates: Dataset, transform: TargetTransform, series: list[Series]
) -> tuple[FitPlan, TargetTransform]:
    column, encoding = str(plan.time_column), transform.encoding
    has_log_link = LOSSES[plan.loss].has_log_link
    rows = np.flatnonzero(Timeline.of(rates, column).is_usual)
    if not len(rows := rows[:: 1 + len(rates) // ROWS_FOR_A_TREND]):
        return _with_trend(plan, None), transform
    data = rates.in_memory().take(rows)
    data = replace(data, y=transform.relative_to_size(data.X, data.y)[0])
    evidence = _evidence(data, encoding, [s._replace(codes=s.codes[rows]) for s in series], column)

    names = [name for name in encoding.used_columns if encoding.kind(name) == "number"]
    numbers = encoding.cells(data.X, [name for name in names if name != column])
    # Under a log link, what the networks learn may not be negative.
    drivers = [] if has_log_link else fit_drivers(evidence, numbers)
    drivers = [d for d in drivers if (d.effect * plan.monotonic.get(d.column, 0) >= 0).all()]
    if drivers:
        plan, transform = _with_drivers(plan, drivers), replace(transform, drivers=drivers)
        cells = transform.cells(data.X)
        evidence = evidence._replace(y=evidence.y - sum(d.line(np, cells)[1] for d in drivers))
    trend = fit_trend(evidence, has_log_link, is_forced=plan.trend == "full")
    return _with_trend(plan, trend), replace(transform, trend=trend)


def _evidence(data: Dataset, encoding: Encoding, series: list[Series], column: str) -> Evidence:
    assert data.weights is not None
    others = [e for e in encoding.encoders if e.column != column and not e.is_fitted_to_target]
    return Evidence(
        Timeline.of(data, column),
        is_date=encoding.kind(column) == "date",
        y=data.y,
        weights=data.weights,
        covariates=covariates(others, data.X),
        series=series,
    )


def _with_drivers(plan: FitPlan, drivers: list[Driver]) -> FitPlan:
    columns = [each.column for each in drivers]
    text = (
        f"Drivers: the target follows {in_words([quote(name) for name in columns])} in a straight "
        "line past the training rows' values, which moved with time. To stop that, give "
        "`trend=False`."
    )
    return plan.decided(Choice("drivers", text, columns[0]), drivers=columns)


def _with_trend(plan: FitPlan, trend: Trend | None) -> FitPlan:
    column = plan.time_column
    if trend is None:
        text = f"Trend: none in {quote(column)} is carried on, since the times are too few."
        if plan.trend == "candidate":
            text = (
                f"Trend: none in {quote(column)} is carried on, since the rows show none that "
                "lasts and that neither chance nor a season could explain. To have one, give "
                "`trend=True`."
            )
        return plan.decided(Choice("trend", text, column, is_routine=True), trend="none")
    kind = next(name for name, damping in DAMPINGS.items() if damping == trend.damping.max())
    text = f"Trend: {'a growth rate' if trend.rate.any() else 'a line'} in {quote(column)}"
    text += f" for each {quote(trend.series)}" if trend.series else ""
    text += " is carried on" + (" at half its pace" if kind == "damped" else "")
    if plan.trend == "candidate":
        text += ", as backtests bear out. To stop that, give `trend=False`"
    return plan.decided(Choice("trend", f"{text}.", column), trend=kind)
