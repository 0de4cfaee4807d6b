"""Which columns of these rows have shifted, each beside what it was like in training."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from deltarule.data.encoders import CategoryEncoder, Column, Encoder
from deltarule.data.profile import (
    NO_LIMIT,
    QUANTILES,
    Count,
    Levels,
    Limit,
    Profile,
    measured,
    quantiles,
)
from deltarule.data.text_encoders import TextEncoder
from deltarule.model.drift import Tally, percent, span
from deltarule.model.evaluation import Evaluation
from deltarule.network.arrays import Array
from deltarule.notes import in_words, quote
from .axes import label
from .common import shown_name

MOST_COLUMNS = 6  # That are shown for each of a note, a shift and their importance.
SHIFT, LARGE_SHIFT = 0.15, 0.25  # Shares of a column's values that have moved.


class Bar(NamedTuple):
    text: str
    marks: list[float]  # From 0 to 1: a share, or the five quantiles of a box plot, or none.


class Pair(NamedTuple):
    title: str
    training: Bar
    here: Bar


class Drift(NamedTuple):
    notes: list[str]  # Of faults, such as a column that is newly empty.
    shifted: list[str]  # The columns' names, the most shifted first.
    is_tested: bool  # Whether there were rows enough for a large shift to show.
    n_compared: int  # Columns.
    columns: list[tuple[str, list[Pair]]]

    @property
    def summary(self) -> str:
        """Of the shifts, if there are any."""
        names, most = [*map(quote, self.shifted)], 3 * MOST_COLUMNS
        names = names[:most] + [f"{len(names) - most:,} more"] * (len(names) > most)
        return f"Many of the values have shifted in {in_words(names)}." if names else ""


def drift(sample: Evaluation, important: list[str]) -> Drift | None:
    """None for a model that has no profile of its training rows."""
    model, rows = sample.model, sample.data.X
    if (profile := model.profile) is None:
        return None
    encoders, tally = model.monitor.encoders, Tally(model.monitor).add(rows)
    columns = [_Column(profile, at, each, rows[each.column]) for at, each in enumerate(encoders)]
    places = {encoder.column: at for at, encoder in enumerate(encoders)}
    shifts = {at: share for at, column in enumerate(columns) if (share := column.shift())}
    shifted = sorted(shifts, key=shifts.__getitem__, reverse=True)
    noted = list(dict.fromkeys(at for at, _ in tally.faults()))
    leading = [places[name] for name in important if name in places]
    shown = dict.fromkeys(at for each in (noted, shifted, leading) for at in each[:MOST_COLUMNS])
    names = [shown_name(model, encoder.column) for encoder in encoders]
    return Drift(
        tally.notes(),
        [names[at] for at in shifted],
        _chance(len(rows), profile.n_rows) <= LARGE_SHIFT,
        len(encoders),
        [(names[at], columns[at].pairs(tally)) for at in shown],
    )


@dataclass(frozen=True)
class _Column:
    profile: Profile
    at: int  # Its place in the profile.
    encoder: Encoder
    cells: Column

    @property
    def _common(self) -> Levels:
        return next(each for each in self.profile.levels if each.column == self.encoder.column)

    def shift(self) -> float:
        """The share of its values that has moved, or 0 if that is small or may be chance."""
        profile, is_category = self.profile, isinstance(self.encoder, CategoryEncoder)
        # Free text has no limit above, nor have times, since later ones are what a forecast is for.
        if not is_category and profile.limits[Limit.HIGH, self.at] == NO_LIMIT:
            return 0.0
        x = measured(self.encoder, self.cells)
        x, n_before = x[np.isfinite(x)], profile.n_rows - profile.counts[Count.EMPTY, self.at]
        emptied = abs(len(x) / len(self.cells) - n_before / profile.n_rows)
        emptied = _notable(emptied, len(self.cells), profile.n_rows)
        if not len(x) or not n_before:
            return emptied
        if is_category:  # The total variation distance, with the rarer levels as one.
            before = np.array(self._common.shares) * profile.n_rows / n_before
            changes = (x[:, None] == self._common.codes).mean(axis=0) - before
            moved = (np.abs(changes).sum() + abs(changes.sum())) / 2
        else:  # Kolmogorov and Smirnov's distance, as far as the training quantiles show it.
            marks = profile.quantiles[:, self.at]
            below, up_to = (x[:, None] < marks).mean(axis=0), (x[:, None] <= marks).mean(axis=0)
            moved = np.maximum(below - QUANTILES, QUANTILES - up_to).max()
        return max(emptied, _notable(moved, len(x), n_before))

    def pairs(self, tally: Tally) -> list[Pair]:
        encoder, x, found = self.encoder, measured(self.encoder, self.cells), []
        before, here = (each.counts[:, self.at] / each.n_rows for each in (self.profile, tally))
        if isinstance(encoder, CategoryEncoder):
            common = self._common
            for code, share in zip(common.codes, common.shares, strict=True):
                title = label(encoder.levels[code - 1], 200)
                found.append(_shares(title, share, np.mean(x == code)))
            others = float(np.mean(np.isfinite(x) & ~np.isin(x, common.codes)))
            usual = round(1 - sum(common.shares) - before[Count.EMPTY], 9)
            if usual > 0:
                found.append(_shares("Any other", usual, others))
        elif not isinstance(encoder, TextEncoder):
            found.append(_boxes(encoder, self.profile.quantiles[:, self.at], x))
        counted = {"Empty": Count.EMPTY}
        if isinstance(encoder, CategoryEncoder | TextEncoder):
            counted = {"Rare or unseen": Count.OUTSIDE} | counted
        shown = [(t, c) for t, c in counted.items() if before[c] or here[c] or not found]
        return found + [_shares(title, before[count], here[count]) for title, count in shown]


def _notable(share: float, n_rows: int, n_before: int) -> float:
    return float(share) if share > max(SHIFT, _chance(n_rows, n_before)) else 0.0


def _chance(n_rows: int, n_before: int) -> float:
    """A distance that two samples of one kind of row pass about once in 1,500 times."""
    return float(2 * (1 / n_rows + 1 / n_before) ** 0.5)


def _shares(title: str, *shares: float) -> Pair:
    return Pair(title, *(Bar(percent(share), [share]) for share in shares))


def _boxes(encoder: Encoder, training: Array, x: Array) -> Pair:
    """On one scale."""
    both = np.array([training, quantiles(x)][: 1 + np.isfinite(x).any().item()])
    halves = both / 2  # So that no difference overflows.
    marks = (halves - halves.min()) / (np.ptp(halves) or 1)
    bars = [Bar(span(encoder, q[0], q[-1]), m.tolist()) for q, m in zip(both, marks, strict=True)]
    return Pair("", bars[0], bars[1] if len(bars) > 1 else Bar("no values", []))
