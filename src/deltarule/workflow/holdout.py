"""A held-out score, and then a model of all the rows: how both `train` and `tune` end."""

import hashlib
import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from deltarule import clock
from deltarule.data.dataset import Dataset
from deltarule.data.metrics import Predictions, Scores, reported
from deltarule.data.splits import scoring_folds, split_method
from deltarule.estimators.base import Estimator, FitOptions
from deltarule.estimators.mlp_fitting import TrainingInterrupted
from deltarule.files import PathLike
from deltarule.model.checkpoint import Checkpoint
from deltarule.model.evaluation import Evaluation
from deltarule.network.arrays import Array
from deltarule.training.run import Callback, Callbacks, Progress

Watcher = Callable[[str, Progress], None]  # Told the stage; the fraction is of all the work.

_log = logging.getLogger("deltarule")


def fit_clone(template: Estimator, data: Dataset, quiet: bool = False, **options: Any) -> Estimator:
    """Fit a copy of `template`, with `FitOptions`. Ctrl-C raises, so half a model is never used."""

    def warn(message: str, category: type[Warning]) -> None:
        if category is TrainingInterrupted:
            raise KeyboardInterrupt
        if category is ConvergenceWarning and not quiet:
            _log.warning("The loss was still falling at the end. More `epochs` may help.")

    estimator: Estimator = clone(template)
    estimator._fit(data, FitOptions(warn=warn, **options))
    return estimator


def seed_of(estimator: Estimator) -> int:
    """Of the splits, which must be the same in every trial and in a resumed run."""
    seed = estimator.random_state
    return int(seed) if isinstance(seed, int | np.integer) else 0


def held_out_rows(estimator: Estimator, data: Dataset) -> list[Array]:
    if not (folds := scoring_folds(data, seed_of(estimator))):
        _log.warning("There is no score: too few rows are left to learn from if some are held out.")
    return folds


def fit_and_score(
    estimators: list[Estimator],
    data: Dataset,
    folds: list[Array],
    *,
    seconds: float | None = None,
    callbacks: Callbacks = (),
    watcher: Watcher | None = None,
    quiet: bool = False,
) -> tuple[Estimator, Scores | None]:
    """Score one estimator on each of the `folds`, fitted without it; then fit the last to all.

    The time is shared among the fits.
    """
    work = [len(data) - len(held) for held in folds] + [len(data)]
    deadline = seconds and clock.now() + seconds

    def fit(at: int, stage: str, rows: Dataset) -> Estimator:
        limit = deadline and max(1e-3, (deadline - clock.now()) * work[at] / sum(work[at:]))
        reporter = _Stage(stage, sum(work[:at]) / sum(work), work[at] / sum(work), watcher)
        listening = [*callbacks, reporter]
        return fit_clone(estimators[at], rows, quiet, callbacks=listening, seconds=limit)

    predictions = []
    for at, held in enumerate(folds):
        evaluation = Evaluation(fit(at, "Scoring", data.without(held)).model_, data.take(held))
        predictions.append(evaluation.predictions)
    estimator = fit(len(folds), "Training", data)
    model, scores = estimator.model_, None
    if len(folds) > 1:
        # A class that is common in one fold is rare in the rest, so a guess made from the rest
        # does worse than chance, and would flatter the model.
        evaluation = Evaluation(model, data)
    if folds:
        pooled = Predictions.pooled(predictions)
        ours, baseline = (reported(data.task, each) for each in (pooled, evaluation.baseline))
        scores = Scores(len(pooled.true), ours, baseline)
        model.held_out = {"method": split_method(data)} | scores.to_json()
    model.n_rows = data.n_rows
    return estimator, scores


@dataclass
class _Stage(Callback):
    """Reports one fit as a part of all the work."""

    name: str
    start: float
    share: float
    watcher: Watcher | None

    def __call__(self, progress: Progress) -> None:
        if self.watcher:
            fraction = self.start + self.share * progress.fraction
            self.watcher(self.name, replace(progress, fraction=fraction))

    def on_steps(self, progress: Progress) -> None:
        self(progress)


class SharedCheckpoint(Checkpoint):
    """One file for all the fits: their runs follow one another, like those of an ensemble."""

    def __init__(self, path: PathLike, data: Dataset) -> None:
        super().__init__(path)
        self._data, self._begun = data, False

    def on_fit(self, identity: Callable[[], str]) -> None:
        if not self._begun:  # The first fit's identity lacks the rows held out of it.
            self._begun, both = True, identity() + self._data.fingerprint()
            super().on_fit(lambda: hashlib.sha256(both.encode()).hexdigest())
