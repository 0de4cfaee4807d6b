"""Calibrating probabilities and intervals on out-of-fold outputs."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar

from deltarule.data.dataset import Dataset
from deltarule.data.metrics import Predictions, log_losses
from deltarule.network.arrays import Array
from .outputs import Errors, OutputMap

MOST_ROWS = 50_000  # One temperature needs no more.
ROWS_FOR_A_SIZE, MOST_SIZES, LEVELS = 400, 8, 401


def calibrated(output: OutputMap, y: Array, data: Dataset) -> OutputMap:
    """With a temperature, or the errors' quantiles, from the data's out-of-fold outputs y."""
    if output.task == "regression":
        predictions = output.numbers(y)
        return replace(output, errors=error_quantiles(predictions, data.y - predictions, data))
    some = slice(None, None, -(-len(y) // MOST_ROWS))
    y, true, weights = y[some], data.y[some], None if data.weights is None else data.weights[some]

    def log_loss(log_temperature: float) -> float:
        tempered = replace(output, temperature=np.exp(log_temperature))
        p = Predictions(true, true, weights, tempered.probabilities(y))
        # The last term holds the temperature near 1 where there are too few rows to judge it.
        return p.mean(log_losses(p)) + 10 * log_temperature**2 / true.size

    best = minimize_scalar(log_loss, bounds=(-1.5, 1.5), method="bounded", options={"xatol": 0.01})
    return replace(output, temperature=float(np.exp(best.x)))


def error_quantiles(predictions: Array, errors: Array, data: Dataset) -> Errors:
    """Errors often grow with the prediction, so their quantiles are kept for a few sizes of it."""
    sizes, weights = int(np.clip(len(errors) // ROWS_FOR_A_SIZE, 1, MOST_SIZES)), data.weights
    centres = np.empty((errors.shape[1], sizes))
    quantiles = np.empty((*centres.shape, LEVELS))
    for c, (predicted, error) in enumerate(zip(predictions.T, errors.T, strict=True)):
        for s, rows in enumerate(np.array_split(np.argsort(predicted), sizes)):
            centres[c, s] = np.median(predicted[rows])
            quantiles[c, s] = _quantiles(error[rows], None if weights is None else weights[rows])
    return Errors(centres, quantiles)


def _quantiles(errors: Array, weights: Array | None) -> Array:
    """At Weibull's positions, i / (n + 1), which cover a new row as often as they claim."""
    levels = np.linspace(0, 1, LEVELS)
    if weights is None or not weights.any():  # The lightest may have been rounded to 0.
        return np.quantile(errors, levels, method="weibull")
    order = np.argsort(errors)
    w = weights[order].astype(float)
    new_row = np.average(w, weights=w)
    positions = (np.cumsum(w) + (new_row - w) / 2) / (w.sum() + new_row)
    return np.asarray(np.interp(levels, positions, errors[order]))
