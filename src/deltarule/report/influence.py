"""Which columns a model leans on, and how its predictions follow each of them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from deltarule.data.columns import as_days, as_levels, as_numbers
from deltarule.model.record import Model
from deltarule.model.scores import permutation_importances
from deltarule.network.architecture import BIN_WIDTH, LEVEL_WIDTH
from deltarule.network.arrays import Array
from deltarule.report.layers import main_member, passes
from deltarule.report.sample import Sample, column_names, estimates, used_columns

MOST_SHUFFLED = 30  # Columns. Of a wider table, the likeliest are picked by their gradients.
MOST_ROWS, MOST_CELLS = 2000, 400_000
EFFECT_ROWS, EFFECT_POINTS, EFFECT_LEVELS = 200, 25, 10


def importances(sample: Sample) -> "pd.Series[float]":
    """How much the error rises when a column is shuffled, the largest first."""
    columns = used_columns(sample.model)
    sample = sample.smaller(int(np.clip(MOST_CELLS // len(columns), EFFECT_ROWS, MOST_ROWS)))
    repeats = int(np.clip(MOST_SHUFFLED // len(columns), 1, 3))
    if len(columns) > MOST_SHUFFLED:
        columns = _likeliest(sample)
    return permutation_importances(sample.model, sample.frame, sample.y, repeats, columns=columns)


def error_name(model: Model) -> str:
    if model.output.task == "regression":
        return "RMSE"
    return "log loss" if model.has_probabilities else "share of mistakes"


def _likeliest(sample: Sample) -> list[str]:
    """The columns whose variation moves the rows' losses the most, to first order."""
    traces, deltas = passes(sample)
    x = traces[0].x
    changes = np.abs(deltas[0] @ main_member(sample)["weights.0"].T * (x - x.mean(axis=0)))
    by_column = pd.Series(changes.mean(axis=0)).groupby(np.array(_sources(sample.model))).sum()
    return [str(name) for name in by_column.nlargest(MOST_SHUFFLED).index]


def _sources(model: Model) -> list[str]:
    """The column behind each value that reaches the first layer."""
    if model.encoding is None:
        return column_names(model)
    numbers, categories = model.encoding.numbers, model.encoding.categories
    return [
        *(n.column for n in numbers),
        *(n.column for n in numbers if n.has_gaps),
        *(n.column for n in numbers for _ in n.steps),
        *(c.column for c in categories if not c.embedded for _ in c.levels),
        *(n.column for n in numbers if n.edges is not None for _ in range(BIN_WIDTH)),
        *(c.column for c in categories if c.embedded for _ in range(LEVEL_WIDTH)),
        *(c.column for c in model.encoding.calendars for _ in range(LEVEL_WIDTH)),
    ]


def kind_of(model: Model, column: str) -> str:
    """How the model reads a column: as a "number", a "date" or a "category"."""
    if column not in used_columns(model):
        raise ValueError(f"The model does not use a column {column!r}.")
    return model.encoding.kinds[column] if model.encoding else "number"


class Effect(NamedTuple):
    kind: str
    values: Array  # That the column was set to.
    means: Array  # (values, C): the mean estimate over the rows.


def effect(model: Model, frame: pd.DataFrame, column: str) -> Effect:
    """Partial dependence: the mean prediction when every row is given one value in `column`."""
    kind = kind_of(model, column)
    values = _typical_values(frame[column], kind)
    rows = frame.iloc[:: -(-len(frame) // EFFECT_ROWS)]
    trials = rows.iloc[np.tile(np.arange(len(rows)), len(values))].reset_index(drop=True)
    trials[column] = np.repeat(values, len(rows))
    results = estimates(model, model.outputs(trials))
    return Effect(kind, values, results.reshape(len(values), len(rows), -1).mean(axis=1))


def _typical_values(column: "pd.Series[float]", kind: str) -> Array:
    if kind == "category":
        places, texts = as_levels(column)
        return np.array(pd.Series(texts).take(places).value_counts().index[:EFFECT_LEVELS], object)
    x = as_days(column) if kind == "date" else as_numbers(column)
    if np.isnan(x).all():
        raise ValueError(f"The column {column.name!r} is empty in these rows.")
    values = np.unique(x[~np.isnan(x)])
    if len(values) > EFFECT_POINTS:  # The outermost values are too rare to trust.
        marks = np.linspace(0.02, 0.98, EFFECT_POINTS)
        common = np.unique(np.nanquantile(x, marks, method="nearest"))
        values = common if len(common) > 2 else np.quantile(values, marks, method="nearest")
    return (values * 86400).round().astype("datetime64[s]") if kind == "date" else values
