"""Starting an MLP from another network's layers."""

from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from deltarule.data.dataset import Dataset
from deltarule.data.encoders import Encoder
from deltarule.data.encoding import Encoding
from deltarule.engines.reference import ReferenceEngine
from deltarule.files import PathLike
from deltarule.model import file
from deltarule.model.folding import FittedNetwork, output_labels, raw_layers, with_raw_layers
from deltarule.model.plan import Choice
from deltarule.model.record import Model
from deltarule.network.activations import ACTIVATIONS
from deltarule.network.architecture import Architecture, Layer
from deltarule.network.arrays import Array
from deltarule.network.handwritten import blaming, read_network
from deltarule.network.network import Network
from deltarule.notes import in_words, quote
from deltarule.tables.schema import Schema
from deltarule.training.plateau import constant_loss
from .base import Estimator
from .rules import is_network

SAMPLE_ROWS = 256
FAR_WORSE = 25  # Times a constant guess's loss: for a number, five deviations out.


class Borrowed(NamedTuple):
    """A network's first layers, for raw inputs and targets."""

    weights: list[Array]
    biases: list[Array]
    source: Network


def network_of(init: Network | PathLike) -> Network:
    if isinstance(init, Network):
        return init
    if Path(init).suffix.lower() == ".toml":
        with blaming(init):
            return read_network(init)[0]
    model = file.load(init).model
    if not model.estimator.startswith("MLP"):
        raise ValueError(f"`init` must be an MLP's file, and {init} holds a {model.estimator}.")
    return FittedNetwork(model)


def source_of(mlp: Estimator, data: Dataset) -> Network | None:
    """The network in `init`, if there is one, checked against these rows' columns."""
    if not is_network(mlp.init):
        if mlp.frozen_layers:
            raise ValueError("`frozen_layers` needs an `init` whose layers are to be kept.")
        return None
    source = network_of(mlp.init)
    if encoding := _named_encoding(source, data):
        _check_columns(encoding, data)
    return source


def _check_columns(encoding: Encoding, data: Dataset) -> None:
    def kind(schema: Schema | None, name: str) -> str:
        found = schema.columns[name].kind if schema else "number"
        return "number" if found == "boolean" else found

    if lacking := [quote(name) for name in encoding.used_columns if name not in data.names]:
        raise ValueError(f"`init` takes columns that these rows lack: {in_words(lacking)}.")
    for name in encoding.used_columns:
        if (theirs := kind(encoding.schema, name)) != (ours := kind(data.schema, name)):
            advice = " Name it in `categorical`." if theirs == "text" else ""
            raise ValueError(
                f"`init` reads the column {quote(name)} as {theirs}, and these rows as "
                f"{ours}.{advice}"
            )


def _named_encoding(source: Network | None, data: Dataset) -> Encoding | None:
    """The source's, if its columns can be matched to these rows' by name. The columns of two tables
    without headers are named by their positions."""
    if not isinstance(source, FittedNetwork):
        return None
    theirs = source.encoding
    can_match = theirs.columns if data.columns else theirs.encoders and not theirs.columns
    return theirs if can_match else None


def inherited_encoders(source: Network | None, data: Dataset) -> list[Encoder]:
    """Its layers compute the same only on inputs that are encoded as its own were."""
    encoding = _named_encoding(source, data)
    return encoding.encoders if encoding else []


def borrowed_layers(
    source: Network, mlp: Estimator, net: Architecture, encoding: Encoding, data: Dataset
) -> tuple[Architecture, Borrowed]:
    """The source's layers that fit, and `net` with their activations."""
    theirs, layers = source.architecture.layers, list(net.layers)
    W, b = _first_layer(source, encoding, data)
    count = _count_that_fit(theirs, net.layers)
    if count < max(1, net.n_frozen):
        raise ValueError(
            f"The hidden layers of `init` have {source.architecture.widths[1:-1]} units, and this "
            f"network's have {net.widths[1:-1]}. Give it the same widths, at least for "
            f"{f'the {net.n_frozen} frozen layers' if net.n_frozen > 1 else 'the first layer'}."
        )
    weights, biases = [W, *source.weights[1:count]], [b, *source.biases[1:count]]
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
    return replace(net, layers=tuple(layers)), Borrowed(weights, biases, source)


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
    W, b = source.weights[0], source.biases[0]
    if not (theirs := _named_encoding(source, data)):
        if len(W) != encoding.width:
            raise ValueError(f"`init` takes {len(W)} inputs, and these rows give {encoding.width}.")
        return W, b
    rows = dict(zip(theirs.feature_names, W, strict=True))
    names = encoding.feature_names or encoding.names
    for name in sorted({*theirs.used_columns} - {*encoding.used_columns}):
        values = data.X[name].dropna().astype(float)  # They are all alike, and so were left out.
        b = b + (values.max() if len(values) else 0) * rows[name]
    return np.array([rows.get(name, np.zeros(len(b))) for name in names]), b


def started_from(borrowed: Borrowed, model: Model, data: Dataset, X: Any, is_whole: bool) -> Model:
    """A new model with those layers in place of its first ones.

    X is the data's matrix, and `is_whole` is false for one batch of a stream.
    """
    source, count, why = borrowed.source, len(borrowed.weights), ""
    fresh_weights, fresh_biases = deepcopy(raw_layers(model))

    def with_first(count: int) -> Model:
        weights = borrowed.weights[:count] + fresh_weights[count:]
        return with_raw_layers(model, weights, borrowed.biases[:count] + fresh_biases[count:])

    # An output of the same shape may be for another target, and be slow to unlearn.
    if count == len(model.net.layers):
        if isinstance(source, FittedNetwork) and source.output_labels != output_labels(model):
            count, why = count - 1, " Its classes or targets differ, so the output is new."
        elif is_whole and model.scaling and _is_far_off(with_first(count), data, X):
            count, why = count - 1, " Its output was far from these targets, so the output is new."
    text = f"Started from {count} of the {len(source.weights)} layers of `init`.{why}"
    assert model.plan is not None
    return replace(
        with_first(count), plan=model.plan.decided(Choice("init", text, is_routine=True))
    )


def with_function_kept(before: Model, after: Model) -> Model:
    """After a later fit has changed the scaling. Weights that were borrowed are converted, so that
    they compute the same; those that were drawn at random are better off under the new scales."""
    if not (before.plan and any(choice.topic == "init" for choice in before.plan.choices)):
        return after
    pairs = (before.scaling, after.scaling), (before.output.scaling, after.output.scaling)
    if all(old.scales_like(new) for old, new in pairs if old and new):
        return after
    return with_raw_layers(after, *raw_layers(before))


def _is_far_off(model: Model, data: Dataset, X: Any) -> bool:
    rows = np.unique(np.linspace(0, len(data) - 1, SAMPLE_ROWS).astype(int))
    sample = model.engine_data(replace(data, X=None).take(rows), X[rows])
    with np.errstate(all="ignore"):
        loss, _ = ReferenceEngine().gradient(model.members[0], sample, 0.0)
    constant = constant_loss(model.net, sample.targets, sample.weights)
    return constant > 1e-9 and not loss <= FAR_WORSE * constant
