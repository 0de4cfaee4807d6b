"""Named blocks of parameters, as views of one aligned array."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from deltarule.network.architecture import Architecture, is_weights
from deltarule.network.arrays import Array, Blocks

PADDING = 16  # Elements. A whole number of vectors on every target, in either precision.


def padded(count: int) -> int:
    return -(-count // PADDING) * PADDING


def row_stride(width: int) -> int:
    """Rows a multiple of 1 KB apart would all compete for the same few cache sets."""
    return padded(width) + (PADDING if padded(width) % 256 == 0 else 0)


def aligned_zeros(size: int, dtype: DTypeLike) -> Array:
    spare = np.zeros(size + 64 // np.dtype(dtype).itemsize, dtype)
    start = -spare.ctypes.data % 64 // spare.itemsize
    return spare[start : start + size]


class Place(NamedTuple):
    offset: int
    stride: int  # Between rows.


@lru_cache(maxsize=64)
def layout(net: Architecture) -> tuple[dict[str, Place], int]:
    """Where each block lies, and the size of the whole. All padding is zero, and stays so."""
    places, size = {}, 0
    for name, shape in net.shapes.items():
        rows = math.prod(shape[:-1])
        places[name] = Place(size, row_stride(shape[-1]))
        # Weights are transposed a square of vectors at a time, so their rows are padded too.
        size += places[name].stride * (padded(rows) if is_weights(name) else rows)
    return places, size


class Parameters(Mapping[str, Array]):
    """A value for each parameter of a network. Blocks are changed in place, never replaced."""

    def __init__(self, net: Architecture, dtype: DTypeLike, values: Blocks | None = None) -> None:
        places, size = layout(net)
        self.net = net
        self.flat = aligned_zeros(size, dtype)
        self.dtype = self.flat.dtype
        self._views: dict[str, Array] = {}
        for name, (offset, stride) in places.items():
            *rows, width = net.shapes[name]
            block = self.flat[offset : offset + math.prod(rows) * stride]
            self._views[name] = block.reshape(*rows, stride)[..., :width]
        self.predictor: Callable[..., Array] | None = None  # The CPU engine's, once it has one.
        self.assign(values or {})

    def assign(self, values: Blocks) -> None:
        for name, block in values.items():
            if np.shape(block) != self[name].shape:
                raise ValueError(f"{name} needs shape {self[name].shape}; got {np.shape(block)}.")
            self[name][...] = block

    def copy(self) -> "Parameters":
        twin = Parameters(self.net, self.dtype)
        twin.flat[:] = self.flat
        return twin

    @cached_property
    def before_activation(self) -> "Parameters":
        """The same memory, as a network whose outputs are the last layer's weighted sums."""
        twin = object.__new__(Parameters)
        vars(twin).update(vars(self), predictor=None)
        twin.net = self.net.with_linear_output(self.net.output.units)
        return twin

    def is_finite(self) -> bool:
        return bool(np.isfinite(self.flat).all())

    def __getitem__(self, name: str) -> Array:
        return self._views[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._views)

    def __len__(self) -> int:
        return len(self._views)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle would copy each view apart from the array that it views."""
        return Parameters, (self.net, self.dtype, dict(self))
