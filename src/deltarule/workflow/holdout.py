"""Which rows a score comes from, when the user has given no test file."""

import logging

import numpy as np
import pandas as pd

from deltarule.data.splits import fold_numbers
from deltarule.data.targets import strata_of
from deltarule.model.scores import Scores
from deltarule.network.arrays import Array
from deltarule.workflow.dataset import Dataset

PARTS = 5
FEWEST_ROWS = 10  # To give any score.
SMALL_TABLE = 500  # Below this a fifth is too few rows to trust, so each fifth takes its turn.
SMALL_GROUPED_TABLE = 5000  # So it does below this, if there are that few groups.


def method_of(data: Dataset) -> str:
    """The name of the way in which its rows are held out."""
    return "latest" if data.times is not None else "rows" if data.groups is None else "groups"


def held_out_parts(data: Dataset, seed: int) -> tuple[list[Array], str]:
    """Sets of rows, each to be kept from one model and then scored on, and the method's name."""
    parts = []
    if len(data) >= FEWEST_ROWS:
        y = data.target
        strata = strata_of(y, numeric=data.task == "regression")
        random = np.random.RandomState([seed, 1])  # Not the stream that the model draws from.
        folds = fold_numbers(len(data), PARTS, random, strata, data.groups, data.times)
        if folds.max() < 2:
            raise ValueError(
                "Training, validation and scoring each need rows of their own, so --group or "
                "--time must divide the rows into at least three parts. Name another column."
            )
        chosen = range(folds.max() + 1) if _is_small(data) else [0]
        if data.times is not None:
            chosen = [folds.max()]
        parts = [np.flatnonzero(folds == f) for f in chosen if len(pd.unique(y[folds != f])) > 1]
    if not parts:
        logging.getLogger("deltarule").warning(
            "There is no score: too few rows would be left to learn from if some were held out."
        )
    return parts, method_of(data)


def _is_small(data: Dataset) -> bool:
    """A subject's rows are alike, so it is the subjects that count."""
    cases = len(data) if data.groups is None else len(pd.unique(data.groups))
    return cases < SMALL_TABLE and len(data) < SMALL_GROUPED_TABLE


def pooled(results: list[Scores], parts: list[Dataset]) -> dict[str, float]:
    """The scores of several models, each on its own part, as those of all the parts together."""
    weights = [np.ones(len(part)) if part.weights is None else part.weights for part in parts]
    totals = [part.sum() for part in weights]
    each = [result.model for result in results]
    means = {key: float(np.average([s[key] for s in each], weights=totals)) for key in each[0]}
    if "rmse" in means:
        error = float(np.average([s["rmse"] ** 2 for s in each], weights=totals))
        y, w = np.concatenate([part.target for part in parts]), np.concatenate(weights)
        variance = np.average((y - np.average(y, weights=w)) ** 2, weights=w)
        means |= {"rmse": error**0.5, "r2": float(1 - error / (variance if np.ptp(y) else 1))}
    return means
