"""Sharp thresholds in the target, which a smooth network only blurs unless it is told of them."""

from dataclasses import replace

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from deltarule.network.losses import target_matrix
from .dataset import Dataset
from .encoding import Encoding

MOST_STEPS = 24
MOST_ROWS, MOST_CELLS = 20_000, 2_000_000  # That the tree sees.
# How many times the target's variance a split must take off the sum of squares. The best split of
# pure noise is far below this, so the steps leak next to nothing to the validation rows. Noise that
# a whole group of rows shares can pass it, and then flatters out-of-fold errors by a few per cent.
LEAST_GAIN = 100


def with_steps(encoding: Encoding, data: Dataset, random: np.random.RandomState) -> Encoding:
    """The encoding, with an input x > t for each clear split of one small decision tree."""
    binned = [(e, n) for e in encoding.encoders for n in e.numbers if n.edges is not None]
    rows = random.permutation(len(data))[: min(MOST_ROWS, MOST_CELLS // max(1, len(binned)))]
    if not binned:
        return encoding
    data = data.take(rows)
    parts = ((e.parts(np, e.cells(data.X[e.column]))[n.part], n.median) for e, n in binned)
    values = (np.where(np.isfinite(x), x, median) for x, median in parts)
    # The tree works in float32, which could not tell Unix seconds apart, so it is given ranks.
    distinct, ranks = zip(*(np.unique(x, return_inverse=True) for x in values), strict=True)
    t = target_matrix(np, data.y, data.n_outputs).astype(float)
    t = (t - t.mean(axis=0)) / np.maximum(t.std(axis=0), 1e-300) if data.labels is None else t
    least = LEAST_GAIN * t.var(axis=0).mean() / len(rows)
    limits = {"max_leaf_nodes": MOST_STEPS + 1, "min_samples_leaf": 15}
    tree = DecisionTreeRegressor(**limits, min_impurity_decrease=least, random_state=0)
    tree.fit(np.column_stack(ranks), t, data.weights)

    stepped = {}
    for at, (_, number) in enumerate(binned):
        below = np.unique(tree.tree_.threshold[tree.tree_.feature == at].astype(int))
        stepped[number] = replace(number, steps=(distinct[at][below] + distinct[at][below + 1]) / 2)
    each = [replace(e, numbers=[stepped.get(n, n) for n in e.numbers]) for e in encoding.encoders]
    return replace(encoding, encoders=each)
