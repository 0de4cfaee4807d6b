"""Starting an MLP from another network's layers."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from deltarule.data.dataset import Dataset
from deltarule.data.encoding import Encoding
from deltarule.engines.reference import ReferenceEngine
from deltarule.files import PathLike
from deltarule.model import file
from deltarule.model.folding import Layers, raw_layers, raw_network, with_raw_layers
from deltarule.model.plan import Choice
from deltarule.model.record import Model
from deltarule.network.activations import ACTIVATIONS
from deltarule.network.architecture import Architecture, Layer
from deltarule.network.arrays import Array
from deltarule.network.handwritten import blaming, read_network
from deltarule.network.network import Network
from deltarule.notes import in_words, quote
from deltarule.training.plateau import constant_loss
from .base import Estimator
from .rules import NETWORK

SAMPLE_ROWS = 256
FAR_WORSE = 25  # Times a constant guess's loss: for a number, five deviations out.


class Borrowed(NamedTuple):
    """A network's first layers, for raw inputs and targets."""

    weights: list[Array]
    biases: list[Array]
    out_of: int  # How many layers it has.


def as_network(init: Network | PathLike) -> Network:
    if isinstance(init, Network):
        return init
    if Path(init).suffix.lower() == ".toml":
        with blaming(init):
            return read_network(init)[0]
    model = file.load(init).model
    if not model.estimator.startswith("MLP"):
        raise ValueError(f"`init` must be an MLP's file, and {init} holds a {model.estimator}.")
    return raw_network(model)


def borrowed_layers(
    mlp: Estimator, net: Architecture, encoding: Encoding, data: Dataset
) -> tuple[Architecture, Borrowed | None]:
    """The layers of any network in `init` that fit, and `net` with their activations."""
    if not NETWORK.allows(mlp.init):
        if net.n_frozen:
            raise ValueError("`frozen_layers` needs an `init` whose layers are to be kept.")
        return net, None
    source = as_network(mlp.init)
    theirs = source.architecture.layers
    first_weights, first_biases = _first_layer(source, encoding, data)
    count = _count_that_fit(theirs, net.layers)
    if count < max(1, net.n_frozen):
        shape = tuple(layer.units for layer in theirs)
        raise ValueError(
            f"The layers of `init` have {shape} units, and this network's have {net.widths[1:]}. "
            f"At least the first {max(1, net.n_frozen)} must agree."
        )
    weights, biases = (
        [first_weights, *source.weights[1:count]],
        [first_biases, *source.biases[1:count]],
    )
    layers = list(net.layers)
    if count == len(layers) and theirs[-1].activation == net.output.activation:
        steepness = theirs[-1].slope / net.output.slope
        weights[-1], biases[-1] = weights[-1] * steepness, biases[-1] * steepness
    if np.array_equal(mlp.activation, "relu") and mlp.activation_slope is None:
        hidden = theirs[: min(count, len(layers) - 1)]
        if barred := [each for each in hidden if not ACTIVATIONS[each.activation].hidden]:
            raise ValueError(
                f"A hidden layer cannot be trained with the {barred[0].activation} activation of "
                '`init`. Choose another, such as `activation="sigmoid"`.'
            )
        layers[: len(hidden)] = hidden
    return replace(net, layers=tuple(layers)), Borrowed(weights, biases, len(theirs))


def _count_that_fit(theirs: tuple[Layer, ...], ours: tuple[Layer, ...]) -> int:
    """Only an output can become the output, and a softmax cannot become a hidden layer."""
    count = 0
    for their, our in zip(theirs, ours, strict=False):
        is_last = count == len(ours) - 1
        suits = len(theirs) == len(ours) if is_last else their.activation != "softmax"
        if their.units != our.units or not suits:
            break
        count += 1
    return count


def _first_layer(source: Network, encoding: Encoding, data: Dataset) -> tuple[Array, Array]:
    """Its weights and biases, with a row for each of our inputs: by name, if both have names."""
    W, b, names = source.weights[0], source.biases[0], encoding.feature_names
    if not (names and source.input_names):
        if len(W) != encoding.width:
            raise ValueError(f"`init` takes {len(W)} inputs, and these rows give {encoding.width}.")
        return W, b
    rows = dict(zip(source.input_names, W, strict=True))
    # A flag that these rows never raise is 0, and a number that never varies is part of the bias.
    absent = sorted(rows.keys() - {*names} - {*source.flag_names})
    if lacking := [quote(name) for name in absent if name not in data.names]:
        raise ValueError(f"`init` takes inputs that these rows lack: {in_words(lacking)}.")
    for name in absent:
        values = data.X[name].dropna()
        if values.nunique() != 1 or values.dtype.kind not in "biuf":
            raise ValueError(f"`init` takes {quote(name)} as a number, and here it is not one.")
        b = b + float(values.iloc[0]) * rows[name]
    return np.array([rows.get(name, np.zeros(len(b))) for name in names]), b


def started_from(borrowed: Borrowed, model: Model, data: Dataset, X: Any) -> Model:
    """A new model with those layers in place of its first ones. X is the data's matrix."""
    fresh, count, why = raw_layers(model), len(borrowed.weights), ""
    fresh = [W.copy() for W in fresh[0]], [b.copy() for b in fresh[1]]

    def with_first(count: int) -> Model:
        layers: Layers = (
            borrowed.weights[:count] + fresh[0][count:],
            borrowed.biases[:count] + fresh[1][count:],
        )
        return with_raw_layers(model, *layers)

    started = with_first(count)
    # An output of the same shape may be for a target in other units, and be slow to unlearn.
    if count == len(model.net.layers) and model.scaling and _is_far_off(started, data, X):
        count, why = count - 1, " Its output was far from these targets, so the output is new."
        started = with_first(count)
    text = f"Started from {count} of the {borrowed.out_of} layers of `init`.{why}"
    assert started.plan is not None
    return replace(started, plan=started.plan.decided(Choice("init", text, is_routine=True)))


def _is_far_off(model: Model, data: Dataset, X: Any) -> bool:
    rows = np.unique(np.linspace(0, len(data) - 1, SAMPLE_ROWS).astype(int))
    sample = model.engine_data(replace(data, X=None).take(rows), X[rows])
    with np.errstate(all="ignore"):
        loss, _ = ReferenceEngine().gradient(model.members[0], sample, 0.0)
    return not loss <= FAR_WORSE * constant_loss(model.net, sample.targets, sample.weights)
