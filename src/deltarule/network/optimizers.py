"""From a gradient to new parameters: SGD with momentum, Adam and Muon."""

from dataclasses import dataclass
from typing import NamedTuple

from . import muon
from .architecture import is_hidden_weights, is_weights
from .arrays import Blocks, Namespace, Tensor


@dataclass(frozen=True)
class Optimizer:
    name: str = "adam"  # Or "sgd"; or "muon", which leaves all but the hidden weights to Adam.
    momentum: float = 0.9  # Of SGD and Muon.
    nesterov: bool = True
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    max_norm: float | None = None  # Limit on the length of each unit's incoming weights.
    multipliers: tuple[tuple[str, float, float], ...] = ()  # (block, of the rate, of the decay)

    def multipliers_of(self, block: str) -> tuple[float, float]:
        """Unless listed, a block learns at the full rate, and only weights decay."""
        listed = {name: (rate, decay) for name, rate, decay in self.multipliers}
        return listed.get(block, (1.0, float(is_weights(block))))

    def step_size(self, rate: Tensor, step: Tensor) -> Tensor:
        """The rate at a step counted from 0. Adam's corrects for moments that start at zero."""
        if self.name == "sgd":
            return rate
        return rate * (1 - self.beta_2 ** (step + 1)) ** 0.5 / (1 - self.beta_1 ** (step + 1))


class Moments(NamedTuple):
    """Parameters, with what the optimizer remembers of their past gradients."""

    parameters: Blocks
    first: Blocks  # SGD's velocity, Adam's mean gradient, or Muon's momentum.
    second: Blocks  # Adam's mean squared gradient.


class Pace(NamedTuple):
    """How far one step goes."""

    rate: Tensor
    size: Tensor  # The `step_size` for that rate.
    decay: Tensor  # The share that weights lose whatever the gradient.


def update(xp: Namespace, o: Optimizer, before: Moments, gradient: Blocks, pace: Pace) -> Moments:
    """One step, of the blocks that have a gradient.

    As in scikit-learn, Adam adds ε to the root of the uncorrected second moment. PyTorch and Optax
    correct it first.
    """
    parameters, first, second = (dict(blocks) for blocks in before)
    for name, g in gradient.items():
        of_rate, of_decay = o.multipliers_of(name)
        rho = pace.size * of_rate
        if o.name == "muon" and is_hidden_weights(name, parameters):
            m = first[name] = o.momentum * first[name] + g
            ahead = o.momentum * m + g if o.nesterov else m
            change = -pace.rate * of_rate * muon.direction(xp, ahead)
        elif o.name != "sgd":
            m = first[name] = o.beta_1 * first[name] + (1 - o.beta_1) * g
            v = second[name] = o.beta_2 * second[name] + (1 - o.beta_2) * g * g
            change = -rho * m / (xp.sqrt(v) + o.epsilon)
        else:
            velocity = o.momentum * first[name] - rho * g
            first[name] = xp.where(o.momentum > 0, velocity, first[name])
            change = o.momentum * velocity - rho * g if o.nesterov else velocity
        w = parameters[name] * (1 - pace.decay * of_decay) + change
        if o.max_norm is not None and is_weights(name):
            w = w * (o.max_norm / xp.maximum(xp.sqrt((w * w).sum(axis=0)), o.max_norm))
        parameters[name] = w
    return Moments(parameters, first, second)
