"""A model with some labelled rows: what every plot and the report start from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from deltarule.model.record import Model, record_of
from deltarule.model.scores import class_numbers
from deltarule.network.arrays import Array
from deltarule.tables.frames import as_frame, is_frame

MOST_CELLS = 8_000_000  # Rows × columns, so that a wide table is sampled harder.
FEWEST_ROWS = 200


def is_tabular(model: Model) -> bool:
    return model.net.embedding is not None


def column_names(model: Model) -> list[str]:
    return model.columns or [str(j) for j in range(model.n_columns)]


def used_columns(model: Model) -> list[str]:
    return model.encoding.used_columns if model.encoding else column_names(model)


def shown_name(model: Model, column: str) -> str:
    """A column that has only a number is called x0, x1, …"""
    return column if model.columns else f"x{column}"


def row_count(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def _random_rows(count: int, most: int) -> Array:
    return np.sort(np.random.default_rng(0).choice(count, min(most, count), replace=False))


def some_rows(model: Model, X: Any, most: int) -> tuple[pd.DataFrame, Array]:
    """The columns that the model uses, for the same random rows every time, and their places."""
    X = X if hasattr(X, "shape") else np.asarray(X, object if model.encoding else float)
    if not X.shape[0]:
        raise ValueError("There are no rows to show.")
    rows = _random_rows(X.shape[0], min(most, max(FEWEST_ROWS, MOST_CELLS // model.n_columns)))
    if hasattr(X, "tocsr"):
        X = X.tocsr()[rows].toarray()
    else:
        X = as_frame(X).iloc[rows] if is_frame(X) else X[rows]
    if not (is_frame(X) and (model.columns or model.encoding)):
        X = as_frame(X, column_names(model), by_position=True)
    return as_frame(X, used_columns(model)).reset_index(drop=True), rows


def output_names(model: Model, y: Any = None) -> list[str]:
    """A name for each class, label or target."""
    output, count = model.output, len(model.output.prior)
    if output.task == "classification" and output.labels is not None:
        return [str(label) for label in output.labels.tolist()]
    if is_frame(y) and len(y.columns) == count:
        return [str(name) for name in y.columns]
    if count == 1:
        return [model.target or "target"]
    return [f"{'label' if output.task == 'multilabel' else 'output'} {c}" for c in range(count)]


def checked_targets(model: Model, y: Any, n_rows: int) -> Array:
    """Labels (N,), or else indicators or numbers (N, C)."""
    array = np.asarray(y.toarray() if hasattr(y, "toarray") else y)
    width = 1 if model.output.task == "classification" else len(model.output.prior)
    if array.shape != (n_rows, width) and (array.shape, width) != ((n_rows,), 1):
        raise ValueError(f"y must have {n_rows} rows of {width}; got shape {array.shape}.")
    if gaps := int(pd.isna(array).sum()):
        raise ValueError(f"{gaps} targets are missing. Drop those rows.")
    if model.output.task == "classification":
        return array.ravel()
    try:
        values = array.reshape(n_rows, width).astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"This model needs numbers for its targets ({error}).") from None
    if not np.isfinite(values).all():
        raise ValueError("A target is infinite. Drop that row.")
    return values


@dataclass(frozen=True, eq=False)
class Sample:
    model: Model
    frame: pd.DataFrame
    y: Array  # Labels (N,), or else indicators or numbers (N, C).
    rows: Array  # Where each row was in the data.
    names: list[str]  # Of the classes, labels or targets.
    weights: Array | None = None

    @classmethod
    def of(cls, model: Any, X: Any, y: Any, most: int = 20_000, weights: Any = None) -> "Sample":
        record = record_of(model)
        frame, rows = some_rows(record, X, most)
        targets = checked_targets(record, y, row_count(X))
        if weights is not None:
            weights = np.asarray(weights, float)
            if weights.shape != (len(targets),) or not (weights >= 0).all() or not weights.any():
                raise ValueError("sample_weight needs a number from 0 for each row, not all 0.")
            weights = weights[rows]
        return cls(record, frame, targets[rows], rows, output_names(record, y), weights)

    def smaller(self, most: int) -> "Sample":
        if most >= len(self.frame):
            return self
        kept = _random_rows(len(self.frame), most)
        frame = self.frame.iloc[kept].reset_index(drop=True)
        weights = None if self.weights is None else self.weights[kept]
        return Sample(self.model, frame, self.y[kept], self.rows[kept], self.names, weights)

    @property
    def task(self) -> str:
        return self.model.output.task

    @cached_property
    def outputs(self) -> Array:
        return self.model.outputs(self.frame)

    @cached_property
    def estimates(self) -> Array:
        return estimates(self.model, self.outputs)

    @cached_property
    def classes(self) -> tuple[Array, list[str]]:
        """Each row's true class number, and the classes' names, with any new to the model last."""
        assert self.model.output.labels is not None
        numbers, labels = class_numbers(self.model.output.labels, self.y)
        return numbers, [str(label) for label in labels]

    @cached_property
    def truth(self) -> Array:
        """What `estimates` should be (N, C). A class new to the model is a row of zeros."""
        if self.task != "classification":
            return self.y
        return np.equal.outer(self.classes[0], np.arange(len(self.names))).astype(float)

    def place_of(self, output: int) -> int:
        if not 0 <= output < len(self.names):
            raise ValueError(f"output must be from 0 to {len(self.names) - 1}; got {output}.")
        return output


def estimates(model: Model, outputs: Array) -> Array:
    """Numbers or probabilities (N, C). A perceptron gives 1 to the class that it picks."""
    output = model.output
    if output.task == "regression":
        return output.predictions(outputs).reshape(outputs.shape)
    if model.has_probabilities:
        return output.probabilities(outputs)
    return np.equal.outer(output.class_numbers(outputs), np.arange(len(output.prior))).astype(float)
