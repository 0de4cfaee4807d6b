"""Members that stay on the device from one epoch to the next."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax
import numpy as np

from deltarule.engines.interface import (
    Data,
    Engine,
    HeldRows,
    Outcome,
    Schedule,
    State,
    Trainer,
    bfloat16_layers,
    stacked,
)
from deltarule.engines.parameters import Parameters
from deltarule.network.arrays import Array
from . import programs
from .compiling import computing_in, run
from .device import Device, joined, power_of_two
from .programs import Numbers, Steps, Trained


@dataclass
class _Losses:
    """Those that the device may still be working out."""

    padded: Any  # (steps and more, members)
    n_steps: int

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        with computing_in(self.padded.dtype):
            return self.trimmed(jax.device_get(self.padded))

    def trimmed(self, padded: Array) -> Array:
        return padded[: self.n_steps].T.astype(float)


class DeviceTrainer(Trainer):
    def __init__(self, engine: Engine, device: Device, states: Sequence[State]) -> None:
        super().__init__(engine, states)
        self._device = device
        self._net, self._dtype = states[0].parameters.net, states[0].parameters.dtype
        self._trained: Trained | None = None  # While the states are on the device.
        # By member, where a copy is wanted, and its values. They are never overwritten there.
        self._kept: dict[int, tuple[Parameters, Any]] = {}
        self._capacity = 1  # Steps. It only grows, so that a shorter call needs no new program.

    def steps(self, data: Data, rows: Array, schedule: Schedule) -> _Losses:
        net, optimizer, n_steps = self._net, schedule.optimizer, len(schedule.rate)
        self._capacity = max(self._capacity, power_of_two(n_steps))
        by_block = np.array([optimizer.multipliers_of(name) for name in net.shapes], self._dtype)
        numbers = Numbers(
            np.int32(n_steps),
            np.array([state.seed for state in self.states], np.uint32),
            np.array([state.step for state in self.states], np.uint32),
            self._dtype.type(optimizer.momentum),
            by_block,
            self._dtype.type(schedule.alpha),
        )
        rule = replace(optimizer, momentum=0.0, multipliers=())  # Those are among the numbers.
        fixed = net, rule, bfloat16_layers(net, data.inputs, schedule)
        with computing_in(self._dtype):
            now = self._trained.states if self._trained else self._device.put(stacked(self.states))
            arrays = now, self._steps(rows, schedule), numbers, self._device.dataset(data)
            self._trained = run(programs.train, fixed, self._device.handle, *arrays)
        for state in self.states:
            state.step += n_steps
        return _Losses(self._trained.losses, n_steps)

    def _steps(self, rows: Array, schedule: Schedule) -> Steps:
        size, n_steps = schedule.batch_size, len(schedule.rate)
        batches = np.pad(rows.astype(np.int32), [(0, 0), (0, -rows.shape[1] % size)], "edge")
        numbers = np.add.outer([state.step for state in self.states], np.arange(n_steps))

        def by_step(values: Array, dtype: Any = self._dtype) -> Array:
            """From (members, steps, ...) or (steps,)."""
            padded = np.zeros((self._capacity, len(rows), *values.shape[2:]), dtype)
            padded[:n_steps] = values.swapaxes(0, 1) if values.ndim > 1 else values[:, None]
            return padded

        return Steps(
            by_step(batches.reshape(len(rows), n_steps, size), np.int32),
            by_step(np.minimum(size, np.arange(rows.shape[1], 0, -size)), np.int32),
            by_step(schedule.rate),
            by_step(schedule.optimizer.step_size(schedule.rate, numbers)),
            by_step(schedule.decay),
            by_step(schedule.dropout) if schedule.dropout.any() else None,
            by_step(schedule.input_dropout) if schedule.input_dropout.any() else None,
        )

    def outcome(self, losses: Any, held: HeldRows | None) -> Outcome:
        if self._trained is None:
            return super().outcome(losses, held)
        trained, started = self._trained, []
        with computing_in(self._dtype):
            if held:
                start = partial(self._device.outputs, self._net, -1, held.inputs)
                started = list(map(start, trained.parameters, held.rows))
            padded, is_finite, pieces = jax.device_get((losses.padded, trained.is_finite, started))
        outputs = list(map(partial(joined, held.inputs), held.rows, pieces)) if held else []
        return Outcome(losses.trimmed(padded), bool(is_finite), outputs)

    def keep(self, member: int, copy: Parameters) -> None:
        if self._trained is None:
            super().keep(member, copy)
        else:
            self._kept[member] = copy, self._trained.parameters[member]

    def release(self) -> None:
        if self._trained is None:
            return
        kept = self._kept.values()
        with computing_in(self._dtype):
            states, copies = jax.device_get((self._trained.states, [flat for _, flat in kept]))
        for state, values in zip(self.states, states, strict=True):
            state.unstack(values, state.step)
        for (copy, _), flat in zip(kept, copies, strict=True):
            copy.flat[:] = flat
        self._trained, self._kept = None, {}  # Only now, so that Ctrl-C above loses nothing.
