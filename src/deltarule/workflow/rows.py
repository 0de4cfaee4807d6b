"""A table for a model that exists: its rows as that model needs them, and their true values."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deltarule.data.dataset import Dataset, as_numbers
from deltarule.data.exposure import exposures
from deltarule.data.scores import outside_domain
from deltarule.data.sparse import missing_cells
from deltarule.data.targets import for_scoring
from deltarule.estimators import load
from deltarule.files import is_path
from deltarule.model.decision import redecided
from deltarule.model.evaluation import Evaluation
from deltarule.model.record import Model, record_of
from deltarule.model.segments import segment_scores
from deltarule.network.arrays import Array
from deltarule.notes import Note, quote
from deltarule.tables import ReadOptions, Table, find_column, load_table
from deltarule.tables.cells import NA_VALUES
from deltarule.tables.names import fold, listed_columns
from deltarule.tables.options import NoRowsError, listed
from deltarule.tables.pieces import load_pieces
from deltarule.tables.schema import Schema, Style
from .folder import Folder, check_in_memory, sample_table
from .parts import part_files


def evaluate(
    model: Any, data: Any, target: Any = None, *, by: Any = None, **options: Any
) -> dict[str, Any]:
    """Score a model on a table that has the true values, as the command `deltarule evaluate` does.

    Rows that lack a true value are left out. Give it rows that the model was not trained on.

    Parameters
    ----------
    model : a fitted estimator, or the path of its file
    data : path, or a pandas, polars or Arrow frame, or a list of dicts
    target : column, optional
        The true values, by name or position from 1, if not in the column that the model was
        trained on. A list, for a model of several targets.
    by : column or list, optional
        Also score the rows of each of its values. It need not be an input, unless the model was
        fitted on an array.
    **options
        `threshold` and `pos_label`, in place of a classifier's own; and those of `read_table`.
        The model remembers its training table's, so few are ever needed.

    Returns
    -------
    dict
        What `--json` prints. "rows" is their number. "model" has "rmse", "mae", "r2" and, with a
        Poisson, Tweedie or gamma loss, "deviance"; or else "accuracy", "log_loss", "roc_auc",
        "average_precision", "balanced_accuracy", "precision", "recall" and "f1". "baseline" has the
        same for always guessing. For classes, "positive" is the one that the measures are about, if
        they are not macro averages, and "confusion" counts the rows by true and predicted class, in
        the order of "classes". "segments" has a list for each column of `by`, with each "value",
        its "rows", whether it is "small", its scores, and its "predicted" and "actual" means.

    Examples
    --------
    >>> deltarule.evaluate(model, "test.csv")["model"]["rmse"]
    """
    record, notes = record_of(load(model) if is_path(model) else model), list[Note]()
    positive = options.pop("pos_label", options.pop("positive", None))
    record = redecided(record, options.pop("threshold", None), positive)
    targets = [reference_in(data, each) for each in listed(target)]
    reading = ReadOptions.of(options, "evaluate", ["threshold", "pos_label"])
    table, evaluation = read_labelled(record, data, reading, targets, notes)
    for note in notes:
        logging.getLogger("deltarule").warning(note)
    record.monitor.warn(evaluation.data.X)
    if hasattr(by, "shape"):
        raise ValueError("`by` must be the name or position of one of the columns.")
    return score_record(evaluation, table, [reference_in(data, each) for each in listed(by)])


def score_record(evaluation: Evaluation, table: Table, by: Sequence[Any]) -> dict[str, Any]:
    """What `evaluate` returns."""
    record = evaluation.scores.to_json()
    if by:
        record["segments"] = segment_scores(evaluation, columns_of(table, by))
    return record


def columns_of(table: Table, references: Sequence[Any]) -> list["pd.Series[Any]"]:
    names = table.frame.columns
    return [table.frame[find_column(names, each)] for each in listed_columns(names, references)]


def reference_in(data: Any, reference: Any) -> Any:
    """A number that names a frame's column means that column, and not a position."""
    return str(reference) if isinstance(data, pd.DataFrame) and reference in data else reference


def read_labelled(
    model: Model, source: Any, options: ReadOptions, targets: Sequence[Any], notes: list[Note]
) -> tuple[Table, Evaluation]:
    """The rows that have a true value. `targets` name those where the model does not."""
    model = for_tables(model)
    if schema := _file_schema(model):
        inputs = set(map(fold, model.encoding.used_columns))
        names = [str(name) for name in targets or [model.target] if name is not None]
        names = [n for n in names if not (fold(n) in inputs or (targets and n.isdecimal()))]
        styles = dict.fromkeys(names, _target_style(model))
        schema = replace(schema, columns=schema.columns | styles)
    table = load_like(schema, source, options, model.target)
    notes += table.notes
    return table, Evaluation(model, labelled(model, table, targets, notes))


def read_unlabelled(
    model: Model, path: Any, options: ReadOptions
) -> Iterator[tuple[Table, Any, list[Note]]]:
    """A file or a folder's parts, a piece at a time: with the model's inputs, and notes on them."""
    schema, is_folder, empty = _file_schema(model), Path(path).is_dir(), []
    used = set(model.encoding.used_columns) if schema else None
    if schema and used:  # Here the target and the weights may hold anything.
        schema = schema.redacted(used, ())
    for file in (files := part_files(path) if is_folder else [path]):
        prefix = f"{file.name}: " if is_folder else ""

        def inputs(table: Table, prefix: str = prefix) -> Any:
            try:
                rows = _inputs(model, table, [], table.notes)
                if exposure := model.encoding.exposure:
                    exposures(rows[exposure.column], table.place)
                return rows
            except ValueError as error:
                raise ValueError(f"{prefix}{error}") from None

        try:
            for table, rows in load_pieces(file, options, schema, model.target, used, inputs):
                yield table, rows, [n.within(file.name) if is_folder else n for n in table.notes]
        except NoRowsError as error:  # Spark and Dask often write such parts.
            empty.append(error)
    if len(empty) == len(files):
        raise empty[0]


def load_like(schema: Schema | None, source: Any, options: ReadOptions, target: Any) -> Table:
    """Read a table like the training table, or a sample of a folder of such tables."""
    if is_path(source) and Path(source).is_dir():
        return sample_table(Folder(part_files(source), options, schema, target))
    return load_table(check_in_memory(source), options, schema=schema, target=target)


def for_tables(model: Model) -> Model:
    """A model that was fitted on plain numbers, made ready for the cells of a table."""
    if model.encoding.schema:
        return model
    schema = Schema.of_numbers(model.encoding.names)
    return replace(model, encoding=replace(model.encoding, schema=schema))


def _file_schema(model: Model) -> Schema | None:
    """A model that was fitted on an array takes a file's columns by position."""
    return model.encoding.schema if model.encoding.columns else None


def _target_style(model: Model) -> Style:
    if style := model.target_reader.style:
        return style
    if model.output.task == "multilabel":
        return Style("boolean")
    if (labels := model.output.labels) is None or labels.dtype.kind in "iuf":
        return Style("number")
    words = [name for name in model.output_names if name.lower() in NA_VALUES]
    return Style("boolean") if labels.dtype == bool else Style("text", literal=words)


def labelled(model: Model, table: Table, targets: Sequence[Any], notes: list[Note]) -> Dataset:
    """The table's rows that have a true value. Their `ids` are their places in it."""
    names = _target_names(model, table, targets, notes)
    X, style = _inputs(model, table, names, notes), _target_style(model)
    for name in names:  # One that was given by position could not be named to the reader.
        if table.styles.columns[name].kind == "text" != style.kind:
            again = load_table(table.frame[[name]], schema=Schema({name: style}))
            table = replace(table, frame=table.frame.assign(**{name: again.frame[name]}))
            notes += again.notes
    exposure = model.encoding.exposure.column if model.encoding.exposure else None
    weight = model.weight_column if model.weight_column in table.frame else None
    if model.weight_column:
        verb = "Rows are weighted by" if weight else "Rows count equally, for lack of"
        notes.append(Note("weights", f"{verb} the column {quote(model.weight_column)}."))
    rows, weights = labelled_rows(table, names, weight, notes, exposure)
    true = table.frame[names].iloc[rows]
    y = (
        model.target_reader.as_labels(true[names[0]])
        if model.output.task == "classification"
        else true
    )
    data = Dataset.of(getattr(X, "iloc", X)[rows], y, weights)
    data = for_scoring(replace(data, ids=rows), model.output)
    if (bad := outside_domain(model.loss[0], data.y).reshape(len(rows), -1).any(axis=1)).any():
        notes.append(
            Note(
                "no_deviance",
                f"There is no deviance, since the {model.loss[0]} loss cannot have the target on "
                f"{table.place(int(rows[bad.argmax()]))}.",
            )
        )
    return data


def labelled_rows(
    table: Table,
    targets: list[str],
    weight: str | None,
    notes: list[Note],
    exposure: str | None = None,
) -> tuple[Array, Array | None]:
    """The positions of the rows that have a target and weigh something, and their weights."""
    present = table.frame[targets].notna().all(axis=1).to_numpy()
    if not present.any():
        raise ValueError(f"The target {quote(targets[0])} is empty. Name another with `target`.")
    rows = np.arange(len(present))
    rows = _kept_rows(
        table, rows, present, "no_target", f"of {len(rows):,} rows for lack of a target", notes
    )
    if exposure is not None:
        is_exposed = exposures(table.frame[exposure].iloc[rows].fillna(0)) > 0
        if not is_exposed.any():
            raise ValueError(f"Every exposure in {quote(exposure)} is 0 or missing.")
        rows = _kept_rows(
            table, rows, is_exposed, "no_exposure", "rows whose exposure is 0 or missing", notes
        )
    if weight is None:
        return rows, None
    weights = _weights(table, weight, rows)
    if not weights.all():
        count = int((weights == 0).sum())
        notes.append(Note("no_weight", "Left out ", count, " rows for their weight of 0."))
    return rows[weights > 0], weights[weights > 0]


def _kept_rows(
    table: Table, rows: Array, is_kept: Array, code: str, which: str, notes: list[Note]
) -> Array:
    """Those of the rows that are kept, with a note on the others."""
    if not is_kept.all():
        first = table.place(int(rows[is_kept.argmin()]))
        notes.append(Note(code, "Left out ", int((~is_kept).sum()), f" {which}, first {first}."))
    return np.asarray(rows[is_kept])


def _weights(table: Table, name: str, rows: Array) -> Array:
    column = table.frame[name].iloc[rows]
    weights = as_numbers(pd.to_numeric(column, errors="coerce"))
    if (bad := ~(weights >= 0) | (column.dtype.kind == "M")).any():
        row = int(rows[bad.argmax()])
        raise ValueError(
            f"A weight must be a number from 0, but {quote(name)} has "
            f"{quote(table.written(name)[row])} on {table.place(row)}. Correct it."
        )
    if not weights.any():
        raise ValueError(f"Every weight in {quote(name)} is 0. Some rows must weigh more.")
    return weights


def _target_names(model: Model, table: Table, given: Sequence[Any], notes: list[Note]) -> list[str]:
    """Several that are not found by name are whichever columns are not inputs."""
    columns, encoding = list(table.frame.columns), model.encoding
    count = 1 if model.output.task == "classification" else model.output.n_outputs
    names = [find_column(columns, name) for name in listed_columns(columns, given)]
    if model.target_names and {*names} == {*model.target_names}:  # In whatever order.
        names = model.target_names
    others = set(columns) - set(encoding.names)
    if not given and model.target_names and others.issuperset(model.target_names):
        names = model.target_names
    elif not given and count > 1:
        inputs = set(encoding.columns or columns[: encoding.n_columns])
        names = [name for name in columns if name not in inputs]
        notes.append(
            Note("targets", f"The targets are {', '.join(map(quote, names))}, in that order.")
        )
    elif not given and model.target:
        names = [name for name in columns if name == model.target]
    elif not given and len(columns) > encoding.n_columns:
        names = [name for name in [table.default_target] if name not in (encoding.columns or ())]
    if len(set(names)) == len(names) == count:
        return names
    if count > 1:
        raise ValueError(f"The model has {count} targets. Name them with `target`, in order.")
    if given:
        raise ValueError("Give `target` once.")
    named = f", {quote(model.target)}" if model.target else ""
    raise ValueError(
        f"The data lacks the column of true values{named}. "
        "Name it with `target`, or predict for rows that have none."
    )


def _inputs(model: Model, table: Table, targets: list[str], notes: list[Note]) -> Any:
    """By name, or by position for a model that was fitted on an array."""
    frame, encoding = table.frame, model.encoding
    if encoding.columns is None:
        if targets or frame.shape[1] == encoding.n_columns + 1:
            frame = frame.drop(columns=targets or table.default_target)
        if frame.shape[1] != encoding.n_columns:
            raise ValueError(
                f"The data has {frame.shape[1]} input columns, and the model takes "
                f"{encoding.n_columns}. Give the same columns in the same order as in training."
            )
        frame = frame.set_axis(encoding.names, axis=1)
    inputs = encoding.read(frame, notes)
    if not encoding.encoders and len(missing := missing_cells(inputs)):
        first = f"{quote(encoding.names[missing[0, 1]])} on {table.place(missing[0, 0])}"
        if model.fill_values is None:
            raise ValueError(f"This model cannot impute missing values. Fill in {first}.")
        notes.append(
            Note(
                "imputed",
                "Imputed ",
                len(missing),
                f" of the cells with their column's training mean, first {first}.",
            )
        )
    return inputs
