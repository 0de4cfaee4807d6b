"""The numbers of one step of backpropagation, all from the network's own equations."""

from copy import deepcopy
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from deltarule.network.arrays import Array, Blocks
from deltarule.network.backprop import Batch, backpropagate, forward, loss, row_losses
from deltarule.network.losses import check_targets
from deltarule.network.network import Network
from deltarule.network.numerical import numerical_derivative
from deltarule.network.optimizers import Moments, Optimizer, Pace, update
from .exercise import Exercise, batch_rows

PLAIN_SGD = Optimizer("sgd", momentum=0.0)


@dataclass(frozen=True, eq=False)
class LayerStep:
    """Weights and their gradients are (inputs, units). The rest are vectors, but in a batch the
    inputs, sums, outputs and deltas have a line for each row. Deltas are of a row's own loss."""

    activation: str
    slope: float
    inputs: Array
    weights: Array
    biases: Array
    sums: Array
    outputs: Array
    deltas: Array
    weight_gradients: Array
    bias_gradients: Array
    new_weights: Array
    new_biases: Array
    new_outputs: Array


@dataclass(frozen=True, eq=False)
class Step:
    network: Network
    new_network: Network
    rows: Array  # Their numbers, for people.
    target: Array
    learning_rate: float
    update_biases: bool
    layers: list[LayerStep]
    loss_before: float
    loss_after: float

    @property
    def is_batch(self) -> bool:
        return len(self.rows) > 1

    @property
    def row_losses(self) -> Array:
        last = self.layers[-1]
        u, y, t = np.atleast_2d(last.sums, last.outputs, self.target)
        return np.asarray(row_losses(np, self.network.architecture, u, y, t))

    def numerical(self, layer: int, source: int | None, unit: int) -> float:
        batch = Batch(*np.atleast_2d(self.layers[0].inputs, self.target))
        return nudged(self.network, batch, layer, source, unit)

    def to_dict(self) -> dict[str, Any]:
        record = {k: v for k, v in vars(self).items() if not isinstance(v, Network)}
        record["layers"] = [asdict(layer) for layer in self.layers]
        if self.is_batch:
            record["row_losses"] = self.row_losses
        else:
            record["row"] = record.pop("rows")[0]
        return {"rule": "backpropagation", "loss": self.network.loss} | record


def nudged(network: Network, batch: Batch, layer: int, source: int | None, unit: int) -> float:
    """∂E/∂w by central differences. The weight from no source is the bias."""
    kind, index = ("biases", (unit,)) if source is None else ("weights", (source, unit))
    net = network.architecture

    def objective(blocks: Blocks) -> Any:
        return loss(np, net, blocks, batch, forward(np, net, blocks, batch.X)[-1])

    return numerical_derivative(objective, network.parameters, f"{kind}.{layer}", index)


def descend(network: Network, gradient: Blocks, learning_rate: float) -> Network:
    """A copy of the network after a step of SGD. Blocks with no gradient stay as they are."""
    at_rest = {name: np.zeros_like(block) for name, block in gradient.items()}
    before = Moments(network.parameters, at_rest, {})
    pace = Pace(learning_rate, learning_rate, 0.0)
    after = update(np, PLAIN_SGD, before, gradient, pace).parameters
    moved = deepcopy(network)
    for name, block in moved.parameters.items():
        block[...] = after[name]
    return moved


def check_computable(*values: Array | float) -> None:
    if not all(np.isfinite(value).all() for value in values):
        raise ValueError(
            "This step overflows. Try a smaller learning_rate, or smaller inputs and weights."
        )


@np.errstate(all="ignore")  # The results are checked.
def take_step(exercise: Exercise) -> Step:
    network = deepcopy(exercise.network)  # The numerical derivatives come later, from this copy.
    rows = batch_rows(len(exercise.X), exercise.row, exercise.mode, exercise.batch_size)
    n = slice(None) if len(rows) > 1 else 0
    learning_rate, update_biases = exercise.learning_rate, exercise.update_biases
    net, batch = network.architecture, Batch(exercise.X[rows], exercise.targets[rows])
    for target in batch.t:
        _check_target(network, target)
    before = forward(np, net, network.parameters, batch.X)
    loss_before, d, deltas = backpropagate(np, net, network.parameters, batch)
    moving = {name: g for name, g in d.items() if update_biases or name.startswith("weights")}
    new = descend(network, moving, learning_rate)
    after = forward(np, net, new.parameters, batch.X)
    loss_after = loss(np, net, new.parameters, batch, after[-1])
    check_computable(loss_before, loss_after, *d.values(), *(t.u for t in before + after))
    layers = []
    for k, layer in enumerate(net.layers):
        old = before[k].x[n], network.weights[k], network.biases[k], before[k].u[n], before[k].z[n]
        back = deltas[k][n] * len(rows), d[f"weights.{k}"], d[f"biases.{k}"]
        moved = new.weights[k], new.biases[k], after[k].z[n]
        layers.append(LayerStep(layer.activation, layer.slope, *old, *back, *moved))
    numbers, losses = exercise.numbers[rows], (float(loss_before), float(loss_after))
    return Step(network, new, numbers, batch.t[n], learning_rate, update_biases, layers, *losses)


def _check_target(network: Network, target: Array) -> None:
    """The likelihoods' delta, y − t, is their derivative only for the targets that they expect."""
    rule = None
    check_targets(network.loss, target.min())
    if network.loss == "cross_entropy":
        if target.min() < 0 or target.max() > 1:
            rule = "lie between 0 and 1"
        elif network.activations[-1] == "softmax" and abs(target.sum() - 1) > 1e-6:
            rule = "add up to 1, such as 1 for the right class and 0 for the others"
    if rule:
        raise ValueError(f"With the {network.loss} loss, targets must {rule}; got {target}.")
