"""What is wrong with a model, in plain words, and what to try.

Each check asks one question, mostly by comparing two of four errors: in training, held out, on
these rows, and the baseline's. It gives a warning, or nothing if all is well, or else says that it
could not be made. Only a model that passes every check is cleared.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from deltarule.data.leaks import can_show_leaks, leakage
from deltarule.data.metrics import log_losses, losses, mistakes, squared_errors
from deltarule.model.evaluation import Evaluation
from deltarule.model.record import Model
from deltarule.network.losses import LOSSES
from deltarule.notes import in_words
from . import remedies
from .comparisons import Comparison, figure
from .drift import Drift
from .layers import FEWEST_ROWS, LayerHealth
from .pattern import pattern_left

SMALL = 0.05  # A share of the baseline's error that does not matter.
DIFFERENT, FAR = 1.2, 1.5  # Ratios of two errors, beyond what sampling explains.
BIASED = 0.1  # The mean error, as a share of the mean size of the targets.
PATTERN = 0.2  # The share of an error that must be predictable for a model to be too weak.


@dataclass(frozen=True)
class Finding:
    title: str
    evidence: str
    advice: str = ""
    level: Literal["warning", "unsure", "untested", "clear"] = "warning"


def _untested(question: str) -> Finding:
    return Finding("Not tested", question, level="untested")


def _warnings(findings: list[Finding]) -> list[Finding]:
    return [each for each in findings if each.level == "warning"]


def diagnose(
    sample: Evaluation, scores: list[Comparison], layers: list[LayerHealth], drift: Drift | None
) -> list[Finding]:
    """Never empty. The gravest comes first."""
    found = [*_unknown_classes(sample), *_leakage(sample)]
    if lack := _lack_of_rows(sample):
        return [*_warnings(found), Finding("Too few rows to judge", lack, level="unsure")]
    found += [*_of_the_errors(sample, _errors(sample, scores), layers), *_drift(drift)]
    untested = [each.evidence for each in found if each.level == "untested"]
    found = [each for each in found if each.level != "untested"]
    if untested:
        title = "Not tested" if found else "No warning signs, but not all could be tested"
        return [*found, Finding(title, " ".join(untested), level="unsure")]
    return found or [Finding("No warning signs", _what_passed(sample.model), level="clear")]


def _what_passed(model: Model) -> str:
    faults = ["overfitting"] * _can_overfit(model) + ["bias"] * _can_be_biased(model)
    return (
        "The model beats the baseline, and does no worse here than on held-out rows. It shows "
        f"{in_words([f'no {fault}' for fault in [*faults, 'missed pattern']])}. "
        "No column gives the target away, or has drifted."
    )


def _can_overfit(model: Model) -> bool:
    """A Tabular model fits its training rows closely by design, and held-out rows stop it."""
    return not model.encoding.embedded


def _can_be_biased(model: Model) -> bool:
    """Whether it aims at a mean, a probability or a quantile."""
    is_weighted = model.settings.get("class_weight")
    return not (model.loss[0] == "huber" or is_weighted or model.estimator == "Perceptron")


def _lack_of_rows(sample: Evaluation) -> str:
    if len(sample.data) < FEWEST_ROWS:
        return f"Give {FEWEST_ROWS} or more."
    if len(np.unique(sample.data.y, axis=0)) == 1:
        return "These all have the same true value. Give rows of others too."
    return ""


def _of_the_errors(
    sample: Evaluation, errors: list[Comparison], layers: list[LayerHealth]
) -> list[Finding]:
    bias = [*_bias(sample)]
    fit = [*_beside_held_out(sample, errors, bool(bias)), *_overfitting(sample, errors)]
    # Those faults leave a pattern in the errors too, which no larger model would mend.
    is_explained = _warnings(fit) or (bias and sample.model.held_out)
    weak = [*_beside_baseline(sample, errors), *([] if is_explained else _underfitting(sample))]
    causes = [Finding(*each) for each in remedies.causes(layers)] if _warnings(weak) else []
    if not is_explained and not causes:
        remedy = remedies.against_underfitting(sample.model)
        weak = [replace(each, advice=each.advice or remedy) for each in weak]
    found = [*causes, *weak, *fit, *bias]
    return [*found, *_outlier(sample)] if _warnings(found) else found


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


def _is_above(
    sample: Evaluation, of: Comparison, high: float, low: float, ratio: float = DIFFERENT
) -> bool:
    """By this ratio, and by two standard errors more. Errors that a few rows dominate have large
    ones, so a heavy tail needs no rule of its own."""
    p = sample.predictions
    if sample.task == "regression":
        errors = np.abs(p.predicted - p.true).sum(axis=1) if of.key == "mae" else losses(p)
    else:
        errors = mistakes(p) if "accuracy" in of.key or p.probabilities is None else log_losses(p)
    n_held_out = (sample.model.held_out or {}).get("rows", len(errors))
    doubt = errors.std() / (errors.mean() or 1) * (1 / len(errors) + 1 / n_held_out) ** 0.5
    doubt /= 2 if of.key == "rmse" or of.is_squared else 1
    gap = of.error(high) - of.error(low)
    # A classifier that is nearly always right has an error that jumps with each mistake.
    matters = sample.task == "regression" or gap > SMALL * of.error(of.baseline)
    return bool(matters and of.error(high) > of.error(low) * ratio * np.exp(2 * doubt))


def _leakage(sample: Evaluation) -> Iterator[Finding]:
    """As `train` warned of it, or else as these rows show it."""
    plan, data = sample.model.plan, sample.data
    found = [choice.text for choice in plan.choices if choice.topic == "leakage"] if plan else []
    targets = [y for y in data.y.reshape(len(data), -1).T if can_show_leaks(y)]
    if not found:
        time_column = plan.time_column if plan else None
        texts = (leakage(data.X, y, sample.task, time_column) for y in targets)
        found = [text for text in texts if text]
    if found:
        yield Finding("The scores may be too good to be true", found[0])
    elif not targets:
        yield _untested("Too few of these rows differ in their true value to show leakage.")


def _drift(drift: Drift | None) -> Iterator[Finding]:
    if drift is None:
        yield _untested("The model keeps no profile of its training rows, so drift cannot show.")
    elif drift.notes or drift.shifted:
        evidence = drift.summary or "See the notes on the data."
        yield Finding("These rows differ from the training rows", evidence, level="unsure")
    elif not drift.is_tested:
        yield _untested("There are too few rows, here or in training, to show a shift in a column.")


def _beside_baseline(sample: Evaluation, errors: list[Comparison]) -> Iterator[Finding]:
    """By the main error; by the decisions, which a threshold can spoil; and by each target."""
    decisions = [each for each in errors[1:] if each.key == "balanced_accuracy"]
    for c in errors[0], *decisions, *_by_target(sample):
        here, baseline = c.error(c.here), c.error(c.baseline)
        if here > (1 - SMALL) * baseline > 0:
            how = "no" if here >= baseline else "hardly"
            evidence = (
                f"{c.title} is {c.text(c.here)} here, where a constant guess has "
                f"{c.text(c.baseline)}."
            )
            if c in decisions:
                advice = "Its probabilities are better. Try another threshold, such as f1."
                yield Finding(f"Its decisions are {how} better than guessing", evidence, advice)
            else:
                yield Finding(f"{how.capitalize()} better than guessing", evidence)
            return


def _by_target(sample: Evaluation) -> Iterator[Comparison]:
    """Beside these rows' own mean, which is harder to beat than training's if they have moved."""
    if sample.task == "regression" and sample.model.loss[0] == "squared_error":
        p = sample.predictions
        for name, true, said in zip(sample.names, p.true.T, p.predicted.T, strict=True):
            rmse, deviation = (p.mean((true - y) ** 2) ** 0.5 for y in (said, p.mean(true)))
            if np.ptp(true):
                yield Comparison("rmse", f"The RMSE of {name}", rmse, deviation)


def _outlier(sample: Evaluation) -> Iterator[Finding]:
    if sample.task == "regression":
        errors = squared_errors(sample.predictions)
        if errors.max() > errors.sum() / 2:
            evidence = f"It has {errors.max() / errors.sum():.0%} of the squared error."
            advice = "Check the first of the worst rows, below, for a wrong cell."
            yield Finding("One row is an outlier", evidence, advice)


def _beside_held_out(
    sample: Evaluation, errors: list[Comparison], is_biased: bool
) -> Iterator[Finding]:
    if not (c := next((each for each in errors if each.held_out), None)):
        yield _untested(
            "The model recorded no score on held-out rows, so if it was trained on these, "
            "overfitting cannot show."
        )
        return

    def evidence(c: Comparison) -> str:
        here, held_out = c.text(c.here), c.text(c.held_out[0])
        return f"{c.title} is {here} on these rows, and was {held_out} held out."

    if _is_above(sample, c, c.here, c.held_out[0]):
        yield Finding(
            "Worse than when it was held out",
            evidence(c),
            "Check these rows for wrong cells, other units or drift. If times have changed, train "
            "again. If rows share a subject or follow in time, hold out by group or by time.",
        )
        return
    # New rows may be easier by chance, but they do not score as the training rows did.
    trained = [(e.error(e.here), e.error(e.training)) for e in errors if e.training is not None]
    if (
        trained
        and not is_biased
        and all(here <= DIFFERENT * training for here, training in trained)
    ):
        for c in errors:
            if c.held_out and _is_above(sample, c, min(c.held_out, key=c.error), c.here):
                advice = "They may be its training rows, or lack the wild ones that were held out."
                yield Finding("These rows flatter the model", evidence(c), advice)
                return
        if all(math.isclose(*both, rel_tol=1e-5) for both in trained) and np.any(trained):
            yield _untested("These rows score just as the training rows did. Give it new ones.")


def _overfitting(sample: Evaluation, errors: list[Comparison]) -> Iterator[Finding]:
    if not _can_overfit(sample.model):
        return
    c = next((each for each in errors if each.training is not None), None)
    if c is None or c.training is None:
        yield _untested("The model recorded no training score, so overfitting cannot show.")
        return
    new, where = (c.held_out[0], "held out") if c.held_out else (c.here, "on these rows")
    matters = c.error(new) - c.error(c.training) > 2 * SMALL * c.error(c.baseline)
    if matters and _is_above(sample, c, new, c.training, FAR):
        yield Finding(
            "Overfitting",
            f"{c.title} is {c.text(c.training)} on the training rows, but {c.text(new)} {where}.",
            remedies.against_overfitting(sample.model),
        )


def _underfitting(sample: Evaluation) -> Iterator[Finding]:
    if (share := pattern_left(sample)) is None:
        yield _untested(
            "The test for underfitting needs enough different rows, no weights, and a loss that "
            "aims at the mean."
        )
    elif share > PATTERN:
        error = "mistakes" if sample.model.estimator == "Perceptron" else "squared error"
        yield Finding(
            "Underfitting",
            f"The errors are not noise: a quick second model removes {share:.0%} of the {error} "
            "on these rows, so there is a pattern that this one has missed.",
        )


def _bias(sample: Evaluation) -> Iterator[Finding]:
    """Of a mean or a probability, by the mean error. Of a quantile, by the share under it."""
    model, p, (loss, parameter) = sample.model, sample.predictions, sample.model.loss
    is_regression = sample.task == "regression"
    if not _can_be_biased(model):
        return
    for c in range(len(sample.names)) if model.positive is None else [model.positive]:
        name, true, said = sample.names[c], sample.truth[:, c], sample.estimates[:, c]
        if LOSSES[loss].estimates_mean or not is_regression:
            errors, size = said - true, p.mean(np.abs(true))
            bias = p.mean(errors)
            evidence = f"It expects {p.mean(said):.1%} of these rows to be {name}; {size:.1%} are."
            if is_regression:
                evidence = (
                    f"On average, those of {name} are out by {figure(abs(bias))}, or "
                    f"{abs(bias) / (size or np.inf):.0%} of a typical value."
                )
        else:
            level, size = parameter if loss == "quantile" else 0.5, 0.5
            errors = (true <= said) - level
            # Where many values are equal, no prediction can be above just that share of them.
            ties = np.unique(true, return_counts=True)[1].max() / len(true)
            bias = np.sign(p.mean(errors)) * max(abs(p.mean(errors)) - ties, 0)
            evidence = (
                f"They are above {p.mean(true <= said):.0%} of the values of {name}, and aim at "
                f"{level:.0%}."
            )
        doubt = (
            errors.std() if is_regression else max(errors.std(), p.mean(said * (1 - said)) ** 0.5)
        )
        if abs(bias) > max(BIASED * size, 3.5 * doubt / len(errors) ** 0.5):
            advice = "If the level has changed since training, train again on recent rows."
            yield Finding(f"Its predictions run {'high' if bias > 0 else 'low'}", evidence, advice)
            return


def _unknown_classes(sample: Evaluation) -> Iterator[Finding]:
    if sample.task == "classification" and (new := sample.class_names[len(sample.names) :]):
        share = (sample.data.y >= len(sample.names)).mean()
        evidence = f"{share:.1%} of the rows have one, such as “{new[0]}”, and count as mistakes."
        advice = "Check the spelling, or train on rows of every class."
        yield Finding("Classes that the model never saw", evidence, advice)
