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
        return replace(output, errors=_errors(output.predictions(y).reshape(y.shape), targets))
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


def _errors(predictions: Array, targets: Array) -> Errors:
    """Errors often grow with the prediction, so their quantiles are kept for a few sizes of it."""
    sizes = int(np.clip(len(targets) // ROWS_FOR_A_SIZE, 1, MOST_SIZES))
    centres = np.empty((targets.shape[1], sizes))
    quantiles = np.empty((*centres.shape, LEVELS))
    for c, (predicted, true) in enumerate(zip(predictions.T, targets.T, strict=True)):
        for s, rows in enumerate(np.array_split(np.argsort(predicted), sizes)):
            centres[c, s] = np.median(predicted[rows])
            # Weibull's positions are the ones that cover a new row as often as they claim.
            errors = true[rows] - predicted[rows]
            quantiles[c, s] = np.quantile(errors, np.linspace(0, 1, LEVELS), method="weibull")
    return Errors(centres, quantiles)
