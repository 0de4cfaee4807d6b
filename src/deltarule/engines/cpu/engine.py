"""The Python side of the compiled engine: check the arrays, size the work, start the threads."""

from collections.abc import Sequence
from functools import lru_cache, partial
from inspect import unwrap
from itertools import pairwise
from math import gcd

import numpy as np

from deltarule.engines.interface import (
    UPDATE_COST,
    Data,
    Inputs,
    LossAndGradient,
    Schedule,
    State,
    Trainer,
    bfloat16_layers,
)
from deltarule.engines.parameters import Parameters, aligned_zeros
from deltarule.network.architecture import Architecture
from deltarule.network.arrays import Array
from deltarule.network.monotonic import bounds
from deltarule.network.muon import POLYNOMIALS
from deltarule.network.optimizers import Optimizer
from . import steps as entries
from .activations import activation
from .boundary import check, checked_rows, source_of
from .compiling import compiled
from .losses import loss_terms
from .passes import forward
from .plan import ONES, Job, Muon, Plan, Rule, Source, StepSchedule, plan_for, tasks_for
from .prediction import Predictor
from .target import HAS_FAST_BFLOAT16, PIECE, TASK_ROWS, VECTOR_BYTES
from .threads import for_each, in_parallel, threads_for

# Multiply-adds in a step's forward pass that make a thread worth the cache lines it must exchange.
WORK_FOR_A_THREAD = 4_000_000
WORK_FOR_A_TURN = 10_000_000  # That makes it worth passing a member on to another thread.


def useful_threads(net: Architecture, batch_size: int, n_members: int) -> int:
    """Members get a thread each, and never wait. Any more share out a member's steps."""
    work = net.n_parameters * (min(batch_size, PIECE) + UPDATE_COST)
    return n_members * max(1, work // WORK_FOR_A_THREAD)


@lru_cache(maxsize=64)
def check_kernels(net: Architecture) -> None:
    """Refuse an activation or loss whose code no kernel branches on, as kernels cannot raise."""
    branches = {n for k in (forward, activation, loss_terms) for n in unwrap(k).__code__.co_names}
    for name in net.loss, *(layer.activation for layer in net.layers):
        if name.upper() not in branches:
            raise ValueError(f"The CPU engine has no kernel for {name!r}.")


class CpuEngine:
    operations_per_call = 6e7 * VECTOR_BYTES
    has_fast_bfloat16 = HAS_FAST_BFLOAT16

    def __init__(self, n_threads: int | None = None) -> None:
        self.n_threads = n_threads
        self._workspaces: dict[int, tuple[Plan, Array]] = {}

    def trainer(self, states: Sequence[State]) -> Trainer:
        return Trainer(self, states)

    def cores(self, net: Architecture, batch_size: int, n_members: int) -> int:
        return threads_for(useful_threads(net, batch_size, n_members), self.n_threads)

    def steps(self, states: Sequence[State], data: Data, rows: Array, schedule: Schedule) -> Array:
        net, size, n_members = states[0].parameters.net, schedule.batch_size, len(states)
        check_kernels(net)
        rows, threads = checked_rows(rows, data.inputs), self.cores(net, size, n_members)
        losses = np.zeros((n_members, n_steps := -(-rows.shape[1] // size)))
        shares, turns = max(1, threads // n_members), 1
        if threads < n_members and net.n_parameters * rows.shape[1] > threads * WORK_FOR_A_TURN:
            turns = min(n_steps, threads // gcd(threads, n_members))
        ends = [pairwise(n_steps * turn // turns for turn in range(turns + 1)) for _ in states]

        def train(m: int, thread: int) -> None:
            first, end = next(ends[m])
            some = rows[m, first * size : end * size], schedule.part(first, end)
            losses[m, first:end] = self._train(states[m], data, *some, thread, shares)

        for_each(train, n_members, threads, turns)
        return losses

    def gradient(self, parameters: Parameters, data: Data, alpha: float) -> LossAndGradient:
        # After one step from rest at a rate of −1, SGD's velocity is the gradient.
        state, zero = State.start(parameters.copy()), np.zeros(1)
        schedule = Schedule(Optimizer("sgd"), len(data.inputs), alpha, zero - 1, zero, zero, zero)
        losses = self.steps([state], data, np.arange(len(data.inputs))[None], schedule)
        return float(losses[0, 0]), state.first

    def forward(
        self, parameters: Parameters, inputs: Inputs, rows: Array | None = None, layer: int = -1
    ) -> Array:
        if parameters.predictor is None:
            check_kernels(parameters.net)
            parameters.predictor = Predictor(parameters)
        return parameters.predictor(inputs, rows, layer, self.n_threads)

    def _workspace(self, thread: int, plan: Plan, shares: int, dtype: np.dtype) -> Array:
        """Kept from call to call, since fresh memory costs a page fault for every page."""
        size = plan.scratch + shares * plan.scratch_size
        last_plan, work = self._workspaces.get(thread, (None, np.empty(0)))
        if last_plan is not plan or work.size != size or work.dtype != dtype:
            work = aligned_zeros(size, dtype)
            work[ONES] = 1
            self._workspaces[thread] = plan, work
        return work

    def _train(
        self, state: State, data: Data, rows: Array, schedule: Schedule, thread: int, shares: int
    ) -> Array:
        losses = np.zeros(-(-len(rows) // schedule.batch_size))
        net, dtype, size = state.parameters.net, state.parameters.dtype, schedule.batch_size
        in_flight = min(size, PIECE)
        source = source_of(data.inputs, net.n_inputs, dtype)
        paired = bfloat16_layers(net, data.inputs, schedule) if HAS_FAST_BFLOAT16 else ()
        muon = _muon(schedule.optimizer)
        plan = plan_for(net, in_flight, True, paired, muon is not None)
        rule = _rule(net, source, schedule, dtype)
        shares = 1 if rule.one_pass else shares
        updates = schedule.optimizer, shares, rule.one_pass
        tasks, task_starts = tasks_for(net, in_flight, paired, *updates)
        check(data.targets, dtype, (len(data.inputs), net.n_targets)[: data.targets.ndim])
        check(data.weights, dtype, (len(data.inputs),))
        moments = state.parameters.flat, state.first.flat, state.second.flat
        gradient = aligned_zeros(len(state.parameters.flat), dtype) if size > PIECE else None
        work = self._workspace(thread, plan, shares, dtype)
        targets = data.targets, data.targets.ndim == 1, data.weights
        tallies = np.empty(in_flight), np.empty(len(tasks)), np.empty(shares * PIECE, np.int64)
        memory = *moments, *_flat_bounds(net, dtype), gradient, work
        job = Job(*memory, *targets, tasks, task_starts, shares, *tallies)
        sizes = schedule.optimizer.step_size(schedule.rate, state.step + np.arange(len(losses)))
        by_step = schedule.rate, sizes, schedule.decay, schedule.dropout, schedule.input_dropout
        for values in by_step:
            check(values, losses.dtype, losses.shape)
        start = state.seed, state.step
        steps = StepSchedule(rows, len(rows), size, schedule.alpha, *start, *by_step, losses)
        entry = compiled(entries.train, dtype, *(["muon"] if muon else []))
        train = partial(entry, plan, source, job, rule, muon)

        # Even one step can be long, so come back to Python between pieces, for Ctrl-C.
        pieces = len(rows) // size * -(-size // PIECE) + -(-(len(rows) % size) // PIECE)
        work_per_call = 2 * shares * self.operations_per_call
        per_call = max(1, int(work_per_call / (net.n_parameters * in_flight)))
        for first in range(0, pieces, per_call):
            counters = np.zeros((2 + shares) * entries.COUNTER_SPACING, np.int64)
            end = min(pieces, first + per_call)
            in_parallel(partial(train, steps, first, end, counters), shares)
        state.step += len(losses)
        return losses


@lru_cache(maxsize=16)
def _flat_bounds(net: Architecture, dtype: np.dtype) -> tuple[Array | None, Array | None]:
    """Laid out as the parameters are."""
    if not net.signs:
        return None, None
    floors, ceilings = Parameters(net, dtype), Parameters(net, dtype)
    for name in net.shapes:
        floors[name][...], ceilings[name][...] = bounds(net).get(name, (-np.inf, np.inf))
    return floors.flat, ceilings.flat


def _muon(o: Optimizer) -> Muon | None:
    return Muon(o.momentum, np.ravel(POLYNOMIALS), len(POLYNOMIALS)) if o.name == "muon" else None


def _rule(net: Architecture, source: Source, schedule: Schedule, dtype: np.dtype) -> Rule:
    o = schedule.optimizer
    plain = source.row_starts is None and not net.embedding and not schedule.input_dropout.any()
    one_pass = plain and schedule.batch_size == 1 and o.name == "sgd"
    one_pass = one_pass and o.max_norm is None and not net.n_frozen and not net.signs
    tall = net.n_inputs >= 256 and net.n_inputs * net.widths[1] > 0.6 * net.n_parameters
    half = round(net.n_inputs / 2 / TASK_ROWS) * TASK_ROWS
    split_k = half if plain and tall and not one_pass else 0
    adam = o.name != "sgd"
    epsilon = max(o.epsilon, float(np.finfo(dtype).tiny))  # Or the padding would become 0 / 0.
    momentum = o.beta_1 if adam else o.momentum
    return Rule(adam, momentum, o.nesterov, o.beta_2, epsilon, o.max_norm or 0.0, one_pass, split_k)
