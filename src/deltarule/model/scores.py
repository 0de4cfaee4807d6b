"""How good a model is on some rows, beside always guessing, and which columns it leans on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from deltarule.model.outputs import OutputMap
from deltarule.model.record import Model
from deltarule.network.arrays import Array
from deltarule.tables.frames import as_frame, is_frame


@dataclass(frozen=True)
class Scores:
    rows: int
    model: dict[str, float]  # accuracy and log_loss, or rmse, mae and r2.
    baseline: dict[str, float]  # The same for always guessing the commonest class, or the mean.
    labels: list[Any] | None = None  # The model's classes, then any that only these rows have.
    confusion: Array | None = None  # [true, predicted], in the order of `labels`.


def _mean(values: Array, weights: Array | None) -> float:
    return float(np.average(values.reshape(len(values), -1).mean(axis=1), weights=weights))


def r_squared(predicted: Array, true: Array, weights: Array | None) -> float:
    """Averaged over the outputs (N, outputs). A constant target's variance counts as 1."""
    variance = np.average((true - np.average(true, 0, weights)) ** 2, 0, weights)
    error = np.average((predicted - true) ** 2, 0, weights)
    return float(np.mean(1 - error / np.where(np.ptp(true, axis=0) > 0, variance, 1)))


def class_numbers(labels: Array, y: Any) -> tuple[Array, list[Any]]:
    """The place of each of y in `labels`, which are extended by any that they lack."""
    numbers, found = pd.factorize(np.concatenate([labels.astype(object), np.asarray(y, object)]))
    return numbers[len(labels) :], found.tolist()


def _numeric_scores(predicted: Array, true: Array, weights: Array | None) -> dict[str, float]:
    return {
        "rmse": _mean((predicted - true) ** 2, weights) ** 0.5,
        "mae": _mean(np.abs(predicted - true), weights),
        "r2": r_squared(predicted, true, weights),
    }


def _class_scores(
    output: OutputMap, y: Array, true: Array, weights: Array | None, probabilities: bool
) -> dict[str, float]:
    p = output.probabilities(y)
    if output.task == "multilabel":
        right, p_true = (output.predictions(y) == true).all(axis=1), np.where(true, p, 1 - p)
    else:
        right = output.class_numbers(y) == true
        p_true = np.where(true < p.shape[1], p[np.arange(len(p)), true.clip(0, p.shape[1] - 1)], 0)
    scores = {"accuracy": _mean(right, weights)}
    if probabilities:
        scores["log_loss"] = _mean(-np.log(np.maximum(p_true, 1e-15)), weights)
    return scores


def _guesses(model: Model, true: Array, weights: Array | None) -> Array:
    """The model's baseline for each row. One that has none is set beside these rows' own."""
    guess, count = model.baseline, len(model.output.prior)
    if guess is None and model.output.task == "classification":
        guess = np.bincount(true, weights, count)[:count] / np.bincount(true, weights).sum()
    elif guess is None:
        guess = np.average(true, 0, weights)
    return np.tile(guess, (len(true), 1))


def _check_lengths(n_rows: int, y: Any) -> None:
    if n_rows != len(y) or not n_rows:
        raise ValueError(f"Cannot score {n_rows} rows against {len(y)} targets.")


def evaluate(model: Model, X: Any, y: Any, sample_weight: Array | None = None) -> Scores:
    output, outputs, n = model.output, model.outputs(X), len(y)
    _check_lengths(len(outputs), y)
    if output.task == "regression":
        true = np.asarray(y, float).reshape(outputs.shape)
        predicted = output.predictions(outputs).reshape(outputs.shape)
        guess = _guesses(model, true, sample_weight)
        ours, baseline = (_numeric_scores(p, true, sample_weight) for p in (predicted, guess))
        return Scores(n, ours, baseline)

    assert output.labels is not None
    true, labels, confusion = np.asarray(y), None, None
    if output.task == "classification":
        true, labels = class_numbers(output.labels, y)
        confusion = np.zeros((len(labels), len(labels)), int)
        np.add.at(confusion, (true, output.class_numbers(outputs)), 1)
    naive, guess = (
        OutputMap(output.task, output.prior, output.labels),
        _guesses(model, true, sample_weight),
    )
    ours = _class_scores(output, outputs, true, sample_weight, model.has_probabilities)
    baseline = _class_scores(naive, guess, true, sample_weight, model.has_probabilities)
    return Scores(n, ours, baseline, labels, confusion)


def permutation_importances(
    model: Model,
    X: Any,
    y: Any,
    repeats: int = 3,
    most_rows: int = 5000,
    seed: int = 0,
    columns: list[str] | None = None,
) -> "pd.Series[float]":
    """How much the error rises when each column is shuffled, the largest first.

    The error is the RMSE, the log loss or, for a perceptron, the share of mistakes. Given
    `columns`, only those are tried.
    """
    random = np.random.default_rng(seed)
    names = model.columns or [str(j) for j in range(model.n_columns)]
    used = model.encoding.used_columns if model.encoding else names  # The rest may be absent.
    by_name = is_frame(X) and (model.columns or model.encoding)
    frame = as_frame(X, used) if by_name else as_frame(X, names, by_position=True)
    _check_lengths(len(frame), y)
    rows = np.sort(random.permutation(len(frame))[:most_rows])
    frame, y = frame.iloc[rows].reset_index(drop=True), np.asarray(y)[rows]

    def error(table: pd.DataFrame) -> float:
        scores = evaluate(model, table, y).model
        return scores.get("rmse", scores.get("log_loss", 1 - scores.get("accuracy", 0)))

    def rise_without(name: str) -> float:
        if name not in used:
            return 0.0
        shuffled = frame.copy(deep=False)
        shuffled[name] = frame[name].array.take(random.permutation(len(frame)))
        return error(shuffled) - intact

    intact = error(frame)
    rises = {n: np.mean([rise_without(n) for _ in range(repeats)]) for n in columns or names}
    series = pd.Series(rises, dtype=float, name="importance")
    return series.sort_values(ascending=False, kind="stable")
