"""Targets and row weights, from what a user passes to what training and scoring take."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from deltarule.network.arrays import Array
from deltarule.tables.cells import distinct_texts, loose_key, spell
from .dataset import Dataset, ZeroWeightError

D = TypeVar("D", bound=Dataset)
Task = Any  # An `OutputMap` or a training `Dataset`: it has a `task`, `labels` and `n_outputs`.

LARGEST_USUAL_COUNT = 20  # Whole numbers that are either 0 or larger than this are amounts.
NO_AND_YES = ("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"), ("n", "y")


def for_regression(data: D, fitted: Task | None = None) -> D:
    """The data with y as numbers (N, outputs)."""
    try:
        y = np.ascontiguousarray(data.y.reshape(len(data), -1), np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"A regressor needs numbers in y ({error}). Use a classifier.") from None
    _check_finite(y)
    if fitted and y.shape[1] != fitted.n_outputs:
        raise ValueError(f"y has {y.shape[1]} outputs, but the model has {fitted.n_outputs}.")
    return replace(data, y=y, task="regression")


def is_mostly_zero(data: Dataset) -> bool:
    return bool(np.average(data.y == 0, axis=0, weights=data.weights).max() > 0.5)


def suitable_loss(data: Dataset) -> str:
    """Squared error cannot tell 0.001 from 0.1, which matters if the target is mostly 0, and
    under an exposure. Counts then get the Poisson loss, and amounts Tweedie's."""
    if data.y.min() < 0 or not data.y.any() or (data.exposure is None and not is_mostly_zero(data)):
        return "squared_error"
    are_counts = not (data.y % 1).any() and np.median(data.y[data.y > 0]) <= LARGEST_USUAL_COUNT
    return "poisson" if are_counts or data.y.all() else "tweedie"


def for_classification(data: D, fitted: Task | None = None, classes: Any = None) -> D:
    """The data with y as class numbers or indicators.

    The labels are the `fitted` model's, or else the announced `classes`, or else those in y.
    """
    y = data.y.ravel() if data.y.size == len(data) else data.y
    task = "multilabel" if y.ndim == 2 else "classification"
    _check_finite(y)
    if fitted and task != fitted.task:
        raise ValueError(f"The model was fitted for {fitted.task}, but y is for {task}.")
    if task == "multilabel":
        return _for_labels(data, fitted)

    labels = None if classes is None else np.unique(np.asarray(classes))
    if fitted and fitted.labels is not None:
        if labels is not None and {*labels} != {*fitted.labels}:
            raise ValueError(f"classes={classes!r} is not the same as before: {fitted.labels!r}.")
        labels = fitted.labels
    places, found = _factorize(y)
    if found.dtype == object and not all(isinstance(label, str) for label in found):
        raise ValueError("Unknown label type: labels of dtype object must all be text.")
    if found.dtype.kind == "f" and (found != np.round(found)).any():
        raise ValueError("Unknown label type: y is continuous. Use a regressor, or text labels.")
    labels = np.sort(found).astype(y.dtype) if labels is None else labels
    numbers = {label: number for number, label in enumerate(labels.tolist())}
    if new := [label for label in found.tolist() if label not in numbers]:
        raise ValueError(
            f"y has the class {new[0]!r}, which is not among the model's: {labels.tolist()}. "
            "Announce every class with `classes` at the first partial_fit, or fit afresh."
        )
    if len(labels) < 2:
        raise ValueError(f"Classification needs two classes or more; y has one class, {labels[0]}.")
    y = np.array([numbers[label] for label in found.tolist()])[places]
    return replace(data, y=y, task=task, labels=labels)


def _for_labels(data: D, fitted: Task | None) -> D:
    y = data.y
    if not np.isin(y, (0, 1)).all():
        raise ValueError("Unknown label type: a y with several columns must hold only 0 and 1.")
    if fitted and y.shape[1] != fitted.n_outputs:
        raise ValueError(f"y has {y.shape[1]} labels, but the model has {fitted.n_outputs}.")
    return replace(data, y=y.astype(np.uint8), task="multilabel", labels=np.arange(y.shape[1]))


def for_training(data: D, fitted: Task) -> D:
    """More rows for a model that exists."""
    return (for_regression if fitted.task == "regression" else for_classification)(data, fitted)


def for_scoring(data: D, fitted: Task) -> D:
    """As `for_training`, but a class that the model lacks is added after its own."""
    if not len(data):
        raise ValueError("There are no rows to score.")
    check_weights(data.weights)
    if fitted.labels is None or fitted.task != "classification" or data.y.size > len(data):
        return for_training(data, fitted)
    y, labels = class_numbers(fitted.labels, data.y.ravel())
    return replace(data, y=y, task=fitted.task, labels=labels)


def class_numbers(labels: Array, y: Array) -> tuple[Array, Array]:
    """The place of each of y in `labels`, in any letter case or spelling of a number, and the
    labels extended by any that they lack."""
    known = labels.tolist()
    exact = {label: number for number, label in enumerate(known)}
    loose = {loose_key(spell(label)): number for label, number in exact.items()}

    def number_of(label: Any) -> int:
        if label not in exact:
            exact[label] = loose.setdefault(loose_key(spell(label)), len(known))
            known.extend([label] if exact[label] == len(known) else [])
        return exact[label]

    places, found = _factorize(y)
    numbers = np.array([number_of(label) for label in found.tolist()], int)[places]
    return numbers, labels if len(known) == len(labels) else np.array(known, object)


def usual_positive(labels: Array | None, shares: Array) -> int | None:
    """The number of the positive class of two: 1, true or yes, and otherwise the rarer."""
    if labels is None or len(labels) != 2:
        return None
    names = [str(spell(label)).strip().lower() for label in labels.tolist()]
    for no, yes in NO_AND_YES:
        if {no, yes} == {*names}:
            return names.index(yes)
    return rarer(shares)


def rarer(shares: Array) -> int:
    """The minority class's number, or the second if the two are level."""
    return int(shares[1] <= shares[0])


def named_classes(labels: Array, names: Sequence[str], given: Iterable[Any], option: str) -> Array:
    """The numbers of the classes that an option gives, as labels or as the file's `names`."""
    spelt = dict(zip(names, labels.tolist(), strict=False))
    numbers, found = class_numbers(labels, np.array([spelt.get(k, k) for k in given], object))
    if len(found) > len(labels):
        classes = list(names or labels.tolist())[:20]
        raise ValueError(f"`{option}` names {found[-1]!r}, but the classes are {classes}.")
    return numbers


def class_values(column: "pd.Series[Any]") -> Array:
    """A column with none missing as labels: booleans, whole numbers, or else text."""
    if column.dtype.kind == "b":
        return column.to_numpy(bool)
    if column.dtype.kind in "iuf" and (column % 1 == 0).all():
        return column.to_numpy(np.int64)
    places, texts = distinct_texts(column)
    return np.array(list(map(str, texts)), object)[places]


def _factorize(y: Array) -> tuple[Array, Array]:
    if y.dtype.kind in "Oiuf":
        return pd.factorize(y)
    found, places = np.unique(y, return_inverse=True)
    return places, found


def _check_finite(y: Array) -> None:
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        raise ValueError("Input y contains infinity or NaN, or a value too large to compute with.")


def check_weights(weights: Array | None) -> None:
    if weights is not None and not weights.any():
        raise ZeroWeightError("Sample weights must contain at least one non-zero number.")


def class_weights(class_weight: Any, data: Dataset, weights: Array | None) -> Array | None:
    """A weight for each class. "balanced" gives every class that has rows the same total."""
    if class_weight is None:
        return None
    if data.labels is None or data.task != "classification":
        raise ValueError("class_weight is not for multilabel targets. Use sample_weight.")
    if class_weight == "balanced":
        shares = data.prior(weights)
        return 1 / (np.where(shares > 0, shares, 1) * np.count_nonzero(shares))
    labels = data.labels.tolist()
    strays = [key for key in class_weight if key not in labels]
    # A fold may lack a class, so a stray name is taken for a slip only if a class goes unnamed.
    if strays and any(label not in class_weight for label in labels):
        raise ValueError(f"`class_weight` names {strays[0]!r}, but the classes are {labels[:20]}.")
    by_class = np.array([class_weight.get(label, 1) for label in labels], float)
    if not np.isfinite(by_class).all() or (by_class < 0).any():
        raise ValueError("Each `class_weight` must be finite and not negative.")
    return by_class


def row_weights(data: Dataset, by_class: Array | None) -> Array | None:
    """Each row's sample weight times its class's."""
    if by_class is None:
        return data.weights
    return by_class[data.y] * (1.0 if data.weights is None else data.weights)


def weighted(data: D, by_class: Array | None) -> D:
    """The data as training weighs it. Rows of no weight go, so that no batch weighs nothing."""
    check_weights(weights := row_weights(data, by_class))
    if weights is None:
        return data
    data = replace(data, weights=weights)
    return data if weights.all() else data.take(np.flatnonzero(weights))
