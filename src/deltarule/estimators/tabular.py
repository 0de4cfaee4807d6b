"""TabularClassifier and TabularRegressor: a raw table in, an ensemble of networks out."""

from collections.abc import Sequence
from dataclasses import asdict, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin

from deltarule import clock
from deltarule.data.columns import grouping
from deltarule.data.encoding import Encoding
from deltarule.data.splits import fold_numbers
from deltarule.data.targets import (
    Targets,
    class_targets,
    quantile_strata,
    regression_targets,
    row_weights,
    rows_that_count,
)
from deltarule.data.thresholds import with_steps
from deltarule.engines import engine_for
from deltarule.engines.interface import Data, Inputs
from deltarule.estimators.base import Classifier, Estimator, target_name
from deltarule.estimators.lazy import by_partition, surveyed, taking_dask
from deltarule.estimators.rules import RECIPE_RULES, check
from deltarule.model.calibration import calibrated
from deltarule.model.outputs import OutputMap
from deltarule.model.record import Model
from deltarule.model.scaling import Scaling
from deltarule.model.scores import permutation_importances
from deltarule.network.architecture import Layer
from deltarule.network.arrays import Array
from deltarule.tables.frames import as_frame, is_frame
from deltarule.training.ensemble import Ensemble, Team
from deltarule.training.recipes import Recipe
from deltarule.training.run import Callbacks


class _Table(NamedTuple):
    """The arguments of `fit`, less the rows of no weight."""

    rows: Array  # Their places among those given.
    frame: pd.DataFrame
    targets: Targets
    weights: Array | None  # Class weights included; 1 on average.
    codes: list[Array | None]  # Of the groups, and of the times.
    baseline: Array
    has_names: bool  # For its columns.
    target: str | None  # The name of y.


class BaseTabular(Estimator):
    def _targets(self, y: Any, n_rows: int) -> Targets:
        raise NotImplementedError

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        """Train on a pandas, polars or Dask frame, or an array, as it is.

        `groups` keeps each subject's rows within one validation fold, and `time` makes the folds
        consecutive periods. Each is a value for every row, or the name of a column. A column of
        groups is not used for predicting; a column of times is.
        """
        started = clock.now()
        self._check_parameters()
        recipes = self._recipes()
        if survey := surveyed(self, X, y, sample_weight, groups, time):
            X, y, sample_weight, groups, time = survey.arguments
        table, random = self._table(X, y, sample_weight, groups, time), self._random()
        rows, targets, weights = table.rows, table.targets, table.weights
        folds = fold_numbers(len(rows), self.n_folds, random, _strata(targets), *table.codes)
        encoding = self._encoding(table, [groups] if isinstance(groups, str) else [], random)
        assert encoding.embedding is not None
        output, layer, biases = _ending(targets, weights)
        data = _engine_data(table, encoding, output, layer)

        engine, callbacks = engine_for(self.device, self.n_threads), self._callbacks(data, folds)
        whole = survey.blocks_for_ensemble(encoding, output, layer, rows, folds) if survey else None
        teams = Ensemble(
            engine, data, folds, encoding.embedding, layer, biases, random, callbacks, whole
        ).fit(recipes, self.time_limit and started + self.time_limit)
        self._adopt_teams(teams, table, encoding, output)
        return self

    @by_partition
    def predict(self, X: Any) -> Array:
        return self._fitted().output.predictions(self._outputs(X))

    def permutation_importances(self, X: Any, y: Any, n_repeats: int = 3) -> "pd.Series[float]":
        """How much the log loss or RMSE rises when each column is shuffled, the largest first.

        Give it rows that the model was not trained on.
        """
        return permutation_importances(self._fitted(), X, y, n_repeats)

    def _table(self, X: Any, y: Any, sample_weight: Any, groups: Any, time: Any) -> _Table:
        frame = _not_empty(as_frame(X))
        targets = self._targets(y, len(frame))
        weights = row_weights(sample_weight, getattr(self, "class_weight", None), targets)
        rows = rows_that_count(weights, len(frame))
        if len(rows) < 2:
            raise ValueError("One sample is too few: with n_samples=1 none is left to validate on.")
        codes = [None if each is None else each[rows] for each in grouping(frame, groups, time)]
        baseline = targets.baseline(sample_weight)
        if weights is not None:
            frame, targets = frame.iloc[rows], targets._replace(values=targets.values[rows])
            weights = (weights[rows] / weights[rows].mean()).astype(np.float32)
        return _Table(rows, frame, targets, weights, codes, baseline, is_frame(X), target_name(y))

    def _encoding(
        self, table: _Table, unused: list[str], random: np.random.RandomState
    ) -> Encoding:
        categorical = [str(name) for name in ([] if self.categorical is None else self.categorical)]
        encoding = Encoding.fit(table.frame, True, categorical, unused)
        return with_steps(encoding, table.frame, table.targets, table.weights, random)

    def _adopt_teams(
        self, teams: list[Team], table: _Table, encoding: Encoding, output: OutputMap
    ) -> None:
        outputs = np.sum([team.share * team.out_of_fold for team in teams], axis=0)
        output = calibrated(output, outputs, table.targets.values, table.weights)
        if table.codes[1] is not None and len(teams[0].members) > 2:
            # The members that never saw the latest period would drag a forecast back.
            teams = [team._replace(members=team.members[:-1]) for team in teams]
        model = Model(
            type(self).__name__,
            self._settings(),
            [member for team in teams for member in team.members],
            output,
            [float(team.share) / len(team.members) for team in teams for _ in team.members],
            encoding,
            history=max(teams, key=lambda team: team.share).history,
            columns=encoding.columns if table.has_names else None,
            target=table.target,
            baseline=table.baseline,
        )
        self._adopt(model)
        self.recipes_ = [asdict(team.recipe) for team in teams]
        read = output.probabilities if model.has_probabilities else output.predictions
        self.out_of_fold_ = read(outputs)

    def _outputs(self, X: Any) -> Array:
        model = self._fitted()
        if not is_frame(X) and (width := as_frame(X).shape[1]) != self.n_features_in_:
            raise ValueError(
                f"X has {width} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return model.outputs(X, n_threads=self.n_threads)

    def _recipes(self) -> list[Recipe]:
        for changes in self.recipes or ():
            if unknown := changes.keys() - RECIPE_RULES.keys():
                known = ", ".join(field.name for field in fields(Recipe))
                raise ValueError(f"A recipe has no {unknown.pop()!r}. It has: {known}.")
            check(changes, RECIPE_RULES)
        return [Recipe(**changes) for changes in self.recipes or ()]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


class TabularClassifier(Classifier, BaseTabular):
    """An ensemble of networks that predicts a class from a raw table, with no tuning.

    categorical : names of columns of numbers that are really codes.
    class_weight : "balanced", or a dict from class to weight.
    time_limit : seconds. Training is hurried, or parts left out, to end by about then.
    n_folds : each recipe trains this many members, each validated on a fold of its own.
    recipes : dicts of changes to a `Recipe`, to replace the default ones. `tune` finds some.
    random_state, n_threads, device, callbacks, verbose : as for the MLPs.

    After `fit`, `recipes_` are the recipes that it kept, and `out_of_fold_` has for each row of
    some weight the probabilities, or the prediction, of the members that did not train on it.
    """

    score = taking_dask(ClassifierMixin.score)

    def __init__(
        self,
        *,
        categorical: Sequence[str] | None = None,
        class_weight: dict[Any, float] | str | None = None,
        time_limit: float | None = None,
        n_folds: int = 5,
        recipes: Sequence[dict[str, Any]] | None = None,
        random_state: int | np.random.RandomState | None = None,
        n_threads: int | None = None,
        device: str = "cpu",
        callbacks: Callbacks | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep(locals())

    @by_partition
    def predict_proba(self, X: Any) -> Array:
        """Probabilities (rows, classes), calibrated on out-of-fold predictions."""
        return self._fitted().output.probabilities(self._outputs(X))

    def predict_log_proba(self, X: Any) -> Array:
        return np.log(self.predict_proba(X))

    def _targets(self, y: Any, n_rows: int) -> Targets:
        return class_targets(y, n_rows)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class TabularRegressor(RegressorMixin, BaseTabular):  # type: ignore[misc]
    """An ensemble of networks that predicts a number from a raw table, with no tuning.

    Its parameters are those of `TabularClassifier`, less `class_weight`.
    """

    score = taking_dask(RegressorMixin.score)

    def __init__(
        self,
        *,
        categorical: Sequence[str] | None = None,
        time_limit: float | None = None,
        n_folds: int = 5,
        recipes: Sequence[dict[str, Any]] | None = None,
        random_state: int | np.random.RandomState | None = None,
        n_threads: int | None = None,
        device: str = "cpu",
        callbacks: Callbacks | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep(locals())

    @by_partition
    def predict_interval(self, X: Any, coverage: float = 0.9) -> Array:
        """Lower and upper bounds (rows, 2) that should hold this share of the true values."""
        return self._fitted().interval(self.predict(X), coverage)

    def _targets(self, y: Any, n_rows: int) -> Targets:
        return regression_targets(y, n_rows)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _not_empty(frame: pd.DataFrame) -> pd.DataFrame:
    if not frame.size:
        counted = "feature(s)" if len(frame) else "sample(s)"
        raise ValueError(
            f"X has 0 {counted} (shape={frame.shape}) while a minimum of 1 is required."
        )
    return frame


def _strata(targets: Targets) -> Array:
    return quantile_strata(targets.values[:, 0]) if targets.classes is None else targets.classes


def _engine_data(table: _Table, encoding: Encoding, output: OutputMap, layer: Layer) -> Data:
    values = table.targets.scaled(output.scaling).for_outputs(layer.units, np.dtype(np.float32))
    return Data(Inputs(encoding.transform(table.frame)), values, table.weights)


def _ending(targets: Targets, weights: Array | None) -> tuple[OutputMap, Layer, Array]:
    """The output map, the output layer, and the biases with which that predicts the prior."""
    rows = np.arange(len(targets.values))
    output = OutputMap(targets.task, targets.prior(rows, weights), targets.labels)
    if targets.task == "regression":
        scaling = Scaling.fit(targets.values, rows, "y")
        return (
            replace(output, scaling=scaling, nonnegative=bool(targets.values.min() >= 0)),
            Layer(targets.width, "identity"),
            scaling.apply(output.prior),
        )
    shares = output.prior.clip(1e-6, 1 - 1e-6)
    if targets.task == "classification" and targets.width > 2:
        return output, Layer(targets.width, "softmax"), np.log(shares)
    shares = shares if targets.task == "multilabel" else shares[1:]
    return output, Layer(len(shares), "logistic"), np.log(shares / (1 - shares))
