"""Losses, each with its derivative, and the last layer's delta.

Everything here is per row and summed over the outputs; `backprop` takes the mean over the batch.
"""

from collections.abc import Callable
from typing import NamedTuple

from deltarule.network.activations import derivative, log_softmax, softplus
from deltarule.network.architecture import Architecture
from deltarule.network.arrays import Namespace, Tensor


class Distance(NamedTuple):
    """A loss of the residual r = y − t. `p` is Huber's threshold, or the quantile."""

    function: Callable[[Namespace, Tensor, float], Tensor]
    derivative: Callable[[Namespace, Tensor, float], Tensor]


DISTANCES = {
    "squared_error": Distance(
        lambda xp, r, p: r * r / 2,
        lambda xp, r, p: r,
    ),
    "absolute_error": Distance(
        lambda xp, r, p: xp.abs(r),
        lambda xp, r, p: xp.sign(r),
    ),
    "huber": Distance(
        lambda xp, r, p: xp.clip(r, -p, p) * (r - xp.clip(r, -p, p) / 2),
        lambda xp, r, p: xp.clip(r, -p, p),
    ),
    "quantile": Distance(
        lambda xp, r, p: r * ((r > 0).astype(r.dtype) - p),
        lambda xp, r, p: (r > 0).astype(r.dtype) - p,
    ),
}


def target_matrix(xp: Namespace, t: Tensor, n_outputs: int) -> Tensor:
    """Targets (N, C). A vector (N,) holds class numbers, which become one-hot rows."""
    if t.ndim == 2:
        return t
    return (t[:, None] == xp.arange(n_outputs, dtype=t.dtype)).astype(t.dtype)


def row_losses(xp: Namespace, net: Architecture, u: Tensor, y: Tensor, t: Tensor) -> Tensor:
    """E for each row (N,). Likelihoods are computed from u, where ln y would overflow."""
    if net.loss in DISTANCES:
        terms = DISTANCES[net.loss].function(xp, y - t, net.loss_parameter)
    elif net.loss == "poisson":  # Half the deviance: t ln(t / y) − t + y.
        terms = t * (xp.log(xp.where(t > 0, t, 1)) - u) - t + y
    elif net.output.activation == "softmax":  # −t ln y
        terms = -t * log_softmax(xp, u)
    else:  # −t ln y − (1 − t) ln(1 − y)
        terms = softplus(xp, net.output.slope * u) - t * net.output.slope * u
    return terms.sum(axis=1)


def output_delta(xp: Namespace, net: Architecture, u: Tensor, y: Tensor, t: Tensor) -> Tensor:
    """∂E/∂u of the last layer (N, C)."""
    output = net.output
    if net.loss not in DISTANCES:  # A likelihood cancels the derivative of its own activation.
        return output.slope * (y - t)
    d_y = DISTANCES[net.loss].derivative(xp, y - t, net.loss_parameter)
    if output.activation == "softmax":
        return y * (d_y - (d_y * y).sum(axis=1, keepdims=True))
    return d_y * derivative(xp, output.activation, u, y, output.slope)
