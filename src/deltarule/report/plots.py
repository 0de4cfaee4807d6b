"""The plots of `deltarule.plots` that are of curves, bars and matrices."""

import math
from typing import Any

import numpy as np
import pandas as pd
from rich.cells import cell_len

from deltarule.data.dataset import Dataset
from deltarule.data.metrics import METRICS
from deltarule.model.evaluation import Evaluation, named_frame, sample_rows
from deltarule.model.folding import live_layers
from deltarule.model.record import record_of
from deltarule.network.arrays import Array
from . import influence
from .axes import Axes, Patch, axis, finish, label, labels, legend_above, logarithmic, plain
from .common import BLUE, COLOURS, GREY, MOST_ROWS, ORANGE, colour, sampled, shown_name
from .layers import FEWEST_ROWS, layer_health

MOST_BARS, MOST_LINES = 15, 4
MOST_CLASSES, FEW_CLASSES, MOST_LEVELS = 26, 10, 10
SMALLEST_RANGE = 0.02  # Of a probability on an axis.


def learning_curve(model: Any, ax: Axes | None = None) -> Axes:
    """The training loss by epoch or, for a perceptron, its mistakes."""
    record = record_of(model)
    history = record.history
    if not history.losses:
        raise ValueError("This model has no record of its training.")
    ax = _by_epoch(axis(ax), history.mistakes or history.losses, BLUE)
    if not history.mistakes and 0 < 20 * min(history.losses) < max(history.losses):
        logarithmic(ax)
    else:  # From zero, or a curve that is really flat would seem to fall.
        ax.set_ylim(0, 1.08 * max(history.mistakes or history.losses) or 1)
        ax.locator_params("y", integer=bool(history.mistakes))
    steps = "iteration" if record.settings.get("solver") == "lbfgs" else "epoch"
    measure = "mistakes of all units, in training" if history.mistakes else "training loss"
    return finish(ax, steps, measure)


def validation_curve(model: Any, ax: Axes | None = None) -> Axes:
    """The score on the validation rows by epoch, with its best marked."""
    record = record_of(model)
    scores = np.array(record.history.scores)
    if not len(scores):
        raise ValueError("This model had no validation rows. Fit with early_stopping or X_val.")
    metric = METRICS[str(record.history.metric)]
    name = metric.title if metric.perfect else metric.error_title
    scores, best = (scores, np.argmax) if metric.perfect else (-scores, np.argmin)
    ax = _by_epoch(axis(ax), scores, ORANGE)
    mark = ax.plot(best(scores) + 1, scores[best(scores)], "o", color=ORANGE)
    legend_above(ax, mark, [f"best, at epoch {best(scores) + 1}"])
    return finish(ax, "epoch", f"validation {name}")


def _by_epoch(ax: Axes, values: Any, shade: str) -> Axes:
    ax.plot(np.arange(1, len(values) + 1), values, color=shade, marker="." * (len(values) < 25))
    ax.locator_params("x", integer=True, min_n_ticks=1)
    return ax


def confusion_matrix(model: Any, X: Any, y: Any, ax: Axes | None = None) -> Axes:
    """Rows by true and predicted class. For multilabel targets, each label's hits and misses."""
    evaluation = Evaluation.of(model, X, y)
    if evaluation.task == "regression":
        raise ValueError("A confusion matrix is for classes. Plot `residuals` for a regressor.")
    if evaluation.task == "classification":
        return confusion_cells(evaluation.scores.confusion, evaluation.scores.classes, ax)
    said, true = evaluation.predictions.predicted == 1, evaluation.data.y == 1
    cases = said & true, ~said & true, said & ~true, ~said & ~true
    counts, names = np.column_stack([case.sum(axis=0) for case in cases]), evaluation.names
    kept = _largest(counts[:, 1] + counts[:, 2], FEW_CLASSES)
    outcomes, right = ["found", "missed", "false\nalarm", "rightly\nabsent"], [1, 0, 0, 1]
    return _cells(axis(ax), counts[kept], labels(names[c] for c in kept), outcomes, right)


def confusion_cells(counts: Any, classes: Any, ax: Axes | None = None) -> Axes:
    """Of very many classes, those with the most mistakes are shown."""
    kept = _largest(counts.sum(axis=0) + counts.sum(axis=1) - 2 * counts.diagonal(), MOST_CLASSES)
    names = labels((classes[c] for c in kept), 16, max(1, min(4, 10 // len(kept))))
    ax = _cells(axis(ax), counts[np.ix_(kept, kept)], names, names, np.eye(len(kept), dtype=bool))
    if max(cell_len(line) for name in names for line in name.split("\n")) * len(names) > 32:
        angle = 40 if len(names) <= FEW_CLASSES else 90
        for text in ax.get_xticklabels():
            text.set(rotation=angle, ha="right", va="center", rotation_mode="anchor")
    some = f" ({len(kept)} most confused of {len(classes)})" if len(kept) < len(classes) else ""
    return finish(ax, f"predicted{some}", "true")


def _largest(values: Array, count: int) -> Array:
    return np.sort(np.argsort(-values, kind="stable")[:count])


def _cells(ax: Axes, counts: Array, rows: list[str], columns: list[str], right: Any) -> Axes:
    """Right answers are blue and wrong ones orange, deeper for a larger share of their row."""
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    right = np.broadcast_to(right, counts.shape)
    room = 0.8 * ax.bbox.width * 72 / ax.figure.dpi / len(columns)  # Of a cell, in points.
    size = min(10, room / (0.6 * len(f"{counts.max():,}") + 0.3))
    for (i, j), count in np.ndenumerate(counts):
        if count:
            shade = BLUE if right[i, j] else ORANGE, _depth(shares[i, j])
            ax.fill(j + np.array([-1, 1, 1, -1]) * 0.47, i + np.repeat([-0.47, 0.47], 2), fc=shade)
        if count or len(rows) <= 5:
            ax.text(j, i, f"{count:,}", ha="center", va="center", fontsize=size)
    ax.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(rows) - 0.5, -0.5))
    ax.set_xticks(range(len(columns)), columns)
    ax.set_yticks(range(len(rows)), rows)
    ax.tick_params(length=0, labelsize=min(8.5, max(room, 5)))
    marks = 0.01, 0.1, 0.5, 1.0
    scale = [Patch(facecolor=(GREY, _depth(share))) for share in marks]
    legend_above(ax, scale, ["1%", "10%", "50%", "100% of the row"])
    ax.spines[:].set_visible(False)
    ax.grid(False)
    plain(ax.get_xticklabels() + ax.get_yticklabels())
    return ax


def _depth(share: float) -> float:
    return float(0.08 + 0.6 * share**0.5)


def calibration(model: Any, X: Any, y: Any, ax: Axes | None = None) -> Axes:
    """How often what the model gives some probability comes true, with 95% intervals."""
    sample = sampled(model, X, y)
    if not sample.model.has_probabilities:
        raise ValueError(f"A {sample.model.estimator} gives no probabilities to calibrate.")
    p, true, subject = sample.estimates, sample.truth, "a label"
    if sample.task == "classification":
        c = sample.model.positive
        picked = np.arange(len(p)), p.argmax(axis=1) if c is None else np.full(len(p), c)
        subject = "the predicted class" if c is None else labels(sample.names, 48)[c]
        p, true = p[picked], true[picked]
    bands = int(np.clip(((p > 0.1) & (p < 0.9)).sum() // 25, 4, 10))
    table = pd.DataFrame({"p": p.ravel(), "true": true.ravel()})
    groups = table.groupby(np.minimum(p.ravel() * bands, bands - 1).astype(int))
    (claimed, share), n = groups.mean().to_numpy().T, groups.size().to_numpy()
    centre = (share + 1.92 / n) / (1 + 3.84 / n)  # Wilson's interval.
    reach = 1.96 * np.sqrt(share * (1 - share) / n + 0.96 / n**2) / (1 + 3.84 / n)
    ax = axis(ax)
    ax.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1)
    ax.vlines(claimed, centre - reach, centre + reach, color=BLUE, alpha=0.35, linewidth=3)
    ax.plot(claimed, share, "o-", color=BLUE, markersize=5)
    return finish(ax, f"probability given to {subject}", "share that came true")


def importances(model: Any, X: Any, y: Any, ax: Axes | None = None) -> Axes:
    """The columns whose shuffling raises the error the most."""
    sample = sampled(model, X, y)
    return importance_bars(sample, influence.importances(sample), ax)


def importance_bars(sample: Evaluation, rises: "pd.Series[float]", ax: Axes | None = None) -> Axes:
    ax, top = axis(ax), rises.head(MOST_BARS)
    ax.barh(range(len(top)), top.to_numpy(), color=BLUE, height=0.7)
    _name_rows(ax, [shown_name(sample.model, name) for name in top.index])
    return finish(ax, f"rise in {sample.error[0]}")


def _name_rows(ax: Axes, names: Any) -> None:
    ax.set_yticks(range(len(names)), labels(names, 20, 2 if len(names) <= 8 else 1))
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params("y", length=0)
    ax.locator_params("x", nbins=4)
    plain(ax.get_yticklabels())


def effect(
    model: Any, X: Any, column: str | int, ax: Axes | None = None, *, names: list[str] | None = None
) -> Axes:
    """The mean prediction as one column is changed and the others are held (partial dependence).

    Of many classes or outputs, those that change the most are drawn. `names` renames them.
    """
    record, column = record_of(model), str(column)
    rows = X.X if isinstance(X, Dataset) else record.encoding.read(X)
    if not rows.shape[0]:
        raise ValueError("There are no rows to show.")
    frame = named_frame(record, getattr(rows, "iloc", rows)[sample_rows(rows, MOST_ROWS)])
    kind, values, means, n_values = influence.effect(record, frame, column)
    task, names = record.output.task, names or record.output_names
    binary = task == "classification" and len(names) == 2
    drawn = (
        [record.positive or 0] if binary else _largest(np.ptp(means, axis=0), MOST_LINES).tolist()
    )
    measure = "probability" if record.has_probabilities else "predicted share"
    measure = "prediction" if task == "regression" else measure
    ax, handles, name = axis(ax), [], label(shown_name(record, column), 60)
    shades = {c: colour(c if 2 < len(names) <= len(COLOURS) else i) for i, c in enumerate(drawn)}
    if kind == "category":
        order = _extremes(means[:, drawn])
        if len(order) < n_values:
            tried = f"the {len(values)} commonest of " * (len(values) < n_values)
            name = f"{label(name, 30)}: the {len(order)} most extreme of {tried}{n_values:,} values"
        for c, shade in shades.items():
            handles += ax.plot(means[order, c], range(len(order)), "o", color=shade)
        ax.grid(axis="y", color=GREY, alpha=0.25)
        _name_rows(ax, values[order])
        ax.margins(x=0.12)
    else:
        for c, shade in shades.items():
            handles += ax.plot(values, means[:, c], color=shade, marker="o" * (len(values) < 9))
        if kind == "date":
            ends = np.unique(values[[0, len(values) // 2, -1]])
            ax.set_xticks(ends, np.datetime_as_string(ends, "D"))
        else:
            ax.locator_params(nbins=5)
    if task != "regression" and np.ptp(means[:, drawn]) < SMALLEST_RANGE:  # Let flat look flat.
        low = np.clip(means[:, drawn].mean() - SMALLEST_RANGE, 0, 1 - 2 * SMALLEST_RANGE)
        (ax.set_xlim if kind == "category" else ax.set_ylim)(low, low + 2 * SMALLEST_RANGE)
    if len(drawn) > 1:
        legend_above(ax, handles, [names[c] for c in drawn])
    else:
        measure = f"{measure} of {labels(names, 48)[drawn[0]]}"
    return finish(ax, measure, name) if kind == "category" else finish(ax, name, measure)


def _extremes(means: Array) -> Array:
    """Of a category's values, those with the highest and lowest of any curve, in order."""
    ranks = means.argsort(axis=0).argsort(axis=0)
    kept = _largest(np.abs(ranks - (len(means) - 1) / 2).max(axis=1), MOST_LEVELS)
    return kept[np.argsort(-means[kept, 0], kind="stable")]


def gradient_sizes(model: Any, X: Any, y: Any, ax: Axes | None = None) -> Axes:
    """How large a row's deltas and weight gradients are in each layer, on a log scale."""
    layers, ax = layer_health(sampled(model, X, y)), axis(ax)
    sizes = np.array([(layer.delta, layer.gradient) for layer in layers])
    sizes = np.where(sizes > 0, sizes, np.nan)
    handles = ax.plot(sizes[:, 0], "o-", color=BLUE) + ax.plot(sizes[:, 1], "s-", color=ORANGE)
    if np.isfinite(sizes).any():
        ax.set_ylim(np.nanmin(sizes) / 4, np.nanmax(sizes) * 4)
        logarithmic(ax)
    _name_layers(ax, [layer.name for layer in layers])
    legend_above(ax, handles, ["deltas", "weight gradients"])
    return finish(ax, "layer", "size for a typical row")


def unit_health(model: Any, X: Any, y: Any, ax: Axes | None = None) -> Axes:
    """The share of each hidden layer's units that are working, dead or saturated."""
    layers = layer_health(sampled(model, X, y))[:-1]
    if not layers:
        raise ValueError("This network has no hidden layer.")
    if layers[0].dead is None:
        raise ValueError(f"Telling whether a unit is dead needs {FEWEST_ROWS} rows or more.")
    idle = np.array([(h.dead, h.saturated) for h in layers]).T / [h.layer.units for h in layers]
    shares, ax = 100 * np.vstack([1 - idle.sum(axis=0), idle]), axis(ax)
    parts = zip(shares, shares.cumsum(axis=0) - shares, (BLUE, GREY, ORANGE), strict=True)
    bars = [ax.bar(range(len(layers)), h, 0.6, bottom, color=shade) for h, bottom, shade in parts]
    ax.set_ylim(0, 100)
    _name_layers(ax, [layer.name for layer in layers])
    legend_above(ax, bars, ["working", "dead", "saturated"])
    return finish(ax, "hidden layer", "% of units")


def _name_layers(ax: Axes, names: list[str]) -> None:
    ax.set_xticks(range(len(names)), [name.removeprefix("hidden ") for name in names])
    ax.set_xlim(-0.7, len(names) - 0.3)


def weight_images(
    model: Any, shape: tuple[int, int] | None = None, ax: Axes | None = None, *, most: int = 40
) -> Axes:
    """For images: the first layer's units, each as a picture of its weights. Red is positive."""
    record = record_of(model)
    W = live_layers(record)[0][0]
    height, width = shape or (math.isqrt(len(W)),) * 2
    if record.encoding.encoders or height * width != len(W):
        raise ValueError(f"The model's inputs are not the pixels of a {height} × {width} image.")
    tiles = W.T[:most] / np.maximum(np.abs(W.T[:most]).max(axis=1, keepdims=True), 1e-30)
    across = math.ceil(len(tiles) / max(1, math.isqrt(len(tiles) * 2 // 3)))
    sheet = np.full((math.ceil(len(tiles) / across) * (height + 1), across * (width + 1)), np.nan)
    for k, tile in enumerate(tiles):
        top, left = k // across * (height + 1), k % across * (width + 1)
        sheet[top : top + height, left : left + width] = tile.reshape(height, width)
    ax = axis(ax)
    ax.imshow(sheet[:-1, :-1], "RdBu_r", vmin=-1, vmax=1, interpolation="nearest")
    ax.set_axis_off()
    return ax
