"""Search, score on rows that the search never saw, and fit on all the rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from deltarule.data.scores import Scores
from deltarule.data.targets import weighted
from deltarule.estimators.base import Estimator
from deltarule.estimators.inputs import with_exposure
from deltarule.estimators.mlp_fitting import BaseMLP
from deltarule.estimators.rules import NONE, POSITIVE, check, either, whole
from deltarule.estimators.tabular_fitting import BaseTabular
from deltarule.extras import require
from deltarule.files import PathLike
from deltarule.fitting.planning import Planned
from deltarule.model.plan import log_choices, log_later_choices
from deltarule.tables.options import listed
from deltarule.workflow.holdout import fit_and_score, holdouts, seed_of
from .choice import Choice, choose
from .trials import Problem, Settings, with_settings

FEWEST_ROWS = 25

OnTrial = Callable[[pd.DataFrame, float], None]


@dataclass(frozen=True)
class Tuning:
    """What `tune` found.

    `estimator` has the chosen hyperparameters and is fitted to all the rows. `settings` are those,
    for `set_params`, and empty if nothing clearly beat the default. `scores` are on the rows that
    `train(no_time=True)` would hold out. `trials` has each one's state, seconds, validation error
    and values, the default first. `importances` is each hyperparameter's share in their spread.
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
    exposure: Any = None,
    categorical: Sequence[str] = (),
    storage: PathLike | None = None,
    max_trials: int | None = None,
    on_trial: OnTrial | None = None,
) -> Tuning:
    """Search for better hyperparameters within a time limit, and fit the best to all the rows.

    With an active Dask client, trials run on its workers.

    Parameters
    ----------
    estimator : a Tabular model, or an MLP with any solver but "lbfgs"
        The default to beat. It is left as it is.
    X, y, sample_weight, groups, time, exposure
        As for a Tabular model's `fit`. Of Dask input, the trials see a sample.
    time_limit : float
        Seconds, for the search and the last fits together.
    categorical : list of column names, optional
        Added to the estimator's own.
    storage : path, optional
        A SQLite file of the trials, from which a killed search resumes.
    max_trials : int, optional
    on_trial : callable, optional
        Given the trials so far, and the best validation error.

    Returns
    -------
    Tuning
        The fitted `estimator`, with its `settings`, held-out `scores`, `trials` and `importances`.

    Examples
    --------
    >>> found = tune(TabularRegressor(), X, y, time_limit=300)
    >>> found.settings, found.scores.model, found.estimator.predict(X_new)
    """
    _check(estimator, time_limit, max_trials)
    X, exposure = with_exposure(X, exposure)
    rest = y, sample_weight, groups, time
    if added := listed(categorical):
        added = [*dict.fromkeys(listed(estimator.categorical) + added)]
        estimator = with_settings(estimator, {"categorical": added})
    data = clone(estimator).read_rows(X, *rest, exposure=exposure)
    if isinstance(data.X, np.ndarray) and not np.isfinite(data.X).all():
        estimator = with_settings(estimator, {"categorical": []})  # So that an MLP imputes.
        data = clone(estimator).read_rows(X, *rest)
    planned = estimator.plan_rows(weighted(data, None), holds_rows_out=True)
    log_choices(planned.plan.choices)
    return tune_planned(estimator, planned, time_limit, storage, max_trials, on_trial)


def tune_planned(
    estimator: Estimator,
    planned: Planned,
    time_limit: float,
    storage: PathLike | None,
    max_trials: int | None,
    on_trial: OnTrial | None,
    follows_order: bool = False,
) -> Tuning:
    """`follows_order` is as for `holdouts`."""
    _check(estimator, time_limit, max_trials)
    from .study import opened

    data = planned.data
    if len(data) < FEWEST_ROWS:
        raise ValueError(f"Tuning needs at least {FEWEST_ROWS} rows; there are {len(data)}.")
    # A lone held-out fold is kept from every trial. Where each fold is scored, none can be, so
    # each is scored with the settings that the other folds' errors choose.
    holdout, rows = holdouts(planned, seed_of(estimator), follows_order)[0], data.in_memory()
    folds = holdout.folds
    if len(folds) == 1:
        rows = holdout.training_rows(folds[0]).in_memory()
    seeded = with_settings(estimator, {"random_state": seed_of(estimator), "callbacks": None})
    problem = Problem(seeded, planned.of_rows(rows))
    n_fits = len(folds) + 1 - sum(map(len, folds)) / len(data)
    finishing = n_fits * data.n_rows / len(problem.data)
    with opened(problem, storage) as search:

        def report(choice: Choice) -> None:
            if on_trial:
                on_trial(search.table(), choice.error)

        settings = search.run(time_limit, max_trials or inf, finishing, report).settings
        importances = search.importances()

    by_fold = [choose(problem, search.complete, held).settings for held in folds if folds[1:]]
    # The time that remains is a guard, generous enough not to hurry fits that the search planned.
    left = 2 * max(time_limit - search.seconds, time_limit / 4) if problem.is_tabular else None
    estimators = [with_settings(seeded, each) for each in (*(by_fold or [settings]), settings)]
    fitted, scores = fit_and_score(estimators, planned, [holdout], seconds=left, quiet=True)
    fitted.set_params(random_state=estimator.random_state, callbacks=estimator.callbacks)
    log_later_choices(fitted.plan_, planned.plan)
    assert scores is not None
    return Tuning(fitted, settings, scores, search.table(), importances)


def _check(estimator: Estimator, time_limit: float, max_trials: int | None) -> None:
    require("optuna", "tune", "Tuning")
    rules = {"time_limit": POSITIVE, "max_trials": either(whole(1), NONE)}
    check({"time_limit": time_limit, "max_trials": max_trials}, rules)
    if not isinstance(estimator, BaseTabular | BaseMLP) or vars(estimator).get("solver") == "lbfgs":
        raise ValueError(
            "Tuning is for a Tabular model, or an MLP with the solver adam, muon or sgd."
        )
    estimator._check_parameters()
