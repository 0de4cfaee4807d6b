"""What is wrong with a model, in plain words, and what to try.

Errors are judged as shares of a constant guess's, so the rules hold for any loss and any units.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from deltarule.model.evaluation import Evaluation
from deltarule.model.record import Model
from .evidence import Comparison, keeps_best, pattern_left, with_training, with_validation
from .layers import LayerHealth

MOST_ROWS = 5000
GAP, TIMES = 0.15, 1.5  # One error is far above another by this share, and by this factor.
NO_BETTER = 0.9  # An error above this share is hardly better than guessing.
PATTERN = 0.2  # The share of an error that must be predictable for a model to be too weak.
FADED = 0.01  # The first layer's deltas, as a share of the output's.


@dataclass(frozen=True)
class Finding:
    title: str
    evidence: str
    advice: str
    harmful: bool = True


def diagnose(sample: Evaluation, layers: list[LayerHealth]) -> list[Finding]:
    """The likeliest cause comes first."""
    sample = sample.sample(MOST_ROWS)
    training, validation = with_training(sample), with_validation(sample)
    struggles = any(c.here > GAP * c.naive for c in (training, validation) if c)
    causes = [*_vanishing(layers), *_idle(layers, struggles)]
    remedy = "Try the remedy above first." if causes else _against_underfitting(sample.model)
    fit = _harder_rows(sample, validation) or _overfitting(sample, training, validation)
    fit = fit or _underfitting(sample, training, validation, remedy)
    found = [*_unknown_classes(sample), *causes, *([fit] if fit else [])]
    return found or list(_caught_in_time(sample, validation))


def _far_above(high: float, low: float, of: Comparison, margin: float = 0.0) -> bool:
    return high - margin - low > GAP * of.naive and high - margin > TIMES * low


def _beside_guess(errors: Comparison) -> str:
    return f"where a constant guess has {errors.naive:.3g}"


def _harder_rows(sample: Evaluation, validation: Comparison | None) -> Finding | None:
    """A model that was kept at its best should do as well on new rows as it did in validation."""
    if not (validation and keeps_best(sample)):
        return None
    if not _far_above(validation.here, validation.recorded, validation, 1.5 * validation.margin):
        return None
    return Finding(
        "These rows are harder than the validation rows",
        f"The {validation.measure} was {validation.recorded:.3g} in validation but is "
        f"{validation.here:.3g} here, {_beside_guess(validation)}.",
        "Check that this file has the same units and source as the training file. If rows share a "
        "subject or follow in time, validate by group or by time.",
    )


def _overfitting(
    sample: Evaluation, training: Comparison | None, validation: Comparison | None
) -> Finding | None:
    model, evidence = sample.model, None
    if training and _far_above(training.here, training.recorded, training, training.margin):
        evidence = (
            f"The {training.measure} was {training.recorded:.3g} on the training rows but is "
            f"{training.here:.3g} on these, {_beside_guess(training)}. Unless these rows are of "
            "another kind, the model has learnt its training rows' noise."
        )
    elif validation and not keeps_best(sample):
        evidence = _remembered(validation) or _turned(model, validation)
    return Finding("Overfitting", evidence, _against_overfitting(model)) if evidence else None


def _caught_in_time(sample: Evaluation, validation: Comparison | None) -> Iterator[Finding]:
    """Without this, a curve that turns for the worse would stand beside an all-clear."""
    if validation and keeps_best(sample) and (evidence := _turned(sample.model, validation)):
        evidence += " The weights were kept from the best epoch."
        advice = "Nothing needs doing. More rows would let the model learn for longer."
        yield Finding("Overfitting was caught in time", evidence, advice, harmful=False)


def _remembered(validation: Comparison) -> str | None:
    # The number of validation rows is not recorded, so allow for their being few.
    if not _far_above(validation.recorded, validation.here, validation, GAP * validation.naive):
        return None
    return (
        f"The {validation.measure} is {validation.here:.3g} on these rows, which look like the "
        f"training rows, but was {validation.recorded:.3g} on the validation rows, "
        f"{_beside_guess(validation)}."
    )


def _turned(model: Model, validation: Comparison) -> str | None:
    window, losses = max(1, len(validation.curve) // 10), model.history.losses
    smooth = np.convolve(validation.curve, np.ones(window) / window, "valid")
    best = int(smooth.argmin()) + (window + 1) // 2
    if smooth[-1] - smooth.min() <= GAP * validation.naive or losses[-1] >= losses[best - 1]:
        return None
    return (
        f"On the validation rows, the {validation.measure} rose from {smooth.min():.3g} near epoch "
        f"{best} to {smooth[-1]:.3g}, while the training loss went on falling."
    )


def _against_overfitting(model: Model) -> str:
    if model.estimator == "Perceptron":
        return "Try more rows, fewer columns, or a penalty on the weights."
    if model.settings.get("solver") == "lbfgs":
        return "Try a larger alpha or a smaller network. More rows help most of all."
    stop = "" if model.settings.get("early_stopping") else "early stopping, "
    return f"Try {stop}dropout, a larger alpha or a smaller network. More rows help most of all."


def _underfitting(
    sample: Evaluation, training: Comparison | None, validation: Comparison | None, remedy: str
) -> Finding | None:
    model, errors = sample.model, training or validation
    if training and _far_above(training.here, training.recorded, training):
        return None  # It fits its training rows, so any pattern in the errors is of its own making.
    # Dropout and the penalty raise a recorded loss, so these rows must agree with it.
    useless = errors and min(errors.here, errors.recorded) > NO_BETTER * errors.naive
    if (share := pattern_left(sample)) > PATTERN:
        return Finding(
            "Underfitting",
            f"The errors are not noise: a quick second model removes {share:.0%} of the "
            f"{'mistakes' if model.estimator == 'Perceptron' else 'squared error'} on these rows, "
            "so there is a pattern that this one has missed.",
            remedy,
        )
    if errors and useless:
        return Finding(
            "Underfitting, or little to learn",
            f"The {errors.measure} was {errors.recorded:.3g} in "
            f"{'training' if training else 'validation'} and is {errors.here:.3g} on these rows, "
            f"{_beside_guess(errors)}.",
            f"{remedy} If nothing helps, these columns say little about the target.",
        )
    return None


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
    if dead := [h for h in layers if 2 * h.dead > h.layer.units]:
        yield Finding(
            "Dead units",
            f"{_counts([(h.dead, h) for h in dead])} are off for every row, and cannot learn.",
            "Try a lower learning rate, or leaky_relu. If the scores are good, a smaller network "
            "may do as well.",
        )
    # A network that is sure and right saturates too, and no harm is done.
    if struggles and (stuck := [h for h in layers if 2 * h.saturated > h.layer.units]):
        yield Finding(
            "Saturated units",
            f"{_counts([(h.saturated, h) for h in stuck])} are at a flat end of their activation "
            "for nearly every row, so little gradient gets through.",
            "Try scaled inputs, smaller initial weights, a lower learning rate, or relu.",
        )


def _counts(counts: list[tuple[int, LayerHealth]]) -> str:
    return " and ".join(f"{n} of the {h.layer.units} units in {h.name}" for n, h in counts)


def _unknown_classes(sample: Evaluation) -> Iterator[Finding]:
    if sample.task == "classification" and (new := sample.class_names[len(sample.names) :]):
        share = (sample.data.y >= len(sample.names)).mean()
        evidence = f"{share:.1%} of the rows have one, such as “{new[0]}”, and count as mistakes."
        advice = "Check the spelling, or train on rows of every class."
        yield Finding("Classes that the model never saw", evidence, advice)
