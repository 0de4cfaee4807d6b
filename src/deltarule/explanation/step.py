"""The numbers of one step of backpropagation on one row, all from the network's own equations."""

from copy import deepcopy
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from deltarule.network.arrays import Array, Blocks
from deltarule.network.backprop import Batch, backpropagate, forward, loss
from deltarule.network.losses import check_targets
from deltarule.network.network import Network
from deltarule.network.numerical import numerical_derivative
from deltarule.network.optimizers import Moments, Optimizer, update
from .exercise import Exercise

PLAIN_SGD = Optimizer("sgd", momentum=0.0)


@dataclass(frozen=True, eq=False)
class LayerStep:
    """Weights and their gradients are (inputs, units). The rest are vectors."""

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
    row: int  # Its number, for people.
    target: Array
    learning_rate: float
    update_biases: bool
    layers: list[LayerStep]
    loss_before: float
    loss_after: float

    def numerical(self, layer: int, source: int | None, unit: int) -> float:
        """∂E/∂w by central differences. The weight from no source is the bias."""
        batch = Batch(self.layers[0].inputs[None], self.target[None])
        kind, index = ("biases", (unit,)) if source is None else ("weights", (source, unit))
        net = self.network.architecture

        def objective(blocks: Blocks) -> Any:
            return loss(np, net, blocks, batch, forward(np, net, blocks, batch.X)[-1])

        return numerical_derivative(objective, self.network.parameters, f"{kind}.{layer}", index)

    def to_dict(self) -> dict[str, Any]:
        record = {k: v for k, v in vars(self).items() if not isinstance(v, Network)}
        record["layers"] = [asdict(layer) for layer in self.layers]
        return {"rule": "backpropagation", "loss": self.network.loss} | record


def descend(network: Network, gradient: Blocks, learning_rate: float) -> Network:
    """A copy of the network after a step of SGD. Blocks with no gradient stay as they are."""
    before = Moments(network.parameters, {}, {})
    after = update(np, PLAIN_SGD, before, gradient, learning_rate, decay=0.0).parameters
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
    row = exercise.row or 0
    x, target = exercise.X[row], exercise.targets[row]
    learning_rate, update_biases = exercise.learning_rate, exercise.update_biases
    net, batch = network.architecture, Batch(x[None], target[None])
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
        old = before[k].x[0], network.weights[k], network.biases[k], before[k].u[0], before[k].z[0]
        back = deltas[k][0], d[f"weights.{k}"], d[f"biases.{k}"]
        moved = new.weights[k], new.biases[k], after[k].z[0]
        layers.append(LayerStep(layer.activation, layer.slope, *old, *back, *moved))
    number, losses = int(exercise.numbers[row]), (float(loss_before), float(loss_after))
    return Step(network, new, number, target, learning_rate, update_biases, layers, *losses)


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
