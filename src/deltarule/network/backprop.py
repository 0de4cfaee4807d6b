"""The forward pass, the loss and backpropagation, for a whole batch."""

from typing import NamedTuple

from .activations import ACTIVATIONS, derivative, mish_gate
from .architecture import Architecture, is_weights
from .arrays import Blocks, Namespace, Tensor
from .dropout import Dropout
from .embedding import embed, embedding_gradients
from .losses import LOSSES, Output, target_matrix
from .precision import product


class Batch(NamedTuple):
    X: Tensor  # (N, inputs)
    t: Tensor  # (N, C), or class numbers (N,)
    weights: Tensor = 1.0  # (N,): how much each row counts, 1 on average over the data.


class Trace(NamedTuple):
    """What a layer computed on the way forward."""

    x: Tensor  # Its inputs (N, D), after dropout.
    u: Tensor  # Weighted sums (N, P).
    z: Tensor  # Outputs (N, P).
    a: Tensor  # The activation's slope, or blends (P,).
    mask: Tensor | None  # Dropout on its inputs (N, D).


class Gradient(NamedTuple):
    loss: Tensor
    blocks: dict[str, Tensor]  # ∂E/∂parameter, by name.
    deltas: list[Tensor]  # ∂E/∂u (N, P), by layer.


def forward(
    xp: Namespace,
    net: Architecture,
    parameters: Blocks,
    X: Tensor,
    dropout: Dropout | None = None,
    bfloat16: tuple[int, ...] = (),
) -> list[Trace]:
    """Every layer's numbers. The network's outputs are the last `z`.

    `bfloat16` lists any layers whose products take factors of that precision.
    """
    z = embed(xp, net.embedding, parameters, X) * parameters["gains"] if net.embedding else X
    traces = []
    for k, layer in enumerate(net.layers):
        mask = dropout.mask(xp, k, z) if dropout else None
        x = z if mask is None else z * mask
        a = parameters.get(f"blends.{k}", layer.slope)
        u = product(xp, x, parameters[f"weights.{k}"], k in bfloat16) + parameters[f"biases.{k}"]
        z = ACTIVATIONS[layer.activation].function(xp, u, a)
        traces.append(Trace(x, u, z, a, mask))
    return traces


def targets(xp: Namespace, net: Architecture, t: Tensor) -> Tensor:
    """What the outputs are trained towards (N, C), with any label smoothing."""
    t = target_matrix(xp, t, net.output.units)
    return t * (1 - net.label_smoothing) + net.target_floor if net.label_smoothing else t


def _output(net: Architecture, u: Tensor, y: Tensor, t: Tensor) -> Output:
    return Output(u, y, t, net.loss_parameter, net.output.activation, net.output.slope)


def row_losses(xp: Namespace, net: Architecture, u: Tensor, y: Tensor, t: Tensor) -> Tensor:
    """E for each row (N,)."""
    return LOSSES[net.loss].function(xp, _output(net, u, y, t)).sum(axis=1)


def loss_derivative(xp: Namespace, net: Architecture, u: Tensor, y: Tensor, t: Tensor) -> Tensor:
    """∂E/∂y or, for a likelihood, ∂E/∂u."""
    return LOSSES[net.loss].derivative(xp, _output(net, u, y, t))


def output_delta(xp: Namespace, net: Architecture, u: Tensor, y: Tensor, t: Tensor) -> Tensor:
    """∂E/∂u of the last layer (N, C)."""
    d_y = loss_derivative(xp, net, u, y, t)
    if net.has_likelihood:
        return d_y
    if net.output.activation == "softmax":
        return y * (d_y - (d_y * y).sum(axis=1, keepdims=True))
    return d_y * derivative(xp, net.output.activation, u, y, net.output.slope)


def loss(
    xp: Namespace, net: Architecture, blocks: Blocks, batch: Batch, last: Trace, alpha: float = 0.0
) -> Tensor:
    """E: the mean of the rows' losses, plus the L2 penalty α Σ W² / 2N."""
    t = targets(xp, net, batch.t)
    total = (batch.weights * row_losses(xp, net, last.u, last.z, t)).sum()
    squares = sum((blocks[name] * blocks[name]).sum() for name in net.learned if is_weights(name))
    return (total + alpha * squares / 2) / len(t)


def backpropagate(
    xp: Namespace,
    net: Architecture,
    parameters: Blocks,
    batch: Batch,
    alpha: float = 0.0,
    dropout: Dropout | None = None,
    bfloat16: tuple[int, ...] = (),
) -> Gradient:
    """The generalised delta rule: go forward, then carry ∂E/∂u back a layer at a time."""
    traces = forward(xp, net, parameters, batch.X, dropout, bfloat16)
    last, N = traces[-1], len(batch.X)
    t = targets(xp, net, batch.t)
    row_weights = xp.asarray(batch.weights, dtype=last.u.dtype).reshape(-1, 1)
    delta = output_delta(xp, net, last.u, last.z, t) * row_weights / N

    d: dict[str, Tensor] = {}
    deltas: list[Tensor] = []
    for k in reversed(range(len(net.layers))):
        deltas.insert(0, delta)
        W, x, mask = parameters[f"weights.{k}"], traces[k].x, traces[k].mask
        d[f"weights.{k}"] = product(xp, x.T, delta, k in bfloat16) + alpha * W / N
        d[f"biases.{k}"] = delta.sum(axis=0)
        if k == net.n_frozen and not net.embedding:
            break
        d_z = product(xp, delta, W.T, k in bfloat16)
        d_z = d_z if mask is None else d_z * mask
        if k > 0:
            below, activation = traces[k - 1], net.layers[k - 1].activation
            delta = d_z * derivative(xp, activation, below.u, below.z, below.a)
            if activation == "mish":
                d[f"blends.{k - 1}"] = (d_z * below.u * (mish_gate(xp, below.u) - 1)).sum(axis=0)
        elif net.embedding:
            d |= embedding_gradients(xp, net.embedding, parameters, batch.X, d_z)
    return Gradient(loss(xp, net, parameters, batch, last, alpha), d, deltas)
