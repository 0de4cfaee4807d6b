"""Planning for the user's monotonic constraints."""

from collections.abc import Mapping
from typing import Any

from deltarule.data.dataset import Dataset
from deltarule.data.encoders import NumberEncoder
from deltarule.data.exposure import PASSED
from deltarule.data.targets import named_classes
from deltarule.model.plan import Choice, FitPlan
from deltarule.notes import in_words, quote


def with_constraints(plan: FitPlan, data: Dataset, parameters: Mapping[str, Any]) -> FitPlan:
    """`parameters` are the estimator's. For two classes, the user speaks of the positive one."""
    if not (directions := _by_column(data, parameters["monotonic_cst"])):
        return plan
    categorical = parameters["categorical"]
    for name in directions:
        _check_column(data, name, [] if categorical is None else [*map(str, categorical)])
    subject, sign = "the prediction", 1
    if data.task != "regression":
        if data.task != "classification" or data.n_outputs != 2:
            raise ValueError(
                "Monotonic constraints are for a regression or for two classes, and this target "
                f"has {data.n_outputs:,} {'labels' if data.task == 'multilabel' else 'classes'}."
            )
        assert data.labels is not None
        positive = plan.positive
        if (named := parameters["pos_label"]) is not None:
            (positive,) = named_classes(data.labels, data.output_names, [named], "pos_label")
        assert positive is not None
        subject = f"the probability of {quote((data.output_names or data.labels)[positive])}"
        sign = 1 if positive else -1

    promises = [
        f"never {verb} with {in_words(names)}"
        for verb, direction in (("falls", 1), ("rises", -1))
        if (names := [quote(name) for name in directions if directions[name] == direction])
    ]
    text = f"Monotonic: {subject} {', and '.join(promises)}."
    is_surprising = sign < 0 and parameters["pos_label"] is None
    text += " To speak of the other class, give `pos_label`." * is_surprising
    monotonic = {name: sign * direction for name, direction in directions.items()}
    return plan.decided(
        Choice("monotonic", text, is_routine=not is_surprising), monotonic=monotonic
    )


def _by_column(data: Dataset, given: Any) -> dict[str, int]:
    """Those directions that are not 0."""
    names = [name for name in data.names if name != PASSED]
    if not isinstance(given, Mapping):
        if len(given) != len(names):
            raise ValueError(
                f"`monotonic_cst` has {len(given):,} directions, for {len(names):,} columns."
            )
        given = dict(zip(names, given, strict=True))
    if unknown := [quote(name) for name in given if str(name) not in names]:
        raise ValueError(f"There is no input column {in_words(unknown, 'or')} to constrain.")
    return {str(name): int(direction) for name, direction in given.items() if direction}


def _check_column(data: Dataset, name: str, categorical: list[str]) -> None:
    assert data.schema is not None
    style = data.schema.columns[name]
    if name == data.exposure:
        cause = "it is the exposure, to which the prediction is already in proportion"
    elif name in categorical:
        cause = "it is named as a category"
    elif style.mixed:
        cause = "it holds words among its numbers. Give those to `missing`"
    elif style.kind not in NumberEncoder.reads:
        cause = f"it holds {'dates' if style.kind == 'date' else 'text'}. Turn it into numbers"
    else:
        return
    raise ValueError(f"The column {quote(name)} cannot be constrained, since {cause}.")
