"""What is odd about a training table, and only its user can settle."""

import json

import pandas as pd

from deltarule.data import inspection
from deltarule.data.dataset import as_numbers
from deltarule.notes import Note, in_words, quote
from .roles import FEATURES, TrainingTable


def doubts(table: TrainingTable, time_column: str | None) -> list[Note]:
    frame = table.checked
    roles = {name: table.roles[name] for name in frame.columns}
    features = [name for name, role in roles.items() if role in FEATURES]
    # That the target follows from a row's series or time is no leak, and no reason for groups.
    suspects = [n for n in features if roles[n] != "time" and frame[n].dtype.kind != "M"]
    times = as_numbers(frame[time_column]) if time_column else None

    def is_suspect(name: str) -> bool:
        return name in suspects and (
            times is None or not inspection.is_series_key(frame[name], times)
        )

    measured = [name for name, role in roles.items() if role in ("target", "input")]
    notes = _missing_codes(frame[measured], frame)
    for target in table.data.target_names:
        leaks = inspection.likely_leaks(frame[features], frame[target], table.data.task)
        notes += _leakage([names for names in leaks if names[1:] or is_suspect(names[0])])
    if "group" not in roles.values():
        subjects = (
            n for n in features if roles[n] == "input" and inspection.names_subjects(frame[n])
        )
        notes += map(_subjects, filter(is_suspect, subjects))
    return notes


def _missing_codes(frame: pd.DataFrame, whole: pd.DataFrame) -> list[Note]:
    """The advice names the columns, unless they are many and no other has the same value."""
    notes = []
    for code, names in inspection.missing_codes(frame).items():
        references = names if any("," in name for name in names) else [",".join(names)]
        given = [json.dumps(f"{each}={code}", ensure_ascii=False) for each in references]
        are_many = len(names) > inspection.SEVERAL
        if are_many and not (whole.drop(columns=names) == float(code)).any(axis=None):
            given = [code]
        text = (
            f"The value {code} in {in_words([*map(quote, names)])} looks like a code for a missing "
            f"one. If it is, give {' '.join(f'`missing={each}`' for each in given)}."
        )
        notes.append(Note("missing_code", text, column=names[0]))
    return notes


def _leakage(leaks: list[list[str]]) -> list[Note]:
    """Each leak is one column, or the terms of a sum."""
    if not leaks:
        return []
    cause = f"{in_words([quote(names[0]) for names in leaks], 'or')} alone"
    if leaks[0][1:]:
        cause = f"a weighted sum of {in_words([*map(quote, leaks[0])])}"
    text = (
        f"Likely target leakage: the target all but follows from {cause}. "
        "Use `drop` on any column that will not be known when you predict."
    )
    return [Note("leakage", text, column=leaks[0][0])]


def _subjects(name: str) -> Note:
    text = (
        f"The column {quote(name)} looks like an identifier that repeats. For a score on subjects "
        f"that the model has not seen, give `group={quote(name)}`."
    )
    return Note("subjects", text, column=name)
