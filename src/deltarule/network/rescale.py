"""Backpropagation of a difference: DeepLIFT's rescale rule (Shrikumar et al. 2017).

A row x is compared with a reference r. Each unit's derivative is replaced by its secant between the
two, Δz / Δu. What reaches the inputs, times x − r, then adds up to the change in the output, which
integrated gradients would take many passes to approach. There are K references, for each of M
networks whose blocks are stacked.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from .activations import ACTIVATIONS
from .architecture import Architecture
from .arrays import Array, Blocks
from .backprop import Trace

NEAR = 1e-3  # Between points any closer, a secant would be mostly rounding.


def secant(
    f: Callable[[Array], Array], u: Array, r: Array, *, known: tuple[Array, Array] | None = None
) -> Array:
    """(f(u) − f(r)) / (u − r), or the slope at r where u is near it.

    f(u) and f(r) may be `known`.
    """
    run, slopes = u - r, np.subtract(*(known or (f(u), f(r))))
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        slopes /= run
    if (is_near := np.abs(run) < NEAR).any():
        above, below = f(np.add.outer([NEAR, -NEAR], r))
        np.copyto(slopes, (above - below) / (2 * NEAR), where=is_near)
    return np.asarray(slopes)


def split(values: Array, K: int) -> tuple[Array, Array]:
    """Values (M, K + N, P) as the rows' (M, N, P) and the references' (K, M, 1, P)."""
    return values[:, K:], values[:, :K, None].swapaxes(0, 1)


def input_contributions(
    net: Architecture, parameters: Blocks, traces: list[Trace], delta: Array
) -> Array:
    """Each input's part (M, N, D) in the change of Σ delta u at the last layer, as the mean over
    the references. They are the first K rows of the `traces`, and `delta` is (K, M, N, C)."""
    K = len(delta)
    for k in reversed(range(len(net.layers))):
        W = parameters[f"weights.{k}"]
        delta = delta.astype(W.dtype, copy=False) @ W.swapaxes(1, 2)
        if k > 0:
            _, u, z, a, _ = traces[k - 1]
            f = partial(_activation, net.layers[k - 1].activation, a)
            delta *= secant(f, *split(u, K), known=split(z, K))
    return np.asarray(np.einsum("kmnd,kmnd->mnd", delta, np.subtract(*split(traces[0].x, K))) / K)


def _activation(name: str, a: Array, u: Array) -> Array:
    return np.asarray(ACTIVATIONS[name].function(np, u, a))
