"""Backpropagation of a difference: DeepLIFT's rescale rule (Shrikumar et al. 2017).

A row x is compared with a reference r. Each unit's derivative is replaced by its secant between the
two, Δz / Δu. What reaches the inputs, times x − r, then adds up to the change in the output, which
integrated gradients would take many passes to approach. There are K references.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from .activations import ACTIVATIONS
from .architecture import Architecture
from .arrays import Array, Blocks
from .backprop import Trace, forward

NEAR = 1e-3  # Between points any closer, a secant would be mostly rounding.


def secant(f: Callable[[Array], Array], u: Array, r: Array, z: Array | None = None) -> Array:
    """(f(u) − f(r)) / (u − r), or the slope at r where u is near it. z is f(u), if it is known."""
    run, exact = u - r, r.astype(float)
    slopes = (f(u) if z is None else z) - f(r)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        slopes /= run
    np.copyto(slopes, (f(exact + NEAR) - f(exact - NEAR)) / (2 * NEAR), where=np.abs(run) < NEAR)
    return np.asarray(slopes)


def layer_traces(net: Architecture, parameters: Blocks, x: Array) -> list[Trace]:
    """The forward pass from the first layer's inputs x, which are past any embedding."""
    return forward(np, replace(net, n_inputs=net.widths[0], embedding=None), parameters, x)


def input_contributions(
    net: Architecture, parameters: Blocks, traces: list[Trace], delta: Array
) -> Array:
    """Each input's part (N, D) in the change of Σ delta u at the last layer, as the mean over the
    references. They are the first K rows of the `traces`, and `delta` is (K, N, C)."""
    K, N, _ = delta.shape
    for k in reversed(range(len(net.layers))):
        W = parameters[f"weights.{k}"]
        delta = (delta.reshape(K * N, -1).astype(W.dtype, copy=False) @ W.T).reshape(K, N, -1)
        if k > 0:
            _, u, z, a, _ = traces[k - 1]
            f = partial(_activation, net.layers[k - 1].activation, a)
            delta *= secant(f, u[K:], u[:K, None], z[K:])
    x = traces[0].x
    return np.asarray(np.einsum("knd,knd->nd", delta, x[K:] - x[:K, None]) / K)


def _activation(name: str, a: Array, u: Array) -> Array:
    return np.asarray(ACTIVATIONS[name].function(np, u, a))
