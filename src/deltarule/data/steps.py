"""Sharp thresholds in the target, which a smooth network only blurs unless it is told of them."""

from dataclasses import replace

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from deltarule.network.arrays import Array
from deltarule.network.losses import target_matrix
from .dataset import Dataset
from .encoding import Encoding
from .sparse import dense_columns
from .splits import has_related_rows

MOST_STEPS = 24
MOST_ROWS, MOST_CELLS = 20_000, 2_000_000  # That a tree sees.
# How many times the target's variance a split must take off the sum of squares. The best split of
# independent noise is far below this, so one tree can serve all the folds. Noise that related rows
# share can pass it, so there each fold has a tree that never sees its validation rows.
LEAST_GAIN = 100


def with_steps(
    encoding: Encoding, data: Dataset, folds: Array, random: np.random.RandomState
) -> tuple[Encoding, Array]:
    """The encoding, with an input x > t for each clear split of a small decision tree; and whether
    each fold's members may see each of those inputs (folds, steps)."""
    plain = [e for e in encoding.encoders if not e.is_fitted_to_target]
    binned = [(e, n) for e in plain for n in e.numbers if n.edges is not None]
    rows = random.permutation(len(data))[: min(MOST_ROWS, MOST_CELLS // max(1, len(binned)))]
    n_folds = folds.max() + 1
    if not binned:
        return encoding, np.empty((n_folds, 0), bool)
    everything = [np.ones(len(rows), bool)]
    seen = [folds[rows] != f for f in range(n_folds)] if has_related_rows(data) else everything
    data = data.take(rows)
    frame = dense_columns(data.X, data.names, encoding.used_columns)
    parts = ((e.parts(np, e.cells(frame[e.column]))[n.part], n.median) for e, n in binned)
    values = (np.where(np.isfinite(x), x, median) for x, median in parts)
    # The tree works in float32, which could not tell Unix seconds apart, so it is given ranks.
    distinct, ranks = zip(*(np.unique(x, return_inverse=True) for x in values), strict=True)
    t, X = target_matrix(np, data.y, data.n_outputs).astype(float), np.column_stack(ranks)
    weights = np.ones(len(t)) if data.weights is None else data.weights
    splits = [_splits(X[some], t[some], weights[some], data.labels is None) for some in seen]

    every, stepped = sorted(set().union(*splits)), {}
    for at, (_, number) in enumerate(binned):
        below = np.array([rank for column, rank in every if column == at], int)
        stepped[number] = replace(number, steps=(distinct[at][below] + distinct[at][below + 1]) / 2)
    encoding = encoding.with_numbers(lambda _, number: stepped.get(number, number))
    own = np.array([[split in found for split in every] for found in splits], bool)
    return encoding, np.broadcast_to(own, (n_folds, len(every)))


def _splits(ranks: Array, t: Array, weights: Array, standardise: bool) -> set[tuple[int, int]]:
    """Each one's column, and the rank just below it."""
    if not len(t):
        return set()
    t = (t - t.mean(axis=0)) / np.maximum(t.std(axis=0), 1e-300) if standardise else t
    least = LEAST_GAIN * t.var(axis=0).mean() / len(t)
    limits = {"max_leaf_nodes": MOST_STEPS + 1, "min_samples_leaf": 15}
    tree = DecisionTreeRegressor(**limits, min_impurity_decrease=least, random_state=0)
    nodes = tree.fit(ranks, t, weights).tree_
    return {
        (c, int(rank)) for c, rank in zip(nodes.feature, nodes.threshold, strict=True) if c >= 0
    }
