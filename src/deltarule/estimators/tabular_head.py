"""How a Tabular model's networks end: their output layer, its loss, and what its outputs mean."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from deltarule.data.dataset import Dataset
from deltarule.data.metrics import NamedLoss, best_constant
from deltarule.model.outputs import OutputMap
from deltarule.model.scaling import Scaling
from deltarule.network.architecture import Layer
from deltarule.network.arrays import Array
from deltarule.network.losses import LOSSES


class Head(NamedTuple):
    output: OutputMap
    layer: Layer
    loss: NamedLoss
    prior: Array  # The layer's outputs that do best without the inputs.


def for_classes(data: Dataset) -> Head:
    output, loss = OutputMap(data.task, data.prior(data.weights), data.labels), "cross_entropy"
    if data.task == "classification" and data.n_outputs > 2:
        return Head(output, Layer(data.n_outputs, "softmax"), (loss, 0.0), output.prior)
    shares = output.prior if data.task == "multilabel" else output.prior[1:]
    return Head(output, Layer(len(shares), "logistic"), (loss, 0.0), shares)


def for_numbers(data: Dataset, loss: NamedLoss) -> Head:
    """With an exposure, the data are rates."""
    has_log_link, scaling = LOSSES[loss[0]].has_log_link, Scaling.fit(data.y, np.arange(len(data)))
    mean, signed = data.prior(data.weights), np.flatnonzero(data.y.min(axis=0) < 0).tolist()
    if has_log_link or data.exposure:  # Outputs must be in proportion to the target.
        unit = np.where(scaling.scale > 0, scaling.scale, 1)
        deviation = np.average(((data.y - mean) / unit) ** 2, 0, data.weights) ** 0.5 * unit
        scale = np.where(scaling.scale > 0, deviation, np.abs(mean))
        scaling = replace(scaling, shift=np.zeros(len(mean)), scale=scale)
    output = OutputMap(data.task, mean, scaling=scaling)
    if len(signed) < data.n_outputs:
        output = replace(output, nonnegative=True, signed=signed)
    layer = Layer(data.n_outputs, "exp" if has_log_link else "identity")
    prior = scaling.apply(best_constant(data.y, data.weights, *loss))
    return Head(output, layer, loss, prior)
