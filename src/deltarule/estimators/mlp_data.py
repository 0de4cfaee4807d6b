"""What a user's rows mean for an MLP: its scaling, the engine's data, and a validation score."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from deltarule.data.targets import Targets
from deltarule.engines.interface import Data, Engine, Inputs
from deltarule.engines.parameters import Parameters
from deltarule.model.outputs import OutputMap
from deltarule.model.record import Model
from deltarule.model.scaling import Scaling, as_inputs, check_finite
from deltarule.model.scores import r_squared
from deltarule.network.arrays import Array
from deltarule.network.losses import LOSSES, Output
from deltarule.training.loop import Scorer


class Examples(NamedTuple):
    X: Any  # A numeric array or CSR matrix, not yet checked to be finite.
    targets: Targets
    weights: Array | None  # (N,)
    rows: Array  # Those to use.


def new_model(estimator: str, member: Parameters, examples: Examples, scale: bool) -> Model:
    X, targets, weights, rows = examples
    scaling = Scaling.fit(X, rows) if scale else None
    if scaling is None or len(rows) < X.shape[0]:
        check_finite(X)  # Otherwise scaling has seen every value.
    linear = targets.task == "regression" and member.net.output.activation == "identity"
    target_scaling = Scaling.fit(targets.values, rows, "y") if scale and linear else None
    prior = targets.prior(rows, weights)
    if scale and member.net.loss == "poisson":  # Counts cannot be scaled, so start at their mean.
        member[f"biases.{len(member.net.layers) - 1}"][:] += np.log(np.where(prior > 0, prior, 1))
    output = OutputMap(targets.task, prior, targets.labels, scaling=target_scaling)
    return Model(estimator, {}, [member], output, scaling=scaling)


def continued_model(model: Model, member: Parameters, examples: Examples) -> Model:
    """A new record with the same history, whose scaling allows for columns that now vary."""
    X, targets, _, rows = examples
    check_finite(X)
    output, scaling = model.output, model.scaling and model.scaling.widened(X, rows)
    if output.scaling:
        output = replace(output, scaling=output.scaling.widened(targets.values, rows))
    return replace(model, members=[member], output=output, scaling=scaling)


def engine_inputs(model: Model, X: Any) -> Inputs:
    dtype = model.members[0].dtype
    inputs = as_inputs(X, model.scaling, dtype)
    if X.dtype.itemsize > dtype.itemsize:
        check_finite(inputs.X)
    return inputs


def engine_data(model: Model, examples: Examples, mean_weight: float = 1.0) -> Data:
    """In the network's precision, with scaled targets, and weights divided by `mean_weight`."""
    X, targets, weights, _ = examples
    dtype = model.members[0].dtype
    with np.errstate(over="ignore"):
        values = targets.scaled(model.output.scaling).for_outputs(model.net.output.units, dtype)
    check_finite(values, "y")
    weights = None if weights is None else (weights / mean_weight).astype(dtype)
    return Data(engine_inputs(model, X), values, weights)


def scorer(engine: Engine, model: Model, inputs: Inputs, examples: Examples) -> Scorer:
    """Scores weights on the examples' rows. `inputs` is their X, as the engine takes it."""
    _, targets, weights, rows = examples
    true, weights = targets.values[rows], None if weights is None else weights[rows]

    def score(member: int, parameters: Parameters) -> float:
        with np.errstate(over="ignore", invalid="ignore"):  # The loop reports divergence.
            return validation_score(model, engine.forward(parameters, inputs, rows), true, weights)

    return score


def validation_score(model: Model, y: Array, true: Array, weights: Array | None) -> float:
    """Accuracy or R² of the outputs y, or D² for the losses that do not aim at the mean."""
    output = model.output
    if output.task == "classification":
        return float(np.average(output.class_numbers(y) == true, weights=weights))
    predicted = output.predictions(y).reshape(true.shape)
    if output.task == "multilabel":
        return float(np.average((predicted == true).all(axis=1), weights=weights))
    if model.net.loss in ("squared_error", "poisson"):
        return r_squared(predicted, true, weights)

    # By R², the best epoch of a 0.9 quantile would be the one at which it passes the mean.
    loss, parameter = model.net.loss, model.net.loss_parameter
    level = parameter if loss == "quantile" else 0.5
    constant = np.quantile(true, level, axis=0, weights=weights, method="inverted_cdf")
    factor = output.scaling.factor if output.scaling else 1.0
    ours, constants = (
        np.average(
            LOSSES[loss].function(np, Output(None, guess * factor, true * factor, parameter)),
            0,
            weights,
        )
        for guess in (predicted, constant)
    )
    return float(1 - ours.sum() / (constants.sum() or 1))
