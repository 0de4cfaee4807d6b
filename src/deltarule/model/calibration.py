"""Calibrating probabilities and intervals on out-of-fold outputs."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar

from deltarule.data.dataset import Dataset
from deltarule.data.metrics import Predictions, log_losses
from deltarule.network.arrays import Array
from .errors import Errors, ErrorScales
from .outputs import OutputMap
from .quantiles import SPREADS

MOST_ROWS = 50_000  # One temperature needs no more.
ROWS_FOR_A_SIZE, MOST_SIZES, LEVELS = 400, 8, 401
ROWS_FOR_A_SCALE, MOST_SCALES, FEWEST_ROWS = 200, 12, 40
VARIANCE_OF_A_SIZE = 1.0  # Of an absolute error over its mean, in tails as heavy as Laplace's.
# A member keeps the epoch that suits its own fold, which hides this many of that fold's errors.
OPTIMISM = 2
FAR = 100  # Times the largest predictions, up to which their scale goes on growing.


def tempered(output: OutputMap, y: Array, data: Dataset) -> OutputMap:
    """With a temperature, from the data's out-of-fold outputs y."""
    some = slice(None, None, -(-len(y) // MOST_ROWS))
    y, true, weights = y[some], data.y[some], None if data.weights is None else data.weights[some]

    def log_loss(log_temperature: float) -> float:
        trial = replace(output, temperature=np.exp(log_temperature))
        p = Predictions(true, true, weights, trial.probabilities(y))
        # The last term holds the temperature near 1 where there are too few rows to judge it.
        return p.mean(log_losses(p)) + 10 * log_temperature**2 / true.size

    best = minimize_scalar(log_loss, bounds=(-1.5, 1.5), method="bounded", options={"xatol": 0.01})
    return replace(output, temperature=float(np.exp(best.x)))


def scaled_errors(
    predictions: Array, data: Dataset, n_folds: int, fit_spread: Callable[[Array], Array | None]
) -> Errors:
    """From out-of-fold predictions. `fit_spread` is given the errors' sizes over the usual ones,
    and returns what networks expect those to be, out of fold, if they can tell."""
    errors = data.y - predictions
    weights = np.ones(len(data)) if data.weights is None else data.weights
    outputs = zip(predictions.T, data.y.T, strict=True)
    scales = ErrorScales(*np.stack([_error_scales(*pair, weights) for pair in outputs], axis=1))
    errors /= np.column_stack([scales.scale(np, c, y) for c, y in enumerate(predictions.T)])
    if (spreads := fit_spread(np.abs(errors).clip(*SPREADS))) is not None:
        errors /= spreads.clip(*SPREADS)
    errors *= 1 + OPTIMISM * n_folds / len(data)
    return replace(error_quantiles(predictions, errors, data), scales=scales)


def _error_scales(predicted: Array, true: Array, weights: Array) -> Array:
    """Centres, scales and shares of zeros (3, sizes). The largest predictions lie far apart, so
    they are cut finer."""
    count = int(np.clip(len(true) // ROWS_FOR_A_SCALE, 1, MOST_SCALES))
    sizes = np.array_split(np.argsort(predicted), count)
    while len(sizes[-1]) >= 2 * FEWEST_ROWS:
        sizes += np.array_split(sizes.pop(), 2)
    by_row = np.array([predicted, np.abs(true - predicted), (true == 0) & (true.min() == 0)])
    weights = np.maximum(weights, 1e-30, dtype=float)
    centres, scales, zeros = np.array([np.average(by_row[:, r], 1, weights[r]) for r in sizes]).T
    centres = np.maximum.accumulate(centres)
    scales = np.maximum(scales, scales.max() / 1e6 or 1e-300)
    x = np.log(centres) if centres[0] > 0 else centres
    scales, slope = _smoothed(x, scales, np.array([len(rows) for rows in sizes]))
    elasticity = np.clip(slope, 0, 1) if centres[0] > 0 else 0
    far = centres[-1] + FAR * abs(centres[-1]), scales[-1] * (1 + FAR * elasticity), zeros[-1]
    return np.column_stack([[centres, scales, zeros], far])


def _smoothed(x: Array, scales: Array, counts: Array) -> tuple[Array, float]:
    """Their logarithms, shrunk towards a line in x as far as they differ from it by chance; and
    that line's slope."""
    logs, noise, x = np.log(scales), VARIANCE_OF_A_SIZE / counts, x - np.average(x, weights=counts)
    slope = (counts * x) @ logs / ((counts * x) @ x or 1) if len(x) > 2 else 0.0
    line = np.average(logs, weights=counts) + slope * x
    real = max(np.average((logs - line) ** 2 - noise, weights=counts), 0)
    return np.exp(line + (logs - line) * real / (real + noise)), slope


def error_quantiles(predictions: Array, errors: Array, data: Dataset) -> Errors:
    """Their shape changes with the prediction, so they are kept for a few sizes of it."""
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
