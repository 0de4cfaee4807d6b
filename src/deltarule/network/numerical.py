"""A derivative by central differences: two forward passes a parameter, so for checking only."""

from collections.abc import Callable

import numpy as np

from .arrays import Blocks, Tensor

Objective = Callable[[Blocks], Tensor]  # The loss E, given the parameters.
STEP = 1e-6


def numerical_derivative(E: Objective, blocks: Blocks, name: str, index: tuple[int, ...]) -> float:
    """(E(w + h) − E(w − h)) / 2h for the one parameter w = blocks[name][index]."""

    def loss_after(change: float) -> float:
        moved = {**blocks, name: np.array(blocks[name], dtype=np.float64)}
        moved[name][index] += change
        return float(E(moved))

    return (loss_after(STEP) - loss_after(-STEP)) / (2 * STEP)
