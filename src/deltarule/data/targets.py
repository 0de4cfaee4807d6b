"""Targets and row weights, from what a user passes to what training takes."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.exceptions import DataConversionWarning

from deltarule.model.outputs import OutputMap
from deltarule.model.scaling import Scaling, not_finite
from deltarule.network.arrays import Array


class Targets(NamedTuple):
    task: str
    values: Array  # Class numbers (N,), or else numbers or indicators (N, C).
    labels: Array | None = None

    @property
    def classes(self) -> Array | None:
        return self.values if self.task == "classification" else None

    @property
    def width(self) -> int:
        return self.values.shape[1] if self.labels is None else len(self.labels)

    def prior(self, rows: Array | slice, weights: Array | None) -> Array:
        """Each class's or label's share of the rows, or each target's mean."""
        weights = None if weights is None else weights[rows]
        if self.classes is None:
            return np.array(np.average(self.values[rows], axis=0, weights=weights), float)
        counts = np.bincount(self.classes[rows], weights, minlength=self.width)
        shares: Array = counts / counts.sum()
        return shares

    def baseline(self, sample_weight: Any) -> Array:
        """The prior of all the rows, however their classes are weighted."""
        return self.prior(slice(None), sample_weights(sample_weight, len(self.values)))

    def scaled(self, scaling: Scaling | None) -> "Targets":
        return self._replace(values=scaling.apply(self.values)) if scaling else self

    def for_outputs(self, n_outputs: int, dtype: np.dtype[Any]) -> Array:
        """As an engine takes them. Two classes on one output are a column of 0 and 1."""
        values = self.values.reshape(-1, 1) if n_outputs == 1 else self.values
        return np.ascontiguousarray(values, dtype)


def _as_array(y: Any, n_rows: int) -> Array:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    array = np.asarray(y.toarray() if hasattr(y, "toarray") else y)
    if array.ndim == 2 and array.shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected. Use y.ravel()."
        warnings.warn(message, DataConversionWarning, stacklevel=2)
        array = array[:, 0]
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported, in y.")
    if array.ndim not in (1, 2) or not array.size:
        raise ValueError(
            f"y must have a value, or a row of values, for each row; got {array.shape}."
        )
    if len(array) != n_rows:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: X has {n_rows} rows and "
            f"y has {len(array)}."
        )
    if gaps := int(pd.isna(array).sum()):
        raise ValueError(f"Input y contains NaN: {gaps} targets are missing. Drop those rows.")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise not_finite(array, "y")
    return array


def regression_targets(y: Any, n_rows: int, fitted: OutputMap | None = None) -> Targets:
    array = _as_array(y, n_rows)
    try:
        values = np.ascontiguousarray(array.reshape(n_rows, -1), np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"A regressor needs numbers in y ({error}). Use a classifier.") from None
    if not np.isfinite(values).all():
        raise not_finite(values, "y")
    if fitted and values.shape[1] != len(fitted.prior):
        raise ValueError(f"y has {values.shape[1]} outputs, but the model has {len(fitted.prior)}.")
    return Targets("regression", values)


def class_targets(
    y: Any, n_rows: int, fitted: OutputMap | None = None, classes: Any = None
) -> Targets:
    """The labels are the `fitted` model's, or else the announced `classes`, or else those in y."""
    array = _as_array(y, n_rows)
    task = "multilabel" if array.ndim == 2 else "classification"
    labels = None if classes is None else np.unique(np.asarray(classes))
    if fitted:
        assert fitted.labels is not None
        if task != fitted.task:
            raise ValueError(f"The model was fitted for {fitted.task}, but y is for {task}.")
        if task == "classification" and classes is not None and {*classes} != {*fitted.labels}:
            raise ValueError(f"classes={classes!r} is not the same as before: {fitted.labels!r}.")
        labels = fitted.labels
    if task == "multilabel":
        if not np.isin(array, (0, 1)).all():
            raise ValueError("Unknown label type: a y with several columns must hold only 0 and 1.")
        if fitted and array.shape[1] != len(fitted.prior):
            raise ValueError(
                f"y has {array.shape[1]} labels, but the model has {len(fitted.prior)}."
            )
        return Targets(task, array.astype(np.uint8), np.arange(array.shape[1]))

    places, found = pd.factorize(array) if array.dtype.kind in "Oiuf" else _sorted_codes(array)
    if found.dtype == object and not all(isinstance(label, str) for label in found):
        raise ValueError("Unknown label type: labels of dtype object must all be text.")
    if found.dtype.kind == "f" and (found != np.round(found)).any():
        raise ValueError("Unknown label type: y is continuous. Use a regressor, or text labels.")
    labels = np.sort(found).astype(array.dtype) if labels is None else labels
    numbers = {label: number for number, label in enumerate(labels.tolist())}
    if new := [label for label in found.tolist() if label not in numbers]:
        raise ValueError(
            f"y has the class {new[0]!r}, which is not among the model's: {labels.tolist()}. "
            "Announce every class with `classes` at the first partial_fit, or fit afresh."
        )
    if len(labels) < 2:
        raise ValueError(f"Classification needs two classes or more; y has one class, {labels[0]}.")
    return Targets(task, np.array([numbers[label] for label in found.tolist()])[places], labels)


def _sorted_codes(array: Array) -> tuple[Array, Array]:
    found, places = np.unique(array, return_inverse=True)
    return places, found


def sample_weights(sample_weight: Any, n_rows: int) -> Array | None:
    if sample_weight is None:
        return None
    weights = np.array(sample_weight, np.float64)
    weights = np.full(n_rows, weights) if weights.ndim == 0 else weights
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected {(n_rows,)}.")
    if not np.isfinite(weights).all() or (weights < 0).any():
        raise ValueError("Each sample_weight must be finite and not negative.")
    if not weights.any():
        raise ValueError("Sample weights must contain at least one non-zero number.")
    return weights


def weighs_nothing(sample_weight: Any) -> bool:
    """Such a batch, in the middle of a stream, has nothing to teach."""
    return sample_weight is not None and np.size(sample_weight) > 0 and not np.any(sample_weight)


def class_weights(class_weight: Any, targets: Targets, weights: Array | None) -> Array:
    """A weight for each class. "balanced" gives every class that has rows the same total."""
    assert targets.labels is not None
    if class_weight is None:
        return np.ones(targets.width)
    if targets.classes is None:
        raise ValueError("class_weight is not for multilabel targets. Use sample_weight.")
    if class_weight == "balanced":
        shares = targets.prior(slice(None), weights)
        balanced: Array = 1 / (np.where(shares > 0, shares, 1) * np.count_nonzero(shares))
        return balanced
    labels = targets.labels.tolist()
    strays = [key for key in class_weight if key not in labels]
    # A fold may lack a class, so a stray name is taken for a slip only if a class goes unnamed.
    if strays and any(label not in class_weight for label in labels):
        raise ValueError(f"class_weight names {strays[0]!r}, but the classes are {labels}.")
    by_class = np.array([class_weight.get(label, 1) for label in labels], float)
    if not np.isfinite(by_class).all() or (by_class < 0).any():
        raise ValueError("Each class_weight must be finite and not negative.")
    return by_class


def row_weights(sample_weight: Any, class_weight: Any, targets: Targets) -> Array | None:
    """Each row's sample weight times its class's."""
    weights = sample_weights(sample_weight, len(targets.values))
    if class_weight is None:
        return weights
    by_row = class_weights(class_weight, targets, weights)[targets.values]
    return sample_weights(by_row if weights is None else by_row * weights, len(by_row))


def rows_that_count(weights: Array | None, n_rows: int) -> Array:
    """Rows of no weight are left out altogether, so that no batch weighs nothing."""
    return np.arange(n_rows) if weights is None else np.flatnonzero(weights)


def quantile_strata(values: Array, count: int = 20) -> Array:
    """Bands of a numeric target, to stratify by."""
    strata: Array = np.searchsorted(np.quantile(values, np.arange(1, count) / count), values)
    return strata


def strata_of(y: Array, numeric: bool) -> Array:
    """What to stratify a user's own targets by."""
    return quantile_strata(y) if numeric else pd.factorize(y)[0]
