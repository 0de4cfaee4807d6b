"""A model's scores for each value of a column, and its mean prediction beside the mean outcome."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from deltarule.network.arrays import Array
from deltarule.notes import quote
from deltarule.tables import load_table
from .evaluation import Evaluation, scores_of
from .reasons import cell_text

SMALL = 30  # Fewer rows than this give scores that are mostly chance.
MOST_NUMBERS, BANDS = 100, 10  # More different numbers or dates than this are put in bands.
MOST_SEGMENTS = 1000

Record = dict[str, Any]


def segment_scores(
    evaluation: Evaluation, columns: Iterable["pd.Series[Any]"]
) -> dict[str, list[Record]]:
    """By column, a record for each segment. The evaluation's `ids` are places in the columns."""
    counted, found = evaluation.counted_rows, {}
    for column in columns:
        if column.name not in evaluation.model.encoding.used_columns:  # It is yet to be parsed.
            column = load_table(column.to_frame("by")).frame["by"].rename(str(column.name))
        segments = _segments(column.iloc[evaluation.data.ids[counted]].reset_index(drop=True))
        found[str(column.name)] = [_record(evaluation, v, counted[rows]) for v, rows in segments]
    return found


def _segments(column: "pd.Series[Any]") -> list[tuple[str | None, Array]]:
    """Each one's name and rows, in the order of their values. Missing cells come last."""
    keys, count = column, column.nunique()
    if column.dtype.kind in "iufM" and count > MOST_NUMBERS:
        if column.dtype.kind == "M" and (days := column.dt.normalize()).nunique() > BANDS:
            column = days
        keys = (column.rank(method="min") - 1) * BANDS // column.count()
    elif count > MOST_SEGMENTS:
        raise ValueError(
            f"The column {quote(column.name)} has {count:,} values, past the limit of "
            f"{MOST_SEGMENTS:,} segments. Give another to `by`."
        )
    found: list[tuple[str | None, Array]] = []
    for _, cells in column.groupby(keys, observed=True):
        ends = [cells.iloc[0]] if keys is column else [cells.min(), cells.max()]
        if keys is not column and column.dtype.kind == "f":
            ends = [float(f"{end:.6g}") if end % 1 else end for end in ends]
        name = " to ".join(dict.fromkeys(str(cell_text(end)) for end in ends))
        found.append((name, cells.index.to_numpy()))
    if len(missing := np.flatnonzero(column.isna())):
        found.append((None, missing))
    return found


def _record(evaluation: Evaluation, value: str | None, rows: Array) -> Record:
    model = evaluation.model
    ours, guesses = evaluation.predictions.take(rows), evaluation.baseline.take(rows)
    scores = scores_of(model, ours, guesses)
    if evaluation.task == "regression" and not np.ptp(ours.true, axis=0).all():
        del scores.model["r2"], scores.baseline["r2"]  # There is no variance to explain.
    shown = range(len(evaluation.names)) if model.positive is None else [model.positive]
    predicted, actual = (
        {evaluation.names[c]: float(means[c]) for c in shown} for means in evaluation.means(rows)
    )
    return {
        "value": value,
        "rows": len(rows),
        "small": len(rows) < SMALL,
        "predicted": predicted,
        "actual": actual,
        "model": scores.model,
        "baseline": scores.baseline,
    }
