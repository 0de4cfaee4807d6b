"""Which words of a column of free text move a prediction, and which way.

A text reaches the networks as a few scores, each a sum over its tokens. A word's effect is its
share of those sums, times the slope of the prediction in each score.
"""

import numpy as np
import pandas as pd

from deltarule.data.text_encoders import TextEncoder
from deltarule.network.arrays import Array
from .contributions import totals
from .record import Model


def text_encoders(model: Model) -> dict[str, TextEncoder]:
    """Those of free text, by column."""
    encoders = model.encoding.encoders
    return {e.column: e for e in encoders if isinstance(e, TextEncoder) and e.kind == "text"}


def word_effects(
    model: Model, rows: pd.DataFrame, encoder: TextEncoder, chosen: Array
) -> pd.DataFrame:
    """For each "word" of each "row", by position, its "effect" on the row's `chosen` output."""
    row, word, shares = encoder.word_shares(rows[encoder.column])
    effect = (shares * _slopes(model, rows, encoder, chosen)[row]).sum(axis=1)
    return pd.DataFrame({"row": row, "word": word, "effect": effect})


def _slopes(model: Model, rows: pd.DataFrame, encoder: TextEncoder, chosen: Array) -> Array:
    """(N, scores), over a usual spread of each score, so that small wiggles do not count."""
    cells = model.encoding.fitted_cells(rows)
    scores = cells[encoder.name]
    spreads = {number.part: number.scale for number in encoder.numbers}
    slopes = np.zeros(scores.shape)
    for at, part in enumerate(encoder.parts(np, scores)):
        if spread := spreads.get(part):
            step = spread / 2 * (np.arange(len(scores)) == at)[:, None]
            for sign in 1, -1:
                y = model.forward(rows, known=cells | {encoder.name: scores + sign * step})
                slopes[at] += sign * totals(model, y.astype(float), chosen) / spread
    return slopes.T
