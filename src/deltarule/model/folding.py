"""Weights for raw inputs and targets: a plain model with its scaling multiplied in, and back."""

from dataclasses import replace

import numpy as np

from deltarule.network.arrays import Array
from deltarule.network.network import Network
from .record import Model

Layers = tuple[list[Array], list[Array]]  # Weights and biases, by layer.


def live_layers(model: Model) -> Layers:
    parameters, depth = model.members[0], range(len(model.net.layers))
    return [parameters[f"weights.{k}"] for k in depth], [parameters[f"biases.{k}"] for k in depth]


def raw_layers(model: Model) -> Layers:
    """The live weights if nothing is scaled, and otherwise read-only float64 equivalents."""
    weights, biases = live_layers(model)
    inputs, targets = model.scaling, model.output.scaling
    if inputs is None and targets is None:
        return weights, biases
    weights, biases = [W.astype(float) for W in weights], [b.astype(float) for b in biases]
    if inputs:
        weights[0] *= inputs.factor[:, None]
        if inputs.shift is not None:
            biases[0] -= inputs.shift @ weights[0]
    if targets:
        weights[-1], biases[-1] = weights[-1] * targets.scale, targets.restore(biases[-1])
    for array in weights + biases:
        array.flags.writeable = False
    return weights, biases


def with_raw_layers(model: Model, weights: list[Array], biases: list[Array]) -> Model:
    """The model whose `raw_layers` are these. Its live weights are changed in place."""
    weights, biases = [np.array(W, float) for W in weights], [np.array(b, float) for b in biases]
    for new, old in zip((weights, biases), live_layers(model), strict=True):
        shapes = [array.shape for array in old]
        if [array.shape for array in new] != shapes or not all(np.isfinite(a).all() for a in new):
            raise ValueError(f"Expected finite arrays with the shapes {shapes}.")
    if targets := model.output.scaling:
        moved = weights[-1].any(axis=0) | (biases[-1] != targets.shift)
        targets = targets.given_scale(moved)
        model = replace(model, output=replace(model.output, scaling=targets))
    if model.scaling:
        inputs = model.scaling.given_scale(np.abs(weights[0]).sum(axis=1) > 0)
        model = replace(model, scaling=inputs)
        if inputs.shift is not None:
            biases[0] += inputs.shift @ weights[0]
        weights[0] *= inputs.scale[:, None]
    if targets:
        weights[-1], biases[-1] = weights[-1] * targets.factor, targets.apply(biases[-1])
    live_weights, live_biases = live_layers(model)
    for live, values in zip(live_weights + live_biases, weights + biases, strict=True):
        live[...] = values
    return model


def as_network(model: Model, layers: Layers) -> Network:
    """A plain model's `live_layers` or `raw_layers` as a Network."""
    net = model.net
    activations = [layer.activation for layer in net.layers]
    slopes = [layer.slope for layer in net.layers]
    return Network(*layers, activations, net.loss, slopes=slopes, loss_parameter=net.loss_parameter)


class FittedNetwork(Network):
    """A plain model's network for raw values, which knows what its inputs and outputs stand for."""

    def __init__(self, model: Model) -> None:
        vars(self).update(vars(as_network(model, raw_layers(model))))
        self.encoding = model.encoding
        self.output_labels = output_labels(model)


def output_labels(model: Model) -> list[str] | None:
    """Its classes, labels or several targets, in order. A lone number needs no telling apart."""
    return model.output_names if model.output.n_outputs > 1 else None
