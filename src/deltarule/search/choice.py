"""Pick the best trial's hyperparameters, if they clearly beat the default."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from deltarule.network.arrays import Array
from deltarule.training.mixing import Criterion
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


def objective(problem: Problem, default: Array, residuals: Array) -> float:
    """A Tabular recipe will join the default's, so it is judged by what it adds to them."""
    return problem.criterion.error((default + residuals) / 2 if problem.is_tabular else residuals)


def choose(problem: Problem, tried: Sequence[TrialRecord], unseen: Array | None = None) -> Choice:
    """The best of the complete trials, whose first is the default, if it is clearly better.

    The errors of the `unseen` rows, on which the choice will be scored, have no say.
    """
    criterion, residuals = problem.criterion, np.array([t.outcome.residuals for t in tried])
    if unseen is not None:
        seen = ~np.isin(problem.validated[problem.kept], unseen)
        criterion, residuals = criterion.take(seen), residuals[:, seen]
    if problem.is_tabular:
        places = _best_ensemble(criterion, residuals)
    else:
        places = [int(np.argmin([*map(criterion.error, residuals)]))]
    chosen, mixed = [tried[at] for at in places], _mixed(criterion, residuals[places])
    gains = criterion.row_losses(residuals[0]) - criterion.row_losses(mixed)
    if _chance_of_a_gain(gains) < (ENSEMBLE_CONFIDENCE if problem.is_tabular else CONFIDENCE):
        return Choice({}, criterion.error(residuals[0]), tried[0].outcome.fit_seconds)
    settings = problem.settings(chosen[0].values)
    if problem.is_tabular:
        settings = {"recipes": [recipe for trial in chosen for recipe in trial.outcome.recipes]}
    return Choice(settings, criterion.error(mixed), sum(t.outcome.fit_seconds for t in chosen))


def _chance_of_a_gain(gains: Array) -> float:
    """By the bootstrap, since one large gain would swell a standard error enough to hide itself."""
    lots = np.bincount(np.arange(len(gains)) % 500, gains)  # Fewer to resample, and as good.
    totals = np.random.default_rng(0).choice(lots, (1000, len(lots))).sum(axis=1)
    return float((totals > 0).mean())


def _best_ensemble(criterion: Criterion, residuals: Array) -> list[int]:
    """Add to the default, one at a time, the recipe that lowers the mix's error most."""
    chosen, others = [0], list(range(1, len(residuals)))
    error = criterion.error(residuals[0])
    while others:
        errors = [criterion.error(_mixed(criterion, residuals[[*chosen, at]])) for at in others]
        if min(errors) > (1 - LEAST_GAIN) * error:
            break
        chosen.append(others.pop(int(np.argmin(errors))))
        error = min(errors)
    return chosen


def _mixed(criterion: Criterion, residuals: Array) -> Array:
    return np.asarray(np.average(residuals, axis=0, weights=criterion.best_mix(residuals)))
