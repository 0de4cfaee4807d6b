"""Tables of counts, whose rows every split must cut into pieces."""

from dataclasses import replace

import numpy as np
from scipy.special import bdtr

from .dataset import Dataset
from .hashing import hashes, input_keys, mixed, select, sharing
from .repeats import compared_columns

INDIVIDUALS = 10_000  # That a table of counts is expanded to, or 5 for each of its rows.
SHARED_INPUTS = 0.2  # The least share of the rows whose inputs another row has too.


def is_table_of_counts(data: Dataset) -> bool:
    """Whether the rows are an aggregate: the same inputs come with each outcome once.

    Rows that are individuals, however they are weighted, agree with another of the same inputs at
    least as often as chance would have it.
    """
    if data.weights is None or np.ptp(data.weights) == 0 or data.n_rows > len(data):
        return False
    x_keys = input_keys(select(data.X, compared_columns(data.X, of_counts=True)))
    y_keys = hashes(data.y)
    alike = sharing(x_keys)
    if np.mean(alike > 0) < SHARED_INPUTS:
        return False
    pairs = alike.sum() // 2
    agreeing = sharing(x_keys + mixed(y_keys)).sum() // 2
    chance = sharing(y_keys).mean() / (len(data) - 1)
    return bool(agreeing < pairs * chance / 2 and bdtr(agreeing, pairs, chance) < 0.05)


def expanded(data: Dataset) -> Dataset:
    """A table of counts, as the individuals that it counts.

    Holding out a cell's "yes" row would leave only its "no" row to learn from.
    """
    weights = data.weights
    if weights is None or data.n_rows > len(data):
        raise ValueError(
            "`counts=True` needs the counts as the rows' weights, and a table that fits in memory."
        )
    pieces = np.ceil(weights / weights.sum() * max(INDIVIDUALS, 5 * len(data)))
    if not (weights % 1).any():
        pieces = np.minimum(pieces, weights)
    rows = np.repeat(np.arange(len(data)), pieces.astype(int))
    return replace(data.in_memory().take(rows), weights=weights[rows] / pieces[rows])
