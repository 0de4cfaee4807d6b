"""A training table as a `Dataset`: each column's role, with notes on what was noticed."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from deltarule.data import inspection
from deltarule.data.dataset import Dataset
from deltarule.data.outliers import outlier_cells, outlier_rows
from deltarule.data.sparse import sparse_matrix, well_filled
from deltarule.data.targets import class_values, for_classification, for_regression
from deltarule.data.text_columns import use_of
from deltarule.data.timeline import Timeline
from deltarule.model.record import Model
from deltarule.network.arrays import Array
from deltarule.tables import Table, find_column
from deltarule.tables.cells import spell
from deltarule.tables.names import listed_columns
from deltarule.tables.options import listed, quote
from .rows import labelled_rows, reference_in

FEATURES = ("input", "category", "time", "exposure")  # The roles of the columns that a model reads.

Reference = str | int  # A column's name, or its position from 1.


@dataclass(frozen=True)
class Roles:
    """What the user says of the columns."""

    target: Reference | None = None  # By default the last that has no other role.
    task: str | None = None  # "classification" or "regression"; by default inferred.
    drop: Sequence[Reference] = ()
    use: Sequence[Reference] = ()  # Kept whole, though they look like identifiers or have slips.
    categorical: Sequence[Reference] = ()
    weight: Reference | None = None
    exposure: Reference | None = None
    group: Reference | None = None
    time: Reference | None = None
    no_time: bool = False  # The main score is on random rows, though a date orders them.

    @classmethod
    def of(cls, data: Any, options: Mapping[str, Any]) -> Self:
        given = dict(options)
        if given.get("time") is False:  # As `scale=False` is --no-scale.
            given |= {"time": None, "no_time": True}
        if given.get("no_time") and given.get("time") is not None:
            raise ValueError("`time` and `no_time` contradict each other. Give one of the two.")
        if given.get("task") not in (None, "classification", "regression"):
            raise ValueError(f"`task` must be classification or regression; got {given['task']!r}.")
        for name, value in options.items():
            if name in ("drop", "use", "categorical"):
                given[name] = [reference_in(data, each) for each in listed(value)]
            elif isinstance(value, bool):
                continue
            elif not np.isscalar(value):
                raise ValueError(f"`{name}` must be the name or position of one of the columns.")
            else:
                given[name] = reference_in(data, value)
        return cls(**given)


@dataclass(frozen=True)
class TrainingTable:
    table: Table
    roles: dict[str, str]  # Of every column: input, target, identifier, ...
    data: Dataset  # The rows that have a target.
    notes: list[str]


def prepare(table: Table, given: Roles, identifiers: Sequence[str] = ()) -> TrainingTable:
    """`identifiers` are known to be such, whatever this table shows."""
    notes, named = list(table.notes), named_roles(table, given)
    holder = {role: name for name, role in named.items()}
    target, weight, exposure = holder["target"], holder.get("weight"), holder.get("exposure")
    if given.target is None:
        notes.append(f"The target is {quote(target)}. To predict another column, give `target`.")
    rows, weights = labelled_rows(table, [target], weight, notes, exposure)
    frame = table.frame if len(rows) == len(table.frame) else table.frame.iloc[rows]
    if exposure and given.task == "classification":
        raise ValueError("An `exposure` is for a regression, of counts or costs.")
    if exposure and frame[target].dtype.kind not in "biuf":
        raise ValueError(f"An `exposure` needs a target of numbers, and {quote(target)} is not.")
    task = _task(frame[target], "regression" if exposure else given.task, notes)
    roles = {name: named.get(name, "input") for name in frame.columns}
    filled = list(dict.fromkeys([*well_filled(frame), *named]))
    roles |= dict.fromkeys(_identifiers(frame[filled], named, identifiers, notes), "identifier")

    trusted = {find_column(frame.columns, n) for n in listed_columns(frame.columns, given.use)}
    measured = {"input", "time", *(["target"] if task == "regression" else [])}
    checked = [name for name in filled if roles[name] in measured and name not in trusted]
    if far := {name: rows[found] for name, found in outlier_cells(frame[checked]).items()}:
        table = _without_outliers(table, far, target, notes)
        rows, weights = labelled_rows(table, [target], weight, [], exposure)
        frame = table.frame.iloc[rows]
    y = frame[target].to_numpy(float) if task == "regression" else class_values(frame[target])
    X = frame[[name for name, role in roles.items() if role in FEATURES]]
    if not any(_varies(column) for _, column in X.items()):
        raise ValueError(f"No column is left to predict {quote(target)} from. Add one that varies.")
    groups = frame[holder["group"]] if "group" in holder else None
    data = Dataset.of(X, y, weights, groups, holder.get("time"))
    data = replace(data, ids=rows, schema=table.styles, target=target, weight_column=weight)
    data = replace(data, exposure=exposure)
    data = for_regression(data) if task == "regression" else _with_users_classes(data, table)
    timeline = None if given.no_time or {"time", "group"} & {*holder} else Timeline.of(data)
    latest = timeline is not None and timeline.is_in_order
    data = replace(data, trusted=tuple(map(str, trusted)), is_inspected=True, scores_latest=latest)
    if timeline and len(stray := outlier_rows(timeline.times)):
        places = _listed(map(table.place, rows[stray]))
        notes.append(f"Column {quote(timeline.column)} has dates far from the others: {places}.")
    notes += _doubts(frame[filled], roles, data)
    if "category" not in roles.values() and (matrix := sparse_matrix(X)) is not None:
        data = replace(data, X=matrix) if np.isfinite(matrix.data).all() else data
    return TrainingTable(table, roles, data, notes)


def uninformative_text(read: TrainingTable, model: Model) -> list[str]:
    """The inputs of free text that training found no use for."""
    styles, used = read.table.styles.columns, set(model.encoding.used_columns)
    unused = (n for n, role in read.roles.items() if role == "input" and n not in used)
    texts = (name for name in unused if styles[name].kind == "text")
    return [name for name in texts if not use_of(read.data.X[name], True).category]


def _without_outliers(table: Table, far: dict[str, Array], target: str, notes: list[str]) -> Table:
    """Their values become codes for a missing one, so that the model reads them so again."""
    frame, styles = table.frame.copy(deep=False), dict(table.styles.columns)
    for name, rows in far.items():
        values = frame[name].iloc[rows]
        frame[name] = frame[name].mask(frame[name].isin(values))
        codes = sorted({*styles[name].codes, *(str(spell(value)) for value in values.tolist())})
        styles[name] = replace(styles[name], codes=codes)
        places = zip(values.tolist(), map(table.place, rows), strict=True)
        cells = _listed(f"{spell(value)} on {place}" for value, place in places)
        notes.append(
            f"Column {quote(name)} has {cells}, far beyond its other values, "
            f"{frame[name].min():g} to {frame[name].max():g}. "
            + ("Left out such rows." if name == target else "Read such values as missing.")
            + f" If they are right, give `use={quote(name)}`."
        )
    return replace(table, frame=frame, styles=replace(table.styles, columns=styles))


def _with_users_classes(data: Dataset, table: Table) -> Dataset:
    """A file's classes are named as it most often spelt them. A frame's are its own values."""
    data, commonest = for_classification(data), dict[int, Any]()
    pairs = zip(data.y.tolist(), table.given(str(data.target)).iloc[data.ids].tolist(), strict=True)
    for (number, cell), _ in Counter(pairs).most_common():
        commonest.setdefault(number, cell)
    cells = [commonest[number] for number in range(data.n_outputs)]
    if not table.in_memory:
        return replace(data, output_names=cells)
    return for_classification(replace(data, y=class_values(pd.Series(cells))[data.y]))


def named_roles(table: Table, given: Roles) -> dict[str, str]:
    claims = [
        (role, getattr(given, role)) for role in ("target", "weight", "exposure", "group", "time")
    ]
    lists = {"dropped": given.drop, "category": given.categorical, "input": given.use}
    for role, references in lists.items():
        claims += [(role, part) for part in listed_columns(table.frame.columns, references)]
    roles: dict[str, str] = {}
    for role, reference in claims:
        if reference is not None:
            name = find_column(table.frame.columns, reference)
            if roles.setdefault(name, role) != role and (roles[name], role) != ("target", "input"):
                raise ValueError(
                    f"The column {quote(name)} is given two roles, {roles[name]} and {role}. "
                    "Give it only one."
                )
    if given.target is None:
        free = [name for name in (*table.frame.columns, table.default_target) if name not in roles]
        if not free:
            raise ValueError("No column is left to predict. Name one with `target`.")
        roles[free[-1]] = "target"
    return roles


def _task(target: "pd.Series[Any]", given: str | None, notes: list[str]) -> str:
    if target.dtype.kind == "M" and given != "classification":
        raise ValueError(
            f"The target {quote(target.name)} holds dates. Name another column with `target`, "
            "or turn the dates into a number of days."
        )
    task = given or inspection.infer_task(target)
    inspection.check_target(target, task)
    classes, other = target.nunique(), "regression" if task != "regression" else "classification"
    said = f"Task: {task}" + (f", {classes} classes" if task == "classification" else "")
    whole = target.dtype.kind in "iuf" and (target % 1 == 0).all()
    doubtful = not given and whole and 2 < classes <= 100
    notes.append(f"{said}." + (f' If that is wrong, give `task="{other}"`.' if doubtful else ""))
    return task


def _varies(column: "pd.Series[Any]") -> bool:
    return column.nunique(dropna=False) > 1


def _identifiers(
    frame: pd.DataFrame, named: dict[str, str], known: Sequence[str], notes: list[str]
) -> list[str]:
    free = [name for name in frame.columns if name not in named]
    suspects = {*known, *inspection.identifiers(frame[free])}
    found = [name for name in free if name in suspects]
    others = (n for n in frame.columns if named.get(n, "input") in FEATURES and n not in found)
    if not any(_varies(frame[name]) for name in others):
        return []  # With nothing else to go on, 1, 2, 3, ... is the x of a curve.
    for name in found:
        notes.append(
            f"Left out the column {quote(name)}: it looks like an identifier. "
            f"To keep it, give `use={quote(name)}`."
        )
    return found


def _doubts(frame: pd.DataFrame, roles: dict[str, str], data: Dataset) -> list[str]:
    """What only the user can settle."""
    inputs = [name for name in frame.columns if roles[name] == "input"]
    notes = [
        f"The value {code} in {_listed(map(quote, names))} looks like a code for a missing one. "
        f"If it is, give {' '.join(_missing_options(names, code))}."
        for code, names in inspection.missing_codes(frame[[data.target, *inputs]]).items()
    ]
    features = frame[[name for name in frame.columns if roles[name] in FEATURES]]
    leaks = inspection.likely_leaks(features, data.y.ravel(), data.task)
    leaks = [names for names in leaks if names[1:] or roles[names[0]] != "time"]
    leaks = [names for names in leaks if names[1:] or frame[names[0]].dtype.kind != "M"]
    if leaks:
        singles = _listed((quote(names[0]) for names in leaks), "or")
        terms = _listed(map(quote, leaks[0]))
        cause = f"a weighted sum of {terms}" if leaks[0][1:] else f"{singles} alone"
        notes.append(
            f"Likely target leakage: the target all but follows from {cause}. "
            "Use `drop` on any column that will not be known when you predict."
        )
    if "group" not in roles.values():
        notes += [
            f"The column {quote(name)} looks like an identifier that repeats. For a score on "
            f"subjects that the model has not seen, give `group={quote(name)}`."
            for name in inputs
            if inspection.names_subjects(frame[name])
        ]
    return notes


def _missing_options(columns: list[str], code: str) -> list[str]:
    """For just these columns, since in another the same value may be real."""
    references = columns if any("," in name for name in columns) else [",".join(columns)]
    return [f"`missing={json.dumps(f'{each}={code}', ensure_ascii=False)}`" for each in references]


def _listed(items: Iterable[str], word: str = "and") -> str:
    names = list(items)
    shown = [*names[:4], *([f"{len(names) - 4} more"] if len(names) > 4 else [])]
    return f" {word} ".join(filter(None, (", ".join(shown[:-1]), shown[-1])))
