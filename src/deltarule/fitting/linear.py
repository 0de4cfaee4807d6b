"""A linear model's prediction, as an input of the networks.

Gradient descent is slow to find a small difference between large columns, or to add up many
columns exactly. Ridge regression does both at once. Its score takes the place of one of the numbers
in training, and is then folded into the first layer, so a saved model needs nothing new.
A monotonic input, whose sign is not 0, has no part in it.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import qr

from deltarule.data.encoders import Encoder, Numeric
from deltarule.data.encoding import Encoding
from deltarule.data.ridge import CrossFit, dense_ridge
from deltarule.network.arrays import Array
from deltarule.training.input_map import InputMap

MOST_COLUMNS, MOST_ROWS = 500, 4000  # The second for the trial of whether it is worth a fit.
LEAST_GAIN = 0.08  # Of the networks' squared error.


def linear_encoding(encoding: Encoding, signs: Array) -> Encoding | None:
    """One that keeps numbers in proportion, up to a range past training's. None if it has too few
    numbers to combine, or too many."""
    assert encoding.embedding is not None
    if _n_numbers(encoding, signs) < 2 or encoding.embedding.n_plain > MOST_COLUMNS:
        return None

    def linear(encoder: Encoder, number: Numeric) -> Numeric:
        if number.edges is None:  # It has two values, which any curve keeps in proportion.
            return number
        low, high = number.edges[[0, -1]].tolist()
        limits = number.limits or [2 * low - high, 2 * high - low]
        scale = max(number.scale, (high - low) / 10)
        return replace(number, is_linear=True, limits=limits, scale=scale)

    return encoding.with_numbers(linear)


def explains_errors(
    encoding: Encoding, signs: Array, X: Array, outputs: Array, t: Array, weights: Array
) -> bool:
    """Whether a linear model of the matrix X, and of the networks' out-of-fold `outputs`, predicts
    a good part of their errors."""
    errors = t - outputs
    errors -= np.average(errors, axis=0, weights=weights)
    A = _standardised(np.hstack([X[:, _columns(encoding, signs)], outputs]))[0]
    left = errors - dense_ridge(A, errors, weights, np.arange(len(A)) % 5).out_of_fold
    return bool((weights @ left**2).sum() < (1 - LEAST_GAIN) * (weights @ errors**2).sum())


def put_in_scores(
    encoding: Encoding, signs: Array, X: Array, t: Array, weights: Array, folds: Array
) -> InputMap:
    """Put a score for each target in the place of one of the matrix's numbers, and return the map
    that does so. The first rows are the training rows, and get their out-of-fold scores."""
    columns, n_numbers = _columns(encoding, signs), _n_numbers(encoding, signs)
    A, mean, scale = _standardised(X[: len(t), columns])
    fit = dense_ridge(A, t - np.average(t, axis=0, weights=weights), weights, folds)
    fit = CrossFit(*(each[:, : n_numbers - 1] for each in fit))
    deviations = np.maximum(fit.out_of_fold.std(axis=0), 1e-9)
    # The columns that weigh most in the scores are those that the scores can best stand in for.
    places = columns[qr(fit.weights[:n_numbers].T, mode="r", pivoting=True)[1][: len(deviations)]]

    shift, matrix = np.zeros(columns[-1] + 1), np.eye(columns[-1] + 1)
    shift[columns] = mean
    matrix[:, places] = 0
    matrix[np.ix_(columns, places)] = fit.weights / scale[:, None] / deviations
    input_map = InputMap(shift, matrix)
    input_map.apply(X)
    X[: len(t), places] = fit.out_of_fold / deviations
    return input_map


def _n_numbers(encoding: Encoding, signs: Array) -> int:
    return int((signs[: encoding.n_values] == 0).sum())


def _columns(encoding: Encoding, signs: Array) -> Array:
    """The matrix's numbers and flags, but for the steps, which each fold has its own of."""
    assert encoding.embedding is not None
    return np.setdiff1d(np.flatnonzero(signs[: encoding.embedding.n_plain] == 0), encoding.steps)


def _standardised(X: Array) -> tuple[Array, Array, Array]:
    mean, scale = X.mean(axis=0, dtype=float), X.std(axis=0, dtype=float)
    scale[scale < 1e-9] = 1
    return (X - mean) / scale, mean, scale
