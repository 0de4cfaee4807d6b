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

SKEWED, VARIED = 1.0, 0.25  # The least skewness, and deviation over the mean, of a skewed target.


class Head(NamedTuple):
    output: OutputMap
    layer: Layer
    loss: NamedLoss
    prior: Array  # The layer's outputs that do best without the inputs.
    is_skewed: bool = False  # A recipe may learn it with a log link.


def for_classes(data: Dataset) -> Head:
    output, loss = OutputMap(data.task, data.prior(data.weights), data.labels), "cross_entropy"
    if data.task == "classification" and data.n_outputs > 2:
        return Head(output, Layer(data.n_outputs, "softmax"), (loss, 0.0), output.prior)
    shares = output.prior if data.task == "multilabel" else output.prior[1:]
    return Head(output, Layer(len(shares), "logistic"), (loss, 0.0), shares)


def for_numbers(data: Dataset, loss: NamedLoss, is_automatic: bool) -> Head:
    """With an exposure, the data are rates."""
    has_log_link, scaling = LOSSES[loss[0]].has_log_link, Scaling.fit(data.y, np.arange(len(data)))
    mean, signed = data.prior(data.weights), np.flatnonzero(data.y.min(axis=0) < 0).tolist()
    skewness = np.mean(scaling.apply(data.y) ** 3, axis=0)
    is_skewed = is_automatic and loss[0] == "squared_error" and not signed
    is_skewed &= bool(((skewness > SKEWED) & (scaling.scale > VARIED * mean)).all())
    if has_log_link or is_skewed or data.exposure:  # Outputs must be in proportion to the target.
        unit = np.where(scaling.scale > 0, scaling.scale, 1)
        deviation = np.average(((data.y - mean) / unit) ** 2, 0, data.weights) ** 0.5 * unit
        scale = np.where(scaling.scale > 0, deviation, np.abs(mean))
        scaling = replace(scaling, shift=np.zeros(len(mean)), scale=scale)
    output = OutputMap(data.task, mean, scaling=scaling, loss=loss[0])
    if len(signed) < data.n_outputs:
        output = replace(output, nonnegative=True, signed=signed)
    layer = Layer(data.n_outputs, "exp" if has_log_link else "identity")
    prior = scaling.apply(best_constant(data.y, data.weights, *loss))
    return Head(output, layer, loss, prior, is_skewed)
