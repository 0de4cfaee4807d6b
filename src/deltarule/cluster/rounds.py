"""The loop's steps, taken on blocks.

This is local SGD: in a round, each worker trains a copy of the members on a block of its own, and
then the copies are averaged. The workers share out each batch, so an epoch has as many steps as on
one machine. With whole batches each, it would have fewer, and would learn that much less.
"""

import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import NamedTuple, Protocol, Self

import numpy as np

from deltarule.engines import engine_for
from deltarule.engines.cpu.engine import WORK_FOR_A_THREAD
from deltarule.engines.interface import Data, Inputs, Schedule, State, stacked
from deltarule.engines.parameters import Parameters
from deltarule.network.architecture import Architecture
from deltarule.network.arrays import Array
from deltarule.training.loop import Loop, Stretch

CALLS_IN_A_ROUND = 2  # Of the engine's usual length, so that sending is a small part of a round.


class Block(NamedTuple):
    """Rows in random order."""

    X: Array
    targets: Array
    weights: Array
    rows: list[Array]  # Those that each member trains on.

    def most_rows(self) -> int:
        return max(map(len, self.rows))


class Outcome(NamedTuple):
    """Of a turn, or the sum of several."""

    states: Array  # (members, 3, parameters)
    losses: Array  # (members, steps)


class Store(Protocol):
    lanes: int  # How many blocks can be worked on at once.

    def lengths(self) -> list[int]:
        """`Block.most_rows` of each block."""

    def round(self, blocks: Sequence[int], states: Array, turns: Sequence["Turn"]) -> Outcome:
        """The `total` of a turn on each of these blocks."""


@dataclass(frozen=True)
class Turn:
    """One worker's part in a round."""

    net: Architecture
    seeds: list[int]  # Of each member's dropout.
    step: int
    schedule: Schedule
    places: range  # In this epoch's order of the block's rows.
    order: int  # The seed of that order.
    replacement: bool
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
        rows: Array = among[(start + places * stride) % n]
        return rows

    def threads(self) -> int | None:
        """On a worker, as many of its threads as will help."""
        try:
            most = sys.modules["distributed"].get_worker().state.nthreads
        except (KeyError, ValueError):
            return self.n_threads
        work = self.net.n_parameters * self.schedule.batch_size
        useful = len(self.seeds) if len(self.seeds) > 1 else work // WORK_FOR_A_THREAD
        return self.n_threads or max(1, min(most, useful))


def take_turn(block: Block, before: Array, turn: Turn) -> Outcome:
    states = [State.start(Parameters(turn.net, before.dtype), seed) for seed in turn.seeds]
    for state, values in zip(states, before, strict=True):
        state.unstack(values, turn.step)
    data = Data(Inputs(block.X), block.targets, block.weights)
    rows = np.array([turn.rows(among) for among in block.rows])
    losses = engine_for(turn.device, turn.threads()).steps(states, data, rows, turn.schedule)
    return Outcome(stacked(states), losses)


def total(*outcomes: Outcome) -> Outcome:
    with np.errstate(over="ignore", invalid="ignore"):  # The loop reports divergence.
        return Outcome._make(sum(arrays) for arrays in zip(*outcomes, strict=True))


@dataclass(kw_only=True)
class Rounds(Loop):
    """A loop whose `data` and `rows`, those of a sample, are no longer what it trains on."""

    store: Store
    lengths: Sequence[int]  # How many rows an epoch takes from each block.
    gain: float  # Of the learning rate.
    device: str
    n_threads: int | None

    @classmethod
    def like(
        cls, loop: Loop, store: Store, lengths: Sequence[int], device: str, n_threads: int | None
    ) -> Self:
        same = {field.name: getattr(loop, field.name) for field in fields(loop) if field.init}
        whole = loop.settings
        size = -(-whole.batch_size // store.lanes)
        shares = whole.batch_size / size
        same["settings"] = replace(whole, batch_size=size, alpha=whole.alpha / shares)
        # Adam divides by the gradient's noise, which is √shares larger in a share of a batch.
        gain = shares**0.5 if whole.optimizer.name == "adam" else 1.0
        return cls(
            **same, store=store, lengths=lengths, gain=gain, device=device, n_threads=n_threads
        )

    def _stretches(self) -> Iterator[Stretch]:
        size, lanes, random = self.settings.batch_size, self.store.lanes, self.run.random
        sets = np.arange(len(self.lengths)).reshape(-1, lanes)  # Of blocks that go together.
        if self.settings.sampling == "in_order":
            random = np.random.RandomState(0)
        sets = sets[random.permutation(len(sets))]
        lengths = np.take(self.lengths, sets).max(axis=1)
        taken, n_steps = 0, int((-(-lengths // size)).sum())
        for blocks, length in zip(sets.tolist(), lengths.tolist(), strict=True):
            order, steps = random.randint(2**31), -(-length // size)
            n_rounds = math.ceil(steps / (CALLS_IN_A_ROUND * self._steps_per_call))
            for starts in np.array_split(np.arange(0, length, size), n_rounds):
                places = range(starts[0], min(starts[-1] + size, length))
                take = partial(self._round, blocks, places, order)
                yield Stretch(taken, lanes * np.minimum(size, length - starts), n_steps, take)
                taken += len(starts)

    def _round(self, blocks: list[int], places: range, order: int, schedule: Schedule) -> Array:
        states, replacement = self.run.states, self.settings.sampling == "replacement"
        schedule = schedule._replace(rate=schedule.rate * self.gain)
        net, step, lanes = states[0].parameters.net, states[0].step, len(blocks)
        how = step, schedule, places, order, replacement, self.device, self.n_threads
        # Each worker drops other units.
        seeds = [[(state.seed + lane) % 2**32 for state in states] for lane in range(lanes)]
        sums = self.store.round(blocks, stacked(states), [Turn(net, its, *how) for its in seeds])
        for state, values in zip(states, sums.states / lanes, strict=True):
            state.unstack(values, step + len(schedule.rate))
        return sums.losses / lanes
