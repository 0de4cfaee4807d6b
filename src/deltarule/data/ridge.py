"""Ridge regression, cross-fitted, so that each row has an out-of-fold prediction.

A (N, tokens or columns) are the inputs and t (N, C) the centred targets.
"""

from typing import Any, NamedTuple

import numpy as np

from deltarule.network.arrays import Array

PENALTY = 0.5  # For rows of unit length. Stopping early does the rest.
MOST_STEPS, PATIENCE = 60, 3
SHRINKAGES = 0.01, 0.1, 0.3, 1, 3, 10, 30  # Of a level's mean, in rows of the overall mean.
DENSE_PENALTIES = np.logspace(-10, 1, 12)  # For each row.


class CrossFit(NamedTuple):
    weights: Array  # (tokens, C), from all the rows.
    out_of_fold: Array  # (N, C)


def ridge(A: Any, t: Array, weights: Array, folds: Array) -> CrossFit:
    """By conjugate gradients, for every fold at once, up to the step that predicts best."""
    masks, rows = _training_weights(weights, folds), np.arange(len(t))
    shape = len(t), masks.shape[1], t.shape[1]  # Of the predictions: by row, fit and target.
    masks, T = np.repeat(masks, t.shape[1], axis=1), np.tile(t, shape[1])
    W, Y = np.zeros((A.shape[1], T.shape[1]), np.float32), np.zeros_like(T)
    direction, last = np.zeros_like(W), np.ones_like(W[0])
    best, least, best_step = CrossFit(W[:, : t.shape[1]].copy(), 0 * t), np.inf, 0
    for step in range(MOST_STEPS):
        descent = A.T @ (masks * (T - Y)) - PENALTY * W
        size = _squares(descent) + 1e-30
        direction, last = descent + size / last * direction, size
        change = A @ direction
        rate = size / (_squares(change, masks) + PENALTY * _squares(direction) + 1e-30)
        W += rate * direction
        Y += rate * change
        out_of_fold = Y.reshape(shape)[rows, folds]
        if (error := _error(out_of_fold, t, weights)) < 0.9995 * least:
            best, least, best_step = CrossFit(W[:, -t.shape[1] :].copy(), out_of_fold), error, step
        elif step > best_step + PATIENCE:
            break
    return best


def shrunk_means(A: Any, t: Array, weights: Array, folds: Array) -> CrossFit:
    """The same for one-hot rows, in closed form, with the penalty that predicts best."""
    sums, counts = np.empty_like(t), np.empty((len(t), 1), np.float32)
    for fold, mask in enumerate(_training_weights(weights, folds).T[..., None]):
        totals, held = (A.T @ (mask * t), A.T @ mask), folds == fold
        sums[held], counts[held] = (A[held] @ each for each in totals)
    penalty = min(SHRINKAGES, key=lambda each: _error(sums / (counts + each), t, weights))
    return CrossFit(totals[0] / (totals[1] + penalty), sums / (counts + penalty))


def dense_ridge(A: Array, t: Array, weights: Array, folds: Array) -> CrossFit:
    """The same for a few centred columns of like scales, exactly, with the best penalty."""
    held = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
    grams = [A[rows].T * weights[rows] @ A[rows] for rows in held]
    moments = [A[rows].T * weights[rows] @ t[rows] for rows in held]
    gram, moment = np.sum(grams, axis=0), np.sum(moments, axis=0)

    def solutions(gram: Array, moment: Array) -> Array:
        """(penalties, columns, C)"""
        variances, axes = np.linalg.eigh(gram)
        shrunk = np.maximum(variances, 0) + weights.sum() * DENSE_PENALTIES[:, None]
        return np.asarray(axes @ (axes.T @ moment / shrunk[..., None]))

    paths = [solutions(gram - own, moment - its) for own, its in zip(grams, moments, strict=True)]
    errors = [
        [_error(A[rows] @ each, t[rows], weights[rows]) for each in path]
        for rows, path in zip(held, paths, strict=True)
    ]
    best = np.sum(errors, axis=0).argmin()
    out_of_fold = np.empty_like(t)
    for rows, path in zip(held, paths, strict=True):
        out_of_fold[rows] = A[rows] @ path[best]
    return CrossFit(solutions(gram, moment)[best], out_of_fold)


def _training_weights(weights: Array, folds: Array) -> Array:
    """(N, fits): a fit without each fold, and last one with all the rows."""
    is_trained = folds[:, None] != np.arange(folds.max() + 2)
    return np.asarray(is_trained * weights[:, None], np.float32)


def _squares(values: Array, weights: Array | None = None) -> Array:
    return np.asarray(
        np.einsum("nc,nc->c", values, values if weights is None else values * weights)
    )


def _error(predictions: Array, t: Array, weights: Array) -> float:
    return float(np.einsum("n,nc->", weights, np.square(predictions - t), dtype=float))
