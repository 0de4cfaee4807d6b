"""Tables of counts, whose rows every split must cut into pieces."""

from dataclasses import replace

import numpy as np
import pandas as pd

from .dataset import Dataset
from .hashing import hashes, input_keys, mixed, select, sharing
from .repeats import compared_columns

INDIVIDUALS = 10_000  # That a table of counts is expanded to, or 5 for each of its rows.
MOST_OUTCOMES = 20  # Of a table of counts whose target is a number.


def expanded(data: Dataset) -> Dataset:
    """A table of counts, as the individuals that it counts. Any other table stays as it is.

    Holding out a cell's "yes" row would leave only its "no" row to learn from.
    """
    weights = data.weights
    if weights is None or data.is_expanded or data.n_rows > len(data) or not _counts_outcomes(data):
        return data
    pieces = np.ceil(weights / weights.sum() * max(INDIVIDUALS, 5 * len(data)))
    pieces = pieces if (weights % 1).any() else np.minimum(pieces, weights)
    rows = np.repeat(np.arange(len(data)), pieces.astype(int))
    each = weights[rows] / pieces[rows]
    return replace(data.in_memory().take(rows), weights=each, is_expanded=True)


def _counts_outcomes(data: Dataset) -> bool:
    """Whether many cells have a row for each of several outcomes, and there are few repeats.

    Less is asked of whole weights, since those of a survey seldom are.
    """
    y_keys = hashes(data.y)
    if data.task == "regression" and len(pd.unique(y_keys)) > min(MOST_OUTCOMES, len(data) / 2):
        return False
    if data.weights is None or np.ptp(data.weights) == 0:
        return False
    x_keys = input_keys(select(data.X, compared_columns(data.X, of_counts=True)))
    _, first, counts = np.unique(x_keys + mixed(y_keys), return_index=True, return_counts=True)
    distinct, shared = (0.9, 0.5) if (data.weights % 1).any() else (0.6, 0.2)
    is_aggregated = len(counts) >= distinct * len(data) or np.ptp(counts) == 0
    return bool(is_aggregated and np.mean(sharing(x_keys[first]) > 0) >= shared)
