"""Training on all the rows of a partitioned dataset, after planning on its sample."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from deltarule.data.dataset import Dataset
from deltarule.data.outliers import FAR, Limits, clipped, target_slips
from deltarule.data.targets import for_training, row_weights
from deltarule.engines.interface import Data
from deltarule.model.outputs import OutputMap
from deltarule.model.plan import FitPlan
from deltarule.model.target import TargetReader
from deltarule.network.arrays import Array
from deltarule.training.loop import Partitions
from .planning import doubted_targets


@dataclass(frozen=True, eq=False)
class PartReader:
    """Gives a partition's rows the form that the sample's had when they were encoded."""

    target: TargetReader
    output: OutputMap
    by_class: Array | None
    mean_weight: float
    limits: list[Limits]  # The plan's.
    bounds: dict[int, tuple[float, float]]  # Of each target: past these, the sample missed a slip.

    @classmethod
    def of(
        cls,
        plan: FitPlan,
        sample: Dataset,
        target: TargetReader,
        output: OutputMap,
        by_class: Array | None,
        mean_weight: float,
    ) -> Self:
        bounds = {}
        for c in doubted_targets(sample) if output.scaling else ():
            y = sample.y[:, c]
            bounds[c] = y.min() - FAR * np.ptp(y), y.max() + FAR * np.ptp(y)
        return cls(target, output, by_class, mean_weight, plan.target_limits, bounds)

    def labelled(self, part: Dataset) -> Dataset:
        """With its targets read, and its inputs as they were given."""
        return for_training(self.target.parsed(part), self.output)

    def ready(self, part: Dataset) -> Dataset:
        """A labelled part, with its inputs read and its rows weighted."""
        X, y = self.target.encoding.read(part.X, []), clipped(part.y, self.limits)
        far = [
            c
            for c, (low, high) in self.bounds.items()
            if y[:, c].min() < low or y[:, c].max() > high
        ]
        if missed := target_slips(X, y, far):
            message = "A partition has a target far beyond all the others, so training clips it."
            logging.getLogger("deltarule").warning(message)
            y = clipped(y, missed)
        weights = row_weights(part, self.by_class)
        weights = np.ones(len(part)) if weights is None else weights
        return replace(part, X=X, y=y, weights=weights / self.mean_weight)


def partitions(
    data: Dataset,
    reader: PartReader,
    encode: Callable[[Dataset], Data],
    sample: Data,
    folds: Array | None,
    n_members: int,
    engine: tuple[str, int | None],
) -> Partitions:
    """`sample` is the data's own rows as `encode` gives them, and `folds` are those rows' own."""
    from deltarule.distributed.blocks import Blocks
    from deltarule.distributed.dataset import PartitionedDataset

    assert isinstance(data, PartitionedDataset)

    def encode_part(part: Dataset) -> tuple[Dataset, Data]:
        labelled = reader.labelled(part)
        return labelled, encode(reader.ready(labelled))

    return Blocks(data, encode_part, sample, folds, n_members, engine)
