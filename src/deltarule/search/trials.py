"""One trial."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from deltarule import clock
from deltarule.data.dataset import Dataset
from deltarule.data.metrics import SQUARED_ERROR
from deltarule.data.splits import fold_numbers, split_method
from deltarule.data.targets import class_weights, row_weights
from deltarule.estimators.base import Estimator, FitOptions
from deltarule.estimators.tabular_fitting import BaseTabular
from deltarule.fitting.planning import Planned, rows_to_train_on
from deltarule.model.evaluation import Evaluation
from deltarule.network.arrays import Array
from deltarule.network.losses import target_matrix
from deltarule.training.mixing import Criterion
from deltarule.training.run import DivergenceError, Observer, Progress
from deltarule.workflow.holdout import fit_clone, seed_of

Settings = dict[str, Any]

FOLDS = 5
ROWS_FOR_ONE_FOLD = 5000  # With fewer, an MLP's trial is validated on every fold.
MOST_RESIDUALS = 100_000  # Kept of each trial.
PRUNING_POINTS = (0.5, 0.7, 0.85)  # Shares of the first fit at which a trial may be given up.


@dataclass(frozen=True)
class Problem:
    """A seeded estimator, and the rows that its trials see."""

    estimator: Estimator
    planned: Planned

    @property
    def data(self) -> Dataset:
        return self.planned.data

    @property
    def is_tabular(self) -> bool:
        return isinstance(self.estimator, BaseTabular)

    def settings(self, values: Settings) -> Settings:
        """A point in the space as the estimator's parameters. No values are the default."""
        if self.is_tabular or not values:
            return {"recipes": [values]} if values else {}
        if "width" not in values:
            return values
        others = {name: value for name, value in values.items() if name not in ("width", "depth")}
        return {"hidden_layer_sizes": (values["width"],) * values["depth"], **others}

    @cached_property
    def weights(self) -> Array | None:
        """As training weighs the rows, 1 on average."""
        data, given = self.data, vars(self.estimator).get("class_weight")
        weights = row_weights(data, class_weights(given, data, data.weights))
        return None if weights is None else weights / weights[weights > 0].mean()

    @cached_property
    def folds(self) -> list[Array]:
        """An MLP's validation rows. With times, only the latest."""
        data, seed = self.data, seed_of(self.estimator)
        folds = fold_numbers(data, FOLDS, np.random.RandomState([seed, len(data)]))
        several = len(data) < ROWS_FOR_ONE_FOLD and split_method(data) != "latest"
        return [np.flatnonzero(folds == f) for f in np.unique(folds)[0 if several else -1 :]]

    @cached_property
    def validated(self) -> Array:
        """The rows that each trial has a prediction for, in its order."""
        if not self.is_tabular:
            return np.concatenate(self.folds)
        return np.arange(len(self.data)) if self.weights is None else np.flatnonzero(self.weights)

    @property
    def kept(self) -> slice:
        """Those of them whose residuals are kept."""
        return slice(None, None, -(-len(self.validated) * self.data.n_outputs // MOST_RESIDUALS))

    @cached_property
    def criterion(self) -> Criterion:
        """For the residuals that are kept."""
        data = rows_to_train_on(self.planned)[0]  # A slip would otherwise choose the winner.
        loss = self.planned.plan.named_loss if data.task == "regression" else SQUARED_ERROR
        true = target_matrix(np, data.y, data.n_outputs).astype(float)
        return Criterion(true, self.weights, loss).take(self.validated[self.kept])

    def residuals(self, estimates: Array) -> Array:
        estimates = estimates.reshape(len(estimates), -1)[self.kept]
        return np.asarray(estimates - self.criterion.true, np.float32)


def with_settings(estimator: Estimator, settings: Settings) -> Estimator:
    changed: Estimator = clone(estimator).set_params(**settings)
    return changed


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
class _Pruner(Observer):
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
        if score is not None and progress.fraction >= (*PRUNING_POINTS, np.inf)[at]:
            self.curve.append(score)
            if at < len(self.bars) and score < self.bars[at]:
                raise _GiveUp("pruned")


def run_trial(problem: Problem, values: Settings, seconds: float, bars: Sequence[float]) -> Outcome:
    """Try one point. The default must finish, so it is hurried and never given up."""
    started, data = clock.now(), problem.data
    template = with_settings(problem.estimator, problem.settings(values))
    pruner = _Pruner(started + seconds if values else np.inf, bars, [])
    try:
        if isinstance(template, BaseTabular):
            # Only the out-of-fold predictions count, which fine-tuning does not change.
            planned = problem.planned._replace(plan=replace(problem.planned.plan, fine_tune=False))
            options = FitOptions(callbacks=[pruner], seconds=None if values else seconds)
            fit = template.run_stages(planned, options)
            estimates, recipes = [fit.estimates], fit.recipes
            work = 0.9  # Of a whole fit, which also fine-tunes its members.
        else:
            estimates, recipes, work = [], [], len(problem.folds) * (1 - 1 / FOLDS)
            for rows in problem.folds:  # It is watched on them only if it will not stop by that.
                held, watched = data.take(rows), len(rows) > 1 and not template.early_stopping
                planned, validation = (
                    problem.planned.of_rows(data.without(rows)),
                    held if watched else None,
                )
                mlp = fit_clone(template, planned, True, callbacks=[pruner], validation=validation)
                estimates.append(Evaluation(mlp.model_, held).estimates)
    except (_GiveUp, DivergenceError) as reason:
        state = "diverged" if isinstance(reason, DivergenceError) else str(reason)
        return Outcome(state, clock.now() - started, pruner.curve)
    errors, taken = problem.residuals(np.concatenate(estimates)), clock.now() - started
    return Outcome("complete", taken, pruner.curve, errors, taken / work, recipes)
