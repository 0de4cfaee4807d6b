"""An honest score, and then a model of all the rows."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace

import joblib
import numpy as np
import pandas as pd

from deltarule import clock
from deltarule.estimators.base import Estimator
from deltarule.files import PathLike
from deltarule.model.checkpoint import Checkpoint
from deltarule.model.record import Model
from deltarule.model.scores import Scores, evaluate
from deltarule.network.arrays import Array
from deltarule.tables import ReadOptions, Table
from deltarule.training.run import Callback, Progress
from deltarule.workflow.dataset import Dataset
from deltarule.workflow.fitting import fit, score
from deltarule.workflow.holdout import held_out_parts, pooled
from deltarule.workflow.origin import Origin
from deltarule.workflow.rows import check_columns, labelled_rows, load_like, rows_of
from deltarule.workflow.summaries import score_record

Watcher = Callable[[str, Progress], None]  # Told the stage; the fraction is of all the work.

_log = logging.getLogger("deltarule")


def read_test(data: Dataset, path: PathLike, options: ReadOptions) -> Table:
    """Read a test file before training, so that a fault in it costs no time."""
    needed = [*data.features.columns, data.target_name]
    table = load_like(data.origin, path, options, [*needed, data.origin.weight], data.target_name)
    weight = data.origin.weight if data.origin.weight in table.frame else None
    try:
        check_columns(table.frame, needed)
        labelled_rows(table, data.target_name, weight, [])
    except ValueError as error:
        raise ValueError(f"Cannot test on {path}. {error}") from None
    return table


def train(
    estimator: Estimator,
    data: Dataset,
    test: Table | None = None,
    *,
    time_limit: float | None = None,
    checkpoint: PathLike | None = None,
    watcher: Watcher | None = None,
) -> Model:
    """A model of all the rows, with its score in `Origin.summary`.

    Without a `test` table the score is that of other models, trained in the same way on all but
    the rows that they are scored on.
    """
    parts, method = ([], "test") if test else held_out_parts(data, estimator.random_state)
    keeper = [_SharedCheckpoint(checkpoint, data)] if checkpoint else []
    work = [len(data) - len(held) for held in parts] + [len(data)]
    deadline = time_limit and clock.now() + time_limit

    def fit_stage(at: int, name: str, rows: Dataset) -> Model:
        seconds = deadline and max(1e-3, (deadline - clock.now()) * work[at] / sum(work[at:]))
        stage = _Stage(name, sum(work[:at]) / sum(work), work[at] / sum(work), watcher)
        return fit(estimator, rows, [*keeper, stage], seconds)

    results = []
    for at, held in enumerate(parts):
        model = fit_stage(at, "Scoring", data.take(np.delete(np.arange(len(data)), held)))
        results.append(score(model, data.take(held)))
    model = fit_stage(len(parts), "Training", data)

    scores = results[0] if parts else None
    if len(parts) > 1:
        # A class that is common in one part is rare in the rest, so a guess made from the rest
        # does worse than chance, and would flatter the model.
        baseline = score(model, data.take(np.concatenate(parts))).baseline
        own = pooled(results, [data.take(held) for held in parts])
        scores = Scores(sum(map(len, parts)), own, baseline)
    if test:
        rows = rows_of(model, test, labelled=True)
        for note in rows.notes:
            _log.warning("Test file: %s", note)
        scores = evaluate(model, rows.features, rows.target, rows.weights)
    record = scores and {"method": method} | score_record(model, scores, with_confusion=False)
    replace(Origin.of(model), summary={"rows": data.n_rows, "score": record}).store(model)
    return model


@dataclass
class _Stage(Callback):
    """Reports one fit as a part of all the work."""

    name: str
    start: float
    share: float
    watcher: Watcher | None

    def __call__(self, progress: Progress) -> None:
        if self.watcher:
            fraction = self.start + self.share * progress.fraction
            self.watcher(self.name, replace(progress, fraction=fraction))

    def on_steps(self, progress: Progress) -> None:
        self(progress)


class _SharedCheckpoint(Checkpoint):
    """One file for all the fits: their runs follow one another, like those of an ensemble."""

    def __init__(self, path: PathLike, data: Dataset) -> None:
        super().__init__(path)
        self._data, self._begun = data, False

    def on_fit(self, identity: Callable[[], str]) -> None:
        if not self._begun:  # The first fit's identity lacks the rows held out of it.
            data, self._begun = self._data, True
            hashed: list[Array | None] = [data.target, data.weights, data.groups, data.times]
            hashed.append(pd.util.hash_pandas_object(data.features, index=False).to_numpy())
            super().on_fit(lambda: str(joblib.hash([identity(), hashed])))
