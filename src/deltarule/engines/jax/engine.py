"""The Python side of the JAX engine: find the device, keep the data on it, shape the work."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

import jax
import numpy as np

from deltarule.engines.interface import (
    Data,
    Inputs,
    LossAndGradient,
    Schedule,
    State,
    bfloat16_layers,
    stacked,
)
from deltarule.engines.parameters import Parameters
from deltarule.network.architecture import Architecture
from deltarule.network.arrays import Array
from . import programs
from .programs import DeviceData, Source, Sparse, Steps

LONGEST_SCAN = 2048  # Steps. Ctrl-C is heard only between scans.
VALUES_AT_A_TIME = 1 << 24  # Rows × the widest layer, in a pass over all the data.
PREALLOCATE = "XLA_PYTHON_CLIENT_PREALLOCATE"


class JaxEngine:
    has_fast_bfloat16 = False  # It has yet to be measured on a GPU.

    def __init__(self, platform: str) -> None:
        self.device = _first_device(platform)
        self.operations_per_call = 2e11 if platform == "gpu" else 3e9
        # Data stays on the device for as long as its owner keeps it.
        self._sources: WeakKeyDictionary[Inputs, Source] = WeakKeyDictionary()
        self._datasets: WeakKeyDictionary[Data, DeviceData] = WeakKeyDictionary()

    def cores(self, net: Architecture, batch_size: int, n_members: int) -> int:
        return 1

    def steps(self, states: Sequence[State], data: Data, rows: Array, schedule: Schedule) -> Array:
        net, dtype = states[0].parameters.net, states[0].parameters.dtype
        steps, rounded = _steps(states, rows, schedule), bfloat16_layers(net, data.inputs, schedule)
        seeds = np.array([state.seed for state in states], np.uint32)
        losses, alpha = np.empty(steps.count.shape), dtype.type(schedule.alpha)
        with self._computing_in(dtype):
            now, held = self._put(stacked(states)), self._dataset(data)
            for first in range(0, losses.shape[1], LONGEST_SCAN):
                part = np.s_[:, first : first + LONGEST_SCAN]
                some = Steps(*(None if values is None else values[part] for values in steps))
                now, losses[part] = programs.train(
                    net, schedule.optimizer, rounded, now, seeds, some, held, alpha
                )
        for state, after in zip(states, np.asarray(now), strict=True):
            state.unstack(after, state.step + losses.shape[1])
        return losses

    def gradient(self, parameters: Parameters, data: Data, alpha: float) -> LossAndGradient:
        net, dtype = parameters.net, parameters.dtype
        loss, total = 0.0, Parameters(net, dtype)
        with self._computing_in(dtype):
            flat, held = self._put(parameters.flat), self._dataset(data)
            for i, (rows, count) in enumerate(_pieces(net, np.arange(len(data.inputs)))):
                once = dtype.type(0 if i else alpha)
                its_loss, its_gradient = programs.gradient(net, flat, held, rows, count, once)
                loss += float(its_loss)
                total.flat += np.asarray(its_gradient)
        return loss, total

    def forward(
        self, parameters: Parameters, inputs: Inputs, rows: Array | None = None, layer: int = -1
    ) -> Array:
        net, dtype = parameters.net, parameters.dtype
        parts = [np.empty((0, net.layers[layer].units), dtype)]
        with self._computing_in(dtype):
            flat, source = self._put(parameters.flat), self._source(inputs)
            for some, count in _pieces(net, np.arange(len(inputs)) if rows is None else rows):
                parts.append(np.asarray(programs.outputs(net, layer, flat, source, some))[:count])
        return np.concatenate(parts)

    @contextmanager
    def _computing_in(self, dtype: np.dtype[Any]) -> Iterator[None]:
        """Left alone, JAX has no float64, and a GPU rounds float32 factors to 11 bits."""
        with jax.enable_x64(dtype == np.float64), jax.default_matmul_precision("highest"):
            yield

    def _put(self, arrays: Any) -> Any:
        return jax.device_put(arrays, self.device)

    def _source(self, inputs: Inputs) -> Source:
        if inputs not in self._sources:
            X = inputs.X if isinstance(inputs.X, np.ndarray) else _sparse(inputs.X)
            self._sources[inputs] = self._put(Source(X, inputs.shift, inputs.factor))
        return self._sources[inputs]

    def _dataset(self, data: Data) -> DeviceData:
        if data not in self._datasets:
            on_device = self._put((data.targets, data.weights))
            self._datasets[data] = DeviceData(self._source(data.inputs), *on_device)
        return self._datasets[data]


def _first_device(platform: str) -> Any:
    # JAX takes three quarters of a GPU's memory as it starts, unless this is set at that moment.
    chosen = PREALLOCATE in os.environ
    os.environ.setdefault(PREALLOCATE, "false")
    try:
        return jax.devices(platform)[0]
    except RuntimeError as error:
        if platform != "gpu":
            raise
        raise ValueError(
            "The device 'gpu' was asked for, but JAX finds no GPU. Use the device 'cpu'; or, if "
            "there is one, check its driver and install JAX for it from a clone of deltarule: "
            'pip install ".[gpu]"'
        ) from error
    finally:
        if not chosen:
            os.environ.pop(PREALLOCATE, None)


def _sparse(X: Any) -> Sparse:
    if X.nnz >= 2**31 - X.shape[1]:
        raise ValueError("The JAX engine takes under 2³¹ stored values. Use the device 'cpu'.")
    slots = np.arange(np.diff(X.indptr).max(initial=0), dtype=np.int32)
    # One value more, since JAX cannot gather from an empty array.
    values, columns = np.pad(X.data, (0, 1)), np.pad(X.indices.astype(np.int32), (0, 1))
    return Sparse(values, columns, X.indptr.astype(np.int32), slots)


def _steps(states: Sequence[State], rows: Array, schedule: Schedule) -> Steps:
    """The schedule, with (members, steps) as the first axes of each array."""
    size, dtype = schedule.batch_size, states[0].parameters.dtype
    batches = np.pad(rows.astype(np.int32), [(0, 0), (0, -rows.shape[1] % size)], "edge")
    numbers = np.add.outer([state.step for state in states], np.arange(len(schedule.rate)))

    def for_each_member(values: Array, dtype: Any = dtype) -> Array:
        return np.broadcast_to(values.astype(dtype), numbers.shape)

    return Steps(
        batches.reshape(*numbers.shape, size),
        for_each_member(np.minimum(size, np.arange(rows.shape[1], 0, -size)), np.int32),
        for_each_member(numbers, np.uint32),
        for_each_member(schedule.rate),
        for_each_member(schedule.optimizer.step_size(schedule.rate, numbers)),
        for_each_member(schedule.decay),
        for_each_member(schedule.dropout) if schedule.dropout.any() else None,
        for_each_member(schedule.input_dropout) if schedule.input_dropout.any() else None,
    )


def _pieces(net: Architecture, rows: Array) -> Iterator[tuple[Array, np.int32]]:
    """The rows in pieces, each with how many of them count.

    All are filled up to one power of two, since each new length is another compilation.
    """
    widest = max(*net.widths, net.embedding.n_bins * net.embedding.n_binned if net.embedding else 0)
    size = 1 << (max(1, min(len(rows), VALUES_AT_A_TIME // widest)) - 1).bit_length()
    for first in range(0, len(rows), size):
        some = rows[first : first + size].astype(np.int32)
        yield np.pad(some, (0, size - len(some)), "edge"), np.int32(len(some))
