"""What goes on inside each layer, from the equations run on a sample of rows."""

from dataclasses import dataclass, replace

import numpy as np

from deltarule.engines.parameters import Parameters
from deltarule.model.evaluation import Evaluation
from deltarule.network.activations import derivative
from deltarule.network.architecture import Layer
from deltarule.network.arrays import Array
from deltarule.network.backprop import Batch, Trace, backpropagate, forward

MOST_ROWS, FEWEST_ROWS = 1000, 30  # On fewer, any unit may be off by chance.
FLAT = 0.05  # A slope below this share of the activation's steepest passes almost nothing back.
NEARLY_ALWAYS = 0.95  # A unit that is flat on this share of the rows is saturated.
_BOUNDED = ("logistic", "tanh")


@dataclass(frozen=True)
class LayerHealth:
    name: str
    layer: Layer
    delta: float  # The root mean square over the rows of the length of ∂E/∂u.
    gradient: float  # The same for ∂E/∂W.
    dead: int | None = None  # Units that are switched off on every row, if that can be told.
    saturated: int | None = None  # Logistic or tanh units that are at a limit on nearly every row.


def main_member(sample: Evaluation) -> Parameters:
    """The member of an ensemble that counts the most."""
    return sample.model.members[int(np.argmax(sample.model.member_weights))]


def network_inputs(sample: Evaluation) -> Array:
    model = sample.model
    encoded = np.asarray(model.encode(sample.data.X), float)
    return model.scaling.apply(encoded) if model.scaling else encoded


def passes(sample: Evaluation) -> tuple[list[Trace], list[Array]]:
    """The main member's forward pass, and the deltas (N, P) of each row's own loss, by layer."""
    member, X = main_member(sample), network_inputs(sample)
    t = sample.model.network_targets(sample.data)
    deltas = backpropagate(np, replace(member.net, n_frozen=0), member, Batch(X, t)).deltas
    return forward(np, member.net, member, X), [delta * len(X) for delta in deltas]


def layer_health(sample: Evaluation) -> list[LayerHealth]:
    if sample.model.estimator == "Perceptron":
        raise ValueError("A perceptron has no gradients or hidden units: its step is flat.")
    layers, found = main_member(sample).net.layers, []
    traces, deltas = passes(sample.sample(MOST_ROWS))
    for k, (layer, trace, delta) in enumerate(zip(layers, traces, deltas, strict=True)):
        sizes = (delta**2).sum(axis=1).mean() ** 0.5, gradient_size(trace, delta)
        name = f"hidden {k + 1}" if layers[k + 1 :] else "output"
        idle = _idle(layer, trace) if layers[k + 1 :] and len(delta) >= FEWEST_ROWS else ()
        found.append(LayerHealth(name, layer, *sizes, *idle))
    return found


def gradient_size(trace: Trace, delta: Array) -> float:
    """The root mean square over the rows of the length of ∂E/∂W, from each row's own deltas."""
    return float(((delta**2).sum(axis=1) * (trace.x**2).sum(axis=1)).mean() ** 0.5)


def _idle(layer: Layer, trace: Trace) -> tuple[int, int]:
    """How many units are dead, and how many saturated."""
    slopes = np.abs(derivative(np, layer.activation, trace.u, trace.z, trace.a))
    if layer.activation not in _BOUNDED:
        return int((slopes < FLAT**2).all(axis=0).sum()), 0
    steepest = layer.slope / 4 if layer.activation == "logistic" else layer.slope
    return 0, int(((slopes < FLAT * steepest).mean(axis=0) >= NEARLY_ALWAYS).sum())
