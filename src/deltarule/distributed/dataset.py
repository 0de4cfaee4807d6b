"""A dataset of which only a sample is in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from dask.delayed import Delayed

from deltarule.data.dataset import Dataset, ZeroWeightError, as_times
from deltarule.data.hashing import first_places, row_keys, select
from deltarule.data.splits import split_method
from deltarule.network.arrays import Array
from deltarule.tables import load_table
from deltarule.tables.frames import as_frame
from .parts import compute, parts_of
from .sample import Sample, sampling

EVERY_MEMBER = -1  # The fold of a row that all the members train on.


@dataclass(frozen=True)
class Split:
    """A sample's folds, and what ties other rows to its own, to send to the workers."""

    sample: Dataset  # Without X. Its y is the hashes of its rows, if it has copies.
    folds: Array
    compared: Array | None  # The columns in those hashes.

    @classmethod
    def of(cls, sample: Dataset, folds: Array) -> Self:
        compared, keys = None if sample.copies is None else sample.copy_columns, folds
        if compared is not None:
            keys = row_keys(select(sample.X, compared), sample.y)
        return cls(replace(sample.in_memory(), X=None, y=keys, weights=None), folds, compared)

    def extend(self, part: Dataset, others: Array) -> Array:
        """Folds for a partition's rows, whose X is as it was given, that agree with the sample's.

        A row that nothing ties to the sample, by its time, copy, group, fold or identity, has its
        fold in `others`.
        """
        sample, folds = self.sample, self.folds
        if sample.times is not None:
            order = np.argsort(sample.times, kind="stable")
            times = as_times(part.X[sample.time_column]) if part.times is None else part.times
            others = folds[order][np.searchsorted(sample.times[order][:-1], times)]
        ties = (
            (sample.y, self._keys(part)),
            (sample.groups, part.groups),
            (sample.folds, part.folds),
        )
        for known, keys in *ties, (sample.ids, part.ids):
            if known is not None and keys is not None:
                places = first_places(known, keys)
                others = np.where(places < 0, others, folds[places])
        return others

    def _keys(self, part: Dataset) -> Array | None:
        if self.compared is None:
            return None
        if (schema := self.sample.schema) is None:
            return row_keys(np.asarray(part.X)[:, self.compared], part.y)
        X = as_frame(part.X).iloc[:, self.compared]
        known = replace(schema, columns={name: schema.columns[name] for name in X.columns})
        return row_keys(load_table(X, schema=known).frame, part.y)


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
        if split_method(self) == "rows":
            share -= len(held_out) / sum(self.lengths)
        else:
            share *= 1 - len(held_out) / len(self)
        return replace(super().without(held_out), share=share, holdouts=[*self.holdouts, split])


def trained_rows(holdouts: Sequence[Split], part: Dataset) -> Array:
    """Whether each of a partition's rows is on the training side of every holdout."""
    sides = [split.extend(part, np.zeros(len(part), int)) for split in holdouts]
    return np.asarray(np.sum([np.zeros(len(part)), *sides], axis=0) == 0)
