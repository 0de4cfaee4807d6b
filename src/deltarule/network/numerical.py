"""The gradient by central differences: two forward passes a parameter, so for checking only."""

import numpy as np

from .architecture import Architecture
from .arrays import Array, Blocks
from .backprop import Batch, forward, loss
from .dropout import Dropout


def numerical_derivative(
    net: Architecture,
    parameters: Blocks,
    batch: Batch,
    name: str,
    index: tuple[int, ...],
    alpha: float = 0.0,
    dropout: Dropout | None = None,
    h: float = 1e-6,
) -> float:
    """(E(w + h) − E(w − h)) / 2h for the one parameter w = parameters[name][index]."""

    def loss_after(change: float) -> float:
        moved = {**parameters, name: np.array(parameters[name], dtype=np.float64)}
        moved[name][index] += change
        last = forward(np, net, moved, batch.X, dropout)[-1]
        return float(loss(np, net, moved, batch, last, alpha))

    return (loss_after(h) - loss_after(-h)) / (2 * h)


def numerical_gradient(
    net: Architecture,
    parameters: Blocks,
    batch: Batch,
    alpha: float = 0.0,
    dropout: Dropout | None = None,
) -> dict[str, Array]:
    """The derivative for every parameter, by block."""
    gradient = {name: np.zeros(shape) for name, shape in net.shapes.items()}
    for name, block in gradient.items():
        for index in np.ndindex(block.shape):
            block[index] = numerical_derivative(net, parameters, batch, name, index, alpha, dropout)
    return gradient
