"""What is wrong with a model, in plain words, and what to try.

Most findings compare two of four errors: in training, held out, on these rows, and the baseline's.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from deltarule.data.metrics import mistakes, squared_errors
from deltarule.model.evaluation import Evaluation
from deltarule.model.record import Model
from .comparisons import Comparison, figure
from .layers import FEWEST_ROWS, LayerHealth
from .pattern import pattern_left

NO_BETTER = 0.95  # Of the baseline's error.
DIFFERENT, FAR = 1.2, 1.5  # Ratios of two errors, beyond what sampling explains.
BIASED = 0.3, 0.1  # The mean error, as a share of the RMSE or of a positive target's mean.
PATTERN = 0.2  # The share of an error that must be predictable for a model to be too weak.
FADED = 0.01  # The first layer's deltas, as a share of the output's.


@dataclass(frozen=True)
class Finding:
    title: str
    evidence: str
    advice: str = ""
    level: Literal["warning", "unsure", "clear"] = "warning"


def diagnose(
    sample: Evaluation, scores: list[Comparison], layers: list[LayerHealth], has_drifted: bool
) -> list[Finding]:
    """Never empty. The gravest comes first."""
    errors = _errors(sample, scores)
    struggles = errors[0].error(errors[0].here) > 0.25 * errors[0].error(errors[0].baseline)
    causes = [*_vanishing(layers), *_idle(layers, struggles)]
    remedy = "Try the remedy above first." if causes else _against_underfitting(sample.model)
    found = [*_beside_held_out(sample, errors), *_overfitting(sample, errors)]
    bias = list(_bias(sample))
    has_moved = bias and sample.model.held_out  # Then the pattern in the errors is a new one.
    found += [] if found or has_moved else _underfitting(sample, remedy)
    advice = "" if found else remedy
    found = [*_beside_baseline(sample, errors, advice), *found, *bias]
    found += _outlier(sample) if found else []
    return [*_unknown_classes(sample), *causes, *found] or [_all_clear(sample, errors, has_drifted)]


def _errors(sample: Evaluation, scores: list[Comparison]) -> list[Comparison]:
    """Those to judge by, the best first. Class weights distort the log loss, and a quantile is not
    meant to be near the truth."""
    model, keys = sample.model, ["log_loss", "balanced_accuracy", "accuracy"]
    keys = keys[bool(model.settings.get("class_weight")) :]
    if sample.task == "regression":
        by_loss = {"absolute_error": ["mae"], "quantile": ["training"]}
        keys = [*by_loss.get(model.loss[0], ["deviance"]), "rmse", "mae"]
    by_key = {each.key: each for each in scores}
    return [
        by_key[key] for key in dict.fromkeys([*keys, "validation", "training"]) if key in by_key
    ]


def _far_above(
    sample: Evaluation, of: Comparison, high: float, low: float, ratio: float, least: float = 0.01
) -> bool:
    """By this ratio and two standard errors more, and by `least` of the baseline's error."""
    rows = min(len(sample.data), (sample.model.held_out or {}).get("rows", np.inf))
    if sample.task != "regression":  # Only its mistakes say much about a classifier's error.
        rows, least = 1 + rows * mistakes(sample.predictions).mean(), max(least, 0.05)
    high, low = of.error(high), of.error(low)
    return bool(high > max(low * (ratio + 2 / rows**0.5), low + least * of.error(of.baseline)))


def _beside_baseline(
    sample: Evaluation, errors: list[Comparison], remedy: str
) -> Iterator[Finding]:
    """By the main error; by the decisions, which a threshold can spoil; and by each target."""
    checked = errors[:1]
    if len(sample.data) >= FEWEST_ROWS:
        checked += [each for each in errors if each.key == "balanced_accuracy"]
        checked += _by_target(sample)
    failed = [c for c in checked if c.error(c.here) > NO_BETTER * c.error(c.baseline) > 0]
    if not failed or len(sample.data) < 4:
        return
    c, auc = failed[0], sample.scores.model.get("roc_auc", 0)
    how = "no" if c.error(c.here) >= c.error(c.baseline) else "hardly"
    title = f"{how.capitalize()} better than guessing"
    advice = remedy and f"{remedy} If nothing helps, these columns say little about the target."
    if auc > 0.6 and c.key == "log_loss":
        title = f"Its probabilities are {how} better than guessing"
    elif auc > 0.6:
        title = f"Its decisions are {how} better than guessing"
        advice = (
            f"It ranks the rows, with a ROC AUC of {auc:.3f}. Try another threshold, such as f1."
        )
    evidence = (
        f"{c.title} is {c.text(c.here)} here, where a constant guess has {c.text(c.baseline)}."
    )
    yield Finding(title, evidence, advice)


def _by_target(sample: Evaluation) -> Iterator[Comparison]:
    """Beside these rows' own mean, which is harder to beat than training's if they have moved."""
    if sample.task == "regression" and sample.model.loss[0] == "squared_error":
        p = sample.predictions
        for name, true, said in zip(sample.names, p.true.T, p.predicted.T, strict=True):
            rmse, deviation = (p.mean((true - y) ** 2) ** 0.5 for y in (said, p.mean(true)))
            if np.ptp(true):
                yield Comparison("rmse", f"The RMSE of {name}", rmse, deviation)


def _outlier(sample: Evaluation) -> Iterator[Finding]:
    if sample.task == "regression" and len(sample.data) >= FEWEST_ROWS:
        errors = squared_errors(sample.predictions)
        if errors.max() > errors.sum() / 2:
            evidence = f"It has {errors.max() / errors.sum():.0%} of the squared error."
            advice = "Check the first of the worst rows, below, for a wrong cell."
            yield Finding("One row is an outlier", evidence, advice)


def _beside_held_out(sample: Evaluation, errors: list[Comparison]) -> Iterator[Finding]:
    if not (c := next((each for each in errors if each.held_out), None)):
        return
    main, best = c.held_out[0], min(c.held_out, key=c.error)
    evidence = f"{c.title} is {c.text(c.here)} on these rows, and was {c.text(main)} held out."
    # A few large errors move the RMSE a long way by chance, but they do not move the MAE.
    mae = next((each for each in errors if each.key == "mae" and each.held_out), None)
    is_broad = c.key != "rmse" or not mae or not 1 / 1.15 < mae.here / (mae.held_out[0] or 1) < 1.15
    if _far_above(sample, c, c.here, main, DIFFERENT if is_broad else FAR):
        yield Finding(
            "Worse than when it was held out",
            evidence,
            "Check these rows for wrong cells, other units or drift. If times have changed, train "
            "again. If rows share a subject or follow in time, hold out by group or by time.",
        )
    # An ensemble does better than the single networks that its validation curve is of.
    elif _far_above(
        sample, c, best, c.here, DIFFERENT if is_broad and c.key != "validation" else FAR
    ):
        advice = "They may be its training rows. Believe the held-out score, or report on new rows."
        yield Finding("These rows flatter the model", evidence, advice)


def _overfitting(sample: Evaluation, errors: list[Comparison]) -> Iterator[Finding]:
    """An ensemble fits its training rows closely by design, and is stopped by held-out ones."""
    c = next((each for each in errors if each.training is not None), None)
    if c is None or c.training is None or sample.model.encoding.embedded:
        return
    new, where = (c.held_out[0], "held out") if c.held_out else (c.here, "on these rows")
    if _far_above(sample, c, new, c.training, FAR, least=0.1):
        yield Finding(
            "Overfitting",
            f"{c.title} is {c.text(c.training)} on the training rows, but {c.text(new)} {where}.",
            _against_overfitting(sample.model),
        )


def _underfitting(sample: Evaluation, remedy: str) -> Iterator[Finding]:
    if (share := pattern_left(sample)) > PATTERN:
        error = "mistakes" if sample.model.estimator == "Perceptron" else "squared error"
        yield Finding(
            "Underfitting",
            f"The errors are not noise: a quick second model removes {share:.0%} of the {error} "
            "on these rows, so there is a pattern that this one has missed.",
            remedy,
        )


def _bias(sample: Evaluation) -> Iterator[Finding]:
    if sample.task != "regression":
        return
    p, (loss, level) = sample.predictions, sample.model.loss
    for name, true, said in zip(sample.names, p.true.T, p.predicted.T, strict=True):
        if loss in ("quantile", "absolute_error"):
            level, below = (level if loss == "quantile" else 0.5), p.mean(true <= said)
            bias, chance = below - level, 3 * (level * (1 - level) / len(true)) ** 0.5
            is_biased = abs(bias) > 0.05 + chance and len(np.unique(true)) > len(true) / 10
            evidence = (
                f"They are above {below:.0%} of the values of {name}, and aim at {level:.0%}."
            )
        else:
            bias, rmse = p.mean(said - true), p.mean((said - true) ** 2) ** 0.5
            mean = p.mean(true) if true.min() >= 0 < p.mean(true) else np.inf
            large = min(max(BIASED[0] * rmse, 0.05 * true.std()), BIASED[1] * mean)
            is_biased = loss != "huber" and abs(bias) > max(large, 3.5 * rmse / len(true) ** 0.5)
            share = f", or {abs(bias) / mean:.0%}" * bool(mean < np.inf)
            evidence = f"On average, those of {name} are out by {figure(abs(bias))}{share}."
        if is_biased:
            advice = "If the level has changed since training, train again on recent rows."
            yield Finding(f"Its predictions run {'high' if bias > 0 else 'low'}", evidence, advice)
            return


def _all_clear(sample: Evaluation, errors: list[Comparison], has_drifted: bool) -> Finding:
    if len(sample.data) < FEWEST_ROWS:
        return Finding("Too few rows to judge", f"Give {FEWEST_ROWS} or more.", level="unsure")
    if has_drifted:
        evidence = "The scores show no fault so far, but see the notes on the data."
        return Finding("These rows differ from the training rows", evidence, level="unsure")
    if not any(each.held_out for each in errors):
        return Finding(
            "No held-out score to compare with",
            "The model beats the baseline here. But it recorded no score on held-out rows, so if "
            "it was trained on these, overfitting cannot show.",
            level="unsure",
        )
    evidence = "The model beats the baseline, and does about as well here as on held-out rows."
    return Finding("No warning signs", evidence, level="clear")


def _against_overfitting(model: Model) -> str:
    if model.estimator == "Perceptron":
        return "Try more rows, fewer columns, or a penalty on the weights."
    if model.settings.get("solver") == "lbfgs":
        return "Try more L2 regularisation (alpha) or a smaller network. More rows help most."
    stop = "" if model.settings.get("early_stopping") else "early stopping, "
    return f"Try {stop}dropout, L2 regularisation (alpha), a smaller network, or more rows."


def _against_underfitting(model: Model) -> str:
    losses, settings = model.history.losses, model.settings
    if model.encoding.embedded:
        return "Try a longer time limit, or tuning."
    if model.estimator == "Perceptron":
        return "A perceptron can only draw straight boundaries. Try an MLP with a hidden layer."
    if all(layer.activation == "identity" for layer in model.net.layers[:-1]):
        return "This network is linear. Add a hidden layer with an activation such as relu."
    if len(losses) < 5 or losses[-1] < 0.99 * losses[len(losses) * 4 // 5 - 1]:
        return "Training seems to have ended too soon. Try more epochs or a higher learning rate."
    scale = "" if settings.get("scale") else "scaled inputs, "
    return f"Try {scale}more hidden units, less regularisation, or another learning rate."


def _vanishing(layers: list[LayerHealth]) -> Iterator[Finding]:
    if len(layers) < 3 or any(health.dead == health.layer.units for health in layers):
        return
    first, last, output = layers[0], layers[-2], layers[-1]
    fades = first.delta < FADED * output.delta and first.delta < last.delta / 4
    if fades and first.gradient < 10 * FADED * output.gradient:
        flat = any(health.layer.activation in ("logistic", "tanh") for health in layers[:-1])
        ratio = float(f"{output.delta / max(first.delta, 1e-15):.2g}")
        yield Finding(
            "Vanishing gradients",
            f"The deltas in the first hidden layer are about {ratio:,.0f} times smaller than at "
            "the output, so the early layers hardly learn.",
            "Try relu units, which pass a gradient back whole, or fewer layers."
            if flat
            else "Try He's initial weights, a smaller alpha, or fewer layers.",
        )


def _idle(layers: list[LayerHealth], struggles: bool) -> Iterator[Finding]:
    if dead := [h for h in layers if 2 * (h.dead or 0) > h.layer.units]:
        yield Finding(
            "Dead units",
            f"{_counts([(h.dead, h) for h in dead])} are off for every row, and cannot learn.",
            "Try a lower learning rate, or leaky_relu. If the scores are good, a smaller network "
            "may do as well.",
        )
    # A network that is sure and right saturates too, and no harm is done.
    if struggles and (stuck := [h for h in layers if 2 * (h.saturated or 0) > h.layer.units]):
        yield Finding(
            "Saturated units",
            f"{_counts([(h.saturated, h) for h in stuck])} are at a flat end of their activation "
            "for nearly every row, so little gradient gets through.",
            "Try scaled inputs, smaller initial weights, a lower learning rate, or relu.",
        )


def _counts(counts: list[tuple[int | None, LayerHealth]]) -> str:
    return " and ".join(f"{n} of the {h.layer.units} units in {h.name}" for n, h in counts)


def _unknown_classes(sample: Evaluation) -> Iterator[Finding]:
    if sample.task == "classification" and (new := sample.class_names[len(sample.names) :]):
        share = (sample.data.y >= len(sample.names)).mean()
        evidence = f"{share:.1%} of the rows have one, such as “{new[0]}”, and count as mistakes."
        advice = "Check the spelling, or train on rows of every class."
        yield Finding("Classes that the model never saw", evidence, advice)
