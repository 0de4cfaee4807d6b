"""A model on some labelled rows: its predictions, its scores, and the columns that it leans on."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from deltarule.data.dataset import Dataset
from deltarule.data.metrics import Predictions
from deltarule.data.scores import Scores, class_scores, error, regression_scores
from deltarule.data.targets import for_scoring
from deltarule.data.text_scores import OutOfFoldCells
from deltarule.network.arrays import Array
from deltarule.network.losses import target_matrix
from deltarule.notes import Note
from deltarule.tables.frames import is_frame
from .outputs import OutputMap
from .record import Model, record_of

MOST_CELLS, FEWEST_ROWS = 8_000_000, 200  # Of a sample, so that a wide table is sampled harder.
TRAINING_SCORE_ROWS = 5000


@dataclass(frozen=True, eq=False)
class Evaluation:
    model: Model
    data: Dataset  # As the model reads it. Its labels are the model's, and then any new ones.
    known: Mapping[str, Array] | None = None  # As for `Model.forward`.

    @classmethod
    def of(
        cls, model: Any, X: Any, y: Any, sample_weight: Any = None, notes: list[Note] | None = None
    ) -> Self:
        """From a fitted estimator and a user's rows. X may also be a `Dataset` that is ready.

        What is noticed in reading them is logged. Given `notes`, it goes there instead, and rows
        that lack a target are left out.
        """
        model = record_of(model)
        if isinstance(X, Dataset):
            return cls(model, X)
        rows = model.encoding.read(X, notes)
        dataset = Dataset.of if notes is None else _labelled
        data = model.target_reader.parsed(dataset(rows, y, sample_weight))
        if notes is not None and (lacking := rows.shape[0] - len(data)):
            which = f" of {rows.shape[0]:,} rows for lack of a target."
            notes.append(Note("no_target", "Left out ", lacking, which))
        return cls(model, for_scoring(data, model.output))

    def sample(self, most: int) -> Self:
        """The same random rows every time, with X as a frame."""
        data = self.data
        data = data.take(rows) if len(rows := sample_rows(data.X, most)) < len(data) else data
        if data is self.data and is_frame(data.X):
            return self
        return replace(self, data=replace(data, X=named_frame(self.model, data.X)))

    @property
    def task(self) -> str:
        return self.model.output.task

    @cached_property
    def names(self) -> list[str]:
        """Of the model's classes, labels or targets."""
        given = self.data.output_names if self.task != "classification" else []
        return given or self.model.output_names

    def checked_output(self, output: int) -> int:
        if output not in range(len(self.names)):
            raise ValueError(f"output must be from 0 to {len(self.names) - 1}; got {output!r}.")
        return output

    @property
    def class_names(self) -> list[str]:
        """The same, and then the classes that only these rows have."""
        assert self.data.labels is not None
        return self.names + [str(label) for label in self.data.labels[len(self.names) :]]

    @cached_property
    def outputs(self) -> Array:
        return self.model.forward(self.data.X, known=self.known)

    @cached_property
    def estimates(self) -> Array:
        return self.model.estimates(self.outputs)

    @cached_property
    def truth(self) -> Array:
        """What `estimates` should be (N, C). A class new to the model is a row of zeros."""
        return np.asarray(target_matrix(np, self.data.y, len(self.names)), float)

    @cached_property
    def exposures(self) -> Array:
        """Of each row (N, 1). They are all 1 for a model that has none."""
        exposure = self.model.encoding.exposure
        if exposure is None:
            return np.ones((len(self.data), 1))
        return exposure.cells(self.data.X[exposure.column])[:, None]

    def means(self, rows: Array) -> tuple[Array, Array]:
        """Of some rows' `estimates` and `truth` (C,). With an exposure, they are rates."""
        weights = np.ones(len(rows)) if self.data.weights is None else self.data.weights[rows]
        whole = weights @ self.exposures[rows]
        return weights @ self.estimates[rows] / whole, weights @ self.truth[rows] / whole

    @property
    def counted_rows(self) -> Array:
        """Those that have some weight and some exposure."""
        weights = 1.0 if self.data.weights is None else self.data.weights
        return np.flatnonzero(weights * self.exposures[:, 0] > 0)

    @cached_property
    def predictions(self) -> Predictions:
        p = self.estimates if self.model.has_probabilities else None
        decisions = self.model.output.decisions(self.outputs)
        return Predictions(self.data.y, decisions, self.data.weights, p, self.model.loss)

    @cached_property
    def baseline(self) -> Predictions:
        """Always guessing. A model that has no baseline is set beside these rows' own."""
        model, data = self.model, self.data
        guess = data.prior(data.weights) if model.baseline is None else model.baseline
        guesses = np.tile(guess[: len(self.names)], (len(data), 1))
        if exposure := model.encoding.exposure:
            guesses = guesses * exposure.factors(data.X)
        plain = OutputMap(self.task, model.output.prior, model.output.labels)
        p = plain.probabilities(guesses) if model.has_probabilities else None
        return Predictions(data.y, plain.decisions(guesses), data.weights, p, model.loss)

    @cached_property
    def scores(self) -> Scores:
        scores = scores_of(self.model, self.predictions, self.baseline)
        if self.task != "classification":
            return scores
        confusion = np.zeros((self.data.n_outputs,) * 2, int)
        np.add.at(confusion, (self.data.y, self.predictions.predicted), 1)
        return replace(scores, classes=self.class_names, confusion=confusion)

    @property
    def error(self) -> tuple[str, float]:
        """The one error that suits the model best, after its name."""
        return error(self.task, self.predictions)

    def permutation_importances(
        self, n_repeats: int, columns: list[str] | None = None
    ) -> "pd.Series[float]":
        """How much the error rises when each of these columns, or of all, is shuffled.

        The error is the log loss, a perceptron's share of mistakes, or else follows the loss.
        """
        random, frame = np.random.default_rng(0), named_frame(self.model, self.data.X)

        def error_on(X: pd.DataFrame) -> float:
            return Evaluation(self.model, replace(self.data, X=X)).error[1]

        def rise_without(name: str) -> float:
            if name not in frame:
                return 0.0
            shuffled = frame.copy(deep=False)
            shuffled[name] = frame[name].array.take(random.permutation(len(frame)))
            return error_on(shuffled) - intact

        intact, names = error_on(frame), columns or self.model.encoding.names
        rises = {name: np.mean([rise_without(name) for _ in range(n_repeats)]) for name in names}
        series = pd.Series(rises, dtype=float, name="importance")
        return series.sort_values(ascending=False, kind="stable")


def _labelled(X: Any, y: Any, weights: Any) -> Dataset:
    """Without the rows whose target is missing."""
    values = np.asarray(y)
    if values.shape[:1] != X.shape[:1] or not (missing := pd.isna(values)).any():
        return Dataset.of(X, y, weights)
    kept = np.flatnonzero(~missing.reshape(len(values), -1).any(axis=1))
    weights = None if weights is None else np.asarray(weights)[kept]
    data = Dataset.of(getattr(X, "iloc", X)[kept], getattr(y, "iloc", values)[kept], weights)
    return replace(data, ids=kept[data.ids])


def scores_of(model: Model, ours: Predictions, guesses: Predictions) -> Scores:
    about: dict[str, Any] = {}
    if model.output.task == "regression":
        both = [regression_scores(p._replace(loss=model.loss)) for p in (ours, guesses)]
        if (loss := model.loss[0]) != "squared_error":
            about["loss"] = loss
        if (loss == "absolute_error" and model.encoding.embedded) or model.encoding.exposure:
            average = "median" if loss == "absolute_error" else "mean"
            about["guess"] = average + " rate" * bool(model.encoding.exposure)
    else:
        both = [class_scores(p, model.positive) for p in (ours, guesses)]
        if model.positive is not None:
            about["positive"] = model.output_names[model.positive]
        if model.threshold is not None:
            about["threshold"] = model.threshold
    return Scores(len(ours.true), both[0], both[1], about=about)


def with_training_score(model: Model, data: Dataset, trained_on: OutOfFoldCells) -> Model:
    """A copy with its score on a sample of the rows that it was fitted to, as training saw them."""
    data = data.take(sample_rows(data.X, TRAINING_SCORE_ROWS))
    scores = Evaluation(model, data, trained_on.of(data, model.encoding.fitted_cells)).scores
    return replace(model, training_score=replace(scores, classes=None, confusion=None).to_json())


def sample_rows(X: Any, most: int) -> Array:
    most = min(most, X.shape[0], max(FEWEST_ROWS, MOST_CELLS // X.shape[1]))
    return np.sort(np.random.default_rng(0).choice(X.shape[0], most, replace=False))


def named_frame(model: Model, rows: Any) -> pd.DataFrame:
    """Rows that the model has read, as a frame even if they were a matrix."""
    if not is_frame(rows):
        rows = pd.DataFrame(rows.toarray() if hasattr(rows, "toarray") else rows)
    frame: pd.DataFrame = rows.set_axis(model.encoding.used_columns, axis=1)
    return frame.reset_index(drop=True)
