"""Training on all the rows of a partitioned dataset, after planning on its sample."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from deltarule.data.dataset import Dataset
from deltarule.data.outliers import clipped, target_slips
from deltarule.data.targets import for_training, row_weights
from deltarule.engines.interface import Data
from deltarule.model.outputs import OutputMap
from deltarule.model.target import TargetReader
from deltarule.network.arrays import Array
from deltarule.training.loop import Partitions


@dataclass(frozen=True, eq=False)
class PartReader:
    """Gives a partition's rows the form that the sample's had when they were encoded."""

    target: TargetReader
    output: OutputMap
    by_class: Array | None
    mean_weight: float
    clips_slips: bool  # The sample may have missed one.

    @classmethod
    def of(
        cls,
        sample: Dataset,
        target: TargetReader,
        output: OutputMap,
        by_class: Array | None,
        mean_weight: float,
    ) -> Self:
        clips_slips = output.scaling is not None and sample.target not in sample.trusted
        return cls(target, output, by_class, mean_weight, clips_slips)

    def labelled(self, part: Dataset) -> Dataset:
        """With its targets read, and its inputs as they were given."""
        return for_training(self.target.parsed(part), self.output)

    def ready(self, part: Dataset) -> Dataset:
        """A labelled part, with its inputs read and its rows weighted."""
        X, y = self.target.encoding.read(part.X, []), part.y
        if self.clips_slips:
            y = clipped(y, target_slips(X, y))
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
