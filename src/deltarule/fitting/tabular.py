"""A Tabular fit: its stages in order, and the model that they make."""

from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np

from deltarule import clock
from deltarule.data.dataset import Dataset
from deltarule.data.timeline import Timeline
from deltarule.model.decision import check_decision, decided
from deltarule.model.errors import Horizon
from deltarule.model.evaluation import Evaluation
from deltarule.model.record import Model
from deltarule.model.references import fit_references, reference_sample
from deltarule.network.arrays import Array
from . import calibration
from .assembly import assemble
from .calibration import Calibration
from .members import Members, fit_members
from .options import TabularOptions
from .planning import Planned
from .preprocessing import Preprocessed, preprocess
from .residuals import error_quantiles, through_zero

BACKTEST_SHARE, SPREAD_SHARE = 0.1, 0.05  # Of a time limit.
ROWS_FOR_A_BACKTEST = 20
FORECAST_SHARE = 0.4  # Of the rows. A fifth is often one calm season, and promises too much.


class TabularFit(NamedTuple):
    model: Model
    recipes: list[dict[str, Any]]  # Those that were kept.
    validated: Dataset  # The rows that were predicted by members that never trained on them,
    estimates: Array  # and their probabilities or predictions (N, C).


def fit_tabular(planned: Planned, options: TabularOptions) -> TabularFit:
    decision = options.settings.get("threshold"), options.settings.get("pos_label")
    check_decision(planned.data, *decision)
    inputs = preprocess(planned, options)
    has_backtest = inputs.plan.intervals and inputs.plan.time_column is not None
    members = fit_members(inputs, options, options.deadline(1 - BACKTEST_SHARE * has_backtest))
    found = _calibrate(members, options)
    if has_backtest:
        horizon = _backtest(planned, members.inputs, options)
        found = replace(found, output=replace(found.output, horizon=horizon))
    model = _assemble(members, found, options)
    if decision != (None, None) or model.has_probabilities:
        model = decided(model, *decision)
    recipes = [asdict(each.recipe) for each in members.by_recipe]
    return TabularFit(model, recipes, inputs.validated, found.estimates)


def _calibrate(members: Members, options: TabularOptions) -> Calibration:
    plan = members.inputs.plan
    if plan.task != "regression":
        return calibration.calibrate_classes(members)
    found = calibration.calibrate_total(members)
    if not plan.intervals:
        return found
    return calibration.calibrate_errors(members, found, options.deadline_from_now(SPREAD_SHARE))


def _backtest(planned: Planned, inputs: Preprocessed, options: TabularOptions) -> Horizon | None:
    """A small model of the earlier rows forecasts the later ones. It might have erred either way,
    so only the sizes of its errors are kept."""
    data = replace(inputs.rows.data.in_memory(), groups=None, times=None, folds=None)
    timeline = Timeline.of(data, str(inputs.plan.time_column))
    known = timeline.times[timeline.is_usual]
    if len(known) < ROWS_FOR_A_BACKTEST or not np.ptp(known):
        return None
    start = min(np.quantile(known, 1 - FORECAST_SHARE), known[known < known.max()].max())
    later = np.flatnonzero(timeline.times > start)
    small = replace(options, n_folds=2, recipes=(), preset="fast", callbacks=(), validation=None)
    small = replace(small, seconds=options.seconds and options.seconds * BACKTEST_SHARE)
    try:
        fit = fit_tabular(planned.of_rows(data.without(later)), replace(small, started=clock.now()))
    except ValueError:  # The earlier rows are too few, or all alike.
        return None
    rows = data.take(later)
    forecast = Evaluation(fit.model, rows).estimates
    forecast, true = inputs.transform.relative_to_size(rows.X, forecast, rows.y)
    errors = error_quantiles(forecast, np.abs(true - forecast), rows.weights)
    errors = through_zero(errors) if inputs.encoding.exposure else errors
    return Horizon(timeline.column, float(known.max()), float(known.max() - start), errors)


def _assemble(members: Members, found: Calibration, options: TabularOptions) -> Model:
    inputs, data = members.inputs, members.inputs.rows.data
    sample = inputs.encoding.transform(reference_sample(data.X))
    return assemble(
        options.estimator,
        options.settings,
        inputs.plan,
        data,
        inputs.encoding,
        members=members.networks,
        member_weights=members.weights,
        history=max(members.by_recipe, key=lambda each: each.share).history,
        trend=inputs.transform.trend,
        drivers=list(inputs.transform.drivers),
        sizes=list(inputs.transform.sizes),
        baseline=inputs.baseline,
        output=found.output,
        best_thresholds=found.best_thresholds,
        spread=found.spread,
        references=fit_references(members.networks, None, sample),
    )
