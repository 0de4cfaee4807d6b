"""Finding the combinations of columns that explain a model's errors.

A candidate sorts the rows into bins. It is kept if rows of one bin err alike, more than the best of
so many candidates would by chance, and more than its columns explain alone. Each fold chooses on
its own training rows, or the out-of-fold error would flatter the choice. There are K candidates, F
folds and N rows.
"""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from deltarule.network.arrays import Array
from .combinations import ARITHMETIC, COUNT, MEAN, Combination, level_keys
from .encoders import MOST_ONE_HOT_LEVELS, Numeric

MOST_KEPT, MOST_FOR_A_FOLD = 24, 10
MOST_NUMBERS, MOST_CATEGORIES = 100, 30  # That are paired.
MOST_CELLS, ROWS = 20_000_000, (3000, 30_000)  # Of all the candidates, and the range of their rows.
FEW_NUMBERS = 12  # Different values of a column.
BINS, COUNT_BINS = 24, 8
MOST_DIRECTIONS = 2  # Of the errors, if there are several outputs.
# Standard errors beyond what the best would reach by chance. If one candidate is clear, those that
# are merely likely go to the trial with it.
CLEAR, LIKELY = 1.8, -1.0
MOST_KEYS = 1 << 15  # Of a table: the commonest.
FEWEST_ROWS = 2  # Of a key, so that no model file gives away one row's target.
SHRINKAGE = 5.0  # Of a mean, in rows of the overall mean.


class Candidate(NamedTuple):
    operation: str
    columns: list[str]


class Rows(NamedTuple):
    """The training rows, with a model's errors on them."""

    numbers: Mapping[str, Array]  # The cells of each column that may be combined.
    categories: Mapping[str, Array]
    targets: Array  # (N, C)
    errors: Array  # (N, C)
    weights: Array
    folds: Array
    allows_means: bool = True


class Found(NamedTuple):
    combination: Combination
    values: Array  # Of the training rows. A table's come from the other folds.
    is_chosen: Array  # By each fold.
    nested: Array | None = None  # A mean's values with each fold left out as well (F, N).


def find_combinations(rows: Rows, n_quantiles: int) -> list[Found]:
    """The clearest first. There are none unless some are well beyond chance."""
    families = [each for each in (_of_numbers(rows), *_of_categories(rows)) if each[0]]
    candidates = [candidate for family, _ in families for candidate in family]
    # The largest of K standard normal values is about √(2 ln K).
    by_family = [z - np.sqrt(2 * np.log(z.shape[1] + 1)) for _, z in families]
    if not families or (excess := np.hstack(by_family)).max(axis=1).mean() < CLEAR:
        return []
    ranks = np.hstack([rankdata(-each, "ordinal", axis=1) for each in by_family])
    for most in range(MOST_FOR_A_FOLD, 0, -1):
        is_chosen = (ranks <= most) & (excess > LIKELY)
        if len(kept := np.flatnonzero(is_chosen.any(axis=0))) <= MOST_KEPT:
            break
    kept = kept[np.argsort(-excess[:, kept].mean(axis=0), kind="stable")]
    found = (_fitted(candidates[at], rows, n_quantiles, is_chosen[:, at]) for at in kept)
    return list(filter(None, found))


class _BinTest:
    """On a shuffled sample of the rows, whose order then breaks ties by chance."""

    def __init__(self, rows: Rows, n_candidates: int) -> None:
        size = np.clip(MOST_CELLS // max(1, n_candidates), *ROWS)
        self.sample = np.random.default_rng(0).permutation(len(rows.folds))[:size]
        self.folds, self.n_folds = rows.folds[self.sample], rows.folds.max() + 1
        errors = _main_directions(rows.errors, rows.weights) * rows.weights[:, None]
        self.errors = errors[self.sample, :MOST_DIRECTIONS].T

    def of_bins(self, bins: Array) -> Array:
        """From each row's bin (K, N), how far the errors within bins go together, in standard
        errors, on the rows outside each fold (F, K)."""
        shape = len(bins), bins.max() + 1, self.n_folds
        cells = ((np.arange(len(bins))[:, None] * shape[1] + bins) * shape[2] + self.folds).ravel()

        def outside_folds(values: Array | None) -> Array:
            weights = None if values is None else np.tile(values, len(bins))
            sums = np.bincount(cells, weights, np.prod(shape)).reshape(shape)
            return np.asarray(sums.sum(axis=2, keepdims=True) - sums)

        counts, total, variance = outside_folds(None), 0.0, 1e-9
        for errors in self.errors:
            sums, squares = outside_folds(errors), outside_folds(errors**2)
            # A bin's own squares alone would be too few where a rare class happens to be absent.
            expected = (squares + counts * np.mean(errors**2)) / 2 + 1e-300
            total += ((sums**2 - squares) / expected).sum(axis=1)
            variance += 2 * ((squares / expected) ** 2 * (counts > 1)).sum(axis=1)
        return np.asarray(total / np.sqrt(variance)).T

    def of_values(self, values: Array, n_bins: int) -> Array:
        """The same for numbers (K, N), in bins of equal counts."""
        order = np.where(np.isfinite(values), values, np.inf).argsort(axis=1)
        bins, n_rows = np.empty_like(order), order.shape[1]
        np.put_along_axis(bins, order, np.arange(n_rows)[None] * n_bins // n_rows, axis=1)
        return self.of_bins(bins)


def _main_directions(values: Array, weights: Array) -> Array:
    """Their principal components, the largest first, each signed to rise with its main column."""
    centred = values - np.average(values, axis=0, weights=weights)
    axes = np.linalg.eigh(centred.T * weights @ centred)[1][:, ::-1]
    main = axes[np.abs(axes).argmax(axis=0), np.arange(len(axes))]
    return np.asarray(centred @ (axes * np.sign(main)))


def _of_numbers(rows: Rows) -> tuple[list[Candidate], Array]:
    """A network needs no help with two columns that both have few values."""
    names, n_varied = _by_variety(rows.numbers, MOST_NUMBERS, FEW_NUMBERS)
    n_pairs = sum(len(names) - 1 - at for at in range(n_varied))
    test = _BinTest(rows, len(ARITHMETIC) * n_pairs)
    X = np.array([rows.numbers[name][test.sample] for name in names])
    candidates, scores = [], [np.empty((test.n_folds, 0))]
    own = test.of_values(X, BINS).clip(min=0) if n_pairs else scores[0]
    for at, name in enumerate(names[: min(n_varied, len(names) - 1)]):
        for symbol, operation in ARITHMETIC.items():
            with np.errstate(all="ignore"):
                values = operation(X[at], X[at + 1 :]).astype(np.float32)
            scores.append(test.of_values(values, BINS) - own[:, [at]] - own[:, at + 1 :])
            candidates += [Candidate(symbol, [name, other]) for other in names[at + 1 :]]
    return candidates, np.hstack(scores)


def _of_categories(rows: Rows) -> Iterator[tuple[list[Candidate], Array]]:
    """The counts, and then the means. Again, one of a pair must have many levels."""
    names, n_varied = _by_variety(rows.categories, MOST_CATEGORIES, MOST_ONE_HOT_LEVELS + 1)
    large = names[:n_varied]
    pairs = [[first, last] for first, last in combinations(names, 2) if first in large]
    candidates = [[name] for name in large] + pairs
    test = _BinTest(rows, 2 * len(candidates))

    def scores(columns: list[str]) -> Array:
        """Of their count and of their mean (2, F)."""
        bins = pd.factorize(level_keys([rows.categories[c][test.sample] for c in columns]))[0]
        of_count = test.of_values(np.bincount(bins)[bins][None], COUNT_BINS)
        return np.hstack([of_count, test.of_bins(bins[None])]).T

    own = {name: scores([name]) for name in names if large}
    found = [own[name] for name in large]
    found += [scores([a, b]) - np.maximum(own[a], own[b]).clip(min=0) for a, b in pairs]
    for at, operation in enumerate([COUNT, MEAN] if rows.allows_means else [COUNT]):
        named = [Candidate(operation, columns) for columns in candidates]
        yield named, np.transpose([each[at] for each in found])


def _by_variety(cells: Mapping[str, Array], most: int, few: int) -> tuple[list[str], int]:
    """The `most` columns that have the most values. First come those with more than a `few`, in the
    table's order, and their count is returned too."""
    counts = {name: len(pd.unique(values)) for name, values in cells.items()}
    kept = {*sorted(cells, key=lambda name: -counts[name])[:most]}
    names = sorted((name for name in cells if name in kept), key=lambda name: counts[name] <= few)
    return names, sum(counts[name] > few for name in names)


def _fitted(candidate: Candidate, rows: Rows, n_quantiles: int, is_chosen: Array) -> Found | None:
    """None if it has too few values to be binned."""
    operation, columns = candidate
    table: list[Array] = []
    nested = None
    if operation in ARITHMETIC:
        with np.errstate(all="ignore"):
            values = ARITHMETIC[operation](*(rows.numbers[name] for name in columns))
    else:
        keys = level_keys([rows.categories[name] for name in columns])
        *table, values, nested = _table(operation, keys, rows)
    number = Numeric.fit("value", values, n_quantiles)
    if number is None or number.edges is None:
        return None
    combination = Combination(operation, columns, number, *table)
    return Found(combination, values, is_chosen, nested if operation == MEAN else None)


def _table(operation: str, row_keys: Array, rows: Rows) -> tuple[Array, Array, Array, Array]:
    """Its keys and their values; each row's value by the other folds, to which it is as new as a
    later row will be to the table; and those values with each fold left out as well."""
    keys, places, counts = np.unique(row_keys, return_inverse=True, return_counts=True)
    n_folds = rows.folds.max() + 1
    commonest = np.argsort(-counts, kind="stable")[:MOST_KEYS]
    is_kept = np.isin(np.arange(len(keys)), commonest) & (counts >= FEWEST_ROWS)
    target = _main_directions(rows.targets, rows.weights)[:, 0]
    # The rows, their weight and their weighted target (3, keys, F).
    terms = np.ones(len(places)), rows.weights, rows.weights * target
    cells, size = places * n_folds + rows.folds, len(keys) * n_folds
    within = np.reshape([np.bincount(cells, each, size) for each in terms], (3, -1, n_folds))
    outside = within.sum(axis=2, keepdims=True) - within

    def value(sums: Array) -> Array:
        return np.asarray(sums[2] / (sums[1] + SHRINKAGE) if operation == MEAN else sums[1])

    def of_rows(sums: Array) -> Array:
        return np.where(is_kept[places] & (sums[0] >= FEWEST_ROWS), value(sums), 0)

    own = outside[:, places, rows.folds]
    others = (within[:, places, fold] * (rows.folds != fold) for fold in range(n_folds))
    nested = np.array([of_rows(own - each) for each in others], np.float32)
    table = value(outside[:, is_kept]).mean(axis=1).astype(np.float32)
    return keys[is_kept], table, of_rows(own), nested
