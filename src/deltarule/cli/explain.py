"""`deltarule explain`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from typer import Argument

from . import console
from .options import JSON, TRUE_VALUES, Reading, flag, labelled_rows, switch

if TYPE_CHECKING:
    from deltarule.explanation import Explanation
    from deltarule.explanation.exercise import Exercise
    from deltarule.model.record import Model


def explain(
    source: Path = Argument(metavar="NETWORK", help="A TOML file, or a saved model."),
    data: Path | None = Argument(None, metavar="DATA", help="A table of rows, for a saved model."),
    *,
    row: int | None = flag(
        "N", "The row, counted from 1 (1; an MLP's worst; all for a perceptron)."
    ),
    html: Path | None = flag("FILE", "Write a page that steps through a drawing."),
    as_json: bool = JSON,
    unit: str | None = flag("NAME", "Show every weight of one unit, such as h37."),
    digits: int | None = flag("N", "Significant digits (6)."),
    learning_rate: float | None = flag("RATE", "In place of the file's or the model's own."),
    update_biases: bool | None = switch("--update-biases/--fixed-biases", "Whether biases move."),
    batch_size: int | None = flag("N", "A step on N rows from --row on, in matrix form.", min=1),
    epochs: int | None = flag("N", "A perceptron's most epochs (10)."),
    mode: Literal["online", "batch"] | None = flag(None, "Learn from a row, or from all."),
    from_zero: bool = switch("--from-zero", "Start a perceptron again from weights of 0.", False),
    target: list[str] | None = TRUE_VALUES,
    reading: Reading,
) -> None:
    """Show one training step with every number, or a Tabular model's reasons for a row."""
    from deltarule.explanation.sources import work_through
    from deltarule.workflow.paths import check_output

    if html:
        check_output(html, source, data, reading.labels, ending=".html")
    changes: dict[str, Any] = {"learning_rate": learning_rate, "update_biases": update_biases}
    changes |= {"epochs": epochs, "mode": mode, "batch_size": batch_size, "from_zero": from_zero}
    if data is None:
        explanation = work_through(_written(source, row), **changes)
    elif (model := _model(source, data)).encoding.embedded:
        explanation = _reasons(model, data, 1 if row is None else row, reading, changes)
    else:
        exercise = _saved(model, data, row, target, reading, mode, batch_size)
        explanation = work_through(exercise, **changes)
    explanation = explanation if digits is None else explanation.rounded(digits)
    explanation = explanation if unit is None else explanation.open(unit)
    if html:
        explanation.save(html)
        console.note(f"Wrote {html}. Open it in a browser.")
    if as_json:
        console.show_json(explanation.to_dict())
    elif not html:
        console.show(*str(explanation).split("\n"))


def _written(path: Path, row: int | None) -> "Exercise":
    from deltarule.explanation.exercise import check_row
    from deltarule.explanation.sources import exercise_of

    exercise = exercise_of(path, None, None, None)
    check_row(row, len(exercise.X), first=1)
    return exercise if row is None else replace(exercise, row=row - 1)


def _model(path: Path, data: Path) -> "Model":
    from deltarule.model.file import load

    if path.suffix.lower() == ".toml":
        raise ValueError("A TOML network has its own rows. Leave out the data file.")
    if data.is_dir():
        raise ValueError(f"{data} is a folder. Name the file in it that has the row.")
    return load(path).model


def _reasons(
    model: "Model", data: Path, row: int, reading: Reading, changes: dict[str, Any]
) -> "Explanation":
    """The file is read only as far as the row, and needs no true values."""
    from deltarule.explanation.sources import give_reasons
    from deltarule.workflow.rows import read_unlabelled

    before = 0
    for _, rows, notes in read_unlabelled(model, data, reading.options()):
        if before < row <= before + len(rows):
            console.tell(*notes)
            return give_reasons(model, rows.iloc[[row - before - 1]], row, **changes)
        before += len(rows)
    raise ValueError(f"row must be from 1 to {before}; got {row}.")


def _saved(
    model: "Model",
    data: Path,
    row: int | None,
    target: list[str] | None,
    reading: Reading,
    mode: str | None,
    batch_size: int | None,
) -> "Exercise":
    from deltarule.explanation.exercise import check_row
    from deltarule.explanation.fitted import fitted_exercise

    table, evaluation, _ = labelled_rows(model, data, reading, target)
    check_row(row, len(table.frame), first=1)
    numbers = evaluation.data.ids + 1  # Rows that have no target are not among them.
    if row is not None and row not in numbers:
        raise ValueError(f"Row {row} has no target to learn from. Choose another with --row.")
    place = None if row is None else numbers.tolist().index(row)
    exercise = fitted_exercise(evaluation.model, evaluation.data, None, place, mode, batch_size)
    return replace(exercise, row_numbers=numbers[exercise.numbers - 1])
