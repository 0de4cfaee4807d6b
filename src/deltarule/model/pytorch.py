"""Networks to and from PyTorch, which nothing else imports."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from deltarule.data.outliers import Limits
from deltarule.network.architecture import Layer
from deltarule.network.arrays import Array
from deltarule.network.network import Network
from .folding import raw_layers
from .record import Model


class Exp(nn.Module):  # type: ignore[misc]
    """The output of a model with a log link."""

    def forward(self, u: Any) -> Any:
        return u.exp()


class Clip(nn.Module):  # type: ignore[misc]
    """Holds the inputs that had slips in training to their limits, as `predict` does."""

    def __init__(self, limits: list[Limits], n_inputs: int) -> None:
        super().__init__()
        ends = np.tile([[-np.inf], [np.inf]], n_inputs)
        for each in limits:
            ends[:, each.column] = each.low, each.high
        self.register_buffer("ends", torch.tensor(ends))

    def forward(self, x: Any) -> Any:
        return x.clamp(self.ends[0], self.ends[1])


MODULES = {
    "logistic": nn.Sigmoid,
    "tanh": nn.Tanh,
    "relu": nn.ReLU,
    "leaky_relu": nn.LeakyReLU,
    "elu": nn.ELU,
    "softplus": nn.Softplus,
    "gelu": nn.GELU,
    "silu": nn.SiLU,
    "exp": Exp,
    "softmax": nn.Softmax,
}
NAMES = {kind: name for name, kind in MODULES.items()} | {nn.LogSoftmax: "softmax"}
SLOPES = {"leaky_relu": "negative_slope", "elu": "alpha"}  # Other slopes only steepen the sums.
IDLE = nn.Identity, nn.Dropout, nn.Flatten, Clip  # On ordinary rows, in evaluation mode.
FARTHEST_IN_FLOAT32 = 1e4  # Deviations from 0, where it rounds by a thousandth of one.
LOSSES = {"softmax": "cross_entropy", "logistic": "cross_entropy", "exp": "poisson"}


def to_module(model: Model) -> Any:
    if encoders := [each for each in model.encoding.encoders if each.kind != "number"]:
        raise ValueError(
            f"A PyTorch module takes plain numbers, and this model encodes {encoders[0].column!r}. "
            "Export it to .onnx, which holds the encoding too."
        )
    if model.encoding.feature_names not in ([], model.encoding.names):
        raise ValueError(
            "A PyTorch module takes the columns as they are, and this model leaves some out or "
            "flags their missing values. Export it to .onnx, which does that too."
        )
    modules = [Clip(model.limits, model.net.n_inputs)] if model.limits else []
    for layer, W, b in zip(model.net.layers, *raw_layers(model), strict=True):
        steepness = 1.0 if layer.activation in SLOPES else layer.slope
        # Without `skip_init`, making a layer would advance the user's random generator.
        linear = nn.utils.skip_init(nn.Linear, *W.shape, dtype=torch.float64)
        linear.load_state_dict(
            {"weight": torch.tensor(W.T * steepness), "bias": torch.tensor(b * steepness)}
        )
        modules += [linear, *_activation(layer)]
    return nn.Sequential(*modules).to(_precision(model))


def _precision(model: Model) -> Any:
    """The model's own, unless a column lies so far from 0 that float32 would round it coarsely.
    `predict` centres a column before rounding it, and a module cannot."""
    scaling = model.scaling
    if scaling and scaling.shift is not None:
        deviations = np.abs(scaling.shift * scaling.factor)
        if deviations.max() > FARTHEST_IN_FLOAT32:
            return torch.float64
    return getattr(torch, model.members[0].dtype.name)


def _activation(layer: Layer) -> list[Any]:
    if layer.activation == "identity":
        return []
    if layer.activation in SLOPES:
        return [MODULES[layer.activation](layer.slope)]
    return [nn.Softmax(dim=-1) if layer.activation == "softmax" else MODULES[layer.activation]()]


@dataclass
class _Layer:
    weights: Array
    biases: Array
    activation: str = "identity"
    slope: float | None = None


def from_module(module: Any) -> Network:
    if not isinstance(module, nn.Module):
        raise TypeError(f"from_torch takes a torch.nn.Sequential; got a {type(module).__name__}.")
    layers: list[_Layer] = []
    waiting = None  # Batch normalisation, for the next layer's weights to take in.
    for part in _parts(module):
        is_open = bool(layers) and layers[-1].activation == "identity"
        if type(part) is nn.Linear:
            W = _values(part.weight).T
            b = 0 if part.bias is None else _values(part.bias)
            a, c = waiting or (np.ones(len(W)), np.zeros(len(W)))
            layers.append(_Layer(W * a[:, None], c @ W + b))
            waiting = None
        elif type(part) is nn.BatchNorm1d and part.track_running_stats and not waiting:
            a, c = _normalisation(part)
            if is_open:
                layers[-1] = _Layer(layers[-1].weights * a, layers[-1].biases * a + c)
            else:
                waiting = a, c
        elif _is_known(part) and is_open:
            name = layers[-1].activation = NAMES[type(part)]
            layers[-1].slope = getattr(part, SLOPES[name]) if name in SLOPES else None
        else:
            raise ValueError(
                f"Cannot convert {type(part).__name__}({part.extra_repr()}). from_torch takes an "
                "nn.Sequential of Linear layers, each with at most one of ReLU, GELU, SiLU, "
                "LeakyReLU, ELU, Softplus, Tanh, Sigmoid and Softmax; and Dropout and BatchNorm1d."
            )
    if not layers or waiting:
        raise ValueError("The module must end with a Linear layer, or with its activation.")
    return Network(
        [layer.weights for layer in layers],
        [layer.biases for layer in layers],
        [layer.activation for layer in layers],
        LOSSES.get(layers[-1].activation, "squared_error"),
        slopes=[layer.slope for layer in layers],
    )


def _parts(module: Any) -> Iterator[Any]:
    """Those that do something, in order. A subclass may have a `forward` of its own."""
    if type(module).forward is nn.Sequential.forward:
        for child in module:
            yield from _parts(child)
    elif type(module) not in IDLE:
        yield module


def _is_known(part: Any) -> bool:
    """Whether it is one of our activations, with no setting that makes it another function."""
    is_usual = getattr(part, "approximate", "none") == "none" and getattr(part, "beta", 1) == 1
    return type(part) in NAMES and is_usual and getattr(part, "dim", None) in (None, 1, -1)


def _normalisation(part: Any) -> tuple[Array, Array]:
    """The a and c of a x + c."""
    a = 1 / np.sqrt(_values(part.running_var) + part.eps)
    c = -a * _values(part.running_mean)
    if not part.affine:
        return a, c
    gain = _values(part.weight)
    return a * gain, c * gain + (0 if part.bias is None else _values(part.bias))


def _values(tensor: Any) -> Array:
    return np.array(tensor.detach().cpu().double().numpy())
