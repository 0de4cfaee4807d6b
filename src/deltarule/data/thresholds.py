"""Sharp thresholds in the target, which a smooth network only blurs unless it is told of them."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeRegressor

from deltarule.data.encoding import Encoding
from deltarule.data.targets import Targets
from deltarule.network.arrays import Array
from deltarule.network.losses import target_matrix

MOST_STEPS = 24
MOST_ROWS, MOST_CELLS = 20_000, 2_000_000  # That the tree sees.
# How many times the target's variance a split must take off the sum of squares. The best split of
# pure noise is far below this, so the steps leak next to nothing to the validation rows. Noise that
# a whole group of rows shares can pass it, and then flatters out-of-fold errors by a few per cent.
LEAST_GAIN = 100


def with_steps(
    encoding: Encoding,
    frame: pd.DataFrame,
    targets: Targets,
    weights: Array | None,
    random: np.random.RandomState,
) -> Encoding:
    """The encoding, with an input x > t for each clear split of one small decision tree."""
    binned = [j for j, number in enumerate(encoding.numbers) if number.edges is not None]
    rows = random.permutation(len(frame))[: min(MOST_ROWS, MOST_CELLS // max(1, len(binned)))]
    if not binned:
        return encoding
    values = [x for x, _ in encoding.filled_numbers(frame.iloc[rows])]
    # The tree works in float32, which could not tell Unix seconds apart, so it is given ranks.
    distinct, ranks = zip(*(np.unique(values[j], return_inverse=True) for j in binned), strict=True)
    t = target_matrix(np, targets.values[rows], targets.width).astype(float)
    t = (t - t.mean(axis=0)) / np.maximum(t.std(axis=0), 1e-300) if targets.labels is None else t
    least = LEAST_GAIN * t.var(axis=0).mean() / len(rows)
    tree = DecisionTreeRegressor(
        max_leaf_nodes=MOST_STEPS + 1,
        min_samples_leaf=15,
        min_impurity_decrease=least,
        random_state=0,
    ).fit(np.column_stack(ranks), t, None if weights is None else weights[rows])

    numbers = [*encoding.numbers]
    for at, j in enumerate(binned):
        below = np.unique(tree.tree_.threshold[tree.tree_.feature == at].astype(int))
        numbers[j] = replace(numbers[j], steps=(distinct[at][below] + distinct[at][below + 1]) / 2)
    return replace(encoding, numbers=numbers)
