"""A report on a model from a file, which may have several columns of true values."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deltarule.data.columns import as_numbers
from deltarule.files import PathLike
from deltarule.model.record import Model
from deltarule.report.page import write_report
from deltarule.tables import ReadOptions, Table, find_column, load_table
from deltarule.tables.options import quote
from deltarule.workflow.origin import Origin
from deltarule.workflow.rows import Rows, labelled_rows, read_rows, rows_of


def report_on_file(
    model: Model,
    data: PathLike,
    options: ReadOptions,
    targets: Sequence[str],
    output: PathLike,
    title: str,
) -> list[str]:
    """Write the page, and return the notes on the file."""
    count = 1 if model.output.task == "classification" else len(model.output.prior)
    if targets and len(targets) != count:
        times = "once" if count == 1 else f"{count} times, in the order of the model's outputs"
        raise ValueError(f"Give --target {times}.")
    y: Any
    if count > 1:
        rows, y = _with_several_targets(model, load_table(data, options), targets, count)
    else:
        rows = read_rows(model, data, options, labelled=True, target=next(iter(targets), None))
        model, y = _as_spelt(model, rows.target)

    def place(row: int) -> str:
        at = rows.features.index[row]
        where = rows.table.place(at)
        has_lines = where.startswith("line") and not Path(data).is_dir()
        return f"row {at + 1}, {where}" if has_lines else where  # The row is `explain --row`'s.

    write_report(model, rows.features, y, output, rows.weights, title=title, place=place)
    return rows.notes


def _as_spelt(model: Model, y: Any) -> tuple[Model, Any]:
    """The model and the true values, with classes as the training file wrote them."""
    spellings, labels = Origin.of(model).spellings, model.output.labels
    if not spellings or labels is None:
        return model, y
    spelling_of = dict(zip(labels.tolist(), spellings, strict=True))
    places, found = pd.factorize(y)
    spelt = np.array([spelling_of.get(label, str(label)) for label in found.tolist()], object)
    output = replace(model.output, labels=np.array(spellings, object))
    return replace(model, output=output), spelt[places]


def _with_several_targets(
    model: Model, table: Table, given: Sequence[str], count: int
) -> tuple[Rows, pd.DataFrame]:
    """Unless they are named, the targets are whichever columns are not inputs."""
    frame, columns = table.frame, list(table.frame.columns)
    inputs = set(model.columns or columns[: model.n_columns])
    names = [find_column(columns, name) for name in given]
    names = names or [name for name in columns if name not in inputs]
    if len(set(names)) != count:
        raise ValueError(
            f"The model has {count} targets. Name their columns with a --target for each, in order."
        )
    if model.columns is None and frame.shape[1] != model.n_columns + count:
        raise ValueError(f"The file must have {model.n_columns} inputs and {count} targets.")
    rows = rows_of(model, replace(table, frame=frame.drop(columns=names)), labelled=False)
    if not given:
        rows.notes.append(f"The targets are {', '.join(map(quote, names))}, in that order.")
    kept = np.arange(len(frame))
    for name in names:
        kept = np.intersect1d(kept, labelled_rows(table, name, None, rows.notes)[0])
    y = pd.DataFrame({name: as_numbers(frame[name])[kept] for name in names})
    return replace(rows, features=rows.features.iloc[kept]), y
