"""The table of losses, each with its derivative.

Everything here is per output; `backprop` sums over the outputs and takes the mean over the batch.
"""

from collections.abc import Callable
from typing import NamedTuple

from .activations import LARGEST_EXPONENT, log_softmax, softplus
from .arrays import Namespace, Tensor

MEAN_AND_QUANTILES = "mean_and_quantiles"  # What a Tabular model's members learn a mean by.


class Output(NamedTuple):
    """The last layer on a batch, beside its targets. Arrays are (N, C)."""

    u: Tensor
    y: Tensor
    t: Tensor
    p: float  # The loss's parameter: Huber's threshold, the quantile, or Tweedie's power.
    activation: str = "identity"
    slope: float = 1.0

    @property
    def r(self) -> Tensor:
        """The residual."""
        return self.y - self.t


class Loss(NamedTuple):
    """A likelihood names the output activations that it needs, and its derivative is ∂E/∂u, since
    it cancels theirs. Any other loss takes any activation, and its derivative is ∂E/∂y."""

    code: int  # What the compiled kernels know it by.
    function: Callable[[Namespace, Output], Tensor]
    derivative: Callable[[Namespace, Output], Tensor]
    activations: tuple[str, ...] = ()
    tasks: tuple[str, ...] = ("regression",)
    estimates_mean: bool = True  # Or else the median, a quantile, or something between.
    parameter: str | None = None  # The estimators' name for p.

    @property
    def has_log_link(self) -> bool:
        """Whether it is half a deviance, of targets from 0 and outputs y = eᵘ."""
        return self.activations == ("exp",)


def _huber(xp: Namespace, o: Output) -> Tensor:
    return _huber_slope(xp, o) * (o.r - _huber_slope(xp, o) / 2)


def _huber_slope(xp: Namespace, o: Output) -> Tensor:
    return xp.clip(o.r, -o.p, o.p)


def _pinball(xp: Namespace, o: Output) -> Tensor:
    return o.r * _pinball_slope(xp, o)


def _pinball_slope(xp: Namespace, o: Output) -> Tensor:
    return (o.r > 0).astype(o.r.dtype) - o.p


def _mean_and_quantiles(xp: Namespace, o: Output) -> Tensor:
    is_mean = xp.arange(o.y.shape[1]) == 0
    return xp.where(is_mean, o.r / 2, o.r) * _mean_and_quantiles_slope(xp, o)


def _mean_and_quantiles_slope(xp: Namespace, o: Output) -> Tensor:
    """Of one target (N, 1). Output 0 has squared error, and the others the pinball losses of evenly
    spaced levels."""
    c = xp.arange(o.y.shape[1], dtype=o.y.dtype)
    return xp.where(c == 0, o.r, _pinball_slope(xp, o._replace(p=(c - 0.5) / max(len(c) - 1, 1))))


def _cross_entropy(xp: Namespace, o: Output) -> Tensor:
    """−t ln y, or −t ln y − (1 − t) ln(1 − y). It is computed from u, where ln y would overflow."""
    if o.activation == "softmax":
        return -o.t * log_softmax(xp, o.u)
    return softplus(xp, o.slope * o.u) - o.t * o.slope * o.u


def _poisson(xp: Namespace, o: Output) -> Tensor:
    """Half the deviance: t ln(t / y) − t + y."""
    return o.t * (xp.log(xp.where(o.t > 0, o.t, 1)) - o.u) - o.t + o.y


def _power(xp: Namespace, o: Output, exponent: float) -> Tensor:
    """y to a power from −1 to 0. It is computed from u, where y would underflow."""
    return xp.exp(exponent * xp.maximum(o.u, -LARGEST_EXPONENT / 2))


def _gamma(xp: Namespace, o: Output) -> Tensor:
    """Half the deviance: t / y − ln(t / y) − 1."""
    return o.t * _power(xp, o, -1) - xp.log(xp.where(o.t > 0, o.t, 1)) + o.u - 1


def _tweedie(xp: Namespace, o: Output) -> Tensor:
    """Half the deviance. With a = 1 − p and b = 2 − p: tᵇ / ab − t yᵃ / a + yᵇ / b."""
    a, b = 1 - o.p, 2 - o.p
    return o.t**b / (a * b) + _power(xp, o, a) * (o.y / b - o.t / a)


LOSSES = {
    "squared_error": Loss(
        0, lambda xp, o: o.r * o.r / 2, lambda xp, o: o.r, tasks=("regression", "classification")
    ),
    "absolute_error": Loss(
        1, lambda xp, o: xp.abs(o.r), lambda xp, o: xp.sign(o.r), estimates_mean=False
    ),
    "huber": Loss(2, _huber, _huber_slope, estimates_mean=False, parameter="huber_delta"),
    "quantile": Loss(3, _pinball, _pinball_slope, estimates_mean=False, parameter="quantile"),
    "cross_entropy": Loss(
        4, _cross_entropy, lambda xp, o: o.slope * o.r, ("softmax", "logistic"), ("classification",)
    ),
    "poisson": Loss(5, _poisson, lambda xp, o: o.r, activations=("exp",)),
    "gamma": Loss(6, _gamma, lambda xp, o: 1 - o.t * _power(xp, o, -1), activations=("exp",)),
    "tweedie": Loss(
        7, _tweedie, lambda xp, o: o.r * _power(xp, o, 1 - o.p), ("exp",), parameter="tweedie_power"
    ),
    MEAN_AND_QUANTILES: Loss(8, _mean_and_quantiles, _mean_and_quantiles_slope, ("identity",), ()),
}


def check_targets(loss: str, lowest: float) -> None:
    """A deviance has no value for a negative target, nor gamma's for 0."""
    if LOSSES[loss].has_log_link and lowest < 0:
        raise ValueError(f"The {loss} loss takes no negative targets, and one is {lowest:g}.")
    if loss == "gamma" and lowest == 0:
        raise ValueError('The gamma loss needs targets above 0. With zeros, use `loss="tweedie"`.')


def target_matrix(xp: Namespace, t: Tensor, n_outputs: int) -> Tensor:
    """Targets (N, C). A vector (N,) holds class numbers, which become one-hot rows."""
    if t.ndim == 2:
        return t
    return (t[:, None] == xp.arange(n_outputs, dtype=t.dtype)).astype(t.dtype)
