"""The loop's steps, taken on blocks.

A lone network trains by local SGD: in a round, each worker trains a copy on a block of its own, and
then the copies are averaged. The workers share out each batch, so an epoch has as many steps as on
one machine. With whole batches each, it would have fewer, and would learn that much less. The
average then moves on by Nesterov's momentum, as in DiLoCo (Douillard et al. 2023), which makes up
for what the copies lose by training apart.

An ensemble's members need no averaging, which suits their high learning rates badly. Each is with
one worker at a time, and goes from block to block.
"""

import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from deltarule.engines import engine_for, numba_fault
from deltarule.engines.interface import Data, Schedule, State, Trainer, stacked
from deltarule.engines.parameters import Parameters, layout
from deltarule.network.architecture import Architecture
from deltarule.network.arrays import Array
from deltarule.training.loop import Loop, StepChunk
from deltarule.training.settings import Settings

CALLS_IN_A_ROUND = 4  # Of the engine's usual length, so that sending is a small part of a round.
ROUNDS_FOR_A_COPY, FEWEST_STEPS = 14, 50  # In a whole run, however short; and in a round.
MOST_MOMENTUM, RATE_MARGIN = 0.8, 1.5


class Block(NamedTuple):
    """Rows in random order."""

    data: Data  # An engine keeps it on its device for as long as this lives.
    rows: list[Array]  # Those that each member trains on,
    all_rows: Array  # and those that any may.

    def lengths(self) -> tuple[int, int]:
        """The most rows that a member trains on, without its fold and with it."""
        return max(map(len, self.rows)), len(self.all_rows)


class TaskResult(NamedTuple):
    """Of a task, or the sum of several."""

    states: Array  # (members, 3, parameters)
    losses: Array  # (members, steps)


@dataclass(frozen=True)
class WorkerTask:
    """One worker's part in a round."""

    net: Architecture
    members: list[int]
    seeds: list[int]  # Of their dropout.
    step: int
    schedule: Schedule
    places: range  # In this epoch's order of the block's rows.
    order: int  # The seed of that order.
    replacement: bool
    all_rows: bool  # No member leaves its fold out.
    device: str
    n_threads: int | None

    def rows(self, among: Array) -> Array:
        """A member with fewer rows than places sees some of them twice."""
        places, n = np.arange(self.places.start, self.places.stop), len(among)
        if n == 0:  # Its fold is the whole of a tiny block.
            return np.zeros(len(places), int)
        if self.replacement:
            return np.random.default_rng([self.order, places[0]]).choice(among, len(places))
        # Striding through rows that are in random order shuffles them, a round's worth at a time.
        start, stride = np.random.default_rng(self.order).integers(n, size=2).tolist()
        while math.gcd(stride, n) != 1:
            stride += 1
        return np.asarray(among[(start + places * stride) % n])

    def threads(self) -> int | None:
        """On a worker, as many of its threads as will help."""
        try:
            most = sys.modules["distributed"].get_worker().state.nthreads
        except (KeyError, ValueError):
            return self.n_threads
        if numba_fault():
            return None
        from deltarule.engines.cpu.engine import useful_threads

        useful = useful_threads(self.net, self.schedule.batch_size, len(self.seeds))
        return self.n_threads or min(most, useful)


class ReplicaGroup(NamedTuple):
    """Tasks that start from the same states, each on its own block, and are then averaged."""

    states: Array
    blocks: list[int]
    tasks: list[WorkerTask]


def run_task(block: Block, before: Array, task: WorkerTask) -> TaskResult:
    states = [State.start(Parameters(task.net, before.dtype), seed) for seed in task.seeds]
    for state, values in zip(states, before, strict=True):
        state.unstack(values, task.step)
    among = [block.all_rows if task.all_rows else block.rows[member] for member in task.members]
    rows = np.array(list(map(task.rows, among)))
    losses = engine_for(task.device, task.threads()).steps(states, block.data, rows, task.schedule)
    return TaskResult(stacked(states), losses)


def total(*results: TaskResult) -> TaskResult:
    with np.errstate(over="ignore", invalid="ignore"):  # The loop reports divergence.
        return TaskResult._make(sum(arrays) for arrays in zip(*results, strict=True))


@dataclass(kw_only=True)
class Rounds(Loop):
    """A loop whose `data` and `rows`, those of a sample, are no longer what it trains on."""

    store: Any  # One of those in `blocks`.
    lengths: Sequence[int]  # How many rows an epoch takes from each block.
    all_rows: bool
    copies: int  # Of each member, that train at once.
    gain: float  # Of the learning rate.
    device: str
    n_threads: int | None

    @classmethod
    def like(
        cls,
        loop: Loop,
        store: Any,
        lengths: Sequence[int],
        all_rows: bool,
        device: str,
        n_threads: int | None,
    ) -> Self:
        same = {field.name: getattr(loop, field.name) for field in fields(loop) if field.init}
        whole, copies = loop.settings, store.lanes if len(loop.rows) == 1 else 1
        size = -(-whole.batch_size // copies)
        shares = whole.batch_size / size
        same["settings"] = replace(whole, batch_size=size, alpha=whole.alpha / shares)
        # Adam and Muon divide by the gradient's noise, which is √shares larger in a share.
        gain = shares**0.5 if whole.optimizer.name != "sgd" else 1.0
        # Momentum lengthens the steps.
        gain *= min(1, RATE_MARGIN * (1 - _momentum(copies, whole)))
        where: dict[str, Any] = {"store": store, "device": device, "n_threads": n_threads}
        return cls(**same, **where, lengths=lengths, all_rows=all_rows, copies=copies, gain=gain)

    @cached_property
    def _trainer(self) -> Trainer:
        """The states come back here after every round."""
        return Trainer(self.engine, self.run.states)

    def _visits(self) -> Iterator[tuple[list[list[int]], int, int]]:
        """An epoch: each member's blocks, how many rows it takes from each, and their seed."""
        in_order = self.settings.sampling == "in_order"
        random = np.random.RandomState(0) if in_order else self.run.random
        sets = np.arange(len(self.lengths)).reshape(-1, self.store.lanes)  # A block in each lane.
        for blocks in sets[random.permutation(len(sets))]:
            stops = blocks.reshape(-1, self.copies).tolist()
            for hop in range(len(stops)):
                by_member = [stops[(m + hop) % len(stops)] for m in range(len(self.rows))]
                yield by_member, max(self.lengths[b] for b in blocks), random.randint(2**31)

    def _chunks(self) -> Iterator[StepChunk]:
        size, visits, taken = self.settings.batch_size, list(self._visits()), 0
        n_steps = sum(-(-length // size) for _, length, _ in visits)
        at_once = min(len(self.rows), self.store.lanes)
        for blocks, length, order in visits:
            batches = np.arange(0, length, size)
            n_rounds = math.ceil(len(batches) / (CALLS_IN_A_ROUND * self._steps_per_core * at_once))
            share = len(batches) / (n_steps * self.settings.epochs)
            wanted = int(ROUNDS_FOR_A_COPY * (self.copies - 1) * share)
            n_rounds = max(n_rounds, min(wanted, len(batches) // FEWEST_STEPS))
            for starts in np.array_split(batches, n_rounds):
                places = range(starts[0], min(starts[-1] + size, length))
                take = partial(self._round, blocks, places, order)
                sizes = self.copies * np.minimum(size, length - starts)
                yield StepChunk(taken, sizes, n_steps, take)
                taken += len(starts)

    def _round(
        self, blocks: list[list[int]], places: range, order: int, schedule: Schedule
    ) -> Array:
        states, replacement = self.run.states, self.settings.sampling == "replacement"
        net, step = states[0].parameters.net, states[0].step
        schedule = schedule._replace(rate=schedule.rate * self.gain)
        how = step, schedule, places, order, replacement, self.all_rows, self.device, self.n_threads
        groups = []
        for first in range(min(len(states), self.store.lanes)):
            members = list(range(first, len(states), self.store.lanes))
            tasks = [  # Each copy drops other units.
                WorkerTask(net, members, [(states[m].seed + copy) % 2**32 for m in members], *how)
                for copy in range(self.copies)
            ]
            groups.append(ReplicaGroup(stacked([states[m] for m in members]), blocks[first], tasks))

        losses = np.empty((len(states), len(schedule.rate)))
        frozen = layout(net)[0][net.learned[0]].offset  # Frozen layers lie first.
        for group, sums in zip(groups, self.store.round(groups), strict=True):
            for member, values, its_losses in zip(group.tasks[0].members, *sums, strict=True):
                average = values / self.copies
                if self.copies > 1:
                    before = states[member].parameters.flat
                    average[0, :frozen] = before[:frozen]  # A mean of equals may be rounded.
                    average[0] += self._look_ahead(average[0] - before)
                states[member].unstack(average, step + len(its_losses))
                losses[member] = its_losses / self.copies
        return losses

    def _look_ahead(self, change: Array) -> Array:
        """How far momentum carries the parameters past a round's `change`."""
        run, momentum = self.run, _momentum(self.copies, self.settings)
        with np.errstate(over="ignore", invalid="ignore"):  # The loop reports divergence.
            run.velocity = change if run.velocity is None else momentum * run.velocity + change
            return momentum * run.velocity


def _momentum(copies: int, settings: Settings) -> float:
    """None under a limit on the weights' norms, which it would overshoot."""
    return 0.0 if settings.optimizer.max_norm else min(1 - copies**-0.75, MOST_MOMENTUM)
