"""A training file as features, a target, weights and groups, with notes on what was noticed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd

from deltarule.data import inspection
from deltarule.data.columns import group_codes, time_codes
from deltarule.network.arrays import Array
from deltarule.tables import Table, find_column
from deltarule.tables.options import quote
from deltarule.workflow.origin import Origin
from deltarule.workflow.rows import class_values, labelled_rows, listed_columns

FEATURES = ("input", "category", "time")  # The roles of the columns that a model reads.


@dataclass(frozen=True)
class Roles:
    """What the user says of the columns, each by name or by position from 1."""

    target: str | None = None  # By default the last that has no other role.
    task: str | None = None  # "classification" or "regression"; by default inferred.
    drop: Sequence[str] = ()
    use: Sequence[str] = ()  # Inputs, though they look like identifiers.
    categorical: Sequence[str] = ()
    weight: str | None = None
    group: str | None = None
    time: str | None = None


@dataclass(frozen=True)
class Dataset:
    """The rows that have a target."""

    features: pd.DataFrame
    target: Array
    target_name: str
    task: str
    categorical: list[str]
    weights: Array | None
    groups: Array | None  # Whole-number codes.
    times: Array | None  # Ranks.
    roles: dict[str, str]  # Of every column in the file: input, target, identifier, ...
    spellings: dict[Any, str]  # Of each class, as the file most often wrote it.
    origin: Origin
    notes: list[str]

    def __len__(self) -> int:
        return len(self.target)

    @property
    def n_rows(self) -> int:
        """How many are trained on. Of a folder, `len` counts only those in memory."""
        return len(self)

    def for_fitting(self) -> tuple[Any, ...]:
        """The features, target, weights, groups and times."""
        y = pd.Series(self.target, name=self.target_name)
        return self.features, y, self.weights, self.groups, self.times

    def take(self, rows: Array) -> Self:
        arrays = {name: getattr(self, name) for name in ("target", "weights", "groups", "times")}
        taken: Any = {name: array[rows] for name, array in arrays.items() if array is not None}
        return replace(self, features=self.features.iloc[rows], **taken)


def prepare(table: Table, given: Roles | None = None, identifiers: Sequence[str] = ()) -> Dataset:
    """`identifiers` are known to be such, whatever this table shows."""
    given, notes = given or Roles(), list(table.notes)
    named = named_roles(table, given)
    holder = {role: name for name, role in named.items()}
    target, weight = holder["target"], holder.get("weight")
    if given.target is None:
        notes.append(f"The target is {quote(target)}. To predict another column, give --target.")
    rows, weights = labelled_rows(table, target, weight, notes)
    frame = table.frame if len(rows) == len(table.frame) else table.frame.iloc[rows]
    task = _task(frame[target], given.task, notes)
    y = frame[target].to_numpy(float) if task == "regression" else class_values(frame[target])

    roles = {name: named.get(name, "input") for name in frame.columns}
    roles |= dict.fromkeys(_identifiers(frame, named, identifiers, notes), "identifier")
    features = frame[[n for n, role in roles.items() if role in FEATURES]]
    if not any(_varies(column) for _, column in features.items()):
        raise ValueError(f"No column is left to predict {quote(target)} from. Add one that varies.")
    notes += _doubts(frame, features, roles, target, y, task)
    return Dataset(
        features,
        y,
        target,
        task,
        [name for name, role in roles.items() if role == "category"],
        weights,
        group_codes(frame[holder["group"]]) if "group" in holder else None,
        time_codes(frame[holder["time"]]) if "time" in holder else None,
        roles,
        {} if task == "regression" else _spellings(y, table.written(target).iloc[rows]),
        Origin(table.schema, weight=weight),
        notes,
    )


def named_roles(table: Table, given: Roles) -> dict[str, str]:
    claims = [(role, getattr(given, role)) for role in ("target", "weight", "group", "time")]
    for role, references in (
        ("dropped", given.drop),
        ("category", given.categorical),
        ("input", given.use),
    ):
        claims += [(role, part) for part in listed_columns(table, references)]
    roles: dict[str, str] = {}
    for role, reference in claims:
        if reference is not None:
            name = find_column(table.frame.columns, reference)
            if roles.setdefault(name, role) != role:
                raise ValueError(
                    f"The column {quote(name)} is given two roles, {roles[name]} and {role}. "
                    "Name it in one flag only."
                )
    if given.target is None:
        free = [name for name in (*table.frame.columns, table.default_target) if name not in roles]
        if not free:
            raise ValueError("No column is left to predict. Name one with --target.")
        roles[free[-1]] = "target"
    return roles


def _task(target: "pd.Series[Any]", given: str | None, notes: list[str]) -> str:
    if target.dtype.kind == "M" and given != "classification":
        raise ValueError(
            f"The target {quote(target.name)} holds dates. Name another column with --target, "
            "or turn the dates into a number of days."
        )
    task = given or inspection.infer_task(target)
    inspection.check_target(target, task)
    classes, other = target.nunique(), "regression" if task != "regression" else "classification"
    said = (
        "Task: regression" if task == "regression" else f"Task: classification, {classes} classes"
    )
    whole = target.dtype.kind in "iuf" and (target % 1 == 0).all()
    doubtful = not given and whole and 2 < classes <= 100
    notes.append(f"{said}." + (f" If that is wrong, give --task {other}." if doubtful else ""))
    return task


def _varies(column: "pd.Series[Any]") -> bool:
    return column.nunique(dropna=False) > 1


def _identifiers(
    frame: pd.DataFrame, named: dict[str, str], known: Sequence[str], notes: list[str]
) -> list[str]:
    free = [name for name in frame.columns if name not in named]
    found = [name for name in free if name in known or inspection.is_identifier(frame[name])]
    others = (n for n in frame.columns if named.get(n, "input") in FEATURES and n not in found)
    if not any(_varies(frame[name]) for name in others):
        return []  # With nothing else to go on, 1, 2, 3, ... is the x of a curve.
    for name in found:
        if frame[name].dtype.kind in "iuf":
            why = f"it looks like an identifier. To keep it, give --use {quote(name)}."
        else:
            why = "its text hardly repeats, like an identifier's."
        notes.append(f"Left out the column {quote(name)}: {why}")
    return found


def _doubts(
    frame: pd.DataFrame,
    features: pd.DataFrame,
    roles: dict[str, str],
    target: str,
    y: Array,
    task: str,
) -> list[str]:
    """What only the user can settle."""
    inputs = [name for name, role in roles.items() if role == "input"]
    notes = [
        f"The value {code} in {_listed(names)} looks like a code for a missing one. "
        f"If it is, give --missing {code}."
        for code, names in inspection.missing_codes(frame[[target, *inputs]]).items()
    ]
    leaks = inspection.likely_leaks(features, y, task)
    leaks = [names for names in leaks if names[1:] or roles[names[0]] != "time"]
    dates = [quote(name) for name, *_ in leaks if frame[name].dtype.kind == "M"]
    if dates and "time" not in roles.values():
        notes.append(f"For a score on later rows than the model has seen, give --time {dates[0]}.")
    if leaks:
        singles = _listed([names[0] for names in leaks], "or")
        cause = f"a weighted sum of {_listed(leaks[0])}" if leaks[0][1:] else f"{singles} alone"
        notes.append(
            f"Likely leak: the target all but follows from {cause}. "
            "Use --drop on any column that will not be known when you predict."
        )
    if "group" not in roles.values():
        notes += [
            f"The column {quote(name)} looks like an identifier that repeats. For a score on "
            f"subjects that the model has not seen, give --group {quote(name)}."
            for name in inputs
            if inspection.names_subjects(frame[name])
        ]
    return notes


def _listed(names: list[str], word: str = "and") -> str:
    shown = [*map(quote, names[:4]), *([f"{len(names) - 4} more"] if len(names) > 4 else [])]
    return f" {word} ".join(filter(None, (", ".join(shown[:-1]), shown[-1])))


def _spellings(classes: Array, written: "pd.Series[str]") -> dict[Any, str]:
    spellings: dict[Any, str] = {}
    for (label, text), _ in Counter(
        zip(classes.tolist(), written.tolist(), strict=True)
    ).most_common():
        spellings.setdefault(label, text)
    return spellings
