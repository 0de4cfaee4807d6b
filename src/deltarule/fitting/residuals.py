"""The scales and the quantiles of a regression's errors, by the size of the prediction."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from deltarule.model.errors import Errors, ErrorScales
from deltarule.network.arrays import Array

ROWS_PER_QUANTILE_BIN, MOST_QUANTILE_BINS = 400, 8
ROWS_PER_SCALE_BIN, MOST_SCALE_BINS, FEWEST_ROWS = 200, 12, 40
LEVELS = expit(np.linspace(-12, 12, 301))  # Even in log-odds, so that the tails have their detail.
FAR = 100  # Times the largest predictions, up to which their scale goes on growing.


def error_scales(
    predictions: Array, true: Array, weights: Array, zero_is_sure: bool
) -> ErrorScales:
    """From out-of-fold predictions (N, C). If `zero_is_sure`, a prediction of 0 has no error."""
    by_output = [_error_scales(*pair, weights) for pair in zip(predictions.T, true.T, strict=True)]
    if zero_is_sure:
        by_output = [np.insert(t, 0, [0, 1e-300, t[2].any()], 1) for t in by_output]
    return ErrorScales(*np.stack(by_output, axis=1))


def _error_scales(predicted: Array, true: Array, weights: Array) -> Array:
    """Centres, scales and shares of zeros (3, sizes). The largest predictions lie far apart, so
    they are cut finer."""
    count = int(np.clip(len(true) // ROWS_PER_SCALE_BIN, 1, MOST_SCALE_BINS))
    sizes = np.array_split(np.argsort(predicted), count)
    while len(sizes[-1]) >= 2 * FEWEST_ROWS:
        sizes += np.array_split(sizes.pop(), 2)
    by_row = np.array([predicted, np.abs(true - predicted), (true == 0) & (true.min() == 0)])
    weights = np.maximum(weights, 1e-30, dtype=float)
    centres, scales, zeros = np.array([np.average(by_row[:, r], 1, weights[r]) for r in sizes]).T
    centres = np.maximum.accumulate(centres)
    # A prediction that was clipped to 0 is often exact, but a miss there is as large as one just
    # above it, and would be vast in units of a tiny scale.
    n_clipped = sum(np.any((predicted[rows] == 0) & (weights[rows] > 1e-30)) for rows in sizes)
    if n_clipped and predicted.min() == 0:
        scales[:n_clipped] = scales[: n_clipped + 1].max()
    scales = np.maximum(scales, scales.max() / 1e6 or 1e-300)
    x = np.log(centres) if centres[0] > 0 else centres
    scales, slope = _smoothed(x, scales, np.array([len(rows) for rows in sizes]))
    elasticity = np.clip(slope, 0, 1) if centres[0] > 0 else 0
    far = centres[-1] + FAR * abs(centres[-1]), scales[-1] * (1 + FAR * elasticity), zeros[-1]
    return np.column_stack([[centres, scales, zeros], far])


def _smoothed(x: Array, scales: Array, counts: Array) -> tuple[Array, float]:
    """Their logarithms, shrunk towards a line in x as far as they differ from it by chance; and
    that line's slope."""
    logs, x = np.log(scales), x - np.average(x, weights=counts)
    noise = 1 / counts  # The variance of such a logarithm, in tails as heavy as Laplace's.
    slope = (counts * x) @ logs / ((counts * x) @ x or 1) if len(x) > 2 else 0.0
    line = np.average(logs, weights=counts) + slope * x
    real = max(np.average((logs - line) ** 2 - noise, weights=counts), 0)
    return np.exp(line + (logs - line) * real / (real + noise)), slope


def error_quantiles(predictions: Array, errors: Array, weights: Array | None) -> Errors:
    """Their shape changes with the prediction, so they are kept for a few sizes of it."""
    n_bins = int(np.clip(len(errors) // ROWS_PER_QUANTILE_BIN, 1, MOST_QUANTILE_BINS))
    weights = np.ones(len(errors)) if weights is None else np.maximum(weights, 1e-30, dtype=float)
    centres = np.empty((errors.shape[1], n_bins))
    quantiles = np.empty((*centres.shape, len(LEVELS)))
    for c, (predicted, error) in enumerate(zip(predictions.T, errors.T, strict=True)):
        for s, rows in enumerate(np.array_split(np.argsort(predicted), n_bins)):
            centres[c, s] = np.median(predicted[rows])
            quantiles[c, s] = _quantiles(error[rows], weights[rows])
    return Errors(centres, quantiles, LEVELS)


def through_zero(errors: Errors) -> Errors:
    """With none at a prediction of 0, as for a row of no exposure."""
    centres = np.insert(errors.centres, 0, np.minimum(errors.centres[:, 0], 0), axis=1)
    return replace(errors, centres=centres, quantiles=np.insert(errors.quantiles, 0, 0, axis=1))


def _quantiles(errors: Array, weights: Array) -> Array:
    """At Weibull's positions, i / (n + 1), which cover a new row as often as they claim.

    The ranks cannot vouch for a level past the first or the last. There the tails go on as those of
    Laplace's distribution, which are heavier than the normal one's.
    """
    order = np.argsort(errors)
    w = weights[order]
    new_row = np.average(w, weights=w)
    positions = (np.cumsum(w) + (new_row - w) / 2) / (w.sum() + new_row)
    below = np.log(np.maximum(positions[0] / LEVELS, 1))
    above = np.log(np.maximum((1 - positions[-1]) / (1 - LEVELS), 1))
    tails = np.average(np.abs(errors), weights=weights) * (above - below)
    return np.asarray(np.interp(LEVELS, positions, errors[order]) + tails)
