"""The JAX engine."""

from collections.abc import Sequence
from functools import cache

import jax
import numpy as np

from deltarule.engines.interface import Data, Inputs, LossAndGradient, Schedule, State, Trainer
from deltarule.engines.parameters import Parameters
from deltarule.network.architecture import Architecture
from deltarule.network.arrays import Array
from . import programs
from .compiling import computing_in, run
from .device import Device, in_pieces, joined, piece_size
from .trainer import DeviceTrainer


class JaxEngine:
    def __init__(self, platform: str) -> None:
        self.device = Device(platform)
        self.operations_per_call = 2e11 if platform == "gpu" else 3e9
        # NVIDIA's tensor cores have taken bfloat16 since Ampere.
        capability = str(getattr(self.device.handle, "compute_capability", "")).partition(".")[0]
        self.has_fast_bfloat16 = capability.isdecimal() and int(capability) >= 8

    def cores(self, net: Architecture, batch_size: int, n_members: int) -> int:
        return 1

    def trainer(self, states: Sequence[State]) -> Trainer:
        return DeviceTrainer(self, self.device, states)

    def steps(self, states: Sequence[State], data: Data, rows: Array, schedule: Schedule) -> Array:
        trainer = self.trainer(states)
        losses = trainer.steps(data, rows, schedule)
        trainer.release()
        return np.asarray(losses)

    def gradient(self, parameters: Parameters, data: Data, alpha: float) -> LossAndGradient:
        net, dtype, n_rows = parameters.net, parameters.dtype, len(data.inputs)
        loss, total, size = 0.0, Parameters(net, dtype), piece_size(net, n_rows)
        with computing_in(dtype):
            flat, held = self.device.put(parameters.flat), self.device.dataset(data)
            for i, rows in enumerate(in_pieces(np.arange(n_rows), size)):
                count, once = np.int32(min(size, n_rows - i * size)), dtype.type(0 if i else alpha)
                arrays = flat, held, rows, count, once
                found = jax.device_get(run(programs.gradient, (net,), self.device.handle, *arrays))
                loss += float(found[0])
                total.flat += found[1]
        return loss, total

    def forward(
        self, parameters: Parameters, inputs: Inputs, rows: Array | None = None, layer: int = -1
    ) -> Array:
        net, dtype = parameters.net, parameters.dtype
        with computing_in(dtype):
            flat = self.device.put(parameters.flat)
            pieces = jax.device_get(self.device.outputs(net, layer, inputs, flat, rows))
        return joined(inputs, rows, [np.empty((0, net.layers[layer].units), dtype), *pieces])


@cache
def engine_on(platform: str) -> JaxEngine:
    """One for each process, so that a Dask worker's block stays on its device between rounds."""
    return JaxEngine(platform)
