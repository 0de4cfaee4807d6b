"""A training table as a `Dataset`: each column's role, and the task."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from deltarule.data import inspection
from deltarule.data.dataset import Dataset
from deltarule.data.sparse import sparse_matrix, well_filled
from deltarule.data.targets import class_values, for_classification, for_regression
from deltarule.model.plan import Choice
from deltarule.network.arrays import Array
from deltarule.notes import Note, quote
from deltarule.tables import Table, find_column, load_table
from deltarule.tables.names import listed_columns
from deltarule.tables.options import listed
from deltarule.tables.schema import Style
from .absent import without_shared_codes, without_words
from .rows import labelled_rows, reference_in

FEATURES = ("input", "category", "time", "exposure")  # The roles of the columns that a model reads.

Reference = str | int  # A column's name, or its position from 1.


@dataclass(frozen=True)
class Roles:
    """What the user says of the columns."""

    target: Sequence[Reference] = ()  # By default the last that has no other role.
    task: str | None = None  # "classification" or "regression"; by default inferred.
    drop: Sequence[Reference] = ()
    use: Sequence[Reference] = ()  # Kept whole, though they look like identifiers or have slips.
    categorical: Sequence[Reference] = ()
    increasing: Sequence[Reference] = ()  # The prediction never falls as these rise,
    decreasing: Sequence[Reference] = ()  # or never rises.
    weight: Reference | None = None
    exposure: Reference | None = None
    group: Reference | None = None
    fold: Reference | None = None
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
            if name in ("target", "drop", "use", "categorical", "increasing", "decreasing"):
                given[name] = [_reference(data, name, each) for each in listed(value)]
            elif not isinstance(value, bool):
                given[name] = _reference(data, name, value)
        return cls(**given)


def _reference(data: Any, option: str, value: Any) -> Any:
    if not isinstance(value, str | int | np.integer):
        raise ValueError(f"`{option}` must be the name or position of one of the columns.")
    return reference_in(data, value)


@dataclass(frozen=True)
class TrainingTable:
    table: Table
    roles: dict[str, str]  # Of every column: input, target, identifier, ...
    data: Dataset  # The rows that have a target.
    checked: pd.DataFrame  # The same rows, in every column that is filled enough to judge.
    notes: list[Note]
    choices: list[Choice]
    place: Callable[[int], str]  # Where the row with one of the data's `ids` is in its file.
    monotonic: dict[str, int]  # As `monotonic_cst`.


def prepare(table: Table, given: Roles, identifiers: Sequence[str] = ()) -> TrainingTable:
    """`identifiers` are known to be such, whatever this table shows."""
    named = named_roles(table, given)
    holder = {role: name for name, role in named.items()}
    targets = [name for name, role in named.items() if role == "target"]
    weight, exposure = holder.get("weight"), holder.get("exposure")
    table = _with_yes_and_no(table, targets) if targets[1:] else table
    table, choices = _without_absent_cells(table, named, given)
    notes = list(table.notes)
    rows, weights = labelled_rows(table, targets, weight, notes, exposure)
    frame = table.frame if len(rows) == len(table.frame) else table.frame.iloc[rows]
    task, about_task = _task(frame[targets], given)
    choices = about_task + choices
    y = (
        class_values(frame[targets[0]])
        if task == "classification"
        else frame[targets].to_numpy(float)
    )

    checked = frame[list(dict.fromkeys([*well_filled(frame), *named]))]
    left_out = _identifiers(checked, named, identifiers, y, task)
    choices += map(_identifier_choice, left_out)
    roles = {name: named.get(name, "input") for name in frame.columns}
    roles |= dict.fromkeys(left_out, "identifier")
    X = frame[[name for name, role in roles.items() if role in FEATURES]]
    if not any(_varies(column) for _, column in X.items()):
        raise ValueError(
            f"No column is left to predict {quote(targets[0])} from. Add one that varies."
        )

    groups, folds = (frame[holder[role]] if role in holder else None for role in ("group", "fold"))
    data = replace(
        Dataset.of(X, y, weights, groups, holder.get("time"), folds),
        ids=rows,
        schema=table.styles,
        target=None if targets[1:] else targets[0],
        output_names=targets if targets[1:] else [],
        weight_column=weight,
        exposure=exposure,
        trusted=_names(table, given.use),
    )
    data = for_regression(data) if task == "regression" else _with_users_classes(data, table)
    if "category" not in roles.values() and (matrix := sparse_matrix(X)) is not None:
        data = replace(data, X=matrix) if np.isfinite(matrix.data).all() else data
    directions = _directions(table, given)
    return TrainingTable(table, roles, data, checked, notes, choices, table.place, directions)


def named_roles(table: Table, given: Roles) -> dict[str, str]:
    """Of the columns that the user named, with the targets first and in their order."""
    columns = table.frame.columns
    claims = [("target", part) for part in listed_columns(columns, listed(given.target))]
    claims += [(r, getattr(given, r)) for r in ("weight", "exposure", "group", "fold", "time")]
    lists = {"dropped": given.drop, "category": given.categorical, "input": given.use}
    for role, references in lists.items():
        claims += [(role, part) for part in listed_columns(columns, references)]
    roles: dict[str, str] = {}
    for role, reference in claims:
        if reference is not None:
            name = find_column(columns, reference)
            if roles.setdefault(name, role) != role and (roles[name], role) != ("target", "input"):
                raise ValueError(
                    f"The column {quote(name)} is given two roles, {roles[name]} and {role}. "
                    "Give it only one."
                )
    roles |= {name: "input" for name in _directions(table, given) if name not in roles}
    if "target" not in roles.values():
        free = [name for name in (*columns, table.default_target) if name not in roles]
        if not free:
            raise ValueError("No column is left to predict. Name one with `target`.")
        roles[free[-1]] = "target"
    return roles


def _names(table: Table, references: Sequence[Reference]) -> tuple[str, ...]:
    columns = table.frame.columns
    return tuple(find_column(columns, name) for name in listed_columns(columns, references))


def _directions(table: Table, given: Roles) -> dict[str, int]:
    rising, falling = _names(table, given.increasing), _names(table, given.decreasing)
    if both := [name for name in rising if name in falling]:
        raise ValueError(f"The column {quote(both[0])} cannot be `increasing` and `decreasing`.")
    return dict.fromkeys(rising, 1) | dict.fromkeys(falling, -1)


def _without_absent_cells(
    table: Table, named: dict[str, str], given: Roles
) -> tuple[Table, list[Choice]]:
    targets = [name for name, role in named.items() if role == "target"]
    classes = targets if given.task == "classification" else []  # Any value may be one.
    table, words = without_words(table, [name for name in targets if name not in classes])
    kept = {*_names(table, given.use), *classes}
    measured = (n for n in well_filled(table.frame) if named.get(n, "input") in ("target", "input"))
    table, codes = without_shared_codes(table, [name for name in measured if name not in kept])
    return table, words + codes


def _with_yes_and_no(table: Table, targets: list[str]) -> Table:
    """With those of several targets that say yes or no read as true or false."""
    texts = [name for name in targets if table.styles.columns[name].kind == "text"]
    for name in texts:
        if {*table.frame[name].dropna().str.lower()} <= {"no", "yes", "n", "y"}:
            styles = replace(table.styles, columns=table.styles.columns | {name: Style("boolean")})
            column = load_table(table.frame[[name]], schema=styles).frame[name]
            table = table.with_column(name, column, Style("boolean"))
    return table


def _task(targets: pd.DataFrame, given: Roles) -> tuple[str, list[Choice]]:
    """Several targets are numbers, or else labels that are each 0 or 1."""
    first, wanted = targets.iloc[:, 0], "regression" if given.exposure is not None else given.task
    for _, target in targets.items():
        _check_kind(target, given)
    if targets.shape[1] == 1:
        task = wanted or inspection.infer_task(first)
    else:
        task = _task_of_several(targets, wanted)
    for _, target in targets.items():
        if task == "classification" and not wanted:
            inspection.check_not_amounts(target)
        inspection.check_target(target, task)

    classes, other = first.nunique(), "regression" if task != "regression" else "classification"
    text = f"Task: {task}" + (f", {classes} classes." if task == "classification" else ".")
    whole = first.dtype.kind in "iuf" and (first % 1 == 0).all()
    if not wanted and targets.shape[1] == 1 and whole and 2 < classes <= 100:
        text += f' If that is wrong, give `task="{other}"`.'
    choices = [Choice("task", text)]
    if not listed(given.target):
        text = f"The target is {quote(first.name)}. To predict another column, give `target`."
        choices.insert(0, Choice("target", text, str(first.name)))
    return task, choices


def _check_kind(target: "pd.Series[Any]", given: Roles) -> None:
    if given.exposure is not None and given.task == "classification":
        raise ValueError("An `exposure` is for a regression, of counts or costs.")
    if given.exposure is not None and target.dtype.kind not in "biuf":
        raise ValueError(
            f"An `exposure` needs a target of numbers, and {quote(target.name)} is not."
        )
    if target.dtype.kind == "M" and given.task != "classification":
        raise ValueError(
            f"The target {quote(target.name)} holds dates. Name another column with `target`, "
            "or turn the dates into a number of days."
        )


def _task_of_several(targets: pd.DataFrame, wanted: str | None) -> str:
    others = [name for name, column in targets.items() if column.dtype.kind not in "biuf"]
    if not others and wanted != "regression" and np.isin(targets.to_numpy(float), (0, 1)).all():
        return "multilabel"
    if others or wanted == "classification":
        cause = f", and {quote(others[0])} is neither" if others else ""
        raise ValueError(
            f"Several targets must be numbers to regress on, or each be yes or no{cause}. "
            "Train a model for each, with `drop` on the others."
        )
    return "regression"


def _with_users_classes(data: Dataset, table: Table) -> Dataset:
    """A file's classes are named as it most often spelt them. A frame's are its own values."""
    data, commonest = for_classification(data), dict[int, Any]()
    if data.task == "multilabel":
        return data
    pairs = zip(data.y.tolist(), table.given(str(data.target)).iloc[data.ids].tolist(), strict=True)
    for (number, cell), _ in Counter(pairs).most_common():
        commonest.setdefault(number, cell)
    cells = [commonest[number] for number in range(data.n_outputs)]
    if not table.in_memory:
        return replace(data, output_names=cells)
    return for_classification(replace(data, y=class_values(pd.Series(cells))[data.y]))


def _varies(column: "pd.Series[Any]") -> bool:
    return column.nunique(dropna=False) > 1


def _identifiers(
    frame: pd.DataFrame, named: dict[str, str], known: Sequence[str], y: Array, task: str
) -> list[str]:
    free = [name for name in frame.columns if name not in named]
    suspects = {*known, *inspection.identifiers(frame[free])}
    if not suspects:
        return []
    others = [n for n in frame.columns if named.get(n, "input") in FEATURES and n not in suspects]
    if not any(_varies(frame[name]) for name in others):
        return []  # With nothing else to go on, 1, 2, 3, ... is the x of a curve.
    found = (name for name in free if name in suspects)
    return [n for n in found if not inspection.is_swept_setting(frame[n], frame[others], y, task)]


def _identifier_choice(name: str) -> Choice:
    text = (
        f"Left out the column {quote(name)}: it looks like an identifier. "
        f"To keep it, give `use={quote(name)}`."
    )
    return Choice("column", text, name)
