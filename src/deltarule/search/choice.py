"""Pick the best trial's hyperparameters, if they clearly beat the default."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from deltarule.network.arrays import Array
from deltarule.training.ensemble import best_mix
from .trials import Outcome, Problem, Settings

# The share of resamples of the rows on which the default must be beaten: by another MLP, and by an
# ensemble that includes it, which risks little.
CONFIDENCE, ENSEMBLE_CONFIDENCE = 0.975, 0.8
LEAST_GAIN = 0.0002  # Of the error, for a recipe to be added.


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
    confidence = ENSEMBLE_CONFIDENCE if problem.is_tabular else CONFIDENCE
    if _chance_of_a_gain(_by_row(_mixed([default])) - _by_row(mixed)) < confidence:
        return Choice({}, _error(default), default.outcome.fit_seconds)
    settings = problem.settings(chosen[0].values)
    if problem.is_tabular:
        settings = {"recipes": [recipe for trial in chosen for recipe in trial.outcome.recipes]}
    return Choice(settings, error_of(mixed), sum(trial.outcome.fit_seconds for trial in chosen))


def _chance_of_a_gain(gains: Array) -> float:
    """By the bootstrap, since one large gain would swell a standard error enough to hide itself."""
    lots = np.bincount(np.arange(len(gains)) % 500, gains)  # Fewer to resample, and as good.
    totals = np.random.default_rng(0).choice(lots, (1000, len(lots))).sum(axis=1)
    return float((totals > 0).mean())


def _best_ensemble(default: TrialRecord, others: list[TrialRecord]) -> list[TrialRecord]:
    """Add to the default, one at a time, the recipe that lowers the mix's error most."""
    chosen = [default]
    while others:
        errors = [error_of(_mixed([*chosen, other])) for other in others]
        if min(errors) > (1 - LEAST_GAIN) * error_of(_mixed(chosen)):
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
