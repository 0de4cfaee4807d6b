"""Which columns a model leans on, and how its predictions follow each of them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from deltarule.data.encoders import CategoryEncoder, Encoder
from deltarule.data.text_encoders import TextEncoder
from deltarule.model.evaluation import Evaluation
from deltarule.model.record import Model
from deltarule.model.words import text_encoders, word_effects
from deltarule.network.arrays import Array
from deltarule.tables.cells import distinct_texts
from .layers import main_member, passes

MOST_SHUFFLED = 30  # Columns. Of a wider table, the likeliest are picked by their gradients.
MOST_ROWS, MOST_CELLS = 2000, 400_000
MOST_WORDS = 10  # For each of as many classes.
EFFECT_ROWS, EFFECT_POINTS, MOST_LEVELS = 200, 25, 100


def importances(sample: Evaluation) -> "pd.Series[float]":
    """How much the error rises when a column is shuffled, the largest first."""
    columns = sample.model.encoding.used_columns
    sample = sample.sample(int(np.clip(MOST_CELLS // len(columns), EFFECT_ROWS, MOST_ROWS)))
    repeats = int(np.clip(MOST_SHUFFLED // len(columns), 1, 3))
    if len(columns) > MOST_SHUFFLED:
        columns = _likeliest(sample)
    return sample.permutation_importances(repeats, columns)


def _likeliest(sample: Evaluation) -> list[str]:
    """The columns whose variation moves the rows' losses the most, to first order."""
    traces, deltas = passes(sample)
    x = traces[0].x
    changes = np.abs(deltas[0] @ main_member(sample)["weights.0"].T * (x - x.mean(axis=0)))
    by_column = pd.Series(changes.mean(0), sample.model.encoding.sources).groupby(level=0).sum()
    return [str(name) for name in by_column.nlargest(MOST_SHUFFLED).index]


def telling_words(sample: Evaluation, column: str) -> dict[str, list[str]]:
    """Under a heading for each class, or for each way that a number can go, the words of a column
    of text that push hardest that way, over the rows that have them."""
    model, sample = sample.model, sample.sample(MOST_ROWS)
    names, frame = sample.names, sample.data.X
    if sample.task == "regression":
        ways = {f"{verb} {names[0]}": (0, sign) for verb, sign in (("Raise", 1), ("Lower", -1))}
    else:
        commonest = np.sort(np.argsort(-sample.truth.sum(axis=0))[:MOST_WORDS])
        ways = {f"Towards {names[c]}": (c, 1) for c in commonest.tolist()}
    found = {}
    for heading, (c, sign) in ways.items():
        effects = word_effects(model, frame, text_encoders(model)[column], np.full(len(frame), c))
        by_word = (sign * effects.effect).groupby(effects.word)
        # As if each were in a few more rows, to no effect, so that no rare word leads by chance.
        pushes = by_word.sum() / (by_word.size() + MOST_WORDS)
        found[heading] = pushes[pushes > 0].nlargest(MOST_WORDS).index.tolist()
    return found


class Effect(NamedTuple):
    kind: str
    values: Array  # That the column was set to.
    means: Array  # (values, C): the mean estimate over the rows.
    n_values: int  # That a category has in these rows, of which the commonest are tried.


def effect(model: Model, frame: pd.DataFrame, column: str) -> Effect:
    """Partial dependence: the mean prediction when every row is given one value in `column`."""
    encoder = model.encoding.encoder(column)
    kind = "category" if isinstance(encoder, CategoryEncoder | TextEncoder) else encoder.kind
    values = _levels(frame[column]) if kind == "category" else _numbers(frame[column], encoder)
    n_values, values = len(values), values[:MOST_LEVELS]
    rows = frame.iloc[:: -(-len(frame) // EFFECT_ROWS)]
    trials = rows.iloc[np.tile(np.arange(len(rows)), len(values))].reset_index(drop=True)
    trials[column] = np.repeat(values, len(rows))
    results = model.estimates(model.forward(trials))
    means = results.reshape(len(values), len(rows), -1).mean(axis=1)
    style = model.encoding.schema and model.encoding.schema.columns.get(column)
    if kind == "number" and (frame[column].dtype == bool or (style and style.kind == "boolean")):
        kind, values = "category", values.astype(bool).astype(str)
    return Effect(kind, values, means, n_values)


def _levels(column: "pd.Series[float]") -> Array:
    places, texts = distinct_texts(column)
    return np.array(pd.Series(texts).take(places).value_counts().index, object)


def _numbers(column: "pd.Series[float]", encoder: Encoder) -> Array:
    x = encoder.cells(column)
    if not np.isfinite(x).any():
        raise ValueError(f"The column {column.name!r} is empty in these rows.")
    values = np.unique(x := x[np.isfinite(x)])
    if len(values) > EFFECT_POINTS:  # The outermost values are too rare to trust.
        marks = np.linspace(0.02, 0.98, EFFECT_POINTS)
        common = np.unique(np.quantile(x, marks, method="nearest"))
        values = common if len(common) > 2 else np.quantile(values, marks, method="nearest")
    return values.round().astype("datetime64[s]") if encoder.kind == "date" else values
