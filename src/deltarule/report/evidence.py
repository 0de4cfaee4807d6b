"""The measurements behind a diagnosis.

A model does not say whether it has seen these rows. So they are set beside both of its records, the
training curve and the validation curve, each in that curve's own measure.
"""

from dataclasses import dataclass, replace

import numpy as np

from deltarule.data.metrics import METRICS, best_constant
from deltarule.model.evaluation import Evaluation
from deltarule.network.architecture import Architecture
from deltarule.network.arrays import Array
from deltarule.network.backprop import forward, row_losses
from deltarule.network.losses import LOSSES
from .layers import network_inputs

PROBE_ROWS, FEWEST_PROBE_ROWS = 800, 60


@dataclass(frozen=True)
class Comparison:
    """Errors in one measure, which is 0 for a perfect model."""

    measure: str
    curve: Array  # By epoch.
    kept: int  # The place on the curve of the weights that the model has.
    here: float  # On these rows.
    margin: float  # Two standard errors of `here`.
    naive: float  # Of the best constant guess, on these rows.

    @property
    def recorded(self) -> float:
        return float(self.curve[self.kept])


def keeps_best(sample: Evaluation) -> bool:
    model = sample.model
    stops = model.encoding.embedded or model.settings.get("early_stopping")
    return bool(stops and model.history.scores)


def with_training(sample: Evaluation) -> Comparison | None:
    """Not for an ensemble, whose curve is one recipe's, under heavy dropout."""
    model, history = sample.model, sample.model.history
    if not history.losses or model.encoding.embedded:
        return None
    t, weights = sample.model.network_targets(sample.data), _weights(sample)
    if model.estimator == "Perceptron":
        if not history.mistakes:
            return None
        curve = np.array(history.mistakes) * len(history.mistakes) / history.samples
        kept = int(curve.argmin()) if model.settings.get("pocket") else -1
        ours, naive = ((y != t).sum(axis=1) for y in (sample.outputs > 0, t.mean(axis=0) > 0.5))
        return _compared("share of mistakes", curve, kept, ours, naive, None)
    last = forward(np, model.net, model.members[0], network_inputs(sample))[-1]
    ours = row_losses(np, model.net, last.u, last.z, t)
    naive = row_losses(np, model.net, *_constant_guess(model.net, t, weights), t)
    after_best = len(history.scores) - int(np.argmax(history.scores)) if keeps_best(sample) else 1
    return _compared("loss", np.array(history.losses), -after_best, ours, naive, weights)


def with_validation(sample: Evaluation) -> Comparison | None:
    model, scores = sample.model, np.array(sample.model.history.scores)
    if not len(scores):
        return None
    name, data = str(model.history.metric), replace(sample.data, weights=_weights(sample))
    guess = _constant_guess(model.net, model.network_targets(data), data.weights)[1]
    metric, outputs = METRICS[name], model.unadjusted(sample.outputs, data.X)
    said = model.validation_predictions(name, outputs, data)
    ours, naive = map(metric.row_errors, (said, model.validation_predictions(name, guess, data)))
    curve = metric.perfect - scores
    kept = int(curve.argmin()) if keeps_best(sample) else -1
    return _compared(metric.error_title, curve, kept, ours, naive, said.weights)


def _compared(
    measure: str, curve: Array, kept: int, ours: Array, naive: Array, weights: Array | None
) -> Comparison | None:
    weights = np.ones(len(ours)) if weights is None else weights / weights.mean()
    here, guess = float((weights * ours).mean()), float((weights * naive).mean())
    margin = 2 * float((weights * (ours - here)).std()) / len(ours) ** 0.5
    alike = guess < 1e-6 * max(here, 1e-300)  # The targets hardly vary, so nothing sets a scale.
    return None if alike else Comparison(measure, curve, kept % len(curve), here, margin, guess)


def _weights(sample: Evaluation) -> Array | None:
    """Where classes were weighted in training, they get the same shares here."""
    weights = sample.data.weights
    if sample.task != "classification" or not sample.model.settings.get("class_weight"):
        return weights
    weights = np.ones(len(sample.data.y)) if weights is None else weights
    by_class = sample.model.output.prior / np.maximum(weights @ sample.truth, 1e-300)
    return weights * (sample.truth @ by_class)


def _constant_guess(net: Architecture, t: Array, weights: Array | None) -> tuple[Array, Array]:
    """The last layer's sums and outputs that do best without looking at the inputs."""
    y = best_constant(t, weights, net.loss, net.loss_parameter)
    u = np.log(np.maximum(y, 1e-12))  # Only a likelihood reads the sums.
    if net.output.activation == "logistic":
        u = (u - np.log(np.maximum(1 - y, 1e-12))) / net.output.slope
    return np.tile(u, (len(t), 1)), np.tile(y, (len(t), 1))


def pattern_left(sample: Evaluation) -> float:
    """The share of the model's error that a quick second model removes, on rows it has not seen.

    Noise cannot be predicted, so this tells a weak model from a hard problem. It is 0 unless it is
    beyond chance, and also large beside a constant guess's error.
    """
    model = sample.model
    leans = not LOSSES[model.net.loss].estimates_mean
    if leans or model.settings.get("class_weight") or sample.data.weights is not None:
        return 0.0
    sample = sample.sample(PROBE_ROWS)
    stage = model.net.embedding
    X = network_inputs(sample)[:, : stage.n_plain if stage else None]
    rows = np.unique(X, axis=0, return_index=True)[1]  # A row's twin would give it away.
    if len(rows) < FEWEST_PROBE_ROWS:
        return 0.0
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
