"""The second pass: deal each partition's rows at random among blocks of one size.

Every block is then a fair sample of all the rows, however they were sorted. Blocks lie in a
temporary file, or in the workers' memory.
"""

import tempfile
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.delayed import delayed

from deltarule.data.dataset import Dataset
from deltarule.engines.interface import Data, Inputs
from deltarule.engines.reference import dense_rows
from deltarule.network.arrays import Array
from deltarule.training.loop import Loop
from . import rounds
from .dataset import EVERY_MEMBER, PartitionedDataset, Split, trained_rows
from .parts import active_client, compute
from .rounds import Block, ReplicaGroup, TaskResult, WorkerTask, run_task

BLOCK_BYTES = 32 << 20
FAN_IN = 4  # Results that one task adds up.
ROWS_FOR_A_WORKER = 5_000  # With fewer, another worker would only cost accuracy.


class Blocks:
    """All the rows, ready for any number of loops."""

    def __init__(
        self,
        data: PartitionedDataset,
        encode: Callable[[Dataset], tuple[Dataset, Data]],
        sample: Data,
        folds: Array | None,
        n_members: int,
        engine: tuple[str, int | None],
    ) -> None:
        """`encode` gives a partition with its targets read, and its rows in the form of `sample`.

        `folds` are the sample's, for an ensemble. `engine` is a device and a thread count.
        """
        self.n_rows, self._engine, client = data.n_rows, engine, active_client()
        lanes = 1
        if client:
            client.wait_for_workers(1)
            lanes = max(1, min(len(client.nthreads()), self.n_rows // ROWS_FOR_A_WORKER))
        n_inputs, dtype = sample.inputs.X.shape[1], sample.targets.dtype
        has_class_numbers = sample.targets.ndim == 1
        width = n_inputs + sample.targets[0].size + 2
        n_blocks = lanes * -(-sum(data.lengths) * width * dtype.itemsize // (lanes * BLOCK_BYTES))
        split = None if folds is None else Split.of(data, folds)
        holdouts = data.holdouts  # The workers need not be sent the sample.

        def as_matrix(part: Dataset, random: np.random.Generator) -> Array:
            """For each row its inputs, targets, weight and fold."""
            part, rows = encode(part)
            weights = trained_rows(holdouts, part) * rows.weights
            fold = np.full(len(part), EVERY_MEMBER)
            if split:
                fold = split.extend(part, random.integers(n_members, size=len(part)))
            X = dense_rows(rows.inputs, slice(None))
            return np.column_stack([X, rows.targets, weights.astype(dtype), fold.astype(dtype)])

        deal = delayed(partial(_dealt, as_matrix, n_blocks))
        shards = [
            da.from_delayed(deal(part, n), (n_blocks, -(-n // n_blocks), width), dtype)
            for part, n in zip(data.parts, data.lengths, strict=True)
            if n
        ]
        unpack = partial(_unpacked, n_inputs, has_class_numbers, n_members)
        self._store = OnWorkers(shards, unpack, client, lanes) if client else OnDisk(shards, unpack)
        self._lengths = self._store.lengths()

    def take_over(self, loop: Loop, all_rows: bool = False) -> Loop:
        lengths = [each[all_rows] for each in self._lengths]
        return rounds.Rounds.like(loop, self._store, lengths, all_rows, *self._engine)


def _dealt(encode: Callable[..., Array], n_blocks: int, part: Dataset, length: int) -> Array:
    """(blocks, rows, columns). Rows of zeros, which have no weight, fill it up."""
    if len(part) != length:
        raise ValueError(
            "A partition had other rows when it was read again. Persist the data, or write it to "
            "Parquet, before training on it."
        )
    part = part.take(np.argsort(part.ids))
    matrix = encode(part, random := np.random.default_rng(part.ids[0] + 1))
    dealt = np.zeros((length + -length % n_blocks, matrix.shape[1]), matrix.dtype)
    dealt[random.permutation(len(dealt))[: len(matrix)]] = matrix
    return dealt.reshape(n_blocks, -1, matrix.shape[1])


def _unpacked(n_inputs: int, has_class_numbers: bool, n_members: int, matrix: Array) -> Block:
    matrix = matrix.reshape(-1, matrix.shape[-1])
    order = np.random.default_rng(0).permutation(len(matrix))  # They lie partition by partition.
    X, rest = matrix[order, :n_inputs], matrix[order, n_inputs:]
    targets, weights = rest[:, 0] if has_class_numbers else rest[:, :-2], rest[:, -2].copy()
    rows = [np.flatnonzero((weights > 0) & (rest[:, -1] != m)) for m in range(n_members)]
    return Block(
        Data(Inputs(X), np.ascontiguousarray(targets), weights), rows, np.flatnonzero(weights)
    )


class OnDisk:
    """One block is in memory at a time. The file has no name, so not even a crash leaves it."""

    lanes = 1  # How many blocks can be worked on at once.

    def __init__(self, shards: Sequence[Any], unpack: Callable[[Array], Block]) -> None:
        folder = dask.config.get("temporary-directory")
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        starts = np.cumsum([0, *(shard.shape[1] for shard in shards)]).tolist()
        self._shape, self._dtype = (starts.pop(), shards[0].shape[2]), shards[0].dtype
        self._unpack, self._n_blocks = unpack, len(shards[0])
        self._loaded: dict[int, Block] = {}
        compute(*map(delayed(self._write), shards, starts))

    def lengths(self) -> list[tuple[int, int]]:
        return [self._block(number).lengths() for number in range(self._n_blocks)]

    def round(self, groups: Sequence[ReplicaGroup]) -> list[TaskResult]:
        return [run_task(self._block(*blocks), states, *tasks) for states, blocks, tasks in groups]

    def _seek(self, block: int, row: int) -> None:
        self._file.seek((block * self._shape[0] + row) * self._shape[1] * self._dtype.itemsize)

    def _write(self, shard: Array, start: int) -> None:
        for block, rows in enumerate(shard):
            self._seek(block, start)
            self._file.write(rows.data)

    def _block(self, number: int) -> Block:
        if number not in self._loaded:
            self._loaded.clear()
            self._seek(number, 0)
            self._file.readinto((matrix := np.empty(self._shape, self._dtype)).data)
            self._loaded[number] = self._unpack(matrix)
        return self._loaded[number]


class OnWorkers:
    """Block b lies with the worker of lane b mod `lanes`. Dask rebuilds any that are lost."""

    def __init__(
        self, shards: Sequence[Any], unpack: Callable[[Array], Block], client: Any, lanes: int
    ) -> None:
        self.lanes, self._client = lanes, client
        self._workers = sorted(client.nthreads())[:lanes]
        matrices = da.concatenate(shards, axis=1).rechunk((1, -1, -1)).to_delayed().ravel()
        futures = client.compute(list(matrices))
        self._blocks = [self._submit(b, unpack, future) for b, future in enumerate(futures)]

    def lengths(self) -> list[tuple[int, int]]:
        futures = [self._submit(b, Block.lengths, block) for b, block in enumerate(self._blocks)]
        return list(self._client.gather(futures))

    def round(self, groups: Sequence[ReplicaGroup]) -> list[TaskResult]:
        self._replace_lost_workers()
        # States go inside a task, since what is scattered instead would be lost with its worker.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            futures = [self._start(*group) for group in groups]
        return list(self._client.gather(futures))

    def _start(self, states: Array, blocks: Sequence[int], tasks: Sequence[WorkerTask]) -> Any:
        """The client sends one copy of the states and gets one back. Workers pass on the rest."""
        shared = self._submit(0, np.asarray, states) if len(blocks) > 1 else states
        futures = [
            self._submit(block, run_task, self._blocks[block], shared, task)
            for block, task in zip(blocks, tasks, strict=True)
        ]
        while len(futures) > 1:
            groups = [futures[i : i + FAN_IN] for i in range(0, len(futures), FAN_IN)]
            futures = [self._client.submit(rounds.total, *group, pure=False) for group in groups]
        return futures[0]

    def _submit(self, block: int, work: Callable[..., Any], *arguments: Any) -> Any:
        where = {"workers": self._workers[block % self.lanes], "allow_other_workers": True}
        return self._client.submit(work, *arguments, pure=False, **where)

    def _replace_lost_workers(self) -> None:
        alive = self._client.nthreads().keys()
        spare = iter(sorted(alive - {*self._workers}))
        self._workers = [w if w in alive else next(spare, w) for w in self._workers]
