"""`deltarule report`."""

from pathlib import Path
from typing import Annotated

from deltarule.cli import console
from deltarule.cli.options import DataFile, ModelFile, Reading, TrueValues, flag, labelled_rows


def report(
    model_file: ModelFile,
    data: DataFile,
    *,
    output: Annotated[Path, flag("--output", "-o", value="FILE", help="The HTML page to write.")],
    target: TrueValues = None,
    reading: Reading,
) -> None:
    """Write a page on how a model does on a table, and why."""
    from deltarule.report.page import write_report
    from deltarule.workflow.paths import check_ending, check_output

    check_output(output, model_file, data, reading.labels)
    check_ending(output, "a web page", ".html")
    title = model_file.name if str(data) == "-" else f"{model_file.name} on {data.name}"
    table, evaluation = labelled_rows(model_file, data, reading, target)

    def place(row: int) -> str:
        has_lines = (where := table.place(row)).startswith("line") and not data.is_dir()
        return f"row {row + 1}, {where}" if has_lines else where  # The row is `explain --row`'s.

    write_report(evaluation.model, evaluation.data, None, output, title=title, place=place)
    console.note(f"Wrote {output}.")
