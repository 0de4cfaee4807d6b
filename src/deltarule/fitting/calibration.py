"""Calibrating a Tabular model on the outputs for rows that its members never trained on."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.optimize import minimize_scalar

from deltarule.data.dataset import Dataset
from deltarule.data.metrics import Predictions, log_losses
from deltarule.data.text_columns import LEFT_OUT
from deltarule.engines.interface import Inputs
from deltarule.engines.parameters import Parameters
from deltarule.model.decision import best_thresholds
from deltarule.model.errors import ErrorScales, UnseenLevel
from deltarule.model.outputs import OutputMap
from deltarule.model.quantiles import SPREADS
from deltarule.model.scaling import Scaling
from deltarule.model.target import TargetTransform
from deltarule.model.trend import Cells
from deltarule.network.arrays import Array
from deltarule.network.losses import LOSSES
from .members import Members
from .residuals import error_quantiles, error_scales

MOST_ROWS = 50_000  # One temperature needs no more.
ROWS_FOR_A_SPREAD = 100
ROWS_FOR_UNSEEN_LEVELS = 300
# A member keeps the epoch that suits its own fold, which hides this many of that fold's errors.
OPTIMISM = 2


@dataclass(frozen=True, eq=False)
class Calibration:
    output: OutputMap
    estimates: Array  # The probabilities or predictions (N, C) of the validated rows.
    best_thresholds: dict[str, list[float]] | None = None
    spread: list[Parameters] = field(default_factory=list)


def calibrate_classes(members: Members) -> Calibration:
    """A temperature, and for two classes the best thresholds."""
    inputs, outputs = members.inputs, members.out_of_fold
    rows = _honest_rows(members)
    data = replace(inputs.validated.in_memory(), X=None).take(rows)
    temperature = best_temperature(inputs.head.output, outputs[rows], data)
    output = replace(inputs.head.output, temperature=temperature)
    probabilities = output.probabilities(outputs)
    if data.task != "classification" or data.n_outputs > 2:
        return Calibration(output, probabilities)
    if inputs.rows.by_class is not None:  # A threshold is judged on the rows as they come.
        data = replace(data, weights=data.weights / inputs.rows.by_class[data.y])
    return Calibration(output, probabilities, best_thresholds(probabilities[rows], data))


def best_temperature(output: OutputMap, y: Array, data: Dataset) -> float:
    """From the data's out-of-fold outputs y."""
    some = slice(None, None, -(-len(y) // MOST_ROWS))
    y, true, weights = y[some], data.y[some], None if data.weights is None else data.weights[some]

    def log_loss(log_temperature: float) -> float:
        trial = replace(output, temperature=np.exp(log_temperature))
        p = Predictions(true, true, weights, trial.probabilities(y))
        # The last term holds the temperature near 1 where there are too few rows to judge it.
        return p.mean(log_losses(p)) + 10 * log_temperature**2 / true.size

    best = minimize_scalar(log_loss, bounds=(-1.5, 1.5), method="bounded", options={"xatol": 0.01})
    return float(np.exp(best.x))


def calibrate_total(members: Members) -> Calibration:
    """Where the mean is wanted, the predictions of the training rows add up to their targets.

    Early stopping leaves them short of that if a few large values make up much of the total.
    """
    inputs = members.inputs
    transform = inputs.transform
    if LOSSES[inputs.plan.loss].estimates_mean:
        transform = replace(transform, scaling=_scaling_for_the_total(members))
    output = replace(inputs.head.output, scaling=transform.scaling)
    predictions = transform.inverse(np, members.out_of_fold, transform.cells(inputs.validated.X))
    return Calibration(output, np.maximum(predictions, output.floors))


def _scaling_for_the_total(members: Members) -> Scaling:
    """Under a log link the predictions are multiplied, and otherwise they are shifted."""
    inputs, data = members.inputs, members.inputs.rows.data
    transform, scaling = inputs.transform, inputs.transform.scaling
    assert scaling is not None
    outputs = members.ensemble.mean_outputs(members.by_recipe, np.arange(len(data)))
    cells = transform.cells(data.X)

    def mean(y: Array) -> Array:
        return np.asarray(np.average(y, axis=0, weights=data.weights))

    predictions = transform.inverse(np, outputs, cells)
    if LOSSES[inputs.plan.loss].has_log_link:
        ours, true = mean(predictions), mean(data.y)
        return replace(
            scaling, scale=scaling.scale * np.where(ours > 0, true, 1) / np.where(ours > 0, ours, 1)
        )
    slope = mean(transform.inverse(np, outputs + 1, cells) - predictions)
    return replace(
        scaling, shift=scaling.restore(mean(data.y - predictions) / np.where(slope, slope, 1))
    )


def calibrate_errors(members: Members, found: Calibration, deadline: float | None) -> Calibration:
    """The quantiles of the errors, in units of each row's own scale."""
    inputs, data = members.inputs, members.inputs.validated
    transform = replace(inputs.transform, scaling=found.output.scaling)
    predictions, true = transform.relative_to_size(data.X, found.estimates, data.y)
    weights = np.ones(len(data)) if data.weights is None else data.weights
    rows = _honest_rows(members)
    # Under any other link, a prediction may also be 0 for having been clipped.
    zero_is_sure = inputs.encoding.exposure is not None and LOSSES[inputs.plan.loss].has_log_link

    scales = error_scales(predictions[rows], true[rows], weights[rows], zero_is_sure)
    errors = (true - predictions) / scales.of(predictions)
    spread, spreads = _fit_spread(members, np.abs(errors).clip(*SPREADS), deadline)
    n_folds = 1 if inputs.rows.validation else len(members.ensemble.split.held)
    errors *= (1 + OPTIMISM * n_folds / len(data)) / spreads.clip(*SPREADS)

    quantiles = error_quantiles(predictions[rows], errors[rows], weights[rows])
    unseen = _unseen_levels(members, transform, scales, found.output.floors)
    output = replace(found.output, errors=replace(quantiles, scales=scales, unseen=unseen))
    return replace(found, output=output, spread=spread)


def _honest_rows(members: Members) -> Array:
    """Those of the validated rows of which no member that validates them has seen a copy."""
    rows = members.inputs.rows
    return np.arange(len(rows.validation)) if rows.validation else np.flatnonzero(~rows.is_parted)


def _fit_spread(
    members: Members, sizes: Array, deadline: float | None
) -> tuple[list[Parameters], Array]:
    """Networks that tell the `sizes` of the errors, if any can, and their out-of-fold outputs.

    There are none with the user's own validation rows, since they would be trained on those.
    """
    rows, ensemble = members.inputs.rows, members.ensemble
    is_worthwhile = len(sizes) >= ROWS_FOR_A_SPREAD and np.ptp(sizes) > 0 and not rows.validation
    if is_worthwhile and (found := ensemble.fit_spread(sizes, rows.data.weights, deadline)):
        return ensemble.for_prediction(found), found.out_of_fold
    return [], np.ones_like(sizes)


def _unseen_levels(
    members: Members, transform: TargetTransform, scales: ErrorScales, floors: Array
) -> list[UnseenLevel]:
    """How far predictions move when each category in turn is made an unseen one."""
    encoding, data = transform.encoding, members.inputs.rows.data
    if not encoding.categories:
        return []
    rows = getattr(data.X, "iloc", data.X)[:: 1 + len(data) // ROWS_FOR_UNSEEN_LEVELS]
    X, cells = encoding.transform(rows), transform.cells(rows)

    def predict(X: Array, cells: Cells) -> Array:
        outputs = members.ensemble.engine.forward(members.networks[0], Inputs(X))
        return np.maximum(transform.inverse(np, outputs.astype(float), cells), floors)

    known, found = predict(X, cells), []
    for encoder in encoding.categories:
        places = encoding.places[encoder]
        if np.mean(~X[:, places].any(axis=1)) > LEFT_OUT:  # The errors tell of such rows already.
            continue
        masked = X.copy()
        masked[:, places] = 0
        for each in encoding.combinations:
            if encoder.column in each.columns:
                masked[:, encoding.places[each]] = each.feature(np, np.zeros(1)).values
        masked_cells = {**cells, encoder.column: np.zeros((len(X), 1), int)}
        guess, size = predict(masked, masked_cells), transform.size(np, masked_cells)
        size = 1 if size is None else size
        moves = (known - guess) / size / scales.of(guess / size)
        # As Student's t would: a few levels show little of how far off another may be.
        deviations = np.sqrt(np.mean(moves**2, axis=0)) * (1 + 2 / len(encoder.levels))
        if deviations.max() > 0.5:
            found.append(UnseenLevel(encoder.column, deviations))
    return found
