"""What is odd about a training table, and only its user can settle."""

import json

import pandas as pd

from deltarule.data import inspection
from deltarule.data.leaks import leakage
from deltarule.model.plan import Choice
from deltarule.notes import Note, in_words, quote
from .roles import FEATURES, TrainingTable


def doubts(table: TrainingTable, time_column: str | None) -> list[Note]:
    frame = table.checked
    roles = {name: table.roles[name] for name in frame.columns}
    measured = [name for name, role in roles.items() if role in ("target", "input")]
    notes = _missing_codes(frame[measured], frame)
    if "group" not in roles.values():
        notes += [
            _subjects(name)
            for name, role in roles.items()
            if role == "input"
            and inspection.names_subjects(frame[name])
            and not inspection.tells_time_or_series(frame, name, time_column)
        ]
    return notes


def leaks(table: TrainingTable, time_column: str | None) -> list[Choice]:
    """For the plan, so that whoever later judges the model is warned too."""
    frame, data = table.checked, table.data
    features = frame[[name for name in frame.columns if table.roles[name] in FEATURES]]
    found = (leakage(features, frame[name], data.task, time_column) for name in data.target_names)
    return [Choice("leakage", text) for text in found if text]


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


def _subjects(name: str) -> Note:
    text = (
        f"The column {quote(name)} looks like an identifier that repeats. For a score on subjects "
        f"that the model has not seen, give `group={quote(name)}`."
    )
    return Note("subjects", text, column=name)
