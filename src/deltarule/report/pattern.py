"""A test for underfitting: whether a second model can predict this one's errors."""

import numpy as np

from deltarule.model.evaluation import Evaluation
from deltarule.network.arrays import Array
from deltarule.network.losses import LOSSES
from .layers import network_inputs

PROBE_ROWS, FEWEST_PROBE_ROWS = 800, 60


def pattern_left(sample: Evaluation) -> float | None:
    """The share of the model's error that a quick second model removes, on rows it has not seen.

    Noise cannot be predicted, so this tells a weak model from a hard problem. It is 0 unless it is
    beyond chance, and also large beside a constant guess's error. It is None for too few rows,
    for weighted ones, and for a loss that does not aim at the mean.
    """
    model = sample.model
    leans = not LOSSES[model.net.loss].estimates_mean
    if leans or model.settings.get("class_weight") or sample.data.weights is not None:
        return None
    sample = sample.sample(PROBE_ROWS)
    X = network_inputs(sample)
    if stage := model.net.embedding:  # The bins only repeat the numbers.
        X = np.delete(X, np.s_[stage.n_plain : stage.n_plain + stage.n_binned], axis=1)
    rows = np.unique(X, axis=0, return_index=True)[1]  # A row's twin would give it away.
    if len(rows) < FEWEST_PROBE_ROWS:
        return None
    X, true, said = X[rows], sample.truth[rows], sample.estimates[rows]
    if model.estimator == "Perceptron":
        answers = said, _left_out_fit(X, true), true.mean(axis=0, keepdims=True)
        before, after, naive = (1.0 * (y.argmax(axis=1) != true.argmax(axis=1)) for y in answers)
    else:
        scale = true.std(axis=0) if sample.task == "regression" else np.ones(1)
        unit = np.where(scale > 0, scale, np.inf)
        residuals, centred = (true - said) / unit, (true - true.mean(axis=0)) / unit
        left = residuals - _left_out_fit(X, residuals)
        before, after, naive = ((r**2).sum(axis=1) for r in (residuals, left, centred))
    gains = before - after
    doubt = max(3 * gains.std() / len(gains) ** 0.5, 0.05 * naive.mean())
    return float(gains.mean() / before.mean()) if naive.any() and gains.mean() > doubt else 0.0


def _left_out_fit(X: Array, targets: Array) -> Array:
    """Each row's targets by kernel ridge regression on all the other rows, in closed form."""
    ranks = np.empty(X.shape)
    for j, column in enumerate(X.T):  # Ranks give every column one scale, whatever its outliers.
        ordered = np.sort(column)
        ranks[:, j] = ordered.searchsorted(column) + ordered.searchsorted(column, "right")
    lengths = (ranks**2).sum(axis=1)
    distances = np.maximum(lengths[:, None] + lengths - 2 * ranks @ ranks.T, 0)
    distances /= distances.mean()
    kernel = 1 + np.exp(-distances / 2) + np.exp(-4 * distances)
    fits = []
    for penalty in 0.1, 3.0:
        inverse = np.linalg.inv(kernel + penalty * np.eye(len(X)))
        fits.append(targets - inverse @ targets / inverse.diagonal()[:, None])
    return np.asarray(min(fits, key=lambda fit: float(((fit - targets) ** 2).sum())))
