"""From probabilities to a decision: the positive class and its threshold.

Both can be changed without training again.
"""

from dataclasses import replace
from typing import Any

from scipy.special import expit, logit

from deltarule.data.dataset import Dataset
from deltarule.data.ranking import THRESHOLD_RULES, Ranking
from deltarule.data.targets import named_classes
from deltarule.network.arrays import Array
from .record import Model

_NEEDS_ONE_OUTPUT = (
    "A `threshold` needs a model that gives one probability for two classes, or one for each label."
)


def best_thresholds(probabilities: Array, data: Dataset) -> dict[str, list[float]]:
    """By each rule, with either of two classes as the positive one."""
    rankings = [Ranking.of(data.y == c, probabilities[:, c], data.weights) for c in (0, 1)]
    return {r: [k.best_threshold(r) if k else 0.5 for k in rankings] for r in THRESHOLD_RULES}


def decided(model: Model, threshold: float | str | None, pos_label: Any) -> Model:
    """A copy with both. None is the default: the likeliest class, and the usual positive one."""
    output = model.output
    named = None if pos_label is None else class_number(model, pos_label)
    positive = model.usual_positive if named is None else named
    probability = None if threshold is None else _probability(model, threshold, positive)
    if model.has_probabilities:
        # Exports and `predict` compare the networks' own output, for the second class.
        odds = logit(probability or 0.5) * (-1 if positive == 0 else 1)
        output = replace(output, threshold=float(expit(odds * output.temperature)))
    return replace(model, output=output, named_class=named, threshold=probability)


def check_decision(data: Dataset, threshold: float | str | None, pos_label: Any) -> None:
    """Refuse before a long fit what `decided` would refuse after it."""
    if pos_label is not None and data.task == "classification" and data.labels is not None:
        named_classes(data.labels, data.output_names, [pos_label], "pos_label")
    if threshold is not None and data.task == "classification" and data.n_outputs > 2:
        raise ValueError(_NEEDS_ONE_OUTPUT)


def redecided(model: Model, threshold: float | str | None, pos_label: Any) -> Model:
    """A copy with whichever of the two are given, in its settings too.

    Naming the other class changes no decision, since a threshold was meant for its own.
    """
    if threshold is None and model.threshold is not None and _is_other_class(model, pos_label):
        threshold = 1 - model.threshold
    given = {"threshold": threshold, "pos_label": pos_label}
    if not (changes := {name: value for name, value in given.items() if value is not None}):
        return model
    model = replace(model, settings=model.settings | changes)
    return decided(model, model.settings.get("threshold"), model.settings.get("pos_label"))


def _is_other_class(model: Model, pos_label: Any) -> bool:
    return pos_label is not None and class_number(model, pos_label) != model.positive


def class_number(model: Model, pos_label: Any) -> int:
    if model.output.task != "classification" or model.output.labels is None:
        raise ValueError(f"`pos_label` names a class, and this model is for {model.output.task}.")
    return int(named_classes(model.output.labels, model.output_names, [pos_label], "pos_label")[0])


def _probability(model: Model, threshold: float | str, positive: int | None) -> float:
    has_one_output = model.output.task == "multilabel" or model.net.output.units == 1
    if not (model.has_probabilities and has_one_output):
        raise ValueError(_NEEDS_ONE_OUTPUT)
    if threshold not in THRESHOLD_RULES:
        if isinstance(threshold, str) or not 0 < threshold < 1:
            rules = " or ".join(THRESHOLD_RULES)
            raise ValueError(f"`threshold` must be between 0 and 1, {rules}; got {threshold!r}.")
        return float(threshold)
    if model.best_thresholds is None or positive is None:
        raise ValueError(
            f"A `threshold` for the best {threshold} needs out-of-fold predictions of two classes, "
            "which only a TabularClassifier keeps. Give a probability instead."
        )
    return float(model.best_thresholds[str(threshold)][positive])
