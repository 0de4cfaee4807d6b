"""Finding the device, and keeping data on it."""

import os
from typing import Any
from weakref import WeakKeyDictionary

import jax
import numpy as np

from deltarule.engines.interface import Data, Inputs
from deltarule.network.architecture import Architecture
from deltarule.network.arrays import Array
from . import programs
from .compiling import run
from .programs import DeviceData, Source, Sparse

VALUES_AT_A_TIME = 1 << 24  # Rows × the widest layer, in a pass over all the data.
ROWS_AT_A_TIME = 4096  # Of a forward pass, so that one program serves for any choice of rows.
PREALLOCATE = "XLA_PYTHON_CLIENT_PREALLOCATE"


class Device:
    """Data stays on it for as long as its owner keeps it, and there is room."""

    def __init__(self, platform: str) -> None:
        self.handle = _first_device(platform)
        self._sources: WeakKeyDictionary[Inputs, Source] = WeakKeyDictionary()
        self._datasets: WeakKeyDictionary[Data, DeviceData] = WeakKeyDictionary()

    def put(self, arrays: Any) -> Any:
        return jax.device_put(arrays, self.handle)

    def source(self, inputs: Inputs) -> Source:
        found = self._sources.get(inputs)  # Another thread may clear these at any time.
        if found is None:
            X = inputs.X if isinstance(inputs.X, np.ndarray) else _sparse(inputs.X)
            found = self._sources[inputs] = self.put(Source(X, inputs.shift, inputs.factor))
        return found

    def dataset(self, data: Data) -> DeviceData:
        found = self._datasets.get(data)
        if found is None:
            if self._is_half_full():  # A Dask worker may hold more blocks than its device can.
                self._sources.clear()
                self._datasets.clear()
            on_device = self.put((data.targets, data.weights))
            found = self._datasets[data] = DeviceData(self.source(data.inputs), *on_device)
        return found

    def _is_half_full(self) -> bool:
        memory = self.handle.memory_stats() or {}  # The CPU back end has none.
        return bool(memory.get("bytes_in_use", 0) > memory.get("bytes_limit", np.inf) / 2)

    def outputs(
        self, net: Architecture, layer: int, inputs: Inputs, flat: Any, rows: Array | None
    ) -> list[Any]:
        """Started, in pieces, of which `joined` makes one array."""
        size = piece_size(net, min(len(inputs), ROWS_AT_A_TIME))
        pieces = in_pieces(np.arange(len(inputs)) if rows is None else rows, size)
        source = self.source(inputs)
        return [run(programs.outputs, (net, layer), self.handle, flat, source, p) for p in pieces]


def joined(inputs: Inputs, rows: Array | None, pieces: list[Array]) -> Array:
    return np.concatenate(pieces)[: len(inputs if rows is None else rows)]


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


def power_of_two(count: int) -> int:
    """The least that is no less. Lengths are rounded up so, since each is another program."""
    return 1 << (max(int(count), 1) - 1).bit_length()


def _sparse(X: Any) -> Sparse:
    if X.nnz >= 2**30:
        raise ValueError("The JAX engine takes under 2³⁰ stored values. Use the device 'cpu'.")
    slots = np.arange(power_of_two(np.diff(X.indptr).max(initial=0)), dtype=np.int32)
    filling = 0, power_of_two(X.nnz) - X.nnz
    values, columns = np.pad(X.data, filling), np.pad(X.indices.astype(np.int32), filling)
    return Sparse(values, columns, X.indptr.astype(np.int32), slots)


def piece_size(net: Architecture, n_rows: int) -> int:
    widest = max(*net.widths, net.embedding.n_bins * net.embedding.n_binned if net.embedding else 0)
    return power_of_two(min(n_rows, VALUES_AT_A_TIME // widest))


def in_pieces(rows: Array, size: int) -> Array:
    """(pieces, size). The last is filled up with the first row."""
    return np.pad(rows.astype(np.int32), (0, -len(rows) % size)).reshape(-1, size)
