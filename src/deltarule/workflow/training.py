"""`train`: from a table and the command's options to a scored model."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from deltarule.data.counts import expanded
from deltarule.data.dataset import Dataset
from deltarule.estimators.base import Estimator
from deltarule.estimators.rules import NONE, POSITIVE, either
from deltarule.files import PathLike, is_path, locked
from deltarule.model.evaluation import Evaluation
from deltarule.tables import ReadOptions, Table, load_table
from deltarule.tables.frames import check_columns
from deltarule.tables.options import quote
from . import holdout, paths, rows
from .folder import check_in_memory, on_cluster
from .learners import Learner
from .parsing import PARSERS
from .partitioned import prepare_folder
from .roles import Roles, TrainingTable, prepare, uninformative_text

_log = logging.getLogger("deltarule")


def train(data: Any, target: str | int | None = None, **options: Any) -> Any:
    """Train a model on a table and score it, as the command `deltarule train` does.

    It infers the task, leaves identifiers out, scores a model on held-out rows, and then fits one
    to all the rows. What it notices in the table is logged as warnings.

    Parameters
    ----------
    data : path, or a pandas, polars or Arrow frame, or a list of dicts
        The table, with its target. A path may be any file that `read_table` reads, or a folder of
        such files.
    target : column, optional
        What to predict. By default the last column that has no other role. Here and below, a
        column is a name or a position from 1.
    task : {"classification", "regression"}, optional
        By default it is inferred.
    drop, use, categorical : column or list, optional
        Columns to leave out; to keep, though they look like identifiers or have outliers; and
        to take as categories.
    weight, group, time : column, optional
        Sample weights; the subject of each row, so that the score is on unseen subjects; and the
        rows' order, so that it is on the latest.
    exposure : column, optional
        The time or size that a count or cost is proportional to.
    no_time : bool, optional
        The main score is on random rows, though the table is in order of a date.
    test : path or frame, optional
        A table to score on, in place of held-out rows. `test_labels` is its `labels`.
    hidden : int or sequence of int, optional
        Train one MLP with these hidden layers, in place of the default Tabular ensemble.
    perceptron : bool, optional
        Train a perceptron.
    seed : int, default=0
    time_limit : float or str, optional
        Seconds, or such as "5m", for all the fits together.
    checkpoint : path, optional
        Keep progress in this file, and resume from it.
    scheduler : str, optional
        The address of a Dask cluster to train on.
    output : path, optional
        Save the model here.
    **options
        Any other flag of the command, with underscores: the options of `read_table`, such as
        `missing={"pdays": -1}`, and hyperparameters such as `loss`, `threshold`, `pos_label`,
        `class_weight`, `epochs` or `early_stopping=True`. `--no-scale` is `scale=False`.

    Returns
    -------
    estimator
        A fitted Tabular model, MLP or perceptron. Its `held_out_` has the scores: "method",
        "rows", "model" and "baseline"; and, if there is a date, the same under "other" for random
        rows or the latest. It predicts from frames and dicts written like `data`.

    Examples
    --------
    >>> model = deltarule.train("penguins.csv", "species")
    >>> model.held_out_["model"]["accuracy"]
    >>> model.predict(deltarule.read_table("new-penguins.csv"))
    """
    job = Job.of(data, options | {"target": target})
    with locked(job.checkpoint), on_cluster(job.scheduler):
        table = job.read()
        for note in table.notes:
            _log.warning(note)
        return job.run(table)


@dataclass(frozen=True)
class Job:
    """The options of `train`, checked as far as they can be before any data is read."""

    data: Any
    reading: ReadOptions
    roles: Roles
    learner: Learner
    output: PathLike | None = None
    test: Any = None
    test_labels: PathLike | None = None
    time_limit: float | None = None
    checkpoint: PathLike | None = None
    scheduler: str | None = None

    @classmethod
    def of(cls, data: Any, options: Mapping[str, Any]) -> "Job":
        given = {name: value for name, value in options.items() if value is not None}
        for name, parse in PARSERS.items():
            try:
                given |= {name: parse(given[name])} if isinstance(given.get(name), str) else {}
            except ValueError as error:
                raise ValueError(f"`{name}`: {error}") from None

        def take(kind: Any, first: int = 0) -> dict[str, Any]:
            return {f.name: given.pop(f.name) for f in fields(kind)[first:] if f.name in given}

        reading, roles, own = ReadOptions(**take(ReadOptions)), take(Roles), take(cls, 4)
        return cls(data, reading, Roles.of(data, roles), Learner.of(given), **own)

    def __post_init__(self) -> None:
        if not either(POSITIVE, NONE).allows(self.time_limit):
            raise ValueError(f"`time_limit` must be a number above 0; got {self.time_limit!r}.")
        self.learner.check_run(self.time_limit, self.checkpoint)
        files = [source if is_path(source) else None for source in (self.data, self.test)]
        inputs = (files[0], self.reading.labels), (files[1], self.test_labels)
        paths.check_training(self.output, self.checkpoint, *inputs)

    def read(self) -> TrainingTable:
        if is_path(self.data) and (Path(self.data).is_dir() or self.scheduler):
            self.learner.check_partitioned()
            table = prepare_folder(self.data, self.reading, self.roles)
        elif self.scheduler:
            raise ValueError("`scheduler` needs the path of a file or folder that its workers see.")
        else:
            table = prepare(load_table(check_in_memory(self.data), self.reading), self.roles)
        if (data := expanded(table.data)).is_expanded:
            table.notes.append("The rows are counts, so individuals are held out, not whole rows.")
        return replace(table, data=data)

    def run(self, table: TrainingTable, watcher: holdout.Watcher | None = None) -> Estimator:
        data, template = table.data, self.learner.estimator(table)
        test = None if self.test is None else self._read_test(data)
        splits = [] if test else holdout.holdouts(template, data)
        templates = [template] * (1 + sum(len(each.folds) for each in splits))
        callbacks = [*(vars(template).get("callbacks") or ())]
        callbacks += [holdout.SharedCheckpoint(self.checkpoint, data)] if self.checkpoint else []
        options: Any = {"seconds": self.time_limit, "callbacks": callbacks, "watcher": watcher}
        estimator, _ = holdout.fit_and_score(templates, data, splits, **options)
        for name in uninformative_text(table, estimator.model_):
            _log.warning(
                "Left out the column %s: its text says nothing of the target.", quote(name)
            )
        if test:
            notes, model = list(test.notes), estimator.model_
            tested = rows.labelled(model, test, [], notes)
            scores = Evaluation(model, tested).scores
            model.held_out = {"method": "test"} | replace(scores, confusion=None).to_json()
            for note in notes + model.monitor.notes(tested.X):
                _log.warning("Test file: %s", note)
        if self.output:
            try:
                estimator.save(self.output)
            except (OSError, MemoryError) as error:
                error.add_note(f"The model was not saved. Its score was {estimator.held_out_}.")
                raise
        return estimator

    def _read_test(self, data: Dataset) -> Table:
        """Before training, so that a fault in it costs no time."""
        assert data.schema is not None
        schema = data.schema.redacted(data.names, [data.target, data.weight_column])
        options = replace(self.reading, labels=self.test_labels)
        table = rows.load_like(schema, self.test, options, data.target)
        try:
            check_columns(table.frame, [*data.names, str(data.target)])
            weight = data.weight_column if data.weight_column in table.frame else None
            rows.labelled_rows(table, [str(data.target)], weight, [])
        except ValueError as error:
            name = self.test if is_path(self.test) else "`test`"
            raise ValueError(f"Cannot test on {name}. {error}") from None
        return table
