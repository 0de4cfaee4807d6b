"""A dataset of which only a sample is in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from dask.delayed import Delayed

from deltarule.data.dataset import Dataset, ZeroWeightError
from deltarule.data.splits import extend_folds
from deltarule.network.arrays import Array
from .parts import compute, parts_of
from .sample import Sample, sampling

EVERY_MEMBER = -1  # The fold of a row that all the members train on.


@dataclass(frozen=True)
class Split:
    """A sample's folds, without its X and y, to send to the workers."""

    sample: Dataset
    folds: Array

    @classmethod
    def of(cls, sample: Dataset, folds: Array) -> Self:
        return cls(Dataset(None, folds, sample.ids, None, sample.groups, sample.times), folds)

    def extend(self, part: Dataset, others: Array) -> Array:
        return extend_folds(self.sample, self.folds, part, others)


@dataclass(frozen=True, eq=False, kw_only=True)
class PartitionedDataset(Dataset):
    """Its own rows are a sample, whose weights give each class the share that it has in all."""

    parts: Sequence[Delayed]  # Each gives a `Dataset`, as the user passed it.
    lengths: Sequence[int]
    share: float = 1.0  # Of the sample that `without` has left.
    holdouts: Sequence[Split] = ()  # The rows of fold 1 in any of these are not trained on.

    is_partitioned = True

    @classmethod
    def from_dask(cls, X: Any, y: Any, *by_row: Any, has_classes: bool) -> Self:
        """From the arguments of `fit`."""
        parts = parts_of(X, y, *by_row)
        sample: Sample = compute(sampling(parts, has_classes))[0]
        if not sum(sample.lengths):
            raise ZeroWeightError("X has no rows, or none that has a weight above 0.")
        rows = replace(sample.rows, weights=sample.corrected(sample.rows.weights))
        if rows.columns:  # Partitions whose categories differ lose that type when they are joined.
            kinds = {str(n): "category" for n, kind in X.dtypes.items() if kind == "category"}
            rows = replace(rows, X=rows.X.astype({n: kinds[n] for n in rows.columns if n in kinds}))
        return cls(**vars(rows), parts=parts, lengths=sample.lengths)

    @property
    def n_rows(self) -> int:
        return round(sum(self.lengths) * self.share)

    def without(self, held_out: Array) -> Self:
        """The rows of the same groups, or of later times, go with those that are held out."""
        split = Split.of(self, np.isin(np.arange(len(self)), held_out).astype(int))
        share = self.share
        if self.groups is None and self.times is None:
            share -= len(held_out) / sum(self.lengths)
        else:
            share *= 1 - len(held_out) / len(self)
        return replace(super().without(held_out), share=share, holdouts=[*self.holdouts, split])


def trained_rows(holdouts: Sequence[Split], part: Dataset) -> Array:
    """Whether each of a partition's rows is on the training side of every holdout."""
    sides = [split.extend(part, np.zeros(len(part), int)) for split in holdouts]
    return np.asarray(np.sum([np.zeros(len(part)), *sides], axis=0) == 0)
