"""Fitting the encoders of text and of rare levels, without letting a row's target into its inputs.

A score that was fitted to a row would flatter it, so each training row gets its out-of-fold score.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from deltarule.network.arrays import Array
from deltarule.network.losses import target_matrix
from deltarule.tables.cells import distinct_texts
from .dataset import Dataset
from .encoders import Column, Encoder, Numeric, covariates
from .hashing import first_places, row_keys
from .ridge import CrossFit, ridge, shrunk_means
from .splits import fold_numbers, units_of
from .text_columns import Use
from .text_encoders import LevelEncoder, TextEncoder
from .tokens import words

RUNS, MOST_WORDS_FOR_RUNS = [3, 4], 40  # In longer texts, runs cost much and add nothing to words.
MOST_SCORES = 32  # Of an encoder. More classes are projected onto this many directions.
MOST_WEIGHTS = 1 << 21  # Of an encoder: its commonest tokens, times its scores.
FOLDS, TARGETS_AT_A_TIME = 5, 4
# Weaker scores cost the networks more than they give, the more so beside the number itself.
LEAST_R2, LEAST_R2_OF_A_CODE = 0.01, 0.03
NEIGHBOURS = 4  # Different values of a number.
SIGNIFICANT = 3.0  # Standard errors, of the covariance of a column's scores with their targets.


@dataclass
class OutOfFoldCells:
    """The training rows' own values for the inputs that were fitted to those rows: scores of text,
    and tables of levels. They are not saved with a model."""

    cells: dict[str, Array] = field(default_factory=dict)  # By the name of what gives them.
    keys: Array = field(default_factory=lambda: np.empty(0))  # A hash of each row,
    columns: list[str] = field(default_factory=list)  # in these columns and the target.
    # Some of the cells again, with each fold in turn left out as well (folds, ...). A network that
    # knows a row's level could learn that level's total from the usual cells, and so tell the
    # targets of the fold that validates it.
    nested: dict[str, Array] = field(default_factory=dict)

    def without_fold(self, fold: int) -> dict[str, Array]:
        return self.cells | {name: each[fold] for name, each in self.nested.items()}

    def including(
        self, cells: dict[str, Array], nested: dict[str, Array], data: Dataset, columns: list[str]
    ) -> Self:
        if not cells:
            return self
        keys = row_keys(data.X[columns], data.y)
        return type(self)(self.cells | cells, keys, columns, self.nested | nested)

    def of(self, data: Dataset, as_new: Callable[[Any], dict[str, Array]]) -> dict[str, Array]:
        """The cells of more rows to train on, which may include some of these. `as_new` gives those
        of rows that were never seen."""
        if not self.cells:
            return {}
        places = first_places(self.keys, row_keys(data.X[self.columns], data.y))
        new = as_new(data.X)
        return {n: np.where(places < 0, new[n], own[..., places]) for n, own in self.cells.items()}


def fit_text(
    data: Dataset,
    uses: dict[str, Use],
    others: list[Encoder],
    folds: Array | None,
    n_quantiles: int,
) -> tuple[list[Encoder], OutOfFoldCells]:
    """Encoders for those of the columns whose scores say something. `others` are the rest's."""
    if not (blanks := [e for name in uses for e in _blank_encoders(data.X[name], uses[name])]):
        return [], OutOfFoldCells()
    weights = np.ones(len(data)) if data.weights is None else data.weights / data.weights.mean()
    # Only a model with folds of its own needs nested cells, and only for a level that it can tell.
    told = {encoder.column for encoder in others if folds is not None and not data.is_partitioned}
    # Partitions cannot be encoded again for each fold. There, only the rows of levels that the
    # networks cannot tell have a say in the scores.
    levels = {e.column: e for e in others if e.kind == "category" and data.is_partitioned}
    folds = fold_numbers(data, FOLDS, np.random.RandomState(0)) if folds is None else folds
    targets, encoders, cells = _targets(data, weights, others), list[Encoder](), {}
    nested = {}
    units = units_of(replace(data, groups=None))
    numeric = {encoder.column for encoder in others if encoder.kind == "number"}
    ranks = {encoder.column: encoder for encoder in others if encoder.kind == "rank"}
    for blank in blanks:
        column = data.X[blank.column]
        has_say = levels[blank.column].cells(column) == 0 if blank.column in levels else True
        given = weights * has_say, folds, units
        if blank.column in ranks and _order_suffices(targets[0], ranks[blank.column].cells(column)):
            continue
        if blank.column in numeric:
            rough = _beyond_neighbours(targets[-1], column)
            if not _fitted(blank, column, [rough], *given, LEAST_R2_OF_A_CODE)[1].size:
                continue
        encoder, scores, refit = _fitted(blank, column, targets, *given)
        parts = encoder.parts(np, scores).items()
        if numbers := [*filter(None, (Numeric.fit(part, x, n_quantiles) for part, x in parts))]:
            encoders.append(replace(encoder, numbers=numbers))
            cells[encoder.name] = scores
            if encoder.column in told:
                each = [refit(weights * (folds != fold)) for fold in range(folds.max() + 1)]
                nested[encoder.name] = np.array(each, np.float32)
    columns = list(dict.fromkeys(encoder.column for encoder in others + encoders))
    return encoders, OutOfFoldCells().including(cells, nested, data, columns)


def _blank_encoders(column: Column, use: Use) -> Iterator[TextEncoder]:
    if use.text:
        sample = column.iloc[:: 1 + len(column) // 1000].dropna()
        is_short = sum(len(words(str(t))) for t in sample) <= MOST_WORDS_FOR_RUNS * len(sample)
        yield TextEncoder(str(column.name), runs=RUNS if use.runs and is_short else [])
    if use.levels:
        yield LevelEncoder(str(column.name))


def _targets(data: Dataset, weights: Array, others: list[Encoder]) -> list[Array]:
    """The target; and what a linear model of the other columns leaves of it, against which a small
    effect of the text stands out."""
    t = target_matrix(np, data.y, data.n_outputs).astype(float)
    t = t[:, 1:] if data.task == "classification" and data.n_outputs == 2 else t
    t = t - np.average(t, axis=0, weights=weights)
    if data.task == "regression":
        t /= np.maximum(np.abs(t).max(axis=0), 1e-300)
    if t.shape[1] > MOST_SCORES:
        t = t @ np.linalg.qr(np.random.default_rng(0).normal(size=(t.shape[1], MOST_SCORES)))[0]
    if 4 * t.shape[1] > MOST_SCORES or not (X := covariates(others, data.X)).size:
        return [t]
    X = np.column_stack([np.ones(len(t)), X])
    weighted = X.T * weights
    return [t, t - X @ np.linalg.solve(weighted @ X + np.eye(len(weighted)), weighted @ t)]


def _order_suffices(t: Array, ranks: Array) -> bool:
    """Whether neighbours in the order leave so little that scores could only add noise."""
    return bool(_beyond_neighbours(t, pd.Series(ranks)).var() < LEAST_R2_OF_A_CODE * t.var())


def _beyond_neighbours(t: Array, column: Column) -> Array:
    """What a smooth function of a number cannot give: this shows whether it is a code."""
    bins = column.rank(method="dense").fillna(-1).to_numpy() // NEIGHBOURS
    return np.asarray(t - pd.DataFrame(t).groupby(bins).transform("mean").to_numpy())


def _fitted(
    blank: TextEncoder,
    column: Column,
    targets: list[Array],
    weights: Array,
    folds: Array,
    units: Array,
    least: float = LEAST_R2,
) -> tuple[TextEncoder, Array, Callable[[Array], Array]]:
    """With a score for each column of those targets that it predicts; its training cells; and a
    function that gives those cells under other weights."""
    is_level, (places, texts) = isinstance(blank, LevelEncoder), distinct_texts(column)
    found = blank.tokenise(texts)
    tokens, counts = found.frequencies(np.bincount(places, minlength=len(texts)))
    kept = np.argsort(-counts, kind="stable")[: MOST_WEIGHTS // sum(t.shape[1] for t in targets)]
    kept = np.sort(kept[counts[kept] >= (1 if is_level else 2)])
    nothing = blank, blank.no_cells, np.asarray
    if not len(kept):
        return nothing
    idf = 1 + np.log((1 + len(places)) / (1 + counts[kept])) * (not is_level)
    known: Any = {"tokens": tokens[kept], "idf": idf.astype(np.float32)}
    A = replace(blank, **known, weights=np.empty((len(kept), 0))).tf_idf(found)[places]

    def cross_fit(t: Array, weights: Array) -> CrossFit:
        lots = np.array_split(t, -(-t.shape[1] // TARGETS_AT_A_TIME), axis=1)
        each = [(shrunk_means if is_level else ridge)(A, lot, weights, folds) for lot in lots]
        return CrossFit(*map(np.hstack, zip(*each, strict=True)))

    fits, predicted = [], []
    for t in targets:
        scaled = (t / max(t.std(), 1e-300)).astype(np.float32)
        if _helps((fit := cross_fit(scaled, weights)).out_of_fold, scaled, weights, units, least):
            fits.append(fit)
            predicted.append(scaled)
    if not fits:
        return nothing

    def refit(weights: Array) -> Array:
        return np.hstack([cross_fit(t, weights).out_of_fold for t in predicted]).T

    learnt, scores = map(np.hstack, zip(*fits, strict=True))
    return replace(blank, **known, weights=learnt), scores.T.astype(float), refit


def _helps(scores: Array, t: Array, weights: Array, units: Array, least: float) -> bool:
    """Whether they go with the targets beyond chance, with a squared correlation of `least`.

    The copies of a row are one of the `units`, since they share their luck.
    """
    products, *squares = (
        weights * (a * b).sum(axis=1) for a, b in ((scores, t), (scores, scores), (t, t))
    )
    bar = max(
        SIGNIFICANT * np.linalg.norm(np.bincount(units, products)),
        np.sqrt(least * np.prod(np.sum(squares, axis=1))),
    )
    return bool(products.sum() > bar)
