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
    prior: Array  # The layer's outputs that do best without the inputs.


def for_classes(data: Dataset) -> Head:
    output = OutputMap(data.task, data.prior(data.weights), data.labels)
    if data.task == "classification" and data.n_outputs > 2:
        return Head(output, Layer(data.n_outputs, "softmax"), output.prior)
    shares = output.prior if data.task == "multilabel" else output.prior[1:]
    return Head(output, Layer(len(shares), "logistic"), shares)


def for_numbers(rates: Dataset, t: Array, loss: NamedLoss) -> Head:
    """t is what is left of the `rates`' targets for the networks to learn, before scaling."""
    has_log_link = LOSSES[loss[0]].has_log_link
    scaling = Scaling.fit(t, np.arange(len(t)))
    if has_log_link or rates.exposure:  # Outputs must be in proportion to the target.
        mean = np.average(t, 0, rates.weights)
        unit = np.where(scaling.scale > 0, scaling.scale, 1)
        deviation = np.average(((t - mean) / unit) ** 2, 0, rates.weights) ** 0.5 * unit
        scale = np.where(scaling.scale > 0, deviation, np.abs(mean))
        scaling = replace(scaling, shift=np.zeros(len(mean)), scale=scale)
    # A trend or the sizes may have left nothing, and must still get through the scaling.
    scaling = scaling.given_scale(np.ptp(rates.y, axis=0) > 0)
    output = OutputMap(rates.task, rates.prior(rates.weights), scaling=scaling)
    signed = np.flatnonzero(rates.y.min(axis=0) < 0).tolist()
    if len(signed) < rates.n_outputs:
        output = replace(output, nonnegative=True, signed=signed)
    layer = Layer(rates.n_outputs, "exp" if has_log_link else "identity")
    return Head(output, layer, scaling.apply(best_constant(t, rates.weights, *loss)))
