"""The scores that users are shown, beside those of always guessing."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from deltarule.network.arrays import Array
from deltarule.network.losses import LOSSES
from .metrics import METRICS, Predictions, log_losses, losses, mistakes, squared_errors
from .ranking import Ranking


@dataclass(frozen=True)
class Scores:
    """How good a model is on some `rows`, beside always guessing the commonest class or the mean.

    `model` and `baseline` have the measures that `deltarule.evaluate` lists. `confusion` counts
    rows by true and predicted class: the model's `classes`, then any that it lacks.
    """

    rows: int
    model: dict[str, float]
    baseline: dict[str, float]
    classes: list[str] | None = None
    confusion: Array | None = None
    about: dict[str, Any] = field(default_factory=dict)  # The positive class, or the loss.

    def to_json(self) -> dict[str, Any]:
        record = {"rows": self.rows, "model": self.model, "baseline": self.baseline} | self.about
        if self.confusion is None:
            return record
        return record | {"classes": self.classes, "confusion": self.confusion.tolist()}


def error(task: str, p: Predictions) -> tuple[str, float]:
    """The one error that suits the model best, and its name."""
    if task != "regression":
        if p.probabilities is None:
            return "share of mistakes", p.mean(mistakes(p))
        return "log loss", p.mean(log_losses(p))
    key = "mae" if p.loss[0] == "absolute_error" else "rmse"
    scores = regression_scores(p)
    return ("deviance", scores["deviance"]) if "deviance" in scores else (key.upper(), scores[key])


def regression_scores(p: Predictions) -> dict[str, float]:
    """A deviance is left out if a target is one that its loss cannot have."""
    loss, n_outputs = p.loss[0], p.true.shape[1]
    scores = {
        "rmse": (p.mean(squared_errors(p)) / n_outputs) ** 0.5,
        "mae": p.mean(np.abs(p.predicted - p.true).mean(axis=1)),
        "r2": METRICS["r2"].score(p),
    }
    if LOSSES[loss].has_log_link and not outside_domain(loss, p.true).any():
        scores["deviance"] = 2 * p.mean(losses(p)) / n_outputs
    return scores


def outside_domain(loss: str, true: Array) -> Array:
    """Which targets the loss cannot have."""
    return np.asarray((true <= 0 if loss == "gamma" else true < 0) & LOSSES[loss].has_log_link)


def class_scores(p: Predictions, positive: int | None) -> dict[str, float]:
    """With no `positive` class, those that the rows have count equally. A measure that needs rows
    of a kind that is absent is left out."""
    scores = {"accuracy": p.mean(1 - mistakes(p))}
    if p.probabilities is not None:
        scores["log_loss"] = p.mean(log_losses(p))
    present = np.flatnonzero(p.true.any(axis=0)) if p.true.ndim == 2 else np.unique(p.true)
    by_class = {c: found for c in present.tolist() if (found := _against_the_rest(p, c))}
    if p.true.ndim == 1:
        scores["balanced_accuracy"] = float(np.mean([s["recall"] for s in by_class.values()]))
    chosen = [found for c, found in by_class.items() if positive in (None, c)]
    for key in dict.fromkeys(key for found in chosen for key in found):
        scores[key] = float(np.mean([found[key] for found in chosen if key in found]))
    return scores


def ranking(p: Predictions, c: int) -> Ranking | None:
    """Of one class or label. A class that the model lacks has no probability."""
    if p.probabilities is None:
        return None
    given = p.probabilities[:, c] if c < p.probabilities.shape[1] else np.zeros(len(p.true))
    return Ranking.of(_is(p.true, c), given, p.weights)


def _is(answers: Array, c: int) -> Array:
    return np.asarray(answers[:, c] == 1 if answers.ndim == 2 else answers == c)


def _against_the_rest(p: Predictions, c: int) -> dict[str, float]:
    true, said = _is(p.true, c), _is(p.predicted, c)
    hits, positives, flagged = map(p.mean, (true & said, true, said))
    if not positives:  # Its rows weigh nothing.
        return {}
    scores = {"precision": hits / (flagged or 1), "recall": hits / positives}
    scores["f1"] = 2 * hits / (flagged + positives)
    if curve := ranking(p, c):
        scores |= {"roc_auc": curve.roc_auc, "average_precision": curve.average_precision}
    return scores
