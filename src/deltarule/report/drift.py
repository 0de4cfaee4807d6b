"""The most important columns of these rows, each beside what it was like in training."""

from typing import NamedTuple

import numpy as np

from deltarule.data.encoders import CategoryEncoder, Encoder
from deltarule.data.profile import Count, measured, quantiles
from deltarule.data.text_encoders import TextEncoder
from deltarule.model.drift import Tally, percent, span
from deltarule.model.evaluation import Evaluation
from deltarule.network.arrays import Array
from .axes import label
from .common import shown_name

MOST_COLUMNS = 6  # That are shown for their importance. Those with a note are shown besides.


class Bar(NamedTuple):
    text: str
    marks: list[float]  # From 0 to 1: a share, or the five quantiles of a box plot, or none.


class Pair(NamedTuple):
    title: str
    training: Bar
    here: Bar


class Drift(NamedTuple):
    notes: list[str]
    columns: list[tuple[str, list[Pair]]]


def drift(sample: Evaluation, important: list[str]) -> Drift | None:
    """None for a model that has no profile of its training rows."""
    model, rows = sample.model, sample.data.X
    if (profile := model.profile) is None:
        return None
    encoders, tally = model.monitor.encoders, Tally(model.monitor).add(rows)
    places = {encoder.column: at for at, encoder in enumerate(encoders)}
    levels = {each.column: each for each in profile.levels}

    def pairs(at: int) -> list[Pair]:
        encoder = encoders[at]
        x, found = measured(encoder, rows[encoder.column]), []
        before, here = profile.counts[:, at] / profile.n_rows, tally.counts[:, at] / tally.n_rows
        if isinstance(encoder, CategoryEncoder):
            common = levels[encoder.column]
            for code, share in zip(common.codes, common.shares, strict=True):
                found.append(
                    _shares(label(encoder.levels[code - 1], 200), share, np.mean(x == code))
                )
        elif not isinstance(encoder, TextEncoder):
            found.append(_boxes(encoder, profile.quantiles[:, at], x))
        counted = {"Empty": Count.EMPTY}
        if isinstance(encoder, CategoryEncoder | TextEncoder):
            counted = {"Rare or unseen": Count.OUTSIDE} | counted
        shown = [(t, c) for t, c in counted.items() if before[c] or here[c] or not found]
        return found + [_shares(title, before[count], here[count]) for title, count in shown]

    noted = list(dict.fromkeys(at for at, _ in tally.faults()))
    leading = [places[name] for name in important if name in places]
    columns = dict.fromkeys(noted[:MOST_COLUMNS] + leading[:MOST_COLUMNS])
    named = [(shown_name(model, encoders[at].column), pairs(at)) for at in columns]
    return Drift(tally.notes(), named)


def _shares(title: str, *shares: float) -> Pair:
    return Pair(title, *(Bar(percent(share), [share]) for share in shares))


def _boxes(encoder: Encoder, training: Array, x: Array) -> Pair:
    """On one scale."""
    both = np.array([training, quantiles(x)][: 1 + np.isfinite(x).any().item()])
    halves = both / 2  # So that no difference overflows.
    marks = (halves - halves.min()) / (np.ptp(halves) or 1)
    bars = [Bar(span(encoder, q[0], q[-1]), m.tolist()) for q, m in zip(both, marks, strict=True)]
    return Pair("", bars[0], bars[1] if len(bars) > 1 else Bar("no values", []))
