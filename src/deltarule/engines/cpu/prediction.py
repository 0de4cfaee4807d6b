"""The forward pass alone. One row takes a few microseconds, so the Python here is kept short."""

from typing import Any

import numpy as np

from deltarule.engines.interface import Inputs
from deltarule.engines.parameters import PADDING, Parameters
from deltarule.network.arrays import Array
from .boundary import checked_rows, source_of
from .compiling import compiled, is_on_disk
from .machine import FLUSH_TO_ZERO, float_mode, set_float_mode
from .passes import forward
from .plan import DropoutPlan, Plan, Source, plan_for
from .pointers import Int64s, Reals, aligned
from .threads import for_each, threads_for

IN_FLIGHT = 48  # Rows.
WORK_FOR_A_THREAD = 20_000_000  # Multiply-adds that are worth starting one for.


def predict(
    plan: Plan,
    source: Source,
    parameters: Reals,
    room: Reals,
    rows: Int64s,
    n_rows: int,
    layer_index: int,
    outputs: Reals,
) -> None:
    """Write one layer's values for the given rows."""
    mode = float_mode()
    set_float_mode(mode | FLUSH_TO_ZERO)
    layer, no_dropout, work = plan.layers[layer_index], DropoutPlan(0, 0, 0.0, 0.0), aligned(room)
    for first in range(0, n_rows, IN_FLIGHT):
        some, count, scratch = rows + first, min(IN_FLIGHT, n_rows - first), work + plan.scratch
        forward(plan, source, some, 0, count, no_dropout, parameters, work, scratch, False)
        for i in range(count):
            for j in range(layer.width):
                outputs[(first + i) * layer.width + j] = work[layer.values + i * layer.stride + j]
    set_float_mode(mode)


def is_ready(dtype: np.dtype[Any]) -> bool:
    """A process that has trained counts as ready, so that no fit's bits depend on the cache."""
    return bool(compiled.cache_info().currsize) or is_on_disk(predict, dtype)


class Predictor:
    """What can be worked out once for a network. Threads may share it."""

    def __init__(self, parameters: Parameters) -> None:
        self.net, self.flat, self.dtype = parameters.net, parameters.flat, parameters.dtype
        self.plan = plan_for(self.net, IN_FLIGHT, False)
        self.room = self.plan.scratch + self.plan.scratch_size + PADDING
        self.kernel = compiled(predict, self.dtype)

    def __call__(self, inputs: Inputs, rows: Array | None, layer: int, most: int | None) -> Array:
        """A layer's outputs, on at `most` so many threads."""
        net, source = self.net, source_of(inputs, self.net.n_inputs, self.dtype)
        rows = np.arange(inputs.X.shape[0]) if rows is None else checked_rows(rows, inputs)
        index = layer % len(net.layers) + 1
        outputs = np.empty((len(rows), net.widths[index]), self.dtype)
        parts = net.n_parameters * len(rows) // WORK_FOR_A_THREAD
        if parts < 2:
            self._write(source, rows, index, outputs)
            return outputs
        threads = threads_for(parts, most)
        parts = min(parts, 4 * threads)  # More parts than threads, in case one is held up.
        pairs = list(zip(np.array_split(rows, parts), np.array_split(outputs, parts), strict=True))
        for_each(lambda i, _: self._write(source, pairs[i][0], index, pairs[i][1]), parts, threads)
        return outputs

    def _write(self, source: Source, rows: Array, index: int, outputs: Array) -> None:
        room = np.empty(self.room, self.dtype)
        self.kernel(self.plan, source, self.flat, room, rows, len(rows), index, outputs)
