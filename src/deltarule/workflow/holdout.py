"""A held-out score, and then a model of all the rows: how both `train` and `tune` end."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from deltarule import clock
from deltarule.data.dataset import Dataset
from deltarule.data.metrics import Predictions
from deltarule.data.scores import Scores
from deltarule.data.splits import FEWEST_ROWS, has_many_copies, scoring_folds, split_method
from deltarule.data.timeline import Timeline
from deltarule.estimators.base import Estimator, FitOptions
from deltarule.estimators.mlp_fitting import NOTHING_LEARNT, NothingLearnt, TrainingInterrupted
from deltarule.files import PathLike
from deltarule.fitting.planning import Planned
from deltarule.model.checkpoint import Checkpoint
from deltarule.model.evaluation import Evaluation, scores_of
from deltarule.network.arrays import Array
from deltarule.training.run import Callbacks, Observer, Progress

Watcher = Callable[[str, Progress], None]  # Told the stage; the fraction is of all the work.

_log = logging.getLogger("deltarule")


def fit_clone(
    template: Estimator, planned: Planned, quiet: bool = False, **options: Any
) -> Estimator:
    """Fit a copy of `template`, with `FitOptions`. Ctrl-C raises, so half a model is never used."""

    def warn(message: str, category: type[Warning]) -> None:
        if category is TrainingInterrupted:
            raise KeyboardInterrupt
        if issubclass(category, ConvergenceWarning) and not quiet:
            state = NOTHING_LEARNT if category is NothingLearnt else "The loss was still falling."
            _log.warning(f"{state} More `epochs` may help.")

    estimator: Estimator = clone(template)
    estimator.fit_planned(planned, FitOptions(warn=warn, **options))
    return estimator


def seed_of(estimator: Estimator) -> int:
    """Of the splits, which must be the same in every trial and in a resumed run."""
    seed = estimator.random_state
    return int(seed) if isinstance(seed, int | np.integer) else 0


@dataclass(frozen=True)
class Holdout:
    """Sets of rows, each to be kept from one model and then scored on."""

    data: Dataset
    split_by: Dataset  # The same rows, with the groups, times or copies that chose the folds.
    folds: list[Array]
    key: str | None = None  # Of a second score, within the main one.

    def training_rows(self, held: Array) -> Dataset:
        """With the data's own groups and the like, since the split must not change the training."""
        own = replace(self.data.in_memory(), X=None).without(held)
        names = "groups", "times", "time_column", "copies", "copy_columns"
        rows = replace(self.split_by.without(held), **{name: getattr(own, name) for name in names})
        has_folds = own.folds is not None and len(pd.unique(own.folds)) > 1
        return replace(rows, folds=own.folds if has_folds else None)

    def record(self, scores: Scores) -> dict[str, Any]:
        record: dict[str, Any] = {"method": split_method(self.split_by)}
        if record["method"] == "latest" and self.split_by.time_column:
            record["time"] = self.split_by.time_column
        if self.key == "repeats":
            record["copies"] = "apart" if self.split_by.copies is None else "together"
        return record | scores.to_json()


def holdouts(planned: Planned, seed: int, follows_order: bool) -> list[Holdout]:
    """For the main score, and then for any other that is as defensible.

    If it `follows_order`, the main score of rows in order of a date is on the latest of them.
    """
    data = planned.data
    if len(data) < FEWEST_ROWS:
        _log.warning("There is no score: too few rows are left to learn from if some are held out.")
        return []
    found = [Holdout(data, data, scoring_folds(data, seed))]
    in_order = [timeline for timeline in planned.timelines if timeline.orders(data)]
    others = {"other": _by_time(planned, in_order), "repeats": _by_repeats(planned)}
    for key, split_by in others.items():
        if split_by is not None:
            with suppress(ValueError):  # Rows that cannot be split that way still get their score.
                found.append(Holdout(data, split_by, scoring_folds(split_by, seed, 2), key))
    is_unsaid = split_method(data) == "rows"
    if follows_order and in_order and is_unsaid and found[1:] and found[1].key == "other":
        found[:2] = replace(found[1], key=None), replace(found[0], key="other")
    return found


def _by_time(planned: Planned, in_order: list[Timeline]) -> Dataset | None:
    """Rows with dates, split in the other of the two ways: at random, or by time."""
    data = planned.data
    if not planned.timelines:
        return None
    if split_method(data) == "latest":
        return replace(data, times=None)
    timeline = [*in_order, *planned.timelines][0]
    return replace(data, times=timeline.times, time_column=timeline.column, groups=None, folds=None)


def _by_repeats(planned: Planned) -> Dataset | None:
    """Rows of which many repeat, split as if the plan had guessed wrong about why they do."""
    plan, data, repeats = planned.plan, planned.data, planned.repeats
    is_in_doubt = plan.duplicates == "recurring" or plan.parted_copies > 0
    if not (repeats and is_in_doubt and split_method(data) in ("rows", "folds")):
        return None
    if not has_many_copies(repeats.numbers):
        return None
    if data.copies is not None:
        return replace(data, copies=None)
    return replace(data, copies=repeats.numbers, copy_columns=repeats.columns, folds=None)


def fit_and_score(
    estimators: list[Estimator],
    planned: Planned,
    holdouts: list[Holdout],
    *,
    seconds: float | None = None,
    callbacks: Callbacks = (),
    validation: Dataset | None = None,
    watcher: Watcher | None = None,
    quiet: bool = False,
) -> tuple[Estimator, Scores | None]:
    """Score one estimator on each of the holdouts' folds, fitted without it; then fit the last to
    all the rows. The time is shared among the fits."""
    data = planned.data
    work = [len(data) - len(held) for each in holdouts for held in each.folds] + [len(data)]
    deadline, turns = seconds and clock.now() + seconds, iter(enumerate(estimators))

    def fit(stage: str, rows: Planned) -> Estimator:
        at, template = next(turns)
        limit = deadline and max(1e-3, (deadline - clock.now()) * work[at] / sum(work[at:]))
        reporter = _Stage(stage, sum(work[:at]) / sum(work), work[at] / sum(work), watcher)
        heard = [*callbacks, reporter]
        return fit_clone(
            template, rows, quiet, callbacks=heard, seconds=limit, validation=validation
        )

    def tested(holdout: Holdout) -> tuple[Predictions, Predictions]:
        predictions = []
        for held in holdout.folds:
            model = fit("Scoring", planned.of_rows(holdout.training_rows(held))).model_
            evaluation = Evaluation(model, data.take(held))
            predictions.append(evaluation.predictions)
        return Predictions.pooled(predictions), evaluation.baseline

    results = list(map(tested, holdouts))
    estimator = fit("Training", planned)
    model, scores = estimator.model_, []
    for holdout, (ours, guesses) in zip(holdouts, results, strict=True):
        if len(holdout.folds) > 1:
            # A class that is common in one fold is rare in the rest, so a guess made from the rest
            # does worse than chance, and would flatter the model.
            guesses = Evaluation(model, data).baseline
        scores.append(scores_of(model, ours, guesses))
    n_rows = len(np.unique(data.ids)) if planned.plan.counts else data.n_rows
    estimator.model_ = replace(model, held_out=_record(holdouts, scores), n_rows=n_rows)
    estimator.record_training_score(data)
    return estimator, scores[0] if scores else None


def _record(holdouts: list[Holdout], scores: list[Scores]) -> dict[str, Any] | None:
    if not holdouts:
        return None
    main, *others = map(Holdout.record, holdouts, scores)
    return main | {str(each.key): its for each, its in zip(holdouts[1:], others, strict=True)}


@dataclass
class _Stage(Observer):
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
