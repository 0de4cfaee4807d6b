"""One trial."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning

from deltarule import clock
from deltarule.data.splits import fold_numbers
from deltarule.data.targets import strata_of
from deltarule.estimators.base import Estimator
from deltarule.estimators.mlp_fitting import unattended
from deltarule.estimators.tabular import BaseTabular
from deltarule.estimators.untidy import fit_on_table
from deltarule.network.arrays import Array
from deltarule.training.run import Callback, DivergenceError, Progress

Settings = dict[str, Any]

FOLDS = 5
ROWS_FOR_ONE_FOLD = 5000  # With fewer, an MLP's trial is validated on every fold in turn.
MOST_RESIDUALS = 100_000  # Kept of each trial.
PRUNING_POINTS = (0.5, 0.7, 0.85)  # Shares of the first fit at which a trial may be given up.


@dataclass(frozen=True)
class Problem:
    """An estimator and rows to fit it to. `groups` and `times` are whole-number codes."""

    estimator: Estimator
    frame: pd.DataFrame
    y: "pd.Series[Any]"
    weights: Array | None
    groups: Array | None
    times: Array | None
    categorical: Sequence[str]
    tidy: bool  # Whether an MLP can take all the rows as they are.
    seed: int

    @property
    def is_tabular(self) -> bool:
        return isinstance(self.estimator, BaseTabular)

    def settings(self, values: Settings) -> Settings:
        """A point in the space as the estimator's parameters. No values are the default."""
        if self.is_tabular or not values:
            return {"recipes": [values]} if values else {}
        others = {name: value for name, value in values.items() if name not in ("width", "depth")}
        return {"hidden_layer_sizes": (values["width"],) * values["depth"], **others}

    def take(self, rows: Array) -> Self:
        arrays = {name: getattr(self, name) for name in ("weights", "groups", "times")}
        taken: Any = {name: array[rows] for name, array in arrays.items() if array is not None}
        return replace(self, frame=self.frame.iloc[rows], y=self.y.iloc[rows], **taken)

    def splits(self) -> list[tuple[Self, Self]]:
        """Training and held-out parts, for each fold. With times, the latest fold comes first."""
        y = self.y.to_numpy()
        strata = strata_of(y, numeric=not is_classifier(self.estimator))
        random = np.random.RandomState([self.seed, len(y)])
        folds = fold_numbers(len(y), FOLDS, random, strata, self.groups, self.times)
        return [
            (self.take(np.flatnonzero(folds != fold)), self.take(np.flatnonzero(folds == fold)))
            for fold in range(folds.max(), -1, -1)
        ]

    def fit(
        self, settings: Settings, seconds: float | None, *callbacks: Callback, **validation: Any
    ) -> Estimator:
        """`seconds` hurries a Tabular model. `validation` is an MLP's `X_val` and `y_val`."""
        estimator: Estimator = clone(self.estimator).set_params(**settings, callbacks=callbacks)
        with unattended():
            warnings.simplefilter("ignore", ConvergenceWarning)
            if self.is_tabular:
                estimator.set_params(time_limit=seconds, categorical=self.categorical or None)
                estimator.fit(self.frame, self.y, self.weights, self.groups, self.times)
            else:
                table = self.frame, self.y, self.categorical, self.tidy
                fit_on_table(estimator, *table, sample_weight=self.weights, **validation)
        estimator.set_params(callbacks=self.estimator.callbacks)
        return estimator

    def residuals(self, classes: Array | None, predicted: Array) -> Array:
        """(N, C), from numbers or probabilities, scaled so that their mean square is weighted."""
        true = self.y.to_numpy()[:, None]
        if classes is not None:
            true = true == classes
        residuals: Array = predicted.reshape(len(true), -1) - true
        if self.weights is None:
            return residuals
        weighted: Array = residuals * np.sqrt(self.weights[:, None] / self.weights.mean())
        return weighted


class Outcome(NamedTuple):
    state: str  # "complete", "pruned", "out of time" or "diverged".
    seconds: float
    curve: Sequence[float] = ()  # The training's own score at each of `PRUNING_POINTS`.
    residuals: Array | None = None  # On validation rows, the same ones in every trial.
    fit_seconds: float = 0.0  # What a fit to all the search's rows would take.
    recipes: Sequence[Settings] = ()  # Those that a Tabular model kept.


class _GiveUp(Exception):
    pass


@dataclass
class _Judge(Callback):
    """Ends a trial that is out of time, or whose score is under the bar at a pruning point."""

    deadline: float
    bars: Sequence[float]
    curve: list[float]

    def on_steps(self, progress: Progress) -> None:
        if clock.now() > self.deadline:
            raise _GiveUp("out of time")

    def __call__(self, progress: Progress) -> None:
        self.on_steps(progress)
        at, score = len(self.curve), progress.validation_score
        if (
            score is not None
            and at < len(PRUNING_POINTS)
            and progress.fraction >= PRUNING_POINTS[at]
        ):
            self.curve.append(score)
            if at < len(self.bars) and score < self.bars[at]:
                raise _GiveUp("pruned")


def run_trial(problem: Problem, values: Settings, seconds: float, bars: Sequence[float]) -> Outcome:
    """Try one point. The default must finish, so it is hurried and never given up."""
    started, settings = clock.now(), problem.settings(values)
    judge = _Judge(started + seconds if values else np.inf, bars, [])
    try:
        if problem.is_tabular:
            estimator = problem.fit(settings, None if values else seconds, judge)
            parts = [problem.residuals(estimator.model_.output.labels, estimator.out_of_fold_)]
            recipes, work = estimator.recipes_, 1.0
        else:
            several = len(problem.y) < ROWS_FOR_ONE_FOLD and problem.times is None
            splits = problem.splits()[: None if several else 1]
            parts = [_validated(*split, settings, judge, problem) for split in splits]
            recipes, work = [], len(splits) * (1 - 1 / FOLDS)
    except (_GiveUp, DivergenceError) as reason:
        state = "diverged" if isinstance(reason, DivergenceError) else str(reason)
        return Outcome(state, clock.now() - started, judge.curve)
    residuals, taken = np.concatenate(parts), clock.now() - started
    residuals = residuals[:: -(-residuals.size // MOST_RESIDUALS)].astype(np.float32)
    return Outcome("complete", taken, judge.curve, residuals, taken / work, recipes)


def _validated(
    train: Problem, held: Problem, settings: Settings, judge: _Judge, whole: Problem
) -> Array:
    """An MLP's residuals on one fold."""
    # Its model may not have seen every class. It is watched only if it will not stop by that.
    classify, stops = is_classifier(train.estimator), train.estimator.early_stopping
    watched = not stops and (not classify or held.y.isin(train.y).all())
    validation = {"X_val": held.frame, "y_val": held.y} if watched and len(held.y) > 1 else {}
    model = train.fit(settings, None, judge, **validation).model_
    if model.output.labels is None:
        return held.residuals(None, model.predict(held.frame))
    classes = np.unique(whole.y.to_numpy())
    probabilities = np.zeros((len(held.y), len(classes)))
    probabilities[:, np.searchsorted(classes, model.output.labels)] = model.predict_proba(
        held.frame
    )
    return held.residuals(classes, probabilities)
