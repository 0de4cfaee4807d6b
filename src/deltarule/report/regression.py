"""The plots of a regressor's errors."""

from typing import Any

import numpy as np

from deltarule.model.drift import spelt
from deltarule.model.evaluation import Evaluation, named_frame
from deltarule.model.record import Model
from deltarule.network.arrays import Array
from .axes import Axes, axis, finish, label, labels, legend_above
from .common import BLUE, GREY, ORANGE, sampled, shown_name
from .layers import FEWEST_ROWS

MOST_POINTS, MOST_PERIODS = 1000, 24


def predictions(model: Any, X: Any, y: Any, ax: Axes | None = None, *, output: int = 0) -> Axes:
    """A regressor's true values against its predictions."""
    predicted, true, name = _numbers(model, X, y, output)
    ax = _scatter(axis(ax), predicted, true)
    ends = [min(predicted.min(), true.min()), max(predicted.max(), true.max())]
    ax.plot(ends, ends, "--", color=GREY, linewidth=1)
    return finish(ax, f"predicted {name}", f"true {name}")


def residuals(model: Any, X: Any, y: Any, ax: Axes | None = None, *, output: int = 0) -> Axes:
    """A regressor's errors against its predictions."""
    predicted, true, name = _numbers(model, X, y, output)
    ax = _scatter(axis(ax), predicted, true - predicted)
    ax.axhline(0, linestyle="--", color=GREY, linewidth=1)
    return finish(ax, f"predicted {name}", "true − predicted")


def _numbers(model: Any, X: Any, y: Any, output: int) -> tuple[Array, Array, str]:
    sample = sampled(model, X, y, MOST_POINTS)
    name = _name(sample, output)
    return sample.estimates[:, output], sample.data.y[:, output], name


def _name(sample: Evaluation, output: int) -> str:
    if sample.task != "regression":
        raise ValueError("This plot is for regressors. Plot `confusion_matrix` for a classifier.")
    return labels(sample.names, 60)[sample.checked_output(output)]


def _scatter(ax: Axes, x: Array, y: Array) -> Axes:
    alpha = float(np.clip(150 / len(x), 0.35, 0.8))
    ax.plot(x, y, "o", color=BLUE, alpha=alpha, markersize=4, markeredgewidth=0)
    ax.locator_params(nbins=5)
    return ax


def actual_and_expected(
    model: Any, X: Any, y: Any, ax: Axes | None = None, *, output: int = 0
) -> Axes:
    """The mean true value and the mean prediction, in each tenth of the rows by prediction.

    With an exposure, they are rates, and each tenth has about as much of it.
    """
    sample = Evaluation.of(model, X, y)
    name, rows = _name(sample, output), sample.counted_rows
    rates = sample.estimates[rows, output] / sample.exposures[rows, 0]
    tenths = _equal_parts(sample, rows, rates, 10)
    predicted, true = np.array([sample.means(part) for part in tenths]).T[output]
    ax, places = axis(ax), np.arange(1, len(tenths) + 1)
    handles = ax.plot(places, true, "o-", color=ORANGE) + ax.plot(
        places, predicted, "s--", color=BLUE, markersize=4
    )
    ax.set_xticks(places)
    legend_above(ax, handles, ["actual", "expected"])
    measure = f"{name}, per unit of exposure" if sample.model.encoding.exposure else f"mean {name}"
    return finish(ax, "tenth of the predictions", measure)


def error_over_time(model: Any, X: Any, y: Any, ax: Axes | None = None, *, output: int = 0) -> Axes:
    """The mean error and the mean absolute error, by the model's column of times or dates."""
    sample = Evaluation.of(model, X, y)
    name = _name(sample, output)
    if (column := time_column(sample.model)) is None:
        raise ValueError("This model has no column of dates or times.")
    encoding = sample.model.encoding
    times = encoding.encoder(column).cells(named_frame(sample.model, sample.data.X)[column])
    rows = sample.counted_rows[np.isfinite(times[sample.counted_rows])]
    errors = sample.truth[:, output] - sample.estimates[:, output]
    weights = np.ones(len(errors)) if sample.data.weights is None else sample.data.weights
    columns = np.column_stack([times, errors, np.abs(errors)])
    periods = _equal_parts(
        sample, rows, times[rows], min(MOST_PERIODS, 2 + len(rows) // FEWEST_ROWS)
    )
    means = [np.average(columns[part], 0, weights[part]) for part in periods]
    middles, bias, size = np.reshape(means, (-1, 3)).T
    ax = axis(ax)
    ax.axhline(0, linestyle="--", color=GREY, linewidth=1)
    handles = ax.plot(middles, size, "s-", color=BLUE, markersize=4)
    handles += ax.plot(middles, bias, "o-", color=ORANGE, markersize=4)
    if encoding.kind(column) == "date" and len(middles):
        ticks = np.unique(middles[[0, len(middles) // 2, -1]])
        ax.set_xticks(ticks, [spelt(encoding.encoder(column), tick) for tick in ticks])
    legend_above(ax, handles, ["mean absolute error", "true − predicted"])
    return finish(ax, label(shown_name(sample.model, column), 60), f"error in {name}")


def time_column(model: Model) -> str | None:
    """The input that orders the rows, or else the first of dates."""
    encoding, planned = model.encoding, model.plan and model.plan.time_column
    if planned in encoding.used_columns and encoding.kind(planned) in ("number", "date"):
        return planned
    return next((e.column for e in encoding.encoders if e.kind == "date"), None)


def _equal_parts(sample: Evaluation, rows: Array, keys: Array, count: int) -> list[Array]:
    """The rows in order of their keys, in parts of about equal weight. Equal keys stay together."""
    weights = sample.exposures[rows, 0]
    weights = weights if sample.data.weights is None else weights * sample.data.weights[rows]
    codes = np.unique(keys, return_inverse=True)[1]
    by_key = np.bincount(codes, weights)
    parts = ((by_key.cumsum() - by_key / 2) * count // by_key.sum())[codes]
    return [rows[parts == part] for part in np.unique(parts)]
