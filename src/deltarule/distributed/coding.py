"""A partition as one matrix: for each row its inputs, targets, weight and fold."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from deltarule.data.columns import as_times
from deltarule.data.targets import Targets, class_targets, regression_targets
from deltarule.distributed.parts import Part
from deltarule.engines.reference import dense_rows
from deltarule.model.outputs import OutputMap
from deltarule.model.scaling import Scaling, as_inputs, check_finite
from deltarule.network.arrays import Array

EVERYBODY = -1  # The fold of a row that every member trains on.


class Folds(NamedTuple):
    """The sample's folds, extended to all the rows so that none leaks into its validation."""

    ids: Array  # Of the sample's rows, rising.
    folds: Array  # Of those.
    choices: Sequence[int]  # For the others, at random unless their groups or times decide.
    by_group: "pd.Series[Any] | None" = None
    ends: Array | None = None  # The last time of each fold but the latest.

    @classmethod
    def like(cls, sample: Part, folds: Array) -> Self:
        found = cls(sample.ids, folds, range(folds.max() + 1))
        if sample.groups is not None:
            by_row = pd.Series(folds, sample.groups)
            return found._replace(by_group=by_row[~by_row.index.duplicated()])
        if sample.time is not None:
            ends = pd.Series(as_times(pd.Series(sample.time))).groupby(folds).max()
            return found._replace(ends=ends.to_numpy()[:-1])
        return found

    def of(self, part: Part, random: np.random.Generator) -> Array:
        folds: Array = random.choice(self.choices, len(part.ids))
        if self.by_group is not None:
            places = self.by_group.index.get_indexer(pd.Index(np.asarray(part.groups)))
            folds = np.where(places < 0, folds, self.by_group.to_numpy()[places])
        elif self.ends is not None:
            folds = np.searchsorted(self.ends, as_times(pd.Series(part.time)))
        sampled = slice(*np.searchsorted(self.ids, [part.ids[0], part.ids[-1] + 1]))
        folds[np.searchsorted(part.ids, self.ids[sampled])] = self.folds[sampled]
        return folds


class Coding(NamedTuple):
    """What an estimator has learnt from the sample about turning rows into numbers."""

    encode: Callable[[Any], Array]
    scaling: Scaling | None
    output: OutputMap
    n_outputs: int
    dtype: np.dtype[Any]
    weight_factors: Array  # For each class, or one for all.

    @property
    def has_class_numbers(self) -> bool:
        return self.output.task == "classification" and self.n_outputs > 1

    @property
    def n_target_columns(self) -> int:
        return 1 if self.has_class_numbers else self.n_outputs

    def targets(self, y: Array) -> Targets:
        y = y.ravel() if y.size == len(y) else y
        if self.output.task != "regression":
            return class_targets(y, len(y), self.output)
        return regression_targets(y, len(y), self.output).scaled(self.output.scaling)

    def weights(self, targets: Targets, given: Array | None) -> Array:
        by_class = len(self.weight_factors) > 1
        factors = self.weight_factors[targets.values if by_class else np.zeros(1, int)]
        weights: Array = factors * (np.ones(len(targets.values)) if given is None else given)
        return weights

    def matrix(self, part: Part, folds: Array) -> Array:
        inputs = as_inputs(self.encode(part.X), self.scaling, self.dtype)
        targets = self.targets(part.y)
        columns = (
            dense_rows(inputs, slice(None)),
            targets.for_outputs(self.n_outputs, self.dtype).reshape(len(folds), -1),
            self.weights(targets, part.weights)[:, None],
            folds[:, None],
        )
        check_finite(columns[0])
        return np.concatenate(columns, axis=1, dtype=self.dtype)
