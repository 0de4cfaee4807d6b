"""Dropout, with masks that are a hash of (seed, step, layer, row, unit).

No generator is advanced, so every engine, any number of threads and a resumed run drop the same
units.
"""

from typing import NamedTuple

from .arrays import Namespace, Tensor

GOLDEN_RATIO = 0x9E3779B9
MIXERS = (0x7FEB352D, 0x846CA68B)  # With the shifts below, Chris Wellons's lowbias32 constants.


def absorb(xp: Namespace, key: Tensor, number: Tensor) -> Tensor:
    """Hash a number into a 32-bit key."""
    h = key + xp.asarray(number).astype(xp.uint32).reshape(-1) * xp.uint32(GOLDEN_RATIO)
    h = (h ^ (h >> 16)) * xp.uint32(MIXERS[0])
    h = (h ^ (h >> 15)) * xp.uint32(MIXERS[1])
    return h ^ (h >> 16)


class Dropout(NamedTuple):
    """One step's dropout. A rate of None leaves those units alone."""

    seed: Tensor
    step: Tensor
    hidden_rate: Tensor | None
    input_rate: Tensor | None

    def mask(self, xp: Namespace, layer: int, x: Tensor) -> Tensor | None:
        """What to multiply a layer's inputs by: 0 if dropped, else 1 / (1 − rate)."""
        rate = self.hidden_rate if layer else self.input_rate
        if rate is None:
            return None
        key = xp.asarray(self.seed, dtype=xp.uint32)
        for number in (self.step, layer, xp.arange(x.shape[0])):
            key = absorb(xp, key, number)
        uniform = (absorb(xp, key[:, None], xp.arange(x.shape[1])) >> 8).astype(x.dtype) / 2**24
        rate = xp.asarray(rate, dtype=x.dtype)
        return (uniform >= rate).astype(x.dtype) / (1 - rate)
