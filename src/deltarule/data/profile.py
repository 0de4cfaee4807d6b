"""What the training rows were like, in a few numbers for each column: see `model/drift.py`.

Every kind of cell is measured by one number, so that the same limits serve them all: a number or a
date by its value, a category by its level's code (0 if unseen), and free text by the share of its
words that the model knows. A missing cell is NaN. N is the number of rows, and C of columns.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, Self

import numpy as np
import pandas as pd

from deltarule.network.arrays import Array
from deltarule.tables.cells import NA_VALUES, distinct_texts
from deltarule.tables.schema import RAREST_LEVEL
from .encoders import CategoryEncoder, Column, Encoder, NumberEncoder
from .encoding import Encoding
from .sparse import dense_columns
from .text_encoders import TextEncoder
from .timeline import rises_with_time
from .tokens import text_tokens

QUANTILES = 0.01, 0.25, 0.5, 0.75, 0.99
MARGIN = 0.5  # How far past the outer quantiles a value may lie, as a share of their distance.
MAGNITUDE = 10  # How many times too small a number in another unit is.
REACH = 3  # In ranges, at least: how far past all the training values one may lie without remark.
FEW_VALUES = 20  # Fewer show little of a column's tail.
LEVELS = 5  # The commonest of a category, whose shares are kept.
FEWEST_UNSEEN = 3  # Rows of unknown words that could be drift, so fewer need not be split.
TEXT_START = 60  # Characters that are enough to judge a text by.
# Of more plain numbers than this, such as pixels, a few spread among them stand for all.
MOST_COLUMNS, SAMPLED_COLUMNS = 500, 25
CELLS_AT_A_TIME = 1 << 18
NO_LIMIT = float(np.finfo(float).max)  # A model file holds no infinity.


class Count(IntEnum):
    """What is counted in each column. `VALUES` leave out zeros, which are the same in any unit."""

    EMPTY, VALUES, OUTSIDE, SMALL, HUGE = range(5)


class Limit(IntEnum):
    """The usual range; the least usual size; and the range past which one value is enough."""

    LOW, HIGH, LEAST, LOWEST, HIGHEST = range(5)


@dataclass(frozen=True, eq=False)
class Levels:
    column: str
    codes: list[int]
    shares: list[float]


@dataclass(frozen=True, eq=False)
class Profile:
    n_rows: int
    quantiles: Array  # (`QUANTILES`, C)
    limits: Array  # (`Limit`, C)
    counts: Array  # (`Count`, C)
    levels: list[Levels]

    def fits(self, encoding: Encoding) -> bool:
        encoders = profiled(encoding)
        shapes = [(n, len(encoders)) for n in (len(QUANTILES), len(Limit), len(Count))]
        return [self.quantiles.shape, self.limits.shape, self.counts.shape] == shapes

    @classmethod
    def of(cls, encoding: Encoding, rows: Any, times: Array | None = None) -> Self | None:
        """None unless the rows were read as a table."""
        if encoding.schema is None:
            return None
        encoders, columns, levels = profiled(encoding).values(), [], []
        if isinstance(rows, np.ndarray):
            rows = pd.DataFrame(rows, columns=encoding.names, copy=False)
        rows = dense_columns(rows, encoding.names, [encoder.column for encoder in encoders])
        for encoder in encoders:
            x = _finite(measured(encoder, rows[encoder.column]))
            if isinstance(encoder, CategoryEncoder):
                common = pd.Series(x[x > 0].astype(int)).value_counts(sort=False).sort_index()
                shares = common.nlargest(LEVELS) / len(x)
                levels.append(Levels(encoder.column, shares.index.tolist(), shares.tolist()))
                # A row's level counts as seen only if the other rows would have kept it.
                x = np.where(np.isin(x, common.index[common <= RAREST_LEVEL]), 0, x)
            known = np.isfinite(x)
            is_time = times is not None and rises_with_time(x[known], times[known])
            limits = np.clip(_limits(encoder, x[known], is_time), -NO_LIMIT, NO_LIMIT)
            columns.append((quantiles(x), limits, faults(x, limits).sum(axis=1)))
        marks, limits, counts = map(np.column_stack, zip(*columns, strict=True))
        return cls(rows.shape[0], marks, limits, counts.astype(np.int32), levels)

    def merged(self, later: Self | None) -> Self:
        """After training on more rows. Its limits let both pass, and its quantiles are a mean."""
        if later is None:
            return self
        present = [each.n_rows - each.counts[Count.EMPTY] for each in (self, later)]
        share = present[1] / np.maximum(sum(present), 1)
        both, is_upper = (
            (self.limits, later.limits),
            np.isin(list(Limit), [Limit.HIGH, Limit.HIGHEST])[:, None],
        )
        limits = np.where(is_upper, np.maximum(*both), np.minimum(*both))
        return replace(
            max(self, later, key=lambda each: each.n_rows),
            n_rows=self.n_rows + later.n_rows,
            quantiles=(1 - share) * self.quantiles + share * later.quantiles,
            limits=np.select([share == 0, share == 1], both, limits),
            counts=self.counts + later.counts,
        )


def profiled(encoding: Encoding) -> dict[int, Encoder]:
    """The first encoder of each input, by the column's place in rows as read."""
    if not encoding.encoders:
        count = encoding.n_columns
        places = range(0, count, 1 if count <= MOST_COLUMNS else -(-count // SAMPLED_COLUMNS))
        return {at: NumberEncoder(encoding.names[at]) for at in places}
    first = {encoder.column: encoder for encoder in reversed(encoding.encoders)}
    encoders = enumerate(map(first.__getitem__, encoding.used_columns))
    return {at: e for at, e in encoders if e.kind != "exposure"}  # That may be 1, for a rate.


def measured(encoder: Encoder, column: Column) -> Array:
    """A number for each cell (N,)."""
    if isinstance(encoder, CategoryEncoder):
        places, texts = encoder.texts(column)
        return np.asarray(np.array([_level_code(encoder, text) for text in texts])[places])
    if isinstance(encoder, TextEncoder):
        places, texts = distinct_texts(column)
        shares = _known_shares(encoder, texts, len(places))
        shares = np.where(list(map(_is_missing, texts)), np.nan, shares)
        return np.asarray(shares[places])
    return encoder.cells(column)


def measured_blocks(encoding: Encoding, encoders: dict[int, Encoder], rows: Any) -> Iterator[Array]:
    """The same for rows as read, some at a time (N, C)."""
    step = max(1, CELLS_AT_A_TIME // rows.shape[1])
    for start in range(0, n_rows := rows.shape[0], step):
        part = rows if n_rows <= step else getattr(rows, "iloc", rows)[start : start + step]
        if encoding.encoders:
            yield _finite(np.array([measured(e, part[e.column]) for e in encoders.values()]).T)
        else:
            x = encoding.transform(part)[:, list(encoders)]
            yield _finite(x.toarray() if hasattr(x, "toarray") else x)


def faults(x: Array, limits: Array) -> Array:
    """Whether each cell is counted (`Count`, ...)."""
    low, high, least, lowest, highest = limits
    outside, filled = (x < low) | (x > high), np.abs(x) > 0
    small, huge = filled & (np.abs(x) < least), (x < lowest) | (x > highest)
    return np.array([np.isnan(x), outside | filled, outside, small, huge])


def quantiles(x: Array) -> Array:
    """Zeros, if there is no value."""
    x = np.sort(x[np.isfinite(x)])
    return x[np.rint(np.multiply(QUANTILES, len(x) - 1)).astype(int)] if len(x) else np.zeros(5)


def _limits(encoder: Encoder, x: Array, is_time: bool) -> list[float]:
    """One for each `Limit`."""
    if isinstance(encoder, CategoryEncoder):
        return [0.5, NO_LIMIT, 0, -NO_LIMIT, NO_LIMIT]
    low, _, median, _, high = quantiles(x).tolist()
    if isinstance(encoder, TextEncoder):
        return [median / 2, NO_LIMIT, 0, -NO_LIMIT, NO_LIMIT]
    margin = MARGIN * (high - low)
    if is_time or encoder.kind == "date":  # Later times are what a forecast is for.
        return [low - margin, NO_LIMIT, 0, -NO_LIMIT, NO_LIMIT]
    least = quantiles(np.abs(x[x != 0]))[3].item() / MAGNITUDE
    distances = np.abs(x[x != median] - median)
    if not len(distances):
        return [low, high, least, -NO_LIMIT, NO_LIMIT]
    # The heavier the tail and the less of it was seen, the farther a real value may lie.
    heaviness = distances.max().item() / np.median(distances).item()
    lowest, highest = x.min().item(), x.max().item()
    reach = (highest - lowest) * max(REACH, heaviness) * max(1, FEW_VALUES / len(distances)) ** 2
    # A column that kept one sign in training is expected to keep it.
    low = max(low - margin, 0) if lowest >= 0 else low - margin
    high = min(high + margin, 0) if highest <= 0 else high + margin
    return [low, high, least, lowest - reach, highest + reach]


def _finite(x: Array) -> Array:
    """As to the model, infinity is missing."""
    return np.where(np.isfinite(x), x, np.float64("nan"))


def _is_missing(text: str) -> bool:
    return text.strip().lower() in NA_VALUES


def _level_code(encoder: CategoryEncoder, text: str) -> float:
    """A word such as NA is missing unless it is a level."""
    if code := encoder.code(text):
        return code if encoder.levels[code - 1] else np.nan
    return np.nan if _is_missing(text) or text in encoder.missing else 0.0


def _known_shares(encoder: TextEncoder, texts: list[str], n_rows: int) -> Array:
    """Of each text's words and pairs of words."""
    # An encoder of levels knows every training row, which says nothing of new ones.
    if encoder.kind == "level" or n_rows < FEWEST_UNSEEN:
        return np.ones(len(texts))
    tokens, starts = text_tokens([text[:TEXT_START] for text in texts], ())
    is_known = encoder.places(tokens) >= 0  # Every text has a token, for the whole of it.
    return np.asarray(np.add.reduceat(is_known, starts[:-1], dtype=float) / np.diff(starts))
