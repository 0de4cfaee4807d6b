"""The metrics of validation and of a search, which the printed scores and the report use too.

Each is built from an error for each row, so that weights, pooling and standard errors are the same
for all.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from deltarule.network.arrays import Array
from deltarule.network.losses import LOSSES, Output

SMALLEST_PROBABILITY = float(np.finfo(float).eps)  # Log loss is clipped here, as in scikit-learn.

NamedLoss = tuple[str, float]  # A key of `LOSSES`, and its parameter.
SQUARED_ERROR: NamedLoss = "squared_error", 0.0


class Predictions(NamedTuple):
    """What a model said about some rows, beside the truth."""

    true: Array  # Class numbers (N,), or else indicators or numbers (N, C).
    predicted: Array  # Likewise.
    weights: Array | None = None
    probabilities: Array | None = None  # (N, C)
    loss: NamedLoss = SQUARED_ERROR  # The model's.

    @classmethod
    def pooled(cls, folds: Sequence[Self]) -> Self:
        by_row: Any = zip(*(fold[:-1] for fold in folds), strict=True)
        arrays = [None if each[0] is None else np.concatenate(each) for each in by_row]
        return cls._make([*arrays, folds[0].loss])

    def take(self, rows: Array) -> "Predictions":
        weights, p = (None if a is None else a[rows] for a in (self.weights, self.probabilities))
        return Predictions(self.true[rows], self.predicted[rows], weights, p, self.loss)

    def mean(self, errors: Array) -> float:
        return float(np.average(errors, weights=self.weights))


def mistakes(p: Predictions) -> Array:
    """Of several labels, all must be right."""
    return np.asarray((p.predicted != p.true).reshape(len(p.true), -1).any(axis=1), float)


def log_losses(p: Predictions) -> Array:
    """Averaged over several labels. A class that the model lacks has no probability."""
    assert p.probabilities is not None
    if p.true.ndim == 2:
        given = np.where(p.true, p.probabilities, 1 - p.probabilities)
    else:
        known = p.true[:, None] < p.probabilities.shape[1]
        given = np.take_along_axis(p.probabilities, p.true[:, None] * known, axis=1) * known
    return np.asarray(-np.log(np.maximum(given, SMALLEST_PROBABILITY)).mean(axis=1))


def squared_errors(p: Predictions) -> Array:
    """Summed over the outputs."""
    return np.asarray(np.square(p.predicted - p.true, dtype=float).sum(axis=1))


def unexplained_variance(p: Predictions) -> Array:
    """Their mean is 1 − R², averaged over the outputs. A constant target's variance counts as 1."""
    variance = np.average((p.true - np.average(p.true, 0, p.weights)) ** 2, 0, p.weights)
    shares: Array = (p.predicted - p.true) ** 2 / np.where(np.ptp(p.true, axis=0) > 0, variance, 1)
    return np.asarray(shares.mean(axis=1))


def as_output(p: Predictions) -> Output:
    """A regression's predictions as a loss takes them."""
    y = np.asarray(p.predicted, float)
    if not LOSSES[p.loss[0]].has_log_link:
        return Output(None, y, p.true, p.loss[1])
    y = np.maximum(y, SMALLEST_PROBABILITY * (y.mean() or 1))
    return Output(np.log(y), y, np.asarray(p.true, float), p.loss[1])


def losses(p: Predictions) -> Array:
    """Summed over the outputs."""
    return np.asarray(LOSSES[p.loss[0]].function(np, as_output(p)).sum(axis=1))


def unexplained_loss(p: Predictions) -> Array:
    """Their mean is 1 − D²: the model's loss over the best constant's."""
    constant = p._replace(predicted=best_constant(p.true, p.weights, *p.loss))
    return losses(p) / (p.mean(losses(constant)) or 1)


def best_constant(t: Array, weights: Array | None, loss: str, parameter: float) -> Array:
    """The outputs that do best without the inputs: the mean, the median or the quantile."""
    if LOSSES[loss].estimates_mean:
        return np.asarray(np.average(t, axis=0, weights=weights))
    level = parameter if LOSSES[loss].parameter == "quantile" else 0.5
    return np.asarray(np.quantile(t, level, axis=0, weights=weights, method="inverted_cdf"))


class Metric(NamedTuple):
    """A validation score, for which higher is better: `perfect`, less the mean of the errors."""

    title: str
    error_title: str
    row_errors: Callable[[Predictions], Array]
    perfect: float = 1.0
    of_outputs: bool = False  # It is of the network's own outputs and scaled targets.

    def score(self, predictions: Predictions) -> float:
        return self.perfect - predictions.mean(self.row_errors(predictions))


METRICS = {
    "accuracy": Metric("accuracy", "share of mistakes", mistakes),
    "r2": Metric("R²", "unexplained share of variance", unexplained_variance),
    "d2": Metric("D²", "unexplained share of the loss", unexplained_loss, of_outputs=True),
    "neg_squared_error": Metric("−squared error", "squared error", squared_errors, 0.0, True),
    "neg_loss": Metric("−loss", "loss", losses, 0.0, True),
}


def mlp_metric(task: str, loss: str) -> str:
    """By R², the best epoch of a 0.9 quantile would be the one at which it passes the mean."""
    return "accuracy" if task != "regression" else "r2" if LOSSES[loss].estimates_mean else "d2"
