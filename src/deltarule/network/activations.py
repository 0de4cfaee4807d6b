"""The table of activations z = f(u), each with its derivative. `a` is the slope α."""

import math
from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple

from .arrays import Namespace, Tensor

SATURATED = 1e30  # Bounded activations are flat long before this; clipping here avoids overflow.
LARGEST_EXPONENT = 80.0  # Its exponential still fits a float32.


def _steepened(xp: Namespace, u: Tensor, a: Tensor) -> Tensor:
    return a * xp.clip(u, -SATURATED, SATURATED)


def logistic(xp: Namespace, u: Tensor, a: Tensor = 1.0) -> Tensor:
    """1 / (1 + e^(−αu)), written so that the exponent is never positive."""
    e = xp.exp(-xp.abs(_steepened(xp, u, a)))
    return xp.where(u > 0, 1, e) / (1 + e)


def softplus(xp: Namespace, u: Tensor, a: Tensor = 1.0) -> Tensor:
    """ln(1 + eᵘ)."""
    return xp.maximum(u, 0) + xp.log1p(xp.exp(-xp.abs(u)))


def log_softmax(xp: Namespace, u: Tensor) -> Tensor:
    """uᵢ − ln Σ e^uⱼ along each row."""
    u = _steepened(xp, u, 1.0)
    u = u - u.max(axis=-1, keepdims=True)
    return u - xp.log(xp.exp(u).sum(axis=-1, keepdims=True))


def normal_cdf(xp: Namespace, u: Tensor) -> Tensor:
    """Φ(u), the standard normal distribution function. GELU is u Φ(u)."""
    if hasattr(xp, "erf"):
        return (1 + xp.erf(u * 0.5**0.5)) * 0.5
    special = "jax.scipy.special" if xp.__name__ == "jax.numpy" else "scipy.special"
    return import_module(special).ndtr(u)


def _gelu_derivative(xp: Namespace, u: Tensor, z: Tensor, a: Tensor) -> Tensor:
    density = xp.exp(-0.5 * xp.clip(u, -40, 40) ** 2) / math.sqrt(2 * math.pi)
    return normal_cdf(xp, u) + u * density


def mish_gate(xp: Namespace, u: Tensor) -> Tensor:
    """tanh(softplus(u)), from one exponential. mish(u) is u times this."""
    e = xp.exp(xp.minimum(u, 20))
    n = e * (e + 2)
    return n / (n + 2)


def _mish_derivative(xp: Namespace, u: Tensor, z: Tensor, a: Tensor) -> Tensor:
    gate = mish_gate(xp, u)
    return 1 + a * (gate + u * (1 - gate * gate) * logistic(xp, u) - 1)


class Activation(NamedTuple):
    code: int  # What the compiled kernels know it by.
    function: Callable[[Namespace, Tensor, Tensor], Tensor]  # f(xp, u, a)
    derivative: Callable[[Namespace, Tensor, Tensor, Tensor], Tensor] | None  # f′(xp, u, z, a)
    default_slope: float | None = None  # None if it has no slope to set.
    hidden: bool = True  # Whether a user may choose it for an MLP's hidden layer.


ACTIVATIONS = {
    "identity": Activation(0, lambda xp, u, a: u, lambda xp, u, z, a: xp.ones_like(u)),
    "logistic": Activation(1, logistic, lambda xp, u, z, a: a * z * (1 - z), default_slope=1.0),
    "tanh": Activation(
        2,
        lambda xp, u, a: xp.tanh(_steepened(xp, u, a)),
        lambda xp, u, z, a: a * (1 - z * z),
        default_slope=1.0,
    ),
    "relu": Activation(
        3, lambda xp, u, a: xp.maximum(u, 0), lambda xp, u, z, a: (u > 0).astype(u.dtype)
    ),
    "leaky_relu": Activation(
        4,
        lambda xp, u, a: xp.maximum(u, 0) + a * xp.minimum(u, 0),
        lambda xp, u, z, a: xp.where(u > 0, xp.ones_like(u), a),
        default_slope=0.1,
    ),
    "elu": Activation(
        5,
        lambda xp, u, a: xp.where(u > 0, u, a * xp.expm1(xp.minimum(u, 0))),
        lambda xp, u, z, a: xp.where(u > 0, 1, z + a),
        default_slope=1.0,
    ),
    "softplus": Activation(6, softplus, lambda xp, u, z, a: logistic(xp, u)),
    "gelu": Activation(11, lambda xp, u, a: u * normal_cdf(xp, u), _gelu_derivative),
    "silu": Activation(
        12,
        lambda xp, u, a: u * logistic(xp, u),
        lambda xp, u, z, a: z + logistic(xp, u) * (1 - z),
    ),
    # The Tabular models' activation, u + a (mish(u) − u). Each unit learns its own a, its blend.
    "mish": Activation(
        7, lambda xp, u, a: u + a * u * (mish_gate(xp, u) - 1), _mish_derivative, hidden=False
    ),
    # The output that goes with the Poisson, Tweedie and gamma losses.
    "exp": Activation(
        8,
        lambda xp, u, a: xp.exp(xp.minimum(u, LARGEST_EXPONENT)),
        lambda xp, u, z, a: z,
        hidden=False,
    ),
    # For outputs only. It mixes the units, so its derivative is in `backprop.output_delta`.
    "softmax": Activation(9, lambda xp, u, a: xp.exp(log_softmax(xp, u)), None, hidden=False),
    # For perceptrons and hand-built networks. It is flat, so backpropagation refuses it.
    "step": Activation(
        10, lambda xp, u, a: xp.where(u > 0, 1, -xp.ones_like(u)), None, hidden=False
    ),
}

ALIASES = {"sigmoid": "logistic"}
HIDDEN_ACTIVATIONS = (*(name for name, each in ACTIVATIONS.items() if each.hidden), *ALIASES)


def derivative(xp: Namespace, name: str, u: Tensor, z: Tensor, a: Tensor) -> Tensor:
    """f′(u), given also z = f(u)."""
    rule = ACTIVATIONS[name].derivative
    if rule is None:
        raise ValueError(
            f"Backpropagation cannot pass through the {name} activation, which has no useful "
            "derivative. A steep logistic or tanh is the nearest that has one."
        )
    return rule(xp, u, z, a)
