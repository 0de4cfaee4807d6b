"""Calibrating probabilities and intervals on out-of-fold outputs."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar

from deltarule.model.outputs import Errors, OutputMap
from deltarule.network.arrays import Array

MOST_ROWS = 50_000  # One temperature needs no more.
ROWS_FOR_A_SIZE, MOST_SIZES, LEVELS = 400, 8, 401


def calibrated(output: OutputMap, y: Array, targets: Array, weights: Array | None) -> OutputMap:
    """`y` are out-of-fold outputs; `targets` are class numbers, indicators or raw numbers."""
    if output.task == "regression":
        predictions = output.predictions(y).reshape(y.shape)
        return replace(output, errors=_errors(predictions, targets, weights))
    some = slice(None, None, -(-len(y) // MOST_ROWS))
    y, targets, weights = y[some], targets[some], None if weights is None else weights[some]

    def log_loss(log_temperature: float) -> float:
        p = replace(output, temperature=np.exp(log_temperature)).probabilities(y)
        if output.task == "multilabel":
            losses = -np.log(np.maximum(np.where(targets, p, 1 - p), 1e-12)).sum(axis=1)
        else:
            losses = -np.log(np.maximum(p[np.arange(len(p)), targets], 1e-12))
        # The last term holds the temperature near 1 where there are too few rows to judge it.
        return float(np.average(losses, weights=weights) + 10 * log_temperature**2 / len(y))

    best = minimize_scalar(log_loss, bounds=(-1.5, 1.5), method="bounded", options={"xatol": 0.01})
    return replace(output, temperature=float(np.exp(best.x)))


def _errors(predictions: Array, targets: Array, weights: Array | None) -> Errors:
    """Errors often grow with the prediction, so their quantiles are kept for a few sizes of it."""
    sizes = int(np.clip(len(targets) // ROWS_FOR_A_SIZE, 1, MOST_SIZES))
    centres = np.empty((targets.shape[1], sizes))
    quantiles = np.empty((*centres.shape, LEVELS))
    for c, (predicted, true) in enumerate(zip(predictions.T, targets.T, strict=True)):
        for s, rows in enumerate(np.array_split(np.argsort(predicted), sizes)):
            centres[c, s] = np.median(predicted[rows])
            errors = true[rows] - predicted[rows]
            quantiles[c, s] = _quantiles(errors, None if weights is None else weights[rows])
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
