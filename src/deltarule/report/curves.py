"""What each threshold would catch: the ROC, precision–recall and lift curves, and a table."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from deltarule.data.ranking import Ranking
from deltarule.data.scores import ranking
from deltarule.model.evaluation import Evaluation
from deltarule.network.arrays import Array
from .axes import Axes, axis, finish, legend_above
from .common import GREY, colour

MOST_CURVES, MOST_POINTS = 5, 400
FEWEST_FLAGGED = 10  # Rows. The precision of fewer is noise.
FLAGGED_SHARES = 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75


def rankings(sample: Evaluation) -> dict[int, Ranking]:
    """The positive class's; or else those of the classes or labels with the lowest AUC."""
    positive = sample.model.positive
    classes = range(len(sample.names)) if positive is None else [positive]
    found = {c: each for c in classes if (each := ranking(sample.predictions, c))}
    return {
        c: found[c] for c in sorted(sorted(found, key=lambda c: found[c].roc_auc)[:MOST_CURVES])
    }


def roc_curve(model: Any, X: Any, y: Any, ax: Axes | None = None) -> Axes:
    """Recall against the false positive rate. Of many classes, the five weakest are drawn."""
    ax = _curves(Evaluation.of(model, X, y), ax, lambda r: (r.false_positive_rate, r.recall), 0)
    ax.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1)
    return finish(ax, "false positive rate", "recall")


def precision_recall_curve(model: Any, X: Any, y: Any, ax: Axes | None = None) -> Axes:
    """Precision against recall. Of many classes, the five weakest are drawn."""
    ax = _curves(Evaluation.of(model, X, y), ax, lambda r: (r.recall, r.precision), 1)
    ax.set(xlim=(-0.03, 1.03), ylim=(0, 1.03))
    return finish(ax, "recall", "precision")


def lift_curve(model: Any, X: Any, y: Any, ax: Axes | None = None) -> Axes:
    """Precision over the class's share, against the share of the rows that is flagged."""
    sample = Evaluation.of(model, X, y)
    ax = _curves(
        sample, ax, lambda r: (100 * r.flagged, r.precision / r.prevalence), FEWEST_FLAGGED
    )
    ax.axhline(1, linestyle="--", color=GREY, linewidth=1)
    ax.set_ylim(bottom=0)
    return finish(ax, "% of the rows, the likeliest first", "lift")


def _curves(
    sample: Evaluation,
    ax: Axes | None,
    points: Callable[[Ranking], tuple[Array, Array]],
    first: int,
) -> Axes:
    """From the point `first`, with a dot at the model's own threshold."""
    if not (found := rankings(sample)):
        raise ValueError("This curve needs probabilities, and rows both in a class and out of it.")
    ax, lines, is_binary = axis(ax), [], sample.model.usual_positive is not None
    for at, curve in enumerate(found.values()):
        x, y = points(curve)
        shown = np.unique(np.linspace(min(first, len(x) // 2), len(x) - 1, MOST_POINTS).astype(int))
        lines += ax.plot(x[shown], y[shown], color=colour(at))
        if is_binary and (own := curve.point(sample.model.threshold or 0.5)):
            lines += ax.plot(x[own], y[own], "o", color=colour(at))
    names = [*(sample.names[c] for c in found), "the model's threshold"]
    legend_above(ax, lines, names[: len(lines)])
    return ax


class ThresholdRow(NamedTuple):
    threshold: float
    flagged: float
    precision: float
    recall: float
    f1: float
    lift: float
    is_own: bool


def threshold_table(sample: Evaluation) -> list[ThresholdRow]:
    """For two classes: round thresholds that flag from 1% of the rows up, and the model's own."""
    model = sample.model
    if model.usual_positive is None or not (found := rankings(sample)):
        return []
    (curve,), own = found.values(), model.threshold or 0.5
    marks = curve.thresholds[np.searchsorted(curve.flagged, FLAGGED_SHARES)].clip(0.001, 0.999)
    rounded = {round(p, 2 if 0.02 < p < 0.98 else 3) for p in marks.tolist()}
    by_point = {curve.point(threshold): threshold for threshold in (*sorted(rounded), own)}
    columns = curve.flagged, curve.precision, curve.recall, curve.f1
    table = np.column_stack([*columns, curve.precision / curve.prevalence])
    return [ThresholdRow._make([p, *table[at], p == own]) for at, p in sorted(by_point.items())]
