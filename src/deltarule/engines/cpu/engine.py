"""The Python side of the compiled engine: check the arrays, size the work, start the threads."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from deltarule.engines.cpu import steps as entries
from deltarule.engines.cpu.compiling import compiled
from deltarule.engines.cpu.plan import ONES, Course, Job, Plan, Rule, Source, plan_for, tasks_for
from deltarule.engines.cpu.target import PIECE, VECTOR_BYTES
from deltarule.engines.cpu.threads import available_threads, for_each, in_parallel
from deltarule.engines.interface import Data, Inputs, Schedule, State
from deltarule.engines.parameters import Parameters, aligned_zeros
from deltarule.network.arrays import Array
from deltarule.network.optimizers import Optimizer

# Multiply-adds in a forward pass that make another thread worth its waiting, or its start.
WORK_FOR_A_TRAINING_THREAD = 500_000
WORK_FOR_A_PREDICTING_THREAD = 10_000_000
PREDICTED_AT_A_TIME = 96  # Rows.


class CpuEngine:
    operations_per_call = 6e7 * VECTOR_BYTES

    def __init__(self, n_threads: int | None = None) -> None:
        self.n_threads = n_threads
        self._workspaces: dict[int, tuple[Plan, Array]] = {}

    def steps(self, states: Sequence[State], data: Data, rows: Array, schedule: Schedule) -> Array:
        rows = _checked_rows(rows, data.inputs)
        losses = np.zeros((len(states), -(-rows.shape[1] // schedule.batch_size)))
        shares = 1  # With several members, each has a thread to itself, and none ever waits.
        if len(states) == 1:
            work = states[0].parameters.net.n_parameters * min(schedule.batch_size, PIECE)
            shares = self._threads_for(work // WORK_FOR_A_TRAINING_THREAD)

        def train(m: int, thread: int) -> None:
            self._train(states[m], data, rows[m], schedule, losses[m], thread, shares)

        for_each(train, len(states), self._threads_for(len(states)))
        return losses

    def gradient(
        self, parameters: Parameters, data: Data, alpha: float
    ) -> tuple[float, Parameters]:
        # After one step from rest at a rate of −1, SGD's velocity is the gradient.
        state, zero = State.start(parameters.copy()), np.zeros(1)
        schedule = Schedule(Optimizer("sgd"), len(data.inputs), alpha, zero - 1, zero, zero, zero)
        losses = self.steps([state], data, np.arange(len(data.inputs))[None], schedule)
        return float(losses[0, 0]), state.first

    def forward(
        self, parameters: Parameters, inputs: Inputs, rows: Array | None = None, layer: int = -1
    ) -> Array:
        net, dtype = parameters.net, parameters.dtype
        rows = np.arange(len(inputs)) if rows is None else _checked_rows(rows, inputs)
        in_flight = max(1, min(len(rows), PREDICTED_AT_A_TIME))
        plan, source = plan_for(net, in_flight, False), source_of(inputs, net.n_inputs, dtype)
        level = layer % len(net.layers) + 1
        outputs = np.empty((len(rows), net.widths[level]), dtype)
        predict = compiled(entries.predict, dtype)

        def run(part: slice) -> None:
            work, some = aligned_zeros(plan.scratch + plan.scratch_size, dtype), rows[part]
            flat = parameters.flat
            predict(plan, source, flat, work, some, len(some), in_flight, level, outputs[part])

        threads = self._threads_for(net.n_parameters * len(rows) // WORK_FOR_A_PREDICTING_THREAD)
        each = -(-len(rows) // threads)
        in_parallel(lambda t: run(slice(t * each, (t + 1) * each)), threads)
        return outputs

    def _threads_for(self, useful: int) -> int:
        """A count that the user gave is obeyed. The default takes only as many as will help."""
        return self.n_threads or (1 if useful < 2 else min(useful, available_threads()))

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
        self,
        state: State,
        data: Data,
        rows: Array,
        schedule: Schedule,
        losses: Array,
        thread: int,
        shares: int,
    ) -> None:
        net, dtype, size = state.parameters.net, state.parameters.dtype, schedule.batch_size
        in_flight = min(size, PIECE)
        plan, source = plan_for(net, in_flight, True), source_of(data.inputs, net.n_inputs, dtype)
        tasks, task_starts = tasks_for(net, in_flight, schedule.optimizer, shares)
        _check(data.targets, dtype, (len(data.inputs), net.output.units)[: data.targets.ndim])
        _check(data.weights, dtype, (len(data.inputs),))
        job = Job(
            state.parameters.flat,
            state.first.flat,
            state.second.flat,
            aligned_zeros(len(state.parameters.flat), dtype) if size > PIECE else None,
            self._workspace(thread, plan, shares, dtype),
            data.targets,
            data.targets.ndim == 1,
            data.weights,
            tasks,
            task_starts,
            shares,
            np.empty(in_flight),
            np.empty(len(tasks)),
            np.empty(shares * PIECE, np.int64),
        )
        sizes = schedule.optimizer.step_size(schedule.rate, state.step + np.arange(len(losses)))
        by_step = sizes, schedule.decay, schedule.dropout, schedule.input_dropout
        for values in by_step:
            _check(values, losses.dtype, losses.shape)
        course = Course(
            rows, len(rows), size, schedule.alpha, state.seed, state.step, *by_step, losses
        )
        train = partial(
            compiled(entries.train, dtype), plan, source, job, _rule(schedule.optimizer, dtype)
        )

        # Even one step can be long, so come back to Python between pieces, for Ctrl-C.
        pieces = len(rows) // size * -(-size // PIECE) + -(-(len(rows) % size) // PIECE)
        per_call = max(1, int(2 * self.operations_per_call / (net.n_parameters * in_flight)))
        for first in range(0, pieces, per_call):
            counters = np.zeros((2 + shares) * entries.COUNTER_SPACING, np.int64)
            end = min(pieces, first + per_call)
            in_parallel(partial(train, course, first, end, counters), shares)
        state.step += len(losses)


def _rule(o: Optimizer, dtype: np.dtype) -> Rule:
    adam = o.name == "adam"
    epsilon = max(o.epsilon, float(np.finfo(dtype).tiny))  # Or the padding would become 0 / 0.
    momentum = o.beta_1 if adam else o.momentum
    return Rule(adam, momentum, o.nesterov, o.beta_2, epsilon, o.max_norm or 0.0)


def _check(array: Array | None, dtype: np.dtype, shape: tuple[int, ...]) -> None:
    """Kernels check no bounds, so nothing reaches them unchecked."""
    if array is not None and not (
        array.dtype == dtype and array.shape == shape and array.flags.c_contiguous
    ):
        raise ValueError(f"Expected C-ordered {dtype} {shape}; got {array.dtype} {array.shape}.")


def _checked_rows(rows: Array, inputs: Inputs) -> Array:
    if rows.size and not 0 <= rows.min() <= rows.max() < len(inputs):
        raise IndexError("A row number is outside the data.")
    return np.ascontiguousarray(rows, np.int64)


def source_of(inputs: Inputs, width: int, dtype: np.dtype) -> Source:
    X = inputs.X
    _check(inputs.shift, dtype, (width,))
    _check(inputs.factor, dtype, (width,))
    if isinstance(X, np.ndarray):
        _check(X, dtype, (len(X), width))
        return Source(X, None, None, inputs.shift, inputs.factor, width)
    if X.shape[1] != width:
        raise ValueError(f"Expected {width} columns; got {X.shape[1]}.")
    _check(X.data, dtype, X.indices.shape)
    columns, row_starts = np.asarray(X.indices, np.int32), np.asarray(X.indptr, np.int64)
    return Source(X.data, columns, row_starts, inputs.shift, inputs.factor, width)
