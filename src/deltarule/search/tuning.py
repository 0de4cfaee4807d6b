"""Search, score on rows that the search never saw, and fit on all the rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from deltarule.data.columns import grouping
from deltarule.data.targets import rows_that_count, sample_weights
from deltarule.estimators.base import Estimator, target_name
from deltarule.estimators.mlp_fitting import BaseMLP
from deltarule.estimators.rules import NONE, POSITIVE, check, either, whole
from deltarule.estimators.tabular import BaseTabular
from deltarule.estimators.untidy import is_tidy
from deltarule.extras import require
from deltarule.files import PathLike
from deltarule.model.scores import Scores, evaluate
from deltarule.search.choice import Choice
from deltarule.search.trials import Problem, Settings
from deltarule.tables.frames import as_frame

FEWEST_ROWS = 25


@dataclass(frozen=True)
class Tuning:
    """What `tune` found.

    estimator: fitted to all the rows with the chosen settings.
    settings: those settings, for `set_params`. Empty if nothing clearly beat the default.
    scores: of a model with those settings, on a fifth of the rows that the search never saw.
    trials: each one's state, seconds, validation error and values. The first is the default.
    importances: each searched setting's share in the differences between trials.
    """

    estimator: Any
    settings: Settings
    scores: Scores
    trials: pd.DataFrame
    importances: dict[str, float]


def tune(
    estimator: Estimator,
    X: Any,
    y: Any,
    time_limit: float,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    categorical: Sequence[str] = (),
    storage: PathLike | None = None,
    max_trials: int | None = None,
    on_trial: Callable[[pd.DataFrame, float], None] | None = None,
) -> Tuning:
    """Search a Tabular model's or an MLP's settings and fit the best, in about `time_limit` s.

    `estimator` gives the default to beat, and is left as it is. X is a frame or a dense array, and
    y one column. `groups` and `time` are as for a Tabular model's `fit`. With a `storage` file, a
    killed search carries on where it was. With an active Dask client, trials run on its workers.
    `on_trial` is given the trials so far, and the best validation error.
    """
    require("optuna", "tune", "Tuning")
    from deltarule.search.study import opened

    rules = {"time_limit": POSITIVE, "max_trials": either(whole(1), NONE)}
    check({"time_limit": time_limit, "max_trials": max_trials}, rules)
    problem = _problem(estimator, X, y, sample_weight, groups, time, categorical)
    searched, unseen = problem.splits()[0]
    with opened(searched, storage) as search:

        def report(choice: Choice) -> None:
            if on_trial:
                on_trial(search.table(), choice.error)

        settings = search.run(time_limit, max_trials or inf, report).settings
        importances = search.importances()

    # The time that remains is a guard, generous enough not to hurry fits that the search planned.
    left = max(time_limit - search.seconds, time_limit / 4)
    scored = searched.fit(settings, left)
    scores = evaluate(scored.model_, unseen.frame, unseen.y, unseen.weights)
    return Tuning(problem.fit(settings, left), settings, scores, search.table(), importances)


def _problem(
    estimator: Estimator,
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    time: Any,
    categorical: Sequence[str],
) -> Problem:
    if not isinstance(estimator, BaseTabular | BaseMLP) or vars(estimator).get("solver") == "lbfgs":
        raise ValueError("Tuning is for a Tabular model, or an MLP with the solver adam or sgd.")
    estimator._check_parameters()
    frame = as_frame(X)
    if np.shape(y) != (len(frame),):
        raise ValueError(
            f"Tuning needs one target for each of {len(frame)} rows; y is {np.shape(y)}."
        )
    if isinstance(estimator, BaseTabular):  # Refuse a bad target now, not within a trial.
        estimator._targets(y, len(frame))
    else:
        estimator._targets(y, len(frame), None, None)
    weights = sample_weights(sample_weight, len(frame))
    rows = rows_that_count(weights, len(frame))
    if len(rows) < FEWEST_ROWS:
        raise ValueError(f"Tuning needs at least {FEWEST_ROWS} rows; there are {len(rows)}.")
    codes = grouping(frame, groups, time)
    frame = frame.drop(columns=groups) if isinstance(groups, str) else frame
    # Every trial must have the same folds, and a resumed search the same rows held out.
    seed = estimator.random_state if isinstance(estimator.random_state, int) else 0
    categorical = [*categorical, *(vars(estimator).get("categorical") or ())]
    seeded = clone(estimator).set_params(random_state=seed)
    target = pd.Series(np.asarray(y), name=target_name(y))
    tidy = is_tidy(frame, categorical)
    return Problem(seeded, frame, target, weights, *codes, categorical, tidy, seed).take(rows)
