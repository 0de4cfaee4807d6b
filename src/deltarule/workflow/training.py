"""`train`: from a table and the command's options to a scored model."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import PredefinedSplit

from deltarule.data.dataset import Dataset
from deltarule.data.splits import folds_of, is_splitter, with_folds
from deltarule.estimators.base import Estimator
from deltarule.estimators.inputs import read_like
from deltarule.estimators.rules import NONE, POSITIVE, RULES, either, is_network
from deltarule.files import PathLike, is_path, locked
from deltarule.fitting.planning import Planned
from deltarule.model.evaluation import Evaluation
from deltarule.model.plan import log_choices, log_later_choices
from deltarule.model.record import Model
from deltarule.model.target import TargetReader
from deltarule.notes import Note
from deltarule.tables import ReadOptions, Table, load_table
from deltarule.tables.frames import check_columns
from . import holdout, paths, rows
from .doubts import doubts, leaks
from .folder import check_in_memory, on_cluster
from .learners import Learner
from .parsing import PARSERS
from .partitioned import prepare_folder
from .roles import Roles, TrainingTable, prepare

_log = logging.getLogger("deltarule")


def train(data: Any, target: Any = None, **options: Any) -> Any:
    """Train a model on a table and score it, as the command `deltarule train` does.

    It infers the task, leaves identifiers out, scores a model on held-out rows, and then fits one
    to all the rows. What it notices in the table, and each choice that it makes, is logged.

    Parameters
    ----------
    data : path, or a pandas, polars or Arrow frame, or a list of dicts
        The table, with its target. A path may be any file that `read_table` reads, or a folder of
        such files.
    target : column or list, optional
        What to predict. By default the last column that has no other role. Several must all be
        numbers, or all be yes or no. Here and below, a column is a name or a position from 1.
    task : {"classification", "regression"}, optional
        By default it is inferred.
    drop, use, categorical : column or list, optional
        Columns to leave out; to keep, though they look like identifiers or have slips; and
        to take as categories.
    increasing, decreasing : column or list, optional
        Columns with which the prediction, or the positive class's probability, may only rise, or
        only fall.
    weight, group, time : column, optional
        Sample weights; the subject of each row, so that the score is on unseen subjects; and the
        rows' order, so that it is on the latest.
    exposure : column, optional
        The time or size that a count or cost is proportional to.
    no_time : bool, optional
        The main score is on random rows, though the table is in order of a date.
    cv : splitter, array or column, optional
        Your own folds, for validation and for the score, as for a Tabular model. `fold` takes a
        column too.
    valid : path or frame, optional
        A table for early stopping, mixing and calibration, on which no weight is trained.
    trend, counts, duplicates : bool, optional
        Overrule the plan, as for a Tabular model.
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
        rows or the latest. Its `plan_` has the choices. It predicts
        from frames and dicts written like `data`.

    Examples
    --------
    >>> model = deltarule.train("penguins.csv", "species")
    >>> model.held_out_["model"]["accuracy"]
    >>> model.predict(deltarule.read_table("new-penguins.csv"))
    """
    job = Job.of(data, options | {"target": target})
    with locked(job.checkpoint), on_cluster(job.scheduler):
        prepared = job.prepare()
        prepared.log()
        return job.run(prepared)


class Prepared(NamedTuple):
    """All that is settled before training begins."""

    table: TrainingTable
    template: Estimator
    planned: Planned
    notes: list[Note]

    def log(self) -> None:
        for note in self.notes:
            _log.warning(note)
        log_choices(self.planned.plan.choices)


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
    valid: Any = None
    cv: Any = None  # A splitter, or a fold for each row.
    counts: bool | None = None
    duplicates: bool | None = None

    @classmethod
    def of(cls, data: Any, options: Mapping[str, Any]) -> "Job":
        given = {name: value for name, value in options.items() if value is not None}
        for name, parse in PARSERS.items():
            try:
                given |= {name: parse(given[name])} if isinstance(given.get(name), str) else {}
            except ValueError as error:
                raise ValueError(f"`{name}`: {error}") from None

        if len(rivals := [n for n in ("cv", "fold", "folds") if n in given]) > 1:
            raise ValueError(f"`{rivals[0]}` and `{rivals[1]}` both set the folds. Give only one.")
        if "monotonic_cst" in given and {"increasing", "decreasing"} & given.keys():
            raise ValueError("Give `monotonic_cst`, or else `increasing` and `decreasing`.")
        if np.isscalar(given.get("cv")):  # A column, or else a number of folds.
            name = "fold" if isinstance(given["cv"], str) else "folds"
            given[name] = given.pop("cv")

        def take(kind: Any, first: int = 0) -> dict[str, Any]:
            return {f.name: given.pop(f.name) for f in fields(kind)[first:] if f.name in given}

        reading, roles, own = ReadOptions(**take(ReadOptions)), take(Roles), take(cls, 4)
        learner = Learner.of(given).with_validation() if "valid" in own else Learner.of(given)
        return cls(data, reading, Roles.of(data, roles), learner, **own)

    def __post_init__(self) -> None:
        if not either(POSITIVE, NONE).allows(self.time_limit):
            raise ValueError(f"`time_limit` must be a number above 0; got {self.time_limit!r}.")
        for name in "counts", "duplicates":
            if not RULES[name].allows(value := getattr(self, name)):
                raise ValueError(f"`{name}` must be True or False; got {value!r}.")
        if self.valid is not None and (self.valid is self.data or isinstance(self.valid, tuple)):
            raise ValueError("`valid` must be another table, with the same columns and the target.")
        self.learner.check_run(self.time_limit, self.checkpoint)
        self.check_paths(self.output, self.checkpoint)

    def check_paths(self, output: PathLike | None, progress: PathLike | None) -> None:
        """Of the model, and of a checkpoint or a search's storage."""
        data, test, valid = (s if is_path(s) else None for s in (self.data, self.test, self.valid))
        inputs = (data, self.reading.labels), (test, self.test_labels)
        paths.check_training(output, progress, *inputs, valid)

    def prepare(self) -> Prepared:
        """Read the table, and plan its fit."""
        table = self.read()
        planned = self.learner.estimator(table.data, table).plan_rows(
            self._with_folds(table),
            holds_rows_out=True,
            counts=self.counts,
            duplicates=self.duplicates,
            choices=table.choices,
            place=table.place,
        )
        # An MLP's defaults go by the number of rows, which a table of counts now has more of.
        template = self.learner.estimator(planned.data, table)
        if self.learner.family == "Tabular":
            template.set_params(counts=self.counts, duplicates=self.duplicates)
        time_column = planned.plan.time_column
        planned = planned._replace(plan=planned.plan.decided(*leaks(table, time_column)))
        notes = table.notes + doubts(table, time_column)
        if is_network(self.learner.flags.get("init")) and self.test is None:
            text = "If `init` was trained on these rows, no row is truly held out: give a `test`."
            notes.append(Note("init", text))
        return Prepared(table, template, planned, notes)

    def run(self, prepared: Prepared, watcher: holdout.Watcher | None = None) -> Estimator:
        template, planned = prepared.template, prepared.planned
        test = None if self.test is None else self._read_other("test", planned.data)
        validation = None if self.valid is None else self._validation_rows(planned.data)
        seed = holdout.seed_of(template)
        splits = [] if test else holdout.holdouts(planned, seed, not self.roles.no_time)
        callbacks = [*(vars(template).get("callbacks") or ())]
        if self.checkpoint:
            callbacks.append(holdout.SharedCheckpoint(self.checkpoint, planned.data))
        estimator, _ = holdout.fit_and_score(
            [template] * (1 + sum(len(each.folds) for each in splits)),
            planned,
            splits,
            seconds=self.time_limit,
            callbacks=callbacks,
            validation=validation,
            watcher=watcher,
        )
        log_later_choices(estimator.plan_, planned.plan)
        if test:
            estimator.model_ = _scored_on(test, estimator.model_)
        if self.output:
            try:
                estimator.save(self.output)
            except (OSError, MemoryError) as error:
                error.add_note(f"The model was not saved. Its score was {estimator.held_out_}.")
                raise
        return estimator

    def read(self) -> TrainingTable:
        if is_path(self.data) and Path(self.data).suffix == ".toml":
            raise ValueError(
                f"{self.data} is a network, and not a table. To train it, give a table, with this "
                "file as `init`."
            )
        if is_path(self.data) and (Path(self.data).is_dir() or self.scheduler):
            self.learner.check_partitioned()
            return prepare_folder(self.data, self.reading, self.roles)
        if self.scheduler:
            raise ValueError("`scheduler` needs the path of a file or folder that its workers see.")
        return prepare(load_table(check_in_memory(self.data), self.reading), self.roles)

    def _with_folds(self, table: TrainingTable) -> Dataset:
        data = table.data
        if self.cv is None:
            return data
        cv, n_rows = self.cv, table.table.n_rows
        if hasattr(cv, "split") and not isinstance(cv, PredefinedSplit):
            return with_folds(data, cv)
        if is_splitter(cv):  # Its rows are the table's, of which some may lack a target.
            cv = folds_of(cv.split() if hasattr(cv, "split") else cv, n_rows)
        if data.is_partitioned or np.shape(cv) != (n_rows,):
            raise ValueError("`cv` needs a splitter, a column, or a fold for each row of one file.")
        return replace(data, folds=np.asarray(cv)[data.ids])

    def _validation_rows(self, data: Dataset) -> Dataset:
        table, notes = self._read_other("valid", data), list[Note]()
        weight = data.weight_column if data.weight_column in table.frame else None
        kept, weights = rows.labelled_rows(table, data.target_names, weight, notes, data.exposure)
        frame = table.frame.iloc[kept]
        y: Any = frame[data.target_names]
        if data.task == "classification":
            y = TargetReader.of(data).as_labels(y.iloc[:, 0])
        for note in table.notes + notes:
            _log.warning(note.within("Validation file"))
        try:
            return read_like(data, Dataset.of(frame[data.names], y, weights))
        except ValueError as error:
            raise ValueError(f"Cannot validate on `valid`. {error}") from None

    def _read_other(self, option: str, data: Dataset) -> Table:
        """The `test` or `valid` table, before training, so that a fault in it costs no time."""
        assert data.schema is not None
        source, labels = getattr(self, option), self.test_labels if option == "test" else None
        schema = data.schema.redacted(data.names, [*data.target_names, data.weight_column])
        table = rows.load_like(schema, source, replace(self.reading, labels=labels), data.target)
        try:
            check_columns(table.frame, [*data.names, *data.target_names])
            weight = data.weight_column if data.weight_column in table.frame else None
            rows.labelled_rows(table, data.target_names, weight, [])
        except ValueError as error:
            name = source if is_path(source) else f"`{option}`"
            verb = "test" if option == "test" else "validate"
            raise ValueError(f"Cannot {verb} on {name}. {error}") from None
        return table


def _scored_on(test: Table, model: Model) -> Model:
    notes = list(test.notes)
    tested = rows.labelled(model, test, [], notes)
    scores = Evaluation(model, tested).scores
    for note in [*notes, *model.monitor.notes(tested.X)]:
        _log.warning("Test file: %s", note)
    return replace(model, held_out={"method": "test"} | replace(scores, confusion=None).to_json())
