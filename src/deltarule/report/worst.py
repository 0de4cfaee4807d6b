"""The rows that a model gets most wrong, as text."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from deltarule.data.tokens import LONGEST_TEXT
from deltarule.model.evaluation import Evaluation
from deltarule.model.reasons import cell_text, reasons
from deltarule.network.arrays import Array
from .common import shown_name
from .layers import passes

MOST_ROWS, MOST_COLUMNS, MOST_REASONS = 10, 6, 3
SURE, MOST_TIED = 1e-12, 5000

# The rows; for each, the class, label or target that its reasons are for; and cells by heading.
Found = tuple[Array, Array, dict[str, Any]]


class Worst(NamedTuple):
    place: str
    answers: dict[str, str]  # Such as "true" and "predicted".
    reasons: list[tuple[str, str]]  # Each one's size, and what it is.
    cells: dict[str, str]


def worst_rows(sample: Evaluation, columns: list[str], place: Callable[[int], str]) -> list[Worst]:
    """With their cells in the first few of `columns`. Of a classifier, only mistakes are listed."""
    find = {"regression": _numbers, "multilabel": _labels, "classification": _classes}[sample.task]
    rows, outputs, answers = find(sample)
    if not len(rows):
        return []
    model, X = sample.model, sample.data.X.iloc[rows]
    found = reasons(model, X, outputs, MOST_REASONS)

    def reason(column: str, value: str | None, words: str | None, part: float) -> tuple[str, str]:
        size = f"{part:+,.0f}" if 100 <= abs(part) < 1e15 else f"{part:+.3g}"
        if model.encoding.kind(column) == "text" and value:
            return size, f"{column}: {words}" if words else column
        return size, f"{shown_name(model, column)} = {_text(value)}"

    return [
        Worst(
            place(int(sample.data.ids[row])),
            {heading: str(each[at]) for heading, each in answers.items()},
            [reason(*each) for each in zip(*(f[at] for f in found), strict=True) if each[-1]],
            {shown_name(model, n): _text(cell_text(X[n].iloc[at])) for n in columns[:MOST_COLUMNS]},
        )
        for at, row in enumerate(rows)
    ]


def _largest(badness: Array, wrong: Array) -> Array:
    rows = np.flatnonzero(wrong)
    return rows[np.argsort(-badness[rows], kind="stable")[:MOST_ROWS]]


def _numbers(sample: Evaluation) -> Found:
    """Of several outputs, each row shows its worst, measured in that output's own deviations."""
    deviations = sample.data.y.std(axis=0)
    errors = np.abs(sample.data.y - sample.estimates) / np.where(deviations > 0, deviations, 1)
    rows = _largest(errors.max(axis=1), errors.any(axis=1))
    outputs = errors[rows].argmax(axis=1)
    true, predicted = sample.data.y[rows, outputs], sample.estimates[rows, outputs]
    which = {"output": [sample.names[c] for c in outputs]} if len(sample.names) > 1 else {}
    # Enough decimals for three digits of the error, however large the values are beside it.
    decimals = np.maximum(0, 2 - np.floor(np.log10(np.abs(true - predicted)))).astype(int)
    numbers = {"true": true, "predicted": predicted, "error": true - predicted}
    written = {
        name: [f"{value:,.{count}f}" for value, count in zip(values, decimals, strict=True)]
        for name, values in numbers.items()
    }
    return rows, outputs, which | written


def _labels(sample: Evaluation) -> Found:
    said, true = sample.predictions.predicted == 1, sample.data.y == 1
    rows = _largest(((sample.estimates - true) ** 2).sum(axis=1), (said != true).any(axis=1))
    names = np.array(sample.names, object)
    sides = {"missed": true & ~said, "false alarm": said & ~true}
    answers = {k: [", ".join(names[row]) or "–" for row in v[rows]] for k, v in sides.items()}
    outputs = (np.abs(sample.estimates - true) * (said != true))[rows].argmax(axis=1)
    return rows, outputs, answers | {"reasons for": names[outputs]}


def _classes(sample: Evaluation) -> Found:
    true, names, said = sample.data.y, sample.class_names, sample.predictions.predicted
    scores = sample.estimates if sample.model.has_probabilities else sample.outputs
    scores = np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores
    own = (scores * sample.truth).sum(axis=1)
    has_probabilities, wrong = sample.model.has_probabilities, said != true
    badness = -np.log(np.maximum(own, SURE)) if has_probabilities else scores.max(axis=1) - own
    if has_probabilities and len(tied := np.flatnonzero(wrong & (own <= SURE))[:MOST_TIED]):
        badness[tied] += _margins(Evaluation(sample.model, sample.data.take(tied)))
    rows = _largest(badness, wrong)
    answers = {"true": [names[k] for k in true[rows]], "predicted": [names[k] for k in said[rows]]}
    if has_probabilities:
        answers["probability of true"] = [f"{p:.2g}" if p > SURE else "< 1e-12" for p in own[rows]]
    positive = sample.model.positive
    return rows, said[rows] if positive is None else np.full(len(rows), positive), answers


def _margins(sample: Evaluation) -> Array:
    """How far the true class's weighted sum is behind, where probabilities no longer tell."""
    u = passes(sample)[0][-1].u
    u = np.hstack([0 * u, u]) if u.shape[1] == 1 else u
    return np.asarray(u.max(axis=1) - np.where(sample.truth, u, u.min(axis=1)[:, None]).max(axis=1))


def _text(cell: str | None) -> str:
    """As much as a model reads."""
    return cell[:LONGEST_TEXT] if cell else "–"
