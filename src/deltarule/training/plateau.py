"""Telling a run that has yet to start learning from one that has converged."""

from collections.abc import Sequence

import numpy as np

from deltarule.data.metrics import best_constant
from deltarule.network.architecture import Architecture
from deltarule.network.arrays import Array
from deltarule.network.backprop import row_losses, targets

NO_BETTER = 0.99  # Of a constant guess's loss.
FEW_ROWS = 32  # A network can fit so few, and their epochs are too short for `tol` to judge.


def constant_loss(net: Architecture, given: Array, weights: Array | None) -> float:
    """The loss of the outputs that do best without looking at the inputs."""
    if given.ndim == 1:  # Class numbers: a row for each class will do, weighted by its count.
        weights = np.bincount(given.astype(int), weights)
        given = np.arange(len(weights))
    t = targets(np, net, given.astype(float))
    y = best_constant(t, weights, net.loss, net.loss_parameter)[None]
    u = np.log(np.maximum(y, 1e-12))  # Only a likelihood reads the sums.
    if net.output.activation == "logistic":
        u = (u - np.log(np.maximum(1 - y, 1e-12))) / net.output.slope
    return float(np.average(row_losses(np, net, u, y, t), weights=weights))


def is_on_plateau(losses: Sequence[float], constant: float, n_rows: int) -> bool:
    """Whether the loss is no better than the `constant` one, or is still gathering speed on its
    way down from there, as on XOR."""
    if constant < 1e-9:  # The targets are all alike.
        return False
    gap = max(1, len(losses) // 10)
    before, between, now = np.mean(np.resize(losses[-3 * gap :], (3, gap)), axis=1)
    if n_rows <= FEW_ROWS:
        return bool(now > constant / 4)
    is_speeding_up = len(losses) >= 10 and between - now > before - between > 0
    return bool(now > NO_BETTER * constant or (now > constant / 2 and is_speeding_up))
