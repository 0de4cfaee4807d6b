"""The few reasons for each prediction that a person is given."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from deltarule.network.arrays import Array
from .contributions import rate_contributions
from .evaluation import named_frame
from .record import Model
from .words import text_encoders, word_effects

MOST_WORDS = 3


class Reasons(NamedTuple):
    """Each is (N, reasons), the largest first. Where a row has no more, they are None or NaN."""

    columns: Array
    values: Array  # The row's cells in those columns, as text.
    words: Array  # Of free text, those that push hardest the way that the whole text does.
    parts: Array


def reasons(
    model: Model,
    rows: Any,
    chosen: Array | int | None,
    count: int,
    supporting: bool = False,
    n_threads: int | None = None,
) -> Reasons:
    """The largest `rate_contributions`. If `supporting`, only those that count towards the row's
    decision or, in a regression, towards its side of the baseline."""
    decided = model.output.decisions(model.forward(rows, n_threads=n_threads))
    if model.output.task == "classification":
        outputs = np.broadcast_to(decided if chosen is None else chosen, len(decided))
        is_yes = decided == outputs
    else:
        outputs = np.broadcast_to(0 if chosen is None else chosen, len(decided))
        is_yes = decided[np.arange(len(decided)), outputs] == 1
    found = rate_contributions(model, rows, outputs, None, n_threads)
    if model.output.task == "regression":
        is_yes = found.total > found.baseline
    sizes = found.parts * np.where(is_yes, 1, -1)[:, None] if supporting else np.abs(found.parts)
    order = np.argsort(-sizes, axis=1, kind="stable")[:, :count]
    is_listed = np.take_along_axis(sizes, order, 1) > (0 if supporting else -1)
    parts = np.where(is_listed, np.take_along_axis(found.parts, order, 1), np.nan)

    columns, values, words = np.full((3, *order.shape), None, object)
    frame, texts = named_frame(model, rows), text_encoders(model)
    for at in np.unique(order[is_listed]).tolist():
        name, places = found.columns[at], np.nonzero(is_listed & (order == at))
        columns[places] = name
        values[places] = [cell_text(cell) for cell in frame[name].iloc[places[0]].tolist()]
        if name in texts:
            effects = word_effects(model, frame.iloc[places[0]], texts[name], outputs[places[0]])
            words[places] = _strongest(effects, np.sign(parts[places]))
    return Reasons(columns, values, words, parts)


def _strongest(effects: pd.DataFrame, signs: Array) -> list[str | None]:
    """For each row, the words of the largest effects that have its sign."""
    effects = effects.assign(effect=effects.effect * signs[effects.row])
    ranked = effects[effects.effect > 0].sort_values("effect", ascending=False, kind="stable")
    found: dict[int, list[str]] = {}
    for row, word, _ in ranked.groupby("row").head(MOST_WORDS).itertuples(index=False):
        found.setdefault(row, []).append(word)
    return [", ".join(found.get(row, ())) or None for row in range(len(signs))]


def cell_text(cell: Any) -> str | None:
    """None if it is missing."""
    if isinstance(cell, float):
        return None if np.isnan(cell) else f"{cell:.15g}"
    return None if pd.isna(cell) else str(cell).removesuffix(" 00:00:00")
