"""`deltarule report`."""

from pathlib import Path
from typing import Annotated

from deltarule.cli import console
from deltarule.cli.options import DataFile, ModelFile, Reading, flag

Targets = Annotated[
    list[str] | None,
    flag("--target", value="COLUMN", help="The true values. Repeat it for a model with several."),
]


def report(
    model_file: ModelFile,
    data: DataFile,
    *,
    output: Annotated[Path, flag("--output", "-o", value="FILE", help="The HTML page to write.")],
    targets: Targets = None,
    reading: Reading,
) -> None:
    """Write a page on how a model does on a table, and why."""
    from deltarule.model.file import load
    from deltarule.workflow.paths import check_ending, check_output
    from deltarule.workflow.reporting import report_on_file

    check_output(output, model_file, data, reading.labels)
    check_ending(output, "a web page", ".html")
    title = model_file.name if str(data) == "-" else f"{model_file.name} on {data.name}"
    model = load(model_file).model
    notes = report_on_file(model, data, reading.options(), targets or [], output, title)
    console.note(*notes, f"Wrote {output}.")
