"""The typical rows that contributions are measured from, as inputs of a member's first layer.

A model keeps only means and deviations, so that its file holds no row. They are taken after the
embeddings, where a category has a mean too, and before the scaling, which `partial_fit` moves.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from deltarule.engines.blas import ONE_BLAS_THREAD
from deltarule.engines.parameters import Parameters
from deltarule.network.arrays import Array
from .ensemble import Stack
from .evaluation import sample_rows
from .record import Model
from .scaling import Scaling, check_finite, rounded

MOST_ROWS, FEWEST_IN_A_GROUP = 1000, 200
PAIRS_FOR_ONE_NETWORK = 16  # Each row costs a pass. An ensemble's members share the work.
POWER_ITERATIONS, MOST_UNITS = 4, 32
LONG_FIT = 50_000  # Rows times epochs, beside which the references take little time.


def first_inputs(stack: Stack, encoded: Any) -> Array:
    """What reaches each member's first layer, before any scaling (members, N, width)."""
    X = encoded.toarray() if hasattr(encoded, "toarray") else encoded
    return stack.first_inputs(X if stack.stage else np.asarray(X, float))


def fit_references(members: list[Parameters], scaling: Scaling | None, encoded: Any) -> Array:
    """The means and deviations of a few equal groups of like rows (members, groups, 2, width).

    `encoded` are the rows that `reference_sample` gives, as a matrix.
    """
    check_finite(encoded)
    found = []
    for member in members:
        (x,) = first_inputs(Stack([member]), encoded)
        # Rows are alike if the first layer's sums are, so a column counts as much as it is used.
        sums = (scaling.apply(x) if scaling else x) @ member["weights.0"][:, :MOST_UNITS]
        groups = [np.arange(len(x))]
        for _ in range(1 if len(members) > 1 else 2):
            if len(groups[-1]) >= 2 * FEWEST_IN_A_GROUP:
                groups = [group[half] for group in groups for half in _halves(sums[group])]
        found.append([(x[group].mean(axis=0), x[group].std(axis=0)) for group in groups])
    return np.array(found)


def reference_sample(rows: Any) -> Any:
    return getattr(rows, "iloc", rows)[sample_rows(rows, MOST_ROWS)]


def with_references(model: Model, encoded: Any) -> Model:
    """An MLP with references, unless they would slow a short fit.

    Sparse rows keep the zero row, against which what is absent has no part.
    """
    is_worthwhile = model.encoding.encoders or model.history.samples >= LONG_FIT
    if model.references is not None or not (is_worthwhile and isinstance(encoded, np.ndarray)):
        return model
    with ONE_BLAS_THREAD:
        references = fit_references(model.members, model.scaling, reference_sample(encoded))
    # A file then holds them in float16. A group's mean is uncertain by 3% of a deviation or more.
    scale = model.scaling.scale if model.scaling else references[:, :, 1].max(axis=(0, 1))
    return replace(model, references=rounded(references, np.float16, scale / 100))


def reference_rows(model: Model, references: Array | None = None) -> Array:
    """Pairs of rows (members, K, width), a deviation to either side of each group's mean.

    The means alone would be milder than any real row, and a network answers to that too. A model
    with no references gets one row: the training mean if it knows it, and otherwise zeros, which
    to an embedded stage are the medians and no level of any category.
    """
    references = model.references if references is None else references
    n_members = len(model.members)
    if references is None:
        row = np.zeros(model.net.widths[0]) if model.input_means is None else model.input_means
        return np.tile(row, (n_members, 1, 1))
    pairs = 1 if n_members > 1 else max(1, PAIRS_FOR_ONE_NETWORK // references.shape[1])
    means, deviations = np.moveaxis(references.repeat(pairs, axis=1), 2, 0)
    steps = deviations * np.random.RandomState(0).choice([-1, 1], deviations.shape)
    return np.concatenate([means + steps, means - steps], axis=1)


def _halves(points: Array) -> list[Array]:
    """The rows on each side of the median of the first principal component."""
    centred = points - points.mean(axis=0, dtype=float)
    scores = centred[:, centred.var(axis=0).argmax()]
    for _ in range(POWER_ITERATIONS):
        scores = centred @ (scores @ centred)
        scores /= np.abs(scores).max() or 1
    return np.array_split(np.argsort(scores, kind="stable"), 2)
