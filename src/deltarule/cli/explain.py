"""`deltarule explain`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument

from deltarule.cli import console
from deltarule.cli.options import Json, Reading, TrueValues, flag, labelled_rows

if TYPE_CHECKING:
    from deltarule.explanation.exercise import Exercise


def explain(
    source: Annotated[
        Path, Argument(metavar="NETWORK", help="A TOML network, or a saved MLP or perceptron.")
    ],
    data: Annotated[
        Path | None, Argument(metavar="DATA", help="A table of rows, for a saved model.")
    ] = None,
    *,
    row: Annotated[
        int | None, flag(value="N", help="The row, counted from 1 (1, or all for a perceptron).")
    ] = None,
    html: Annotated[
        Path | None, flag(value="FILE", help="Write a page that steps through a drawing.")
    ] = None,
    as_json: Json = False,
    unit: Annotated[
        str | None, flag(value="NAME", help="Show every weight of one unit, such as h37.")
    ] = None,
    digits: Annotated[int | None, flag(value="N", help="Significant digits (6).")] = None,
    learning_rate: Annotated[
        float | None, flag(value="RATE", help="In place of the file's or the model's own.")
    ] = None,
    update_biases: Annotated[
        bool | None, flag("--update-biases/--fixed-biases", help="Whether the biases move too.")
    ] = None,
    epochs: Annotated[int | None, flag(value="N", help="A perceptron's most epochs (10).")] = None,
    mode: Annotated[
        Literal["online", "batch"] | None, flag(help="When a perceptron updates.")
    ] = None,
    from_zero: Annotated[
        bool, flag("--from-zero", help="Start a perceptron again from weights of 0.")
    ] = False,
    target: TrueValues = None,
    reading: Reading,
) -> None:
    """Show one training step with every number, or a perceptron mistake by mistake."""
    from deltarule.explanation.sources import work_through
    from deltarule.workflow.paths import check_ending, check_output

    if html:
        check_output(html, source, data, reading.labels)
        check_ending(html, "a web page", ".html")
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
