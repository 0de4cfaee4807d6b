"""The equations as they are, in NumPy: slow, and the oracle for the other engines."""

from collections.abc import Sequence

import numpy as np

from deltarule.network.architecture import Architecture
from deltarule.network.arrays import Array
from deltarule.network.backprop import Batch, backpropagate, forward
from deltarule.network.dropout import Dropout
from deltarule.network.monotonic import clamped
from deltarule.network.optimizers import Moments, Pace, update
from .interface import Data, Inputs, LossAndGradient, Schedule, State, Trainer, bfloat16_layers
from .parameters import Parameters

VALUES_AT_A_TIME = 1 << 22  # Rows × the widest layer, in a prediction.


def dense_rows(inputs: Inputs, rows: Array | slice) -> Array:
    """Some rows as the network sees them."""
    X: Array = inputs.X[rows] if isinstance(inputs.X, np.ndarray) else inputs.X[rows].toarray()
    X = X if inputs.shift is None else X - inputs.shift
    return X if inputs.factor is None else X * inputs.factor


def _batch(data: Data, rows: Array | slice) -> Batch:
    weights = 1.0 if data.weights is None else data.weights[rows]
    return Batch(dense_rows(data.inputs, rows), data.targets[rows], weights)


class ReferenceEngine:
    operations_per_call = 2e8
    has_fast_bfloat16 = False

    def trainer(self, states: Sequence[State]) -> Trainer:
        return Trainer(self, states)

    def cores(self, net: Architecture, batch_size: int, n_members: int) -> int:
        return 1

    def steps(self, states: Sequence[State], data: Data, rows: Array, schedule: Schedule) -> Array:
        size = schedule.batch_size
        rounded = bfloat16_layers(states[0].parameters.net, data.inputs, schedule)
        losses = np.empty((len(states), len(schedule.rate)))
        with np.errstate(over="ignore", invalid="ignore"):  # The loop reports divergence.
            for m, i in np.ndindex(losses.shape):
                batch = _batch(data, rows[m, i * size : (i + 1) * size])
                losses[m, i] = self._step(states[m], batch, schedule, i, rounded)
        return losses

    def _step(
        self, state: State, batch: Batch, schedule: Schedule, i: int, rounded: tuple[int, ...]
    ) -> float:
        before = Moments(state.parameters, state.first, state.second)
        rates = schedule.dropout[i] or None, schedule.input_dropout[i] or None
        dropout = Dropout(state.seed, state.step, *rates)
        net, optimizer = state.parameters.net, schedule.optimizer
        gradient = backpropagate(np, net, state.parameters, batch, schedule.alpha, dropout, rounded)
        rate = float(schedule.rate[i])
        pace = Pace(rate, optimizer.step_size(rate, state.step), float(schedule.decay[i]))
        after = update(np, optimizer, before, gradient.blocks, pace)
        state.parameters.assign(clamped(np, net, after.parameters))
        state.first.assign(after.first)
        state.second.assign(after.second)
        state.step += 1
        return float(gradient.loss)

    def gradient(self, parameters: Parameters, data: Data, alpha: float) -> LossAndGradient:
        gradient = backpropagate(np, parameters.net, parameters, _batch(data, slice(None)), alpha)
        return float(gradient.loss), Parameters(parameters.net, parameters.dtype, gradient.blocks)

    def forward(
        self, parameters: Parameters, inputs: Inputs, rows: Array | None = None, layer: int = -1
    ) -> Array:
        rows = np.arange(len(inputs)) if rows is None else rows
        pieces = 1 + len(rows) * max(parameters.net.widths) // VALUES_AT_A_TIME
        parts = (dense_rows(inputs, some) for some in np.array_split(rows, pieces))
        with np.errstate(all="ignore"):  # As in the kernels, infinity becomes NaN, and stays so.
            passes = (forward(np, parameters.net, parameters, X + X * 0) for X in parts)
            return np.concatenate([traces[layer].z for traces in passes])
