"""Target leakage: columns that all but give the target away."""

from typing import Any

import numpy as np
import pandas as pd

from deltarule.network.arrays import Array
from deltarule.notes import in_words, quote
from deltarule.tables.blocks import numeric_blocks
from .dataset import as_numbers
from .encoders import Column
from .inspection import tells_time_or_series

SAMPLE = 5000  # Rows that are enough to see a leak in.


def leakage(features: pd.DataFrame, target: Any, task: str, time_column: str | None) -> str | None:
    """A warning of any `likely_leaks`, among which a row's series and time do not count."""
    leaks = [
        names
        for names in likely_leaks(features, target, task)
        if names[1:] or not tells_time_or_series(features, names[0], time_column)
    ]
    if not leaks:
        return None
    cause = f"{in_words([quote(names[0]) for names in leaks], 'or')} alone"
    if leaks[0][1:]:
        cause = f"a weighted sum of {in_words([*map(quote, leaks[0])])}"
    return (
        f"Likely target leakage: the target all but follows from {cause}. "
        "Use `drop` on any column that will not be known when you predict."
    )


def can_show_leaks(target: Any) -> bool:
    """Whether there are enough rows, and enough of them differ, to tell a leak from luck."""
    return bool(len(target) >= 30 and len(target) - pd.Series(target).value_counts().max() >= 10)


def likely_leaks(features: pd.DataFrame, target: Any, task: str) -> list[list[str]]:
    """Columns that all but give the target away, singly or as the terms of a sum."""
    rows = np.random.default_rng(0).permutation(len(features))[:SAMPLE]
    features, y = features.iloc[rows], pd.Series(np.asarray(target)[rows])
    if not can_show_leaks(y):
        return []
    y_codes = y.rank().to_numpy() if task == "regression" else pd.factorize(y)[0]

    def roughness(order: Array) -> Array:
        """How much the target changes between neighbours, with the rows in each column's order."""
        steps = np.diff(y_codes[order], axis=0)
        return np.asarray(np.mean(steps**2 if task == "regression" else steps != 0, axis=0))

    found = np.full(features.shape[1], np.nan)
    for places, block in numeric_blocks(features):
        found[places] = roughness(np.argsort(block, axis=0, kind="stable"))
    for at in np.flatnonzero(np.isnan(found)).tolist():
        found[at] = roughness(_order(features.iloc[:, at]))
    limit = roughness(np.arange(len(y))) * (0.02 if task == "regression" else 0.05)
    leaks = [[str(name)] for name in features.columns[found < limit]]
    if not leaks and task == "regression" and (terms := _terms_of_sum(features, y.to_numpy(float))):
        return [terms]
    return leaks


def _order(column: Column) -> Array:
    values = as_numbers(column) if column.dtype.kind in "iufM" else pd.factorize(column)[0]
    return np.argsort(values, kind="stable")


def _terms_of_sum(features: pd.DataFrame, y: Array) -> list[str]:
    """The few columns of which the target is an exact weighted sum, such as parts of a total."""
    complete = np.zeros(features.shape[1], bool)
    for places, block in numeric_blocks(features):
        complete[places] = ~np.isnan(block).any(axis=0)
    names = list(features.columns[complete])
    if not 1 < len(names) <= min(200, len(y) // 3):
        return []
    X = np.column_stack([as_numbers(features[name]) for name in names])
    with np.errstate(all="ignore"):
        X, y = (np.nan_to_num((a - a.mean(axis=0)) / a.std(axis=0)) for a in (X, y))
    weights = np.linalg.lstsq(X, y)[0]
    terms = [str(name) for name, weight in zip(names, weights, strict=True) if abs(weight) > 1e-3]
    return terms if np.std(y - X @ weights) < 1e-3 and len(terms) < len(features.columns) else []
