"""`deltarule explain`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from typer import Argument

from . import console
from .options import JSON, TRUE_VALUES, Reading, flag, labelled_rows, switch

if TYPE_CHECKING:
    from deltarule.explanation.exercise import Exercise


def explain(
    source: Path = Argument(metavar="NETWORK", help="A TOML file, or a saved MLP or perceptron."),
    data: Path | None = Argument(None, metavar="DATA", help="A table of rows, for a saved model."),
    *,
    row: int | None = flag("N", "The row, counted from 1 (1, or all for a perceptron)."),
    html: Path | None = flag("FILE", "Write a page that steps through a drawing."),
    as_json: bool = JSON,
    unit: str | None = flag("NAME", "Show every weight of one unit, such as h37."),
    digits: int | None = flag("N", "Significant digits (6)."),
    learning_rate: float | None = flag("RATE", "In place of the file's or the model's own."),
    update_biases: bool | None = switch("--update-biases/--fixed-biases", "Whether biases move."),
    epochs: int | None = flag("N", "A perceptron's most epochs (10)."),
    mode: Literal["online", "batch"] | None = flag(None, "When a perceptron updates."),
    from_zero: bool = switch("--from-zero", "Start a perceptron again from weights of 0.", False),
    target: list[str] | None = TRUE_VALUES,
    reading: Reading,
) -> None:
    """Show one training step with every number, or a perceptron mistake by mistake."""
    from deltarule.explanation.sources import work_through
    from deltarule.workflow.paths import check_output

    if html:
        check_output(html, source, data, reading.labels, ending=".html")
    exercise = _saved(source, data, row, target, reading) if data else _written(source, row)
    changes = {"learning_rate": learning_rate, "update_biases": update_biases, "mode": mode}
    explanation = work_through(exercise, from_zero, epochs=epochs, **changes)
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


def _saved(
    path: Path, data: Path, row: int | None, target: list[str] | None, reading: Reading
) -> "Exercise":
    from deltarule.explanation.exercise import check_row
    from deltarule.explanation.fitted import fitted_exercise

    if path.suffix.lower() == ".toml":
        raise ValueError("A TOML network has its own rows. Leave out the data file.")
    if data.is_dir():
        raise ValueError(f"{data} is a folder. Name the file in it that has the row.")
    table, evaluation = labelled_rows(path, data, reading, target)
    check_row(row, len(table.frame), first=1)
    numbers = evaluation.data.ids + 1  # Rows that have no target are not among them.
    if row is not None and row not in numbers:
        raise ValueError(f"Row {row} has no target to learn from. Choose another with --row.")
    place = None if row is None else numbers.tolist().index(row)
    exercise = fitted_exercise(evaluation.model, evaluation.data, None, place)
    return replace(exercise, row_numbers=numbers[exercise.numbers - 1])
