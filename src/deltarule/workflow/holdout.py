"""A held-out score, and then a model of all the rows: how both `train` and `tune` end."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from deltarule import clock
from deltarule.data.dataset import Dataset
from deltarule.data.metrics import Predictions
from deltarule.data.scores import Scores
from deltarule.data.splits import FEWEST_ROWS, scoring_folds, split_method
from deltarule.data.targets import rarer
from deltarule.data.timeline import Timeline
from deltarule.estimators.base import Estimator, FitOptions
from deltarule.estimators.mlp_fitting import NOTHING_LEARNT, TrainingInterrupted
from deltarule.files import PathLike
from deltarule.model.checkpoint import Checkpoint
from deltarule.model.decision import redecided
from deltarule.model.evaluation import Evaluation, record_training_score, scores_of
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
            state = NOTHING_LEARNT if NOTHING_LEARNT in message else "The loss was still falling."
            _log.warning(f"{state} More `epochs` may help.")

    estimator: Estimator = clone(template)
    estimator._fit(data, FitOptions(warn=warn, **options))
    return estimator


def seed_of(estimator: Estimator) -> int:
    """Of the splits, which must be the same in every trial and in a resumed run."""
    seed = estimator.random_state
    return int(seed) if isinstance(seed, int | np.integer) else 0


@dataclass(frozen=True)
class Holdout:
    """Sets of rows, each to be kept from one model and then scored on."""

    data: Dataset
    split_by: Dataset  # The same rows, with the groups and times that chose the folds.
    folds: list[Array]
    time: str | None  # The column by which they are the latest.

    def training_rows(self, held: Array) -> Dataset:
        """With the data's own groups and times, since the split must not change the training."""
        own = replace(self.data.in_memory(), X=None).without(held)
        return replace(self.split_by.without(held), groups=own.groups, times=own.times)

    def record(self, scores: Scores) -> dict[str, Any]:
        named = {"method": split_method(self.split_by)} | ({"time": self.time} if self.time else {})
        return named | scores.to_json()


def holdouts(estimator: Estimator, data: Dataset) -> list[Holdout]:
    """For the main score; and, if the rows have dates, for the other of random and latest."""
    if len(data) < FEWEST_ROWS:
        _log.warning("There is no score: too few rows are left to learn from if some are held out.")
        return []

    def holdout(split_by: Dataset) -> Holdout:
        column = timeline.column if timeline and split_by.times is not None else None
        folds = scoring_folds(split_by, seed_of(estimator), 3 if split_by is data else 2)
        return Holdout(data, split_by, folds, column)

    if (timeline := Timeline.of(data)) is None:
        return [holdout(data)]
    other = replace(data, times=None)
    if data.times is None:
        other = replace(data, times=timeline.times, groups=None)
    found = [holdout(data)]
    with suppress(ValueError):  # Rows that cannot be split that way too still get their score.
        found.append(holdout(other))
    return found[::-1] if data.scores_latest else found


def fit_and_score(
    estimators: list[Estimator],
    data: Dataset,
    holdouts: list[Holdout],
    *,
    seconds: float | None = None,
    callbacks: Callbacks = (),
    watcher: Watcher | None = None,
    quiet: bool = False,
) -> tuple[Estimator, Scores | None]:
    """Score one estimator on each of the holdouts' folds, fitted without it; then fit the last to
    all the rows. The time is shared among the fits."""
    work = [len(data) - len(held) for each in holdouts for held in each.folds] + [len(data)]
    deadline, turns = seconds and clock.now() + seconds, iter(enumerate(estimators))

    def fit(stage: str, rows: Dataset) -> Estimator:
        at, template = next(turns)
        limit = deadline and max(1e-3, (deadline - clock.now()) * work[at] / sum(work[at:]))
        reporter = _Stage(stage, sum(work[:at]) / sum(work), work[at] / sum(work), watcher)
        options = {"callbacks": [*callbacks, reporter], "seconds": limit, "is_final": rows is data}
        return fit_clone(template, rows, quiet, **options)

    def tested(holdout: Holdout) -> tuple[Predictions, Predictions]:
        predictions = []
        for held in holdout.folds:
            model = fit("Scoring", holdout.training_rows(held)).model_
            if model.threshold and model.named_class is None and model.positive is not None:
                # The class that is rarer in all the rows may not be so in these.
                positive = model.output_names[rarer(data.prior(data.weights))]
                model = redecided(model, model.settings.get("threshold"), positive)
            predictions.append((evaluation := Evaluation(model, data.take(held))).predictions)
        return Predictions.pooled(predictions), evaluation.baseline

    results, scores = list(map(tested, holdouts)), []
    estimator = fit("Training", data)
    for holdout, (ours, guesses) in zip(holdouts, results, strict=True):
        if len(holdout.folds) > 1:
            # A class that is common in one fold is rare in the rest, so a guess made from the rest
            # does worse than chance, and would flatter the model.
            guesses = Evaluation(estimator.model_, data).baseline
        scores.append(scores_of(estimator.model_, ours, guesses))
    records = list(map(Holdout.record, holdouts, scores))
    if records:
        estimator.model_.held_out = records[0] | ({"other": records[1]} if records[1:] else {})
    record_training_score(estimator.model_, data)
    estimator.model_.n_rows = len(np.unique(data.ids)) if data.is_expanded else data.n_rows
    return estimator, scores[0] if scores else None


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
