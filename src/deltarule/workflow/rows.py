"""A file for a model that exists: its rows as that model needs them, and their true values."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deltarule.data.columns import MISSING, as_levels, as_numbers
from deltarule.files import PathLike
from deltarule.model.record import Model
from deltarule.network.arrays import Array
from deltarule.tables import ReadOptions, Table, find_column, load_table
from deltarule.tables.names import fold
from deltarule.tables.options import quote
from deltarule.workflow.folder import Folder, part_files, sample_table
from deltarule.workflow.origin import Origin


@dataclass(frozen=True)
class Rows:
    table: Table
    features: pd.DataFrame  # The model's columns. Its index gives each row's place in the table.
    notes: list[str]
    target: Array | None = None
    weights: Array | None = None


def read_rows(
    model: Model,
    path: PathLike,
    options: ReadOptions | None = None,
    *,
    labelled: bool = False,
    target: str | None = None,
) -> Rows:
    """Every row of a file or, if `labelled`, those that have a true value.

    `target` names the column of true values where the model does not.
    """
    origin = Origin.of(model)
    needed = [*_needed(model), *((target or model.target, origin.weight) if labelled else ())]
    table = load_like(origin, path, options or ReadOptions(), needed, model.target)
    return rows_of(model, table, labelled=labelled, target=target)


def read_parts(model: Model, path: PathLike, options: ReadOptions) -> Iterator[Rows]:
    """Every row of a file or, a part at a time, of a folder."""
    if not Path(path).is_dir():
        yield read_rows(model, path, options)
        return
    origin = Origin.of(model)
    options = _with_spare_text(origin, options, _needed(model))
    for file, table in Folder(part_files(path), options, origin.schema, model.target).tables():
        try:
            rows = rows_of(model, table, labelled=False)
        except ValueError as error:
            raise ValueError(f"{file.name}: {error}") from None
        yield replace(rows, notes=[f"{file.name}: {note}" for note in rows.notes])


def load_like(
    origin: Origin,
    path: PathLike,
    options: ReadOptions,
    needed: Collection[str | None],
    target: str | None,
) -> Table:
    """Read a file like the training file, or a sample of a folder of such files."""
    options = _with_spare_text(origin, options, needed)
    if Path(path).is_dir():
        return sample_table(Folder(part_files(path), options, origin.schema, target))
    return load_table(path, options, schema=origin.schema, target=target)


def _with_spare_text(
    origin: Origin, options: ReadOptions, needed: Collection[str | None]
) -> ReadOptions:
    """Columns that are not `needed` may hold anything."""
    columns, needed = origin.schema["columns"] if origin.schema else [], set(needed)
    others = [column["name"] for column in columns if column["name"] not in needed]
    return replace(options, text=[*options.text, *others])


def rows_of(model: Model, table: Table, *, labelled: bool, target: str | None = None) -> Rows:
    """As `read_rows`, for a table that has been read."""
    origin, notes = Origin.of(model), list(table.notes)
    name = _target_name(model, table, target) if labelled or target else None
    features = _features(model, table, name)
    if model.encoding:
        for category in model.encoding.categories:
            column = features[category.column]
            features[category.column] = _known_spellings(column, category.levels, notes)
    elif len(gaps := np.argwhere(features.isna().to_numpy())):
        features, (row, at) = with_gaps_filled(model, features), gaps[0]
        notes.append(
            f"Filled {len(gaps):,} of the cells with their column's training mean, "
            f"first {quote(features.columns[at])} on {table.place(row)}."
        )
    if name is None or not labelled:
        return Rows(table, features, notes)

    weight = origin.weight if origin.weight in table.frame else None
    if origin.weight:
        verb = "Rows are weighted by" if weight else "Rows count equally, for lack of"
        notes.append(f"{verb} the column {quote(origin.weight)}.")
    rows, weights = labelled_rows(table, name, weight, notes)
    true = _true_values(model, table.frame[name].iloc[rows], notes)
    return Rows(table, features.iloc[rows], notes, true, weights)


def labelled_rows(
    table: Table, target: str, weight: str | None, notes: list[str]
) -> tuple[Array, Array | None]:
    """The positions of the rows that have a target and weigh something, and their weights."""
    present = table.frame[target].notna().to_numpy()
    if not present.any():
        raise ValueError(f"The target column {quote(target)} is empty. Name another with --target.")
    if not present.all():
        notes.append(
            f"Left out {(~present).sum():,} of {len(present):,} rows for lack of a target, "
            f"first {table.place(int(present.argmin()))}."
        )
    rows = np.flatnonzero(present)
    if weight is None:
        return rows, None
    column = table.frame[weight].iloc[rows]
    weights = as_numbers(pd.to_numeric(column, errors="coerce"))
    if (bad := ~(weights >= 0) | (column.dtype.kind == "M")).any():
        row = int(rows[bad.argmax()])
        raise ValueError(
            f"A weight must be a number from 0, but {quote(weight)} has "
            f"{quote(table.written(weight)[row])} on {table.place(row)}. Correct it."
        )
    if not weights.any():
        raise ValueError(f"Every weight in {quote(weight)} is 0. Some rows must weigh more.")
    if not weights.all():
        notes.append(f"Left out {(weights == 0).sum():,} rows for their weight of 0.")
    return rows[weights > 0], weights[weights > 0]


def listed_columns(table: Table, references: Iterable[str]) -> Iterator[str]:
    """`a,b` means two columns, unless one is so named."""
    names = {name.casefold() for name in table.frame.columns}
    for reference in references:
        yield from [reference] if reference.casefold() in names else reference.split(",")


def check_columns(frame: pd.DataFrame, needed: Collection[str]) -> None:
    if lacking := [name for name in needed if name not in frame]:
        listed = ", ".join(map(quote, lacking[:10])) + (", ..." if len(lacking) > 10 else "")
        which, them = ("a column", "it") if len(lacking) == 1 else ("columns", "them")
        raise ValueError(
            f"The file lacks {which} that the model needs: {listed}. Add or rename {them}."
        )


def class_values(column: "pd.Series[Any]") -> Array:
    """A column without gaps as labels: truth values, whole numbers, or else text."""
    if column.dtype.kind == "b":
        return column.to_numpy(bool)
    if column.dtype.kind in "iuf" and (column % 1 == 0).all():
        return column.to_numpy(np.int64)
    return as_texts(column)


def as_texts(column: "pd.Series[Any]") -> Array:
    places, texts = as_levels(column)
    return np.array(texts, object)[places]


def _needed(model: Model) -> list[str]:
    return model.encoding.used_columns if model.encoding else model.columns or []


def _target_name(model: Model, table: Table, given: str | None) -> str:
    if model.output.task != "classification" and len(model.output.prior) > 1:
        raise ValueError("This model has several targets, so it must be scored in Python.")
    if name := given or model.target:
        if given or fold(name) in map(fold, table.frame.columns):
            return find_column(table.frame.columns, name)
    elif table.frame.shape[1] > model.n_columns and table.default_target not in _needed(model):
        return table.default_target
    raise ValueError(
        f"The file lacks the column of true values{f', {quote(name)}' if name else ''}. "
        "Name it with --target, or use `deltarule predict` for rows that have none."
    )


def _features(model: Model, table: Table, target: str | None) -> pd.DataFrame:
    """By name, or by position for a model that was fitted on an array."""
    frame = table.frame
    if model.columns is None:
        if target or frame.shape[1] == model.n_columns + 1:
            frame = frame.drop(columns=target or table.default_target)
        if frame.shape[1] != model.n_columns:
            raise ValueError(
                f"The file has {frame.shape[1]} input columns, and the model takes "
                f"{model.n_columns}. Give the same columns in the same order as in training."
            )
        return frame.set_axis([str(at) for at in range(model.n_columns)], axis=1)
    absent = {fold(name): name for name in model.columns if name not in frame}
    spare = frame.columns.difference(model.columns)
    frame = frame.rename(columns={n: absent.pop(fold(n)) for n in spare if fold(n) in absent})
    check_columns(frame, _needed(model))
    return frame.reindex(columns=model.columns)


def _known_spellings(
    column: "pd.Series[Any]", known: Collection[str], notes: list[str]
) -> "pd.Series[Any]":
    """Read an unknown value that differs from a known one only in letter case as that one."""
    places, texts = as_levels(column)
    counts, known = np.bincount(places, minlength=len(texts)), {*known, MISSING}
    by_case = {text.casefold(): text for text in sorted(known)}
    read = [text if text in known else by_case.get(text.casefold(), text) for text in texts]
    if unknown := [at for at, text in enumerate(read) if text not in known]:
        notes.append(
            f"Column {quote(column.name)}: {counts[unknown].sum():,} of its cells hold a value "
            f"that was rare or absent in training, first {quote(read[unknown[0]])}."
        )
    if read == texts:
        return column
    before, after = next(pair for pair in zip(texts, read, strict=True) if pair[0] != pair[1])
    notes.append(f"Column {quote(column.name)}: read {quote(before)} as {quote(after)}.")
    values = pd.Series(np.array(read, object)[places], column.index, "str", column.name)
    return values.where(column.notna())


def with_gaps_filled(model: Model, features: pd.DataFrame) -> pd.DataFrame:
    """A model of a tidy table has no encoding to deal with gaps, so its means stand in."""
    if model.encoding or not (gappy := features.isna().any()).any():
        return features
    means = Origin.of(model).means or (model.scaling and model.scaling.shift)
    if means is None:
        name = quote(gappy.idxmax())
        raise ValueError(f"This model cannot fill in the gaps in the column {name}. Fill them in.")
    fills = pd.Series(means, features.columns)[gappy]
    return features.astype(dict.fromkeys(fills.index, float)).fillna(fills)


def _true_values(model: Model, column: "pd.Series[Any]", notes: list[str]) -> Array:
    labels = model.output.labels
    if labels is not None and labels.dtype.kind in "OU":
        return as_texts(_known_spellings(column, labels.tolist(), notes))
    if column.dtype.kind not in "biuf":
        numbers = pd.to_numeric(column.astype(str), errors="coerce")
        if numbers.isna().any():
            raise ValueError(
                f"The model predicts numbers, but the column {quote(column.name)} has "
                f"{quote(column[numbers.isna()].iloc[0])}. Name the true values with --target."
            )
        column = numbers
    whole = labels is not None and (column.dtype.kind == "b" or (column % 1 == 0).all())
    return class_values(column) if whole else as_numbers(column)
