"""The numbers of the perceptron's delta rule, mistake by mistake."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from deltarule.network.arrays import Array
from deltarule.network.backprop import forward
from deltarule.network.network import Network
from .exercise import Exercise
from .step import check_computable, descend

MOST_CORRECTIONS = 100  # No row is begun after this many. Inseparable data never runs out of them.


@dataclass(frozen=True, eq=False)
class Correction:
    """One unit's update: for one row online, or for all that it got wrong in batch mode."""

    epoch: int
    unit: int
    rows: Array
    sums: Array  # (rows,)
    layer: Array  # Each unit's weights beforehand, with its bias last.
    after: Array  # This unit's.

    @property
    def before(self) -> Array:
        return np.asarray(self.layer[self.unit])


@dataclass(frozen=True, eq=False)
class Mistakes:
    exercise: Exercise
    network: Network
    new_network: Network
    rows: Array  # Those that an epoch visits, in order.
    epochs: int  # How many were begun.
    corrections: list[Correction]

    def errors(self, network: Network) -> tuple[int, float]:
        """The visited rows on which any unit makes a mistake, and J = Σ −t u over the mistakes."""
        margins = self.exercise.targets[self.rows] * sums(network, self.exercise.X[self.rows])
        return int((margins <= 0).any(axis=1).sum()), float(np.maximum(-margins, 0).sum())

    def to_dict(self) -> dict[str, Any]:
        given, record = self.exercise, dict[str, Any](rule="perceptron", epochs=self.epochs)
        record |= {key: getattr(given, key) for key in ("mode", "learning_rate", "update_biases")}
        for when, new, network in ("before", "", self.network), ("after", "new_", self.new_network):
            record[f"mistakes_{when}"], record[f"loss_{when}"] = self.errors(network)
            record |= {f"{new}weights": network.weights[0], f"{new}biases": network.biases[0]}
        record["corrections"] = [
            {"epoch": c.epoch, "unit": c.unit + 1, "rows": given.numbers[c.rows]}
            | {"targets": given.targets[c.rows, c.unit], "sums": c.sums}
            | {"new_weights": c.after[:-1], "new_bias": c.after[-1]}
            for c in self.corrections
        ]
        return record


def sums(network: Network, X: Array) -> Array:
    return np.asarray(forward(np, network.architecture, network.parameters, X)[0].u)


def unit_weights(network: Network, layer: int = 0) -> Array:
    """(units, inputs + 1), with the biases last."""
    return np.vstack([network.weights[layer], network.biases[layer]]).T


@np.errstate(all="ignore")  # The results are checked.
def follow_mistakes(exercise: Exercise) -> Mistakes:
    """Visit the rows in order until an epoch has no mistake, or there have been enough."""
    X, targets = exercise.X, exercise.targets
    if not np.isin(targets, (-1, 1)).all():
        raise ValueError("A perceptron's targets must each be -1 or 1. Write -1 in place of 0.")
    start = network = deepcopy(exercise.network)
    rows = np.arange(len(X)) if exercise.row is None else np.array([exercise.row])
    corrections: list[Correction] = []
    for epoch in range(1, 1 + (exercise.epochs if exercise.row is None else 1)):
        so_far = len(corrections)
        for batch in rows[None] if exercise.mode == "batch" else rows[:, None]:
            network, made = _learn(exercise, network, batch, epoch)
            corrections += made
            if len(corrections) >= MOST_CORRECTIONS:
                break
        if not so_far < len(corrections) < MOST_CORRECTIONS:
            break
    check_computable(sums(network, X[rows]))
    return Mistakes(exercise, start, network, rows, epoch, corrections)


def _learn(
    exercise: Exercise, network: Network, rows: Array, epoch: int
) -> tuple[Network, list[Correction]]:
    X, t = exercise.X[rows], exercise.targets[rows]
    u = sums(network, X)
    check_computable(u)
    wrong = t * u <= 0
    if not wrong.any():
        return network, []
    delta = -t * wrong  # ∂J/∂u, so that descending adds ρ t x for each mistake.
    gradient = {"weights.0": X.T @ delta, "biases.0": delta.sum(axis=0) * exercise.update_biases}
    new = descend(network, gradient, exercise.learning_rate)
    made, layer, after = [], unit_weights(network), unit_weights(new)
    for j in np.flatnonzero(wrong.any(axis=0)).tolist():
        made.append(Correction(epoch, j, rows[wrong[:, j]], u[wrong[:, j], j], layer, after[j]))
        layer = layer.copy()
        layer[j] = after[j]
    return new, made
