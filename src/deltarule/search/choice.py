"""Pick the best trial's hyperparameters, if they clearly beat the default."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from deltarule.network.arrays import Array
from deltarule.training.ensemble import best_mix
from .trials import Outcome, Problem, Settings

CONFIDENCE = 0.975  # The share of resamples of the rows on which the default must be beaten.
MOST_ADDED_RECIPES = 3


class TrialRecord(NamedTuple):
    number: int
    values: Settings  # Empty for the default.
    outcome: Outcome


class Choice(NamedTuple):
    settings: Settings  # Empty if the default stays.
    error: float  # On the validation rows.
    fit_seconds: float


def error_of(residuals: Array) -> float:
    """The RMSE; for classes, that of the probabilities."""
    return float(np.sqrt(_by_row(residuals).mean()))


def objective(problem: Problem, default: Array, residuals: Array) -> float:
    """A Tabular recipe will join the default's, so it is judged by what it adds to them."""
    return error_of((default + residuals) / 2 if problem.is_tabular else residuals)


def choose(problem: Problem, tried: Sequence[TrialRecord], unseen: Array | None = None) -> Choice:
    """The best of the complete trials, whose first is the default, if it is clearly better.

    The errors of the `unseen` rows, on which the choice will be scored, have no say.
    """
    if unseen is not None:
        seen = ~np.isin(problem.validated[problem.kept], unseen)
        tried = [t._replace(outcome=t.outcome._replace(residuals=_mixed([t])[seen])) for t in tried]
    default, *others = tried
    chosen = _best_ensemble(default, others) if problem.is_tabular else [min(tried, key=_error)]
    mixed = _mixed(chosen)
    if not _beyond_noise(_by_row(_mixed([default])) - _by_row(mixed)):
        return Choice({}, _error(default), default.outcome.fit_seconds)
    settings = problem.settings(chosen[0].values)
    if problem.is_tabular:
        settings = {"recipes": [recipe for trial in chosen for recipe in trial.outcome.recipes]}
    return Choice(settings, error_of(mixed), sum(trial.outcome.fit_seconds for trial in chosen))


def _beyond_noise(gains: Array) -> bool:
    """By the bootstrap, since one large gain would swell a standard error enough to hide itself."""
    lots = np.bincount(np.arange(len(gains)) % 500, gains)  # Fewer to resample, and as good.
    totals = np.random.default_rng(0).choice(lots, (1000, len(lots))).sum(axis=1)
    return bool((totals > 0).mean() >= CONFIDENCE)


def _best_ensemble(default: TrialRecord, others: list[TrialRecord]) -> list[TrialRecord]:
    """Add to the default, one at a time, the recipe that lowers the mix's error most."""
    chosen = [default]
    while others and len(chosen) <= MOST_ADDED_RECIPES:
        errors = [error_of(_mixed([*chosen, other])) for other in others]
        if min(errors) > 0.999 * error_of(_mixed(chosen)):
            break
        chosen.append(others.pop(int(np.argmin(errors))))
    return chosen


def _mixed(trials: Sequence[TrialRecord]) -> Array:
    residuals = np.array([trial.outcome.residuals for trial in trials])
    return np.average(residuals, axis=0, weights=best_mix(residuals))


def _error(trial: TrialRecord) -> float:
    return error_of(_mixed([trial]))


def _by_row(residuals: Array) -> Array:
    return np.asarray(np.square(residuals, dtype=float).sum(axis=1))
