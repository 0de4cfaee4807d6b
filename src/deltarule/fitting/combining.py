"""Combinations of columns, as more inputs for a Tabular model's networks."""

from dataclasses import replace

import numpy as np

from deltarule.data.combination_search import Rows, find_combinations
from deltarule.data.encoding_fitting import QUANTILES, quantiles_for
from deltarule.data.sparse import dense_columns
from deltarule.model.plan import Choice
from deltarule.network.architecture import BIN_WIDTH
from deltarule.network.arrays import Array
from deltarule.notes import quote
from deltarule.training.ensemble import FoldFeatureMasks
from .preprocessing import Preprocessed


def with_combinations(inputs: Preprocessed, outputs: Array) -> Preprocessed | None:
    """With those that explain the errors of some networks' `outputs` for the training rows. None if
    there are none.

    A forecast has none, since columns that go together may drift apart; nor has a wide table, whose
    folds each have their own columns.
    """
    data, encoding = inputs.rows.data, inputs.encoding
    if data.times is not None or inputs.masks.screened is not None:
        return None
    numbers = [
        e.column for e in encoding.encoders if e.kind == "number" and e.numbers[0].edges is not None
    ]
    numbers = [
        name for name in numbers if name not in (inputs.plan.time_column, *inputs.plan.monotonic)
    ]
    categories = [encoder.column for encoder in encoding.categories]
    frame = dense_columns(data.X, data.names, encoding.used_columns)

    def cells(names: list[str]) -> dict[str, Array]:
        return {name: encoding.encoder(name).cells(frame[name]) for name in names}

    t, weights = inputs.targets_and_weights(data)
    allows_means = not data.is_partitioned  # Its members cannot each have rows of their own.
    rows = Rows(
        cells(numbers), cells(categories), t, t - outputs, weights, inputs.folds, allows_means
    )
    n_quantiles = min(QUANTILES[0], quantiles_for(len(data), len(encoding.used_columns)))
    if not (found := find_combinations(rows, n_quantiles)):
        return None

    combined = replace(encoding, combinations=[each.combination for each in found])
    assert encoding.embedding is not None
    end = encoding.embedding.n_plain + BIN_WIDTH * encoding.embedding.n_binned
    own = np.repeat([each.is_chosen for each in found], BIN_WIDTH, axis=0)
    masks = FoldFeatureMasks(np.insert(inputs.masks.inputs, [end] * len(own), own.T, axis=1))
    tables = {f.combination.name: f.values for f in found if not f.combination.is_arithmetic}
    nested = {f.combination.name: f.nested for f in found if f.nested is not None}
    known = inputs.out_of_fold_cells.including(tables, nested, data, encoding.used_columns)
    names = [each.name for each in combined.combinations]
    text = (
        f"Combinations: the networks are also given {', '.join(map(quote, names))}, since they did "
        "better with them on held-out rows."
    )
    return replace(
        inputs,
        plan=inputs.plan.decided(Choice("combinations", text, is_routine=True), combinations=names),
        transform=replace(inputs.transform, encoding=combined),
        out_of_fold_cells=known,
        masks=masks,
    )
