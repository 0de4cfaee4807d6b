"""A model's scores on its training rows, on held-out rows and on these, side by side.

`train` records the first two. Where it did not, the curves of training and validation stand in,
each in its own measure.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from deltarule import measures
from deltarule.data.metrics import METRICS, best_constant
from deltarule.model.evaluation import Evaluation
from deltarule.model.record import Model
from deltarule.network.arrays import Array
from deltarule.network.backprop import forward, row_losses
from deltarule.training.plateau import constant_loss
from .layers import network_inputs

MOST_ROWS = 5000  # That are measured as a curve was.


@dataclass(frozen=True)
class Comparison:
    """One measure. What the model did not record is None, or left out."""

    key: str  # In `MEASURES`, or else "training" or "validation".
    title: str
    here: float
    baseline: float  # On these rows.
    training: float | None = None
    held_out: tuple[float, ...] = ()  # The main score, then any on the other of random and latest.
    is_squared: bool = False

    def error(self, value: float) -> float:
        """On a scale like RMSE's, which is 0 for a perfect model."""
        measure = measures.MEASURES.get(self.key)
        value = 1 - value if measure and not measure.is_error else value
        return float(max(value, 0) ** (0.5 if self.is_squared else 1))

    def text(self, value: float | None) -> str:
        measure = measures.MEASURES.get(self.key)
        if value is None:
            return "–"
        if measure and measure.is_share:
            return f"{value:.2%}"
        if measure and self.key not in ("rmse", "mae", "deviance") and value > -100:
            return f"{value:z.3f}"
        return figure(value)


def figure(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:#.3g}".rstrip(".")


def comparisons(sample: Evaluation) -> list[Comparison]:
    """The measures that suit the model best come first."""
    model, few = sample.model, sample.sample(MOST_ROWS)
    found: list[Comparison | None] = [*_of_scores(sample)]
    found += [] if model.held_out else [with_validation(few)]
    found += [] if model.training_score and model.loss[0] != "quantile" else [with_training(few)]
    return list(filter(None, found))


def held_out_records(model: Model) -> list[dict[str, Any]]:
    """The main score, and any on the other of random and latest rows."""
    return [each for each in (model.held_out, (model.held_out or {}).get("other")) if each]


def _of_scores(sample: Evaluation) -> Iterator[Comparison]:
    model, now = sample.model, sample.scores.to_json()

    def recorded(key: str, record: dict[str, Any] | None) -> list[float]:
        """Most measures change with the positive class and the threshold."""
        if not record or key not in record["model"]:
            return []
        about = ["threshold"] if "accuracy" in key else ["threshold", "positive"]
        is_same = all(record.get(each) == now.get(each) for each in about)
        return [record["model"][key]] if is_same or key in ("log_loss", "roc_auc") else []

    for key, title in measures.titles(now).items():
        title = "Subset accuracy" if (sample.task, key) == ("multilabel", "accuracy") else title
        training = next(iter(recorded(key, model.training_score)), None)
        held_out = tuple(
            value for record in held_out_records(model) for value in recorded(key, record)
        )
        scores = now["model"][key], now["baseline"][key], training, held_out
        yield Comparison(key, title, *scores, is_squared=key == "deviance")


def _keeps_best(sample: Evaluation) -> bool:
    model = sample.model
    stops = model.encoding.embedded or model.settings.get("early_stopping")
    return bool(stops and model.history.scores)


def with_training(sample: Evaluation) -> Comparison | None:
    """Not for an ensemble, whose curve is one recipe's, under heavy dropout."""
    model, history = sample.model, sample.model.history
    if not history.losses or model.encoding.embedded:
        return None
    t, weights = model.network_targets(sample.data), _weights(sample)
    if model.estimator == "Perceptron":
        if not history.mistakes:
            return None
        curve = np.array(history.mistakes) * len(history.mistakes) / history.samples
        kept = curve.min() if model.settings.get("pocket") else curve[-1]
        ours, naive = ((y != t).sum() / len(t) for y in (sample.outputs > 0, t.mean(axis=0) > 0.5))
        return Comparison("training", "Error rate, over all units", ours, naive, float(kept))
    last = forward(np, model.net, model.members[0], network_inputs(sample))[-1]
    here = float(np.average(row_losses(np, model.net, last.u, last.z, t), weights=weights))
    after_best = len(history.scores) - int(np.argmax(history.scores)) if _keeps_best(sample) else 1
    losses = here, constant_loss(model.net, t, weights), history.losses[-after_best]
    is_squared = model.loss[0] not in ("cross_entropy", "absolute_error", "quantile")
    return Comparison(
        "training", f"Loss ({model.loss[0].replace('_', ' ')})", *losses, is_squared=is_squared
    )


def with_validation(sample: Evaluation) -> Comparison | None:
    model, scores = sample.model, sample.model.history.scores
    if not scores:
        return None
    name, data = str(model.history.metric), replace(sample.data, weights=_weights(sample))
    metric, t = METRICS[name], model.network_targets(data)
    guess = np.tile(best_constant(t, data.weights, *model.loss), (len(t), 1))
    here, naive = (
        metric.perfect - metric.score(model.validation_predictions(name, outputs, data))
        for outputs in (model.mean_outputs(data.X), guess)
    )
    kept = metric.perfect - (max(scores) if _keeps_best(sample) else scores[-1])
    is_squared = name != "accuracy" and model.loss[0] not in ("absolute_error", "quantile")
    title = f"1 − {metric.title}" if metric.perfect else metric.error_title.capitalize()
    return Comparison("validation", title, here, naive, None, (kept,), is_squared)


def _weights(sample: Evaluation) -> Array | None:
    """Where classes were weighted in training, they get the same shares here."""
    weights = sample.data.weights
    if sample.task != "classification" or not sample.model.settings.get("class_weight"):
        return weights
    weights = np.ones(len(sample.data.y)) if weights is None else weights
    by_class = sample.model.output.prior / np.maximum(weights @ sample.truth, 1e-300)
    return weights * (sample.truth @ by_class)
